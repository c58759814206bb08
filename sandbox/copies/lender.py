"""The worker's side of the pool: it asks the front process for copies, and keeps some."""

import math
import time
from collections.abc import Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, Protocol

import dialects
from dialects.base import Access, Copy, Session, Template
from dialects.errors import ConnectionLost, SqlError
from sandbox.copies.connection import Connection, Prepared
from sandbox.copies.watchdog import Watchdog
from sandbox.pool.growth import Overgrowth
from sandbox.runtimes.embedded import connect_confined
from sandbox.settings import Settings

_READERS_KEPT = 16
_ROLLBACK_S = 10


class Counter(Protocol):
    """The front process, as a worker sees it."""

    def borrow(self, template: Template, access: Access) -> tuple[Copy, list[str]]:
        """A copy, and the names of any readers that were recalled to make room for it."""

    def give_back(self, copy: Copy, usage: Any) -> None: ...

    def kill(self, copy: Copy) -> None: ...

    def overgrowth(self) -> Overgrowth | None:
        """If that is why a connection was just lost."""


class Clock:
    """A task's time limit. A `leash` is a second one, which is never renewed."""

    def __init__(self, limit_s: float, give_up_after_s: float = math.inf) -> None:
        self._limit_s = limit_s
        self._due = time.monotonic() + limit_s
        self._leash_due = time.monotonic() + give_up_after_s

    def seconds_left(self) -> float:
        return min(self._due, self._leash_due) - time.monotonic()

    def renew(self) -> None:
        self._due = time.monotonic() + self._limit_s

    def past_leash(self) -> bool:
        return time.monotonic() >= self._leash_due

    @contextmanager
    def paused(self) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        finally:
            waited = time.monotonic() - started
            self._due += waited
            self._leash_due += waited


class Holdings:
    """All the copies that one worker has. A `connection.Holder`."""

    def __init__(self, counter: Counter, settings: Settings) -> None:
        self.clock = Clock(settings.max_task_s)
        self.ran_short = False
        self.watchdog = Watchdog()
        self._counter = counter
        self._settings = settings
        self._readers: dict[Template, Connection] = {}
        self._prepared: dict[tuple[Template, Hashable], Prepared] = {}
        # Half of an engine's copies are left for readers and for tasks that write.
        self._prepared_kept = max(1, settings.max_copies // (2 * settings.workers))

    def forget(self, recalled: list[str]) -> None:
        for template, reader in list(self._readers.items()) if recalled else ():
            if reader.copy.name in recalled:
                self._readers.pop(template).close()
        for place, prepared in list(self._prepared.items()) if recalled else ():
            if prepared.connection.copy.name in recalled:
                self._prepared.pop(place).connection.close()

    def drop_reader(self, template: Template) -> None:
        if reader := self._readers.pop(template, None):
            self.release(reader)

    def drop_prepared(self, template: Template, *, keep: int = 0) -> None:
        """The longest unused go first."""
        places = [place for place in self._prepared if place[0] == template]
        for place in places[: max(len(places) - keep, 0)]:
            self.release(self._prepared.pop(place).connection)

    @contextmanager
    def borrow_prepared(self, template: Template, key: Hashable) -> Iterator[Prepared]:
        kept = self._prepared.pop((template, key), None)
        prepared = kept or Prepared(self.open(template, Access.PRIVATE))
        prepared.keep = False
        try:
            yield prepared
        finally:
            if prepared.keep:
                self._prepared[template, key] = prepared
                if len(self._prepared) > self._prepared_kept:
                    self.release(self._prepared.pop(next(iter(self._prepared))).connection)
            else:
                self.release(prepared.connection)

    @contextmanager
    def borrow(self, template: Template, access: Access) -> Iterator[Connection]:
        kept = self._readers.pop(template, None) if access is Access.READER else None
        connection = kept or self.open(template, access)
        try:
            yield connection
        finally:
            if access is Access.READER and self._is_as_new(connection):
                self._readers[template] = connection
                if len(self._readers) > _READERS_KEPT:
                    self.drop_reader(next(iter(self._readers)))
            else:
                self.release(connection)

    def open(self, template: Template, access: Access) -> Connection:
        if access is Access.PRIVATE:
            self.drop_prepared(template, keep=dialects.get(template.dialect).copies_a_worker - 1)
        with self.clock.paused():
            copy, recalled = self._counter.borrow(template, access)
            self.forget(recalled)
            try:
                return Connection(copy, self)
            except BaseException:
                self._counter.give_back(copy, None)
                raise

    def release(self, connection: Connection) -> None:
        self._counter.give_back(connection.copy, connection.close())

    def connect(self, copy: Copy) -> Session:
        dialect = dialects.get(copy.template.dialect)
        return dialect.connect(copy) if dialect.recipe else connect_confined(copy, self._settings)

    def kill(self, copy: Copy) -> None:
        self._counter.kill(copy)

    def overgrowth(self) -> Overgrowth | None:
        return self._counter.overgrowth()

    def seconds_left(self) -> float:
        return self.clock.seconds_left()

    def _is_as_new(self, reader: Connection) -> bool:
        with suppress(SqlError, ConnectionLost):
            if reader.reusable():
                reader.end_cursor_transaction(_ROLLBACK_S)
                return reader.reusable()
        return False


class TemplateLender:
    """A `connection.Lender`."""

    def __init__(self, holdings: Holdings, template: Template, offers_reader: bool) -> None:
        self.dialect = dialects.get(template.dialect)
        self.template = template
        self._holdings = holdings
        self._offers_reader = offers_reader

    def borrow(self, access: Access) -> AbstractContextManager[Connection]:
        if access is Access.READER and not self._offers_reader:
            access = Access.PRIVATE
        return self._holdings.borrow(self.template, access)

    def borrow_prepared(self, key: Hashable) -> AbstractContextManager[Prepared]:
        return self._holdings.borrow_prepared(self.template, key)

    def keep(self, access: Access) -> Connection:
        return self._holdings.open(self.template, access)

    def give_back(self, connection: Connection) -> None:
        self._holdings.release(connection)

    def seconds_left(self) -> float:
        return self._holdings.clock.seconds_left()

    def renew_time(self) -> None:
        self._holdings.clock.renew()
