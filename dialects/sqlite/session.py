"""One connection to a SQLite file. It is opened inside a confined process."""

import marshal
import sqlite3
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial, wraps
from itertools import chain, islice
from typing import Concatenate, ParamSpec, TypeVar

from dialects.base import Access, Copy, Mode, Parameters
from dialects.errors import NeedsPrivateCopy, SqlError, unfinished_transaction
from dialects.files import LARGEST_IMAGE, FileSession
from dialects.results import (
    EVERYTHING,
    Catalog,
    Column,
    Fetch,
    Plan,
    Result,
    RowChanges,
    Table,
    checksum_rows,
    collect,
)
from dialects.scanning import Statement
from dialects.sqlite import clock, undoing
from dialects.sqlite.authorizer import Authorizer
from dialects.sqlite.catalog import read_catalog, read_definitions
from dialects.sqlite.dumps import run_dump
from dialects.sqlite.errors import translate
from dialects.sqlite.journal import touched_ranges
from dialects.sqlite.plans import parse_plan
from dialects.sqlite.values import column_type, lenient_text, storable
from dialects.values import Row

P = ParamSpec("P")
T = TypeVar("T")

_FAILURES = (sqlite3.Error, MemoryError, UnicodeError, OverflowError)
_HEADER_BYTES = 100
_PLAIN_TYPES = frozenset({type(None), int, float, str, bytes})


def _translating(
    method: Callable[Concatenate["SQLiteSession", P], T],
) -> Callable[Concatenate["SQLiteSession", P], T]:
    @wraps(method)
    def translated(self: "SQLiteSession", /, *args: P.args, **kwargs: P.kwargs) -> T:
        self._authorizer.refusal = None
        try:
            return method(self, *args, **kwargs)
        except _FAILURES as error:
            failure = self._authorizer.refusal or translate(error)
        if self._reader and getattr(failure, "code", None) == "SQLITE_READONLY":
            raise NeedsPrivateCopy
        raise failure

    return translated


class SQLiteSession(FileSession):
    _first_state: Hashable

    def __init__(self, copy: Copy) -> None:
        self._path = copy.path
        self._reader = copy.access is Access.READER
        self._sent: list[str] | None = None
        """The SQL since `begin_write`."""
        self._authorizer = Authorizer(reader=self._reader)
        options = "?mode=ro&immutable=1" if self._reader else ""
        try:
            # A cached statement would skip the authorizer, and show in the table sqlite_stmt.
            self._connection = sqlite3.connect(
                copy.path.as_uri() + options if copy.path else ":memory:",
                uri=True,
                cached_statements=0,
                check_same_thread=False,
            )
            if copy.now:
                clock.pin(self._connection, copy.now)
            self._connection.execute("PRAGMA temp_store = MEMORY")
            if copy.image:
                self._connection.deserialize(copy.image)
                self._connection.execute("PRAGMA query_only = ON")
            elif copy.path is None:
                self._connection.execute(f"PRAGMA max_page_count = {LARGEST_IMAGE // 4096}")
            if not self._reader:
                self._connection.execute("PRAGMA synchronous = OFF")
            if copy.details.get("loading"):
                self._connection.execute("PRAGMA journal_mode = MEMORY")
        except _FAILURES as error:
            raise translate(error) from None
        self._connection.set_authorizer(self._authorizer)

    @_translating
    def run(
        self, sql: str, fetch: Fetch, mode: Mode, parameters: Parameters | None = None
    ) -> Result:
        connection = self._connection
        if self._sent is not None:
            self._sent.append(sql)
        if mode is Mode.ITEM:
            return self._run_item(sql, fetch, parameters)
        # Left to itself, sqlite3 begins a transaction before each write. Setting the level to
        # None commits, so it is set only when that can do no harm.
        if mode is Mode.CURSOR:
            connection.isolation_level = "DEFERRED"
        elif not connection.in_transaction:
            connection.isolation_level = None
        with closing(connection.execute(sql, parameters or ())) as cursor:
            return self._result(cursor, fetch)

    def _run_item(self, sql: str, fetch: Fetch, parameters: Parameters | None) -> Result:
        """BIRD-CRITIC's order of calls, from which its quirks follow."""
        connection = self._connection
        if connection.in_transaction:
            connection.execute("PRAGMA synchronous = OFF")  # which fails, there as here
        connection.isolation_level = "DEFERRED"
        try:
            with closing(connection.execute(sql, parameters or ())) as cursor:
                if not sql.lstrip()[:6].lower().startswith(("select", "with")):
                    connection.commit()  # before the fetch, so RETURNING is an error
                return self._result(cursor, fetch)
        except _FAILURES:
            connection.rollback()
            raise

    def _result(self, cursor: sqlite3.Cursor, fetch: Fetch) -> Result:
        description = cursor.description
        if description is None:
            return Result(row_count=cursor.rowcount if cursor.rowcount >= 0 else None)
        buffer = collect(partial(self._read, cursor), fetch, _size_of)
        rows = buffer.rows
        columns = [Column(about[0], column_type(rows, n)) for n, about in enumerate(description)]
        return Result(
            tuple(columns), rows, buffer.truncated, None if buffer.truncated else len(rows)
        )

    def _read(self, cursor: sqlite3.Cursor, count: int) -> list[Row]:
        rows: list[Row] = []
        try:
            rows.extend(islice(cursor, count))
        except sqlite3.OperationalError as error:
            if not str(error).startswith("Could not decode to UTF-8"):
                raise
            # The cursor stays on the row that it could not decode.
            self._connection.text_factory = lenient_text
            try:
                rows.extend(islice(cursor, count - len(rows)))
            finally:
                self._connection.text_factory = str
        return rows

    def _query(self, sql: str) -> list[Row]:
        return self.run(sql, EVERYTHING, Mode.STATEMENT).rows

    def plan(self, sql: str, *, analyze: bool = False, default_settings: bool = False) -> Plan:
        plan = parse_plan(self._query(f"EXPLAIN QUERY PLAN {sql}"))
        if analyze:
            self.run(sql, Fetch(0, 0, finish=True), Mode.STATEMENT)
        return plan

    @_translating
    def end_transaction(self, *, commit: bool) -> None:
        if commit:
            self._connection.commit()
        else:
            self._connection.rollback()

    def in_transaction(self) -> bool:
        return self._connection.in_transaction

    def change_token(self) -> Hashable:
        return self._authorizer.changes, self._connection.total_changes

    def catalog(self) -> Catalog:
        return read_catalog(self._query)

    def definitions(self) -> Catalog:
        return read_definitions(self._query)

    def changed_tables(self) -> frozenset[str] | None:
        written = self._authorizer.written_tables
        if written is None:
            return None
        return frozenset(name for name in written if not name.startswith("sqlite_"))

    def begin_write(self) -> None:
        self._first_state = self._file_state()
        self._query("BEGIN")
        self._sent = []

    @_translating
    def changed_rows(self, tables: Sequence[Table], fetch: Fetch) -> RowChanges | None:
        connection, written = self._connection, self._authorizer.written_tables
        if written is None or not connection.in_transaction:
            return None
        assert self._path is not None
        ranges = touched_ranges(self._path, undoing.MOST_PAGES)
        write = undoing.Write(" ".join(self._sent or ()), written, connection.total_changes, ranges)
        connection.set_authorizer(None)
        try:
            # A write that was too large for the cache has locked the file.
            connection.execute("PRAGMA busy_timeout = 0")
            connection.execute(f"ATTACH ? AS {undoing.BEFORE}", (str(self._path),))
            return undoing.changes(partial(self.run, mode=Mode.STATEMENT), write, tables, fetch)
        finally:
            connection.set_authorizer(self._authorizer)

    def undo_write(self) -> bool:
        self.end_transaction(commit=False)
        return self._file_state() == self._first_state

    def _file_state(self) -> Hashable:
        """Each commit changes the header. A log beside the file would hide that."""
        assert self._path is not None
        with self._path.open("rb") as file:
            return file.read(_HEADER_BYTES), frozenset(self._path.parent.iterdir())

    def read_table(self, table: Table, fetch: Fetch) -> Result:
        return self.run(f"SELECT * FROM {table.reference}", fetch, Mode.STATEMENT)

    @_translating
    def checksum(self, table: Table) -> str:
        with closing(self._connection.execute(f"SELECT * FROM {table.reference}")) as cursor:
            batches: Iterator[list[Row]] = iter(partial(self._read, cursor, 256), [])
            return checksum_rows(chain.from_iterable(batches))

    def reusable(self) -> bool:
        return self._reader

    def cancel(self) -> None:
        self._connection.interrupt()

    def close(self) -> None:
        with suppress(sqlite3.Error):
            self._connection.close()

    @_translating
    def load(self, file: str, statements: Sequence[Statement], *, last: bool) -> None:
        run_dump(self._connection, self._authorizer, file, statements)
        if last and self._connection.in_transaction:
            raise unfinished_transaction(file)

    @_translating
    def insert(self, table: str, columns: Sequence[str], rows: Sequence[Row]) -> None:
        sql = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
        self._connection.isolation_level = "DEFERRED"
        if _PLAIN_TYPES.issuperset(map(type, chain.from_iterable(rows))):
            with suppress(OverflowError), self._connection:
                self._connection.executemany(sql, rows)
                return
        with self._connection:
            self._connection.executemany(sql, (tuple(map(storable, row)) for row in rows))

    def verify(self) -> None:
        self._query("SELECT count(*) FROM sqlite_master")
        try:
            findings = self._query("PRAGMA quick_check(1000)")
        except SqlError as error:
            if error.code and error.code.startswith("SQLITE_ERROR"):
                return  # it names a collation or module that we lack; the rest of it is usable
            raise
        # Rows that break a constraint are findings too, and published databases have them.
        for (finding,) in findings:
            heading, *faults = finding.splitlines()
            damage = [fault for fault in faults if not fault.endswith("never used")]
            if heading.startswith("***") and damage:
                raise SqlError("other", f"database disk image is malformed ({damage[0]})")

    def seal(self) -> None:
        self.end_transaction(commit=True)
        self._query("PRAGMA journal_mode = DELETE")

    @_translating
    def image(self) -> bytes | None:
        self._connection.commit()
        image = self._connection.serialize()
        return image if len(image) <= LARGEST_IMAGE else None


def _size_of(rows: Sequence[Row]) -> int:
    """Close to `RowBuffer`'s own count, and several times faster."""
    return len(marshal.dumps(list(rows), 2)) + 4 * len(rows) * len(rows[0]) if rows else 0
