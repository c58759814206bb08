"""Readers' copies that one start of our own server leaves to the next, to save cloning them.

A reader can change nothing, so its copy is as good then as it is from one task to the next.
"""

import hashlib
import threading

from dialects.postgresql.admin import Admin
from dialects.postgresql.guards import LOCK_READER

_OF_A_TEMPLATE = 2
_IN_ALL = 16
_LOCK = hashlib.sha256(LOCK_READER.encode()).hexdigest()[:12]
# A template that is built again has another oid.
_MARK = f"'{_LOCK}-' || template.oid"
_SETTING = "sqlsandbox.reader_of"
UNMARK = f"ALTER ROLE {{}} RESET {_SETTING}"


class KeptReaders:
    """Each is closed, and marked by a setting of its role, which no task sees. Thread-safe."""

    def __init__(self, admin: Admin, *, adopt: bool) -> None:
        self._admin = admin
        self._lock = threading.Lock()
        marked = f"""SELECT copy.datname, template.datname
            FROM pg_database copy JOIN pg_roles ON rolname = copy.datname
            JOIN pg_database template ON '{_SETTING}=' || {_MARK} = ANY (rolconfig)
            ORDER BY copy.oid"""
        self._templates: dict[str, str] = dict(admin.run(marked)) if adopt else {}
        """By the copy's name. The oldest is first."""

    def __contains__(self, name: str) -> bool:
        return name in self._templates

    def put(self, name: str, template: str) -> list[str]:
        """Returns those that are now too many, for the caller to drop."""
        [(mark,)] = self._admin.run(
            f"SELECT {_MARK} FROM pg_database template WHERE datname = '{template}'"
        )
        self._admin.run(f"ALTER ROLE {name} NOLOGIN; ALTER ROLE {name} SET {_SETTING} = '{mark}'")
        with self._lock:
            self._templates[name] = template
            surplus = self._of(template)[:-_OF_A_TEMPLATE] or list(self._templates)[:-_IN_ALL]
            return self._forget(surplus)

    def take(self, template: str) -> str | None:
        """The caller gives it a login, and runs `UNMARK`."""
        with self._lock:
            return next(iter(self._forget(self._of(template)[:1])), None)

    def take_all(self, template: str) -> list[str]:
        with self._lock:
            return self._forget(self._of(template))

    def _of(self, template: str) -> list[str]:
        return [name for name, its in self._templates.items() if its == template]

    def _forget(self, names: list[str]) -> list[str]:
        for name in names:
            del self._templates[name]
        return names
