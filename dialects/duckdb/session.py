"""One connection to a DuckDB file. It is opened inside a confined process."""

import json
import re
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import duckdb

from dialects.base import Access, Copy, Mode, Parameters
from dialects.duckdb import clock
from dialects.duckdb.catalog import read_catalog
from dialects.duckdb.errors import translate
from dialects.duckdb.plans import parse_plan
from dialects.duckdb.values import CONVERTERS, PARSERS, as_text, type_name
from dialects.errors import NeedsPrivateCopy, SqlError, unfinished_transaction
from dialects.files import FileSession, load_statements
from dialects.postgresql.script import SYNTAX
from dialects.results import (
    EVERYTHING,
    NOTHING,
    Catalog,
    Column,
    Fetch,
    Plan,
    Result,
    Table,
    collect,
    converted,
)
from dialects.scanning import Statement, first_word
from dialects.sqlite.script import split
from dialects.values import Row

_SELECT = duckdb.StatementType.SELECT
# What lets a SELECT change its session or its database.
_SIDE_EFFECTS = re.compile(
    r"setseed|nextval|currval|checkpoint|\b(en|dis)able_|write_log|truncate_|query\W*\(|_sql\W*\(",
    re.I,
)
_SHOWS_THE_READER = re.compile(r"duckdb_(databases|settings)|current_setting|pragma_database", re.I)
_NOT_A_RESULT = (["Count"], ["Success"])
_EXPLAIN = re.compile(r"\A\s*EXPLAIN\s+(ANALYZE\s+)?", re.I)
_READING_PRAGMA = re.compile(
    r"\s*PRAGMA\s+(table_info|show|show_tables|functions|collations|version|platform)\b", re.I
)
_RETURNING = re.compile(r"\bRETURNING\b", re.I)


@contextmanager
def _translating() -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, MemoryError, UnicodeError, OverflowError) as error:
        raise translate(error) from None


class DuckDBSession(FileSession):
    def __init__(self, copy: Copy) -> None:
        self._reader = copy.access is Access.READER
        self._changes = 0
        self._in_transaction = False
        settings: dict[str, Any] = {
            "threads": 1,  # a parallel sum of floats differs from run to run
            "memory_limit": f"{copy.details['memory_mb'] // 2}MiB",
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "allow_community_extensions": False,
            "python_enable_replacements": False,
        }
        with _translating():
            self._connection = duckdb.connect(str(copy.path), self._reader, settings)
            self._connection.execute(
                "SET temp_directory = ''; SET enable_external_access = false;"
                " SET TimeZone = 'UTC'; SET lock_configuration = true"
            )
            if copy.now:
                self._connection.execute(clock.macros(copy.now))
        views = self._query("SELECT sql FROM duckdb_views() WHERE NOT internal")
        self._views_have_effects = any(_SIDE_EFFECTS.search(sql) for (sql,) in views)

    def run(
        self, sql: str, fetch: Fetch, mode: Mode, parameters: Parameters | None = None
    ) -> Result:
        with _translating():
            statements = self._connection.extract_statements(sql)
        if not statements:
            raise SqlError("no_sql", "there is no statement in it")
        reads = all(map(self._is_query, statements))
        reads = reads and not (self._views_have_effects or _SIDE_EFFECTS.search(sql))
        texts = (sql, *(statement.query for statement in statements))  # Some are rewritten.
        if self._reader and (not reads or any(map(_SHOWS_THE_READER.search, texts))):
            raise NeedsPrivateCopy
        self._changes += not reads
        if mode is not Mode.STATEMENT and not (reads or self._in_transaction):
            self._control("BEGIN")
        try:
            for statement in statements[:-1]:
                self._execute(statement, NOTHING, None, mode)
            result = self._execute(statements[-1], fetch, parameters, mode)
        except SqlError as error:
            if self._reader and "read-only" in error.message:
                raise NeedsPrivateCopy from None
            if mode is Mode.ITEM:
                self.end_transaction(commit=False)
            raise
        if mode is Mode.ITEM:
            self.end_transaction(commit=True)
        return result

    def _is_query(self, statement: Any) -> bool:
        """A SELECT, the plan of one, or a PRAGMA that stands for one."""
        if _READING_PRAGMA.match(statement.query):
            return True
        if statement.type == duckdb.StatementType.EXPLAIN:
            with suppress(duckdb.Error):
                [statement] = self._connection.extract_statements(_EXPLAIN.sub("", statement.query))
        return bool(statement.type == _SELECT)

    def _execute(self, statement: Any, fetch: Fetch, parameters: Any, mode: Mode) -> Result:
        with _translating():
            if statement.type == _SELECT and not parameters:
                return self._select(statement.query, fetch)
            if statement.type == duckdb.StatementType.TRANSACTION:
                begins = first_word(statement.query, SYNTAX) in ("BEGIN", "START")
                if mode is not Mode.STATEMENT and begins == self._in_transaction:
                    return Result()  # only a warning in PostgreSQL, whose protocol this is
                self._in_transaction = begins
            cursor = self._connection.execute(statement, parameters or None)
            names = [column[0] for column in cursor.description or ()]
            is_query = statement.type == _SELECT or _RETURNING.search(statement.query)
            if not names or (names in _NOT_A_RESULT and not is_query):
                counted = cursor.fetchall() if names == ["Count"] else []
                return Result(row_count=counted[0][0] if counted else None)
            columns = tuple(Column(about[0], type_name(about[1])) for about in cursor.description)
            return _result(cursor, columns, fetch, CONVERTERS)

    def _select(self, sql: str, fetch: Fetch) -> Result:
        columns = self._columns_of(sql)
        if any(column.type in PARSERS for column in columns):
            casts = ("::VARCHAR" if column.type in PARSERS else "" for column in columns)
            cells = ", ".join(f"#{n}{cast}" for n, cast in enumerate(casts, 1))
            sql = f"SELECT {cells} FROM (\n{split(sql, SYNTAX)[0]}\n)"
        return _result(self._connection.execute(sql), columns, fetch, CONVERTERS | PARSERS)

    def _columns_of(self, sql: str) -> tuple[Column, ...]:
        """Runs nothing, whereas making a relation runs a query that draws from a sequence."""
        try:
            described = self._connection.execute(f"DESCRIBE {sql}").fetchall()
        except duckdb.Error:
            with suppress(duckdb.TransactionException):  # The first error may have aborted it.
                relation = self._connection.sql(sql)  # Its error quotes the SQL as it was written.
                return tuple(map(Column, relation.columns, map(type_name, relation.types)))
            raise
        return tuple(Column(name, type_name(declared)) for name, declared, *_ in described)

    def _query(self, sql: str) -> list[Row]:
        with _translating():
            return self._connection.execute(sql).fetchall()

    def _control(self, command: str) -> None:
        self._in_transaction = command == "BEGIN"
        self._query(command)

    def plan(self, sql: str, *, analyze: bool = False, default_settings: bool = False) -> Plan:
        with _translating():
            statements = self._connection.extract_statements(sql)
        if len(statements) != 1:
            raise SqlError("syntax", "only one statement can be planned at a time", "Parser")
        if self._reader and statements[0].type != _SELECT:
            raise NeedsPrivateCopy
        plan = parse_plan(self._query(f"EXPLAIN (FORMAT JSON) {sql}")[0][1])
        if analyze:
            self.run(sql, NOTHING, Mode.STATEMENT)
        return plan

    def end_transaction(self, *, commit: bool) -> None:
        if self._in_transaction:
            self._changes += 1
            self._control("COMMIT" if commit else "ROLLBACK")

    def in_transaction(self) -> bool:
        return self._in_transaction

    def change_token(self) -> Hashable:
        return self._changes

    def catalog(self) -> Catalog:
        return read_catalog(self._query)

    def read_table(self, table: Table, fetch: Fetch) -> Result:
        with _translating():
            return self._select(f"SELECT * FROM {table.reference}", fetch)

    def checksum(self, table: Table) -> str:
        digest = "system.main.md5_number_lower(stored_row::VARCHAR)"
        totals = f"system.main.count_star(), system.main.sum({digest})"
        [(count, total)] = self._query(f"SELECT {totals} FROM {table.reference} stored_row")
        return f"{count}:{total}"

    def reusable(self) -> bool:
        return self._reader

    def cancel(self) -> None:
        self._connection.interrupt()

    def close(self) -> None:
        with suppress(duckdb.Error):
            self._connection.close()

    def load(self, file: str, statements: Sequence[Statement], *, last: bool) -> None:
        load_statements(self, file, statements)
        if last and self._in_transaction:
            raise unfinished_transaction(file)

    def insert(self, table: str, columns: Sequence[str], rows: Sequence[Row]) -> None:
        """As one JSON document, since the driver binds many parameters very slowly."""
        cells = ", ".join(f"cells[{n + 1}]" for n in range(len(columns)))
        source = """(SELECT unnest(from_json(?, '[["VARCHAR"]]')) AS cells)"""
        document = json.dumps([list(map(as_text, row)) for row in rows])
        with _translating():
            self._connection.execute(
                f"INSERT INTO {table} ({', '.join(columns)}) SELECT {cells} FROM {source}",
                [document],
            )

    def verify(self) -> None:
        self.catalog()

    def seal(self) -> None:
        self.end_transaction(commit=True)
        self.run("FORCE CHECKPOINT", EVERYTHING, Mode.STATEMENT)


def _result(source: Any, columns: tuple[Column, ...], fetch: Fetch, converters: Any) -> Result:
    buffer = collect(source.fetchmany, fetch)
    wanted = {n: converters[c.type] for n, c in enumerate(columns) if c.type in converters}
    count = None if buffer.truncated else len(buffer.rows)
    return Result(columns, converted(buffer.rows, wanted), buffer.truncated, count)
