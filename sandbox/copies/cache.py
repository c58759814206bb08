"""Every shortcut that a worker takes. None can change a verdict, and `shortcuts` turns all off.

- A reader, which cannot write, serves one task after another.
- A private copy that is still as its set-up left it serves the task's next answer.
- Results, changes and clean-ups that are sure to repeat are remembered.
"""

import hashlib
import marshal
import pickle
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from operator import itemgetter
from typing import Any, NamedTuple, cast

from cachetools import LRUCache

import dialects
from dialects.analysis import Volatility
from dialects.base import Access, Mode, Template
from dialects.errors import ConnectionLost, SqlError
from dialects.results import Catalog, Fetch, Result, size_of
from dialects.values import Row
from sandbox.copies.connection import Connection
from sandbox.copies.lender import Lender

_READERS_KEPT = 16
_TEMPLATES_REMEMBERED = 512
_BUDGETS_A_JOB = 6
_ROLLBACK_S = 10
_PYTHON_OVERHEAD = 4
_WORTH_SHARING_S = 0.002


@dataclass
class Facts:
    """What is true of every copy of a template."""

    catalog: Catalog | None
    """None until it is needed."""
    volatility: Volatility
    checksums: dict[str, str]
    """Of the tables that have been asked about."""


@dataclass
class Prepared:
    """A private copy that is as its set-up left it."""

    connection: Connection
    warnings: list[str] = field(default_factory=list)


class Read(NamedTuple):
    """All that a statement's result depends on."""

    template: Template
    setup: Hashable
    mode: Mode
    sql: str
    fetch: Fetch


class Remembered(NamedTuple):
    result: Result
    seconds: float
    is_gold: bool


class Cache:
    def __init__(self, lender: Lender) -> None:
        settings = lender.settings
        self.lender = lender
        self.enabled = settings.shortcuts
        self.budget = settings.cache_bytes if settings.shortcuts else 0
        self.facts: LRUCache[Template, Facts] = LRUCache(_TEMPLATES_REMEMBERED)
        self.functions: dict[str, list[Row]] = {}
        """An embedded engine's, which are the same in every database."""
        self._values: LRUCache[Hashable, tuple[Any, int]] = LRUCache(self.budget, itemgetter(1))
        self._of_job: LRUCache[Hashable, tuple[Any, int]] = LRUCache(
            _BUDGETS_A_JOB * self.budget, itemgetter(1)
        )
        """What is too large to keep for longer."""
        self._readers: dict[Template, Connection] = {}
        self._prepared: dict[tuple[Template, Hashable], Prepared] = {}
        # Half of an engine's copies are left for readers and for tasks that write.
        self._prepared_kept = max(1, settings.max_copies // (2 * settings.workers))

    def open(self, template: Template, access: Access, now: datetime | None = None) -> Connection:
        """A pristine copy, with its clock pinned at `now`."""
        if access is Access.READER and not self.enabled:
            access = Access.PRIVATE
        if access is Access.READER and (reader := self._readers.pop(template, None)):
            try:
                reader.set_clock(now)
            except BaseException:
                self.lender.release(reader)
                raise
            return reader
        if access is Access.PRIVATE:
            self._drop_prepared(template, keep=dialects.get(template.dialect).copies_a_worker - 1)
        connection, recalled = self.lender.open(template, access, now)
        self.forget(recalled)
        return connection

    def release(self, connection: Connection) -> None:
        if connection.copy.access is not Access.READER or not _is_as_new(connection):
            self.lender.release(connection)
            return
        self._readers[connection.copy.template] = connection
        if len(self._readers) > _READERS_KEPT:
            self.lender.release(self._readers.pop(next(iter(self._readers))))

    def take_prepared(self, template: Template, setup: Hashable) -> Prepared | None:
        return self._prepared.pop((template, setup), None)

    def keep_prepared(self, setup: Hashable, prepared: Prepared) -> None:
        self._prepared[prepared.connection.copy.template, setup] = prepared
        if len(self._prepared) > self._prepared_kept:
            self.lender.release(self._prepared.pop(next(iter(self._prepared))).connection)

    def forget(self, recalled: list[str]) -> None:
        """Close the idle copies that the pool has taken back."""
        for template, reader in list(self._readers.items()) if recalled else ():
            if reader.copy.name in recalled:
                self._readers.pop(template).close()
        for place, prepared in list(self._prepared.items()) if recalled else ():
            if prepared.connection.copy.name in recalled:
                self._prepared.pop(place).connection.close()

    def drop_copies(self, template: Template) -> None:
        if reader := self._readers.pop(template, None):
            self.lender.release(reader)
        self._drop_prepared(template, keep=0)

    def end_job(self) -> None:
        self._of_job.clear()
        if not self.enabled:
            self.facts.clear()
            self.functions.clear()

    def get(self, key: Hashable) -> Any:
        return (self._values.get(key) or self._of_job.get(key) or (None,))[0]

    def put(self, key: Hashable, value: Any, size: int) -> None:
        if 4 * size <= self.budget:
            self._values[key] = value, size
        elif isinstance(key, Read) and size <= self._of_job.maxsize:
            self._of_job[key] = value, size

    def recall(self, read: Read, *, is_gold: bool) -> Remembered | None:
        """A slow gold's result is shared between the workers."""
        front = self.lender.front
        known: Remembered | None = self.get(read)
        if is_gold and known and not known.is_gold:  # It first ran as a prediction.
            self.remember(read, known._replace(is_gold=True))
        elif is_gold and not known and (shared := front.recall(read.template, _digest(read))):
            known = _unpacked(shared)
            self.put(read, known, len(read.sql) + bytes_of(known.result.rows))
        return known

    def remember(self, read: Read, known: Remembered) -> None:
        size = len(read.sql) + bytes_of(known.result.rows)
        self.put(read, known, size)
        may_fit = size <= 2 * self.budget  # Packed, it is several times smaller.
        if known.is_gold and known.seconds > _WORTH_SHARING_S and may_fit:
            self.lender.front.share(read.template, _digest(read), _packed(known))

    def _drop_prepared(self, template: Template, *, keep: int) -> None:
        """The longest unused go first."""
        places = [place for place in self._prepared if place[0] == template]
        for place in places[: max(len(places) - keep, 0)]:
            self.lender.release(self._prepared.pop(place).connection)


def bytes_of(rows: Sequence[Row]) -> int:
    """What rows take in memory, from a sample of them."""
    sample = rows[:: len(rows) // 64 + 1]
    return 1024 + len(rows) * (64 + _PYTHON_OVERHEAD * max(map(size_of, sample), default=0))


def _packed(known: Remembered) -> bytes:
    """Where the cells are plain, marshal is several times as fast as pickle."""
    try:
        rows = marshal.dumps(known.result.rows)
    except ValueError:
        return pickle.dumps((known, None))
    return pickle.dumps((known._replace(result=replace(known.result, rows=[])), rows))


def _unpacked(shared: bytes) -> Remembered:
    known, rows = pickle.loads(shared)
    if rows is not None:
        known.result.rows = marshal.loads(rows)
    return cast(Remembered, known)


def _digest(read: Read) -> bytes:
    return hashlib.sha256(ascii(read).encode()).digest()


def _is_as_new(reader: Connection) -> bool:
    with suppress(SqlError, ConnectionLost):
        if reader.reusable():
            reader.end_cursor_transaction(_ROLLBACK_S)
            return reader.reusable()
    return False
