"""A borrowed copy, as a session whose every call has a deadline."""

import re
import time
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import chain
from typing import Any, Protocol, TypeVar

import dialects
from dialects.base import Access, Copy, Mode, Parameters, Session, Undone
from dialects.errors import ConnectionLost, NeedsPrivateCopy, SqlError
from dialects.results import Catalog, Fetch, Plan, Result, RowChanges, Table
from dialects.values import Json, is_deeper_than
from sandbox.copies.watchdog import Watchdog
from sandbox.pool.growth import Overgrowth

T = TypeVar("T")

# Drivers cut a statement at a NUL, and cannot encode half of a surrogate pair.
_UNSENDABLE = re.compile("[\0\ud800-\udfff]")
_DEEPEST = 100
"""Python's own recursion, and that of the libraries that write a reply, end not far beyond."""
_TOO_DEEP = f"a value in its result is nested more than {_DEEPEST} deep"


class Holder(Protocol):
    """The worker that has a connection."""

    ran_short: bool
    """Whether the present job has lacked disk or memory that all tasks share."""

    @property
    def watchdog(self) -> Watchdog: ...

    def connect(self, copy: Copy) -> Session: ...

    def kill(self, copy: Copy) -> None: ...

    def seconds_left(self) -> float: ...

    def overgrowth(self) -> Overgrowth | None:
        """If that is why a connection was just lost."""


class Connection:
    """A call past its deadline raises `SqlError` of kind `timeout`.

    If the session had to be killed for that, or was lost, the next call opens a new one on the
    same copy: committed data is still there, temporary objects and settings are not.
    """

    def __init__(self, copy: Copy, holder: Holder) -> None:
        self.copy = copy
        self.sessions_lost = 0
        self.mishaps = 0
        """Calls that failed, and might not have at another time."""
        self._used_a_cursor = False
        self._holder = holder
        self._session: Session | None = holder.connect(copy)

    def run(
        self,
        sql: str,
        fetch: Fetch,
        mode: Mode,
        timeout_s: float,
        parameters: Parameters | None = None,
    ) -> Result:
        sql = self._sendable(sql)
        self._used_a_cursor |= mode is Mode.CURSOR
        result = self._call(lambda session: session.run(sql, fetch, mode, parameters), timeout_s)
        return _check_depth(result)

    def run_and_undo(
        self, scripts: Sequence[Sequence[str]], fetch: Fetch, timeout_s: float
    ) -> list[Undone]:
        """`timeout_s` is for all of them together."""
        scripts = [list(map(self._sendable, script)) for script in scripts]
        return self._call(lambda session: session.run_and_undo(scripts, fetch), timeout_s)

    def plan(
        self, sql: str, timeout_s: float, *, analyze: bool = False, default_settings: bool = False
    ) -> Plan:
        sql = self._sendable(sql)
        return self._call(
            lambda session: session.plan(sql, analyze=analyze, default_settings=default_settings),
            timeout_s,
        )

    def end_transaction(self, timeout_s: float, *, commit: bool) -> None:
        self._call(lambda session: session.end_transaction(commit=commit), timeout_s)

    def end_cursor_transaction(self, timeout_s: float) -> None:
        if self._used_a_cursor:
            self.end_transaction(timeout_s, commit=False)
            self._used_a_cursor = False

    def in_transaction(self) -> bool:
        return self._session is not None and self._call(lambda session: session.in_transaction())

    def set_clock(self, now: datetime | None) -> None:
        """For a reader, whose session holds nothing that a new one would lack."""
        if now != self.copy.now:
            self._drop_session()
            self.copy = replace(self.copy, now=now)
            self._session = self._holder.connect(self.copy)

    def disconnect(self, *, wait: bool = False) -> None:
        """With `wait`, an embedded engine's process has let go of its file when this returns."""
        if wait and self._session is not None:
            self._session.abandon()
        self._lose_session()

    def change_token(self) -> Hashable:
        """Equal at two moments only if no data, schema or setting changed between them."""
        if self.copy.access is Access.READER:
            return None
        return self._call(lambda session: session.change_token()), self.sessions_lost

    def would_succeed(self, statements: Sequence[str], timeout_s: float) -> bool:
        """Leaves the copy as it was. False also if that cannot be told."""
        statements = list(map(self._sendable, statements))
        return self._call(lambda session: session.would_succeed(statements), timeout_s)

    def catalog(self) -> Catalog:
        return self._call(lambda session: session.catalog())

    def definitions(self) -> Catalog | None:
        return self._call(lambda session: session.definitions())

    def changed_tables(self) -> frozenset[str] | None:
        """Every table whose rows may differ from the template's; None for all of them."""
        if self.copy.access is Access.READER:
            return frozenset()
        if self.sessions_lost:
            return None
        return self._call(lambda session: session.changed_tables())

    def begin_write(self) -> None:
        self._call(lambda session: session.begin_write())

    def changed_rows(
        self, tables: Sequence[Table], fetch: Fetch, timeout_s: float
    ) -> RowChanges | None:
        found = self._call(lambda session: session.changed_rows(tables, fetch), timeout_s)
        for result in chain.from_iterable((found or {}).values()):
            _check_depth(result)
        return found

    def undo_write(self) -> bool:
        """Whether the copy may serve another write, which will have a new session."""
        is_as_new = False
        with suppress(SqlError, ConnectionLost):
            is_as_new = not self.sessions_lost and self._call(lambda session: session.undo_write())
        self._drop_session()
        return is_as_new

    def read_table(self, table: Table, fetch: Fetch) -> Result:
        return _check_depth(self._call(lambda session: session.read_table(table, fetch)))

    def checksum(self, table: Table) -> str:
        return self._call(lambda session: session.checksum(table))

    def reusable(self) -> bool:
        return not self.sessions_lost and self._session is not None and self._session.reusable()

    def close(self) -> Any:
        """Returns what the engine should know of the copy's use, or None if that is unknown."""
        usage = None
        try:
            if not self.sessions_lost and self.copy.access is Access.PRIVATE:
                usage = self._call(lambda session: session.usage())
        except (SqlError, ConnectionLost):
            usage = None
        finally:
            self._drop_session()
        return usage

    def _sendable(self, sql: str) -> str:
        if ("\0" in sql or not sql.isascii()) and (found := _UNSENDABLE.search(sql)):
            raise SqlError("syntax", f"the SQL holds the invalid character U+{ord(found[0]):04X}")
        if not (now := self.copy.now):
            return sql
        return dialects.get(self.copy.template.dialect).with_clock_at(sql, now, self._tables)

    def _tables(self) -> Sequence[Table]:
        with suppress(SqlError):  # as in a failed transaction, where the statement will fail too
            return self.catalog().tables
        return ()

    def _call(self, work: Callable[[Session], T], timeout_s: float = float("inf")) -> T:
        try:
            return self._call_in_time(work, timeout_s)
        except ConnectionLost:
            self.mishaps += 1
            if (overgrowth := self._holder.overgrowth()) is None:
                raise
            self._holder.ran_short |= overgrowth is Overgrowth.DISK_NEARLY_FULL
            raise SqlError("limit", "it added more to its copy than a task may") from None
        except SqlError as error:
            is_shortage = dialects.get(self.copy.template.dialect).is_shortage(error)
            self._holder.ran_short |= is_shortage
            self.mishaps += is_shortage or error.kind in ("timeout", "limit")
            raise

    def _call_in_time(self, work: Callable[[Session], T], timeout_s: float) -> T:
        holder = self._holder
        left = holder.seconds_left()
        if left <= 0:
            raise SqlError("timeout", "the task has used up its time limit")
        session = self._session = self._session or holder.connect(self.copy)
        seconds = min(timeout_s, left)
        measures = (session.cancel, lambda: holder.kill(self.copy), session.abandon)
        started = time.monotonic()
        holder.watchdog.arm(seconds, measures)
        try:
            try:
                outcome = work(session)
            finally:
                measures_taken = holder.watchdog.disarm()
        except RecursionError:
            self._lose_session()
            raise SqlError("limit", _TOO_DEEP) from None
        except MemoryError:
            self._lose_session()
            raise SqlError("limit", "its result needs more memory than a worker has") from None
        except (SqlError, ConnectionLost, NeedsPrivateCopy) as error:
            if measures_taken > 1 or isinstance(error, ConnectionLost):
                self._lose_session()
            if not measures_taken:
                raise
        else:
            if measures_taken > 1:
                self._lose_session()
            # An interrupted sleep can report success, so the clock decides.
            if time.monotonic() - started < seconds:
                return outcome
        limit = f"{timeout_s:g} s" if timeout_s <= left else "the rest of the task's time limit"
        raise SqlError("timeout", f"it ran for more than {limit}")

    def _lose_session(self) -> None:
        self.sessions_lost += 1
        self._drop_session()

    def _drop_session(self) -> None:
        if self._session is not None:
            self._session.close()
            self._session = None


def _check_depth(result: Result) -> Result:
    """Only the engines whose columns each have one type have nested values."""
    for position in range(len(result.rows[0])) if result.rows else ():
        cells = (row[position] for row in result.rows if row[position] is not None)
        if isinstance(next(cells, None), Json | list | dict) and any(
            is_deeper_than(row[position], _DEEPEST) for row in result.rows
        ):
            raise SqlError("limit", _TOO_DEEP)
    return result
