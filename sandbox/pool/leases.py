"""The front process's books: which copies a template has, and who holds them."""

import time
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from dialects.base import Access, Copy, Engine, Template
from sandbox.pool.building import Source
from sandbox.pool.growth import Overgrowth
from sandbox.runtimes.base import RuntimeHost
from sandbox.sources.inline import InlineSource

if TYPE_CHECKING:
    from sandbox.pool.engine_pool import EnginePool


@dataclass(eq=False)
class BuiltTemplate:
    """One built template, and its copies that nobody holds."""

    engine_pool: "EnginePool"
    template: Template
    source: Source
    generation: int
    """The engine's, when it was last seen to have the template."""
    offers_reader: bool = False
    bytes_in_memory: int = 0
    spares: list[Copy] = field(default_factory=list)
    coming: int = 0
    """Spares that are being cloned or recycled."""
    waiting: int = 0
    """Borrowers who count on one of those."""
    copies: int = 0
    copy_bytes: dict[Access, int] = field(default_factory=dict)
    """The disk that a new copy takes, once one has been measured."""
    users: int = 0
    """Tasks that are queued or running. The template stays until they have ended."""
    retired: bool = False
    is_snapshot: bool = False
    last_used: float = field(default_factory=time.monotonic)

    @property
    def is_stale(self) -> bool:
        return self.generation != self.engine_pool.running.generation

    @property
    def is_usable(self) -> bool:
        return not (self.retired or self.is_stale)

    @property
    def is_transient(self) -> bool:
        """It is kept only while it is among the most recently used."""
        return bool(self.bytes_in_memory) or isinstance(self.source, InlineSource)

    def leave(self) -> None:
        """One of its `users` has ended."""
        self.users -= 1
        if self.retired:
            self.engine_pool.running.announce()


@dataclass(eq=False)
class Borrower:
    """A worker. It keeps readers and prepared copies between tasks, until they are recalled."""

    pinned: bool = False
    """A sandbox's, whose copy is never recalled."""
    for_drivers: bool = False
    """Its sandbox hands out the copy's login."""
    leases: dict[str, "Lease"] = field(default_factory=dict)
    overgrowth: Overgrowth | None = None
    """Why its statement was just ended."""
    working_on: tuple[BuiltTemplate, ...] = ()
    recalled: list[str] = field(default_factory=list)
    """Copies that have been dropped, which it must hear of before it borrows or works again."""

    def take_recalled(self) -> list[str]:
        recalled, self.recalled = self.recalled, []
        return recalled


@dataclass(eq=False)
class Lease:
    built: BuiltTemplate
    copy: Copy
    borrower: Borrower
    engine: Engine
    generation: int
    throwaway: RuntimeHost | None = None
    first_size: int | None = None
    """When it was first measured, a moment after it was lent."""
    has_drivers: bool = False
    """A caller has its login, and may be using it at any time."""
    wanted_back: bool = False
    """A reader that is in another copy's way."""
    family: Hashable | None = None
    """The jobs whose set-up has run on it."""
    shared_setup_s: float = 0
    """What that, and their gold, took."""

    @property
    def is_stale(self) -> bool:
        """The engine has restarted since it was lent."""
        return self.generation != self.built.engine_pool.running.generation

    @property
    def is_idle_reader(self) -> bool:
        """Of a template that will be there at the next start, and held by a worker with no job."""
        built, borrower = self.built, self.borrower
        passes = built.retired or built.is_snapshot or built.is_transient or self.is_stale
        in_use = borrower.pinned or borrower.working_on
        return self.copy.access is Access.READER and not (passes or in_use)

    @property
    def is_held(self) -> bool:
        return self.copy.name in self.borrower.leases
