"""How many copies an engine has, and how much disk they take, against their budgets."""

import math
import shutil
from collections import Counter

from dialects.base import Access
from sandbox.pool.leases import BuiltTemplate, Lease
from sandbox.runtimes.base import RuntimeHost

_KEPT_SHARE = 25


class CopyBudget:
    """A new copy counts with the size that the first of its kind had."""

    def __init__(self, host: RuntimeHost) -> None:
        self.copies = 0
        self.added: dict[Lease, int] = {}
        """The bytes by which each has grown."""
        self._kinds: Counter[tuple[BuiltTemplate, Access]] = Counter()
        self._most_copies = host.settings.max_copies
        self._most_bytes = host.settings.max_copies_bytes or _default_bytes(host)

    def count(self, built: BuiltTemplate, access: Access, change: int) -> None:
        built.copies += change
        self.copies += change
        self._kinds[built, access] += change
        if not self._kinds[built, access]:
            del self._kinds[built, access]

    def templates(self) -> list[BuiltTemplate]:
        """Those that have copies. The one that was used longest ago is first."""
        return sorted({built for built, _ in self._kinds}, key=lambda built: built.last_used)

    def may_keep(self, built: BuiltTemplate) -> bool:
        """Whether a reader's copy is small enough to stay on the disk until the next start."""
        return built.copy_bytes.get(Access.READER, 0) * _KEPT_SHARE <= self._most_bytes

    def fits(self, built: BuiltTemplate, access: Access, more: int = 1) -> bool:
        """One copy always does, if no other takes any disk."""
        if self.copies + more > self._most_copies:
            return False
        if not (wanted := more * built.copy_bytes.get(access, 0)):
            return True
        taken = sum(n * each.copy_bytes.get(kind, 0) for (each, kind), n in self._kinds.items())
        taken += sum(self.added.values())
        return taken + wanted <= self._most_bytes or (more == 1 and not taken)


def _default_bytes(host: RuntimeHost) -> float:
    return math.inf if host.runtime == "external" else shutil.disk_usage(host.folder).free / 2
