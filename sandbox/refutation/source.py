"""The task's database, as the source of an instance's rows and rules."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, TypeVar, cast

from dialects.base import Mode
from dialects.errors import SqlError
from dialects.objects import CatalogObject
from dialects.results import Catalog, Fetch, Result, Table
from dialects.values import Row
from dialects.words import words_of
from sandbox.copies.cache import bytes_of
from sandbox.copies.connection import Connection
from sandbox.copies.database import Database
from sandbox.refutation import Skipped
from sandbox.refutation.deadline import Deadline
from sandbox.refutation.statements import Side
from sandbox.refutation.tables import Columns, SourceTable, hashable, key_getter
from sandbox.refutation.values import invented_rows

T = TypeVar("T")

_HELD = Fetch(20_000, 2**21)
_KEYS_A_QUERY = 200
_NOT_EMPTIED = ("materialized view", "virtual table")


def bare(name: str) -> str:
    """As a word of SQL has it."""
    return name.rpartition(".")[2].lower()


class Source:
    """It reads a bounded part of each table, and the worker remembers that."""

    def __init__(
        self, database: Database, catalog: Catalog, connection: Connection, deadline: Deadline
    ) -> None:
        self.dialect = database.dialect
        self.catalog = catalog
        self._database = database
        self._connection = connection
        self._deadline = deadline
        self._tables: dict[str, SourceTable] = {}
        self._by_name = {bare(table.name): table for table in catalog.tables}
        self._by_name |= {table.name: table for table in catalog.tables}
        self._objects: defaultdict[str, list[CatalogObject]] = defaultdict(list)
        for each in catalog.objects:
            self._objects[each.parent].append(each)

    def named(self, name: str) -> Table | None:
        return self._by_name.get(name) or self._by_name.get(bare(name))

    def objects_of(self, table: str) -> list[CatalogObject]:
        return self._objects.get(table, [])

    def reached_by(self, side: Side) -> tuple[frozenset[str], frozenset[str]]:
        """The tables that it may use, itself or through views and routines, and all their words."""
        words, pending = set(side.words), True
        definitions = [o for o in self.catalog.objects if o.kind in ("view", "routine")]
        views = {bare(each.name) for each in definitions}
        while pending:
            used = [each for each in definitions if bare(each.name) in words]
            definitions = [each for each in definitions if each not in used]
            texts = (each.text("query") or each.text("body") or each.definition for each in used)
            words.update(w.text for text in texts for w in words_of(text, self.dialect.syntax))
            pending = bool(used)
        for each in self.catalog.objects:
            if each.kind in _NOT_EMPTIED and bare(each.name) in words:
                raise Skipped(f"{side.title} reads a {each.kind}")
        if unknown := sorted(n for n in side.relations if n not in views and not self.named(n)):
            raise Skipped(f"{side.title} reads {unknown[0]}, which is no stored table or view")
        if side.own_names & self._by_name.keys() or words != side.words:
            names = words
        else:
            names = set(side.relations or words)
        tables = frozenset(table.name for table in self.catalog.tables if bare(table.name) in names)
        return tables, frozenset(words)

    def table(self, name: str) -> SourceTable:
        if name not in self._tables:
            self._tables[name] = self.remembered(
                ("table", name), lambda: self._read(self._by_name[name]), lambda t: t.rows
            )
        return self._tables[name]

    def remembered(
        self, key: Hashable, make: Callable[[], T], rows: Callable[[T], Sequence[Row]] | None = None
    ) -> T:
        """`rows` gives those that the value holds, to count the memory that it takes."""
        if (known := self._database.recall(key)) is None:
            known = (make(),)
            self._database.remember(key, known, bytes_of(rows(known[0]) if rows else ()))
        return cast(T, known[0])

    def run(self, sql: str, fetch: Fetch = _HELD) -> Result:
        """Raises `SqlError`, or `Skipped` at the deadline."""
        try:
            result = self._connection.run(sql, fetch, Mode.STATEMENT, self._deadline.seconds_left())
        except SqlError as error:
            if error.kind == "timeout":
                raise self._deadline.passed() from None
            raise
        result.rows = hashable(result.rows, self.dialect)
        return result

    def counts(self, sql: str) -> Row | None:
        """The one row of a query. None if the engine cannot compare the columns in it."""

        def ask() -> Row | None:
            with suppress(SqlError):
                return self.run(sql).rows[0]
            return None

        return self.remembered(sql, ask)

    def find(self, table: SourceTable, columns: Columns, keys: Iterable[Any]) -> dict[Any, Row]:
        """A row for each key that has one."""
        index, key_of = table.index(columns), key_getter(columns)
        found = {key: index.get(key) for key in keys}
        missing = iter([] if table.is_whole else [key for key in found if not found[key]])
        names = [self.dialect.quote(table.names[n]) for n in columns]
        literal = self.dialect.writer.literal
        while chunk := list(islice(missing, _KEYS_A_QUERY)):
            parts = zip(*chunk, strict=True) if len(columns) > 1 else [chunk]
            lists = (", ".join(dict.fromkeys(map(literal, part))) for part in parts)
            where = " AND ".join(f"{n} IN ({each})" for n, each in zip(names, lists, strict=True))
            with suppress(SqlError):
                for row in self.run(self.selecting(table.table, f"WHERE {where}")).rows:
                    if not found.get(key_of(row), row):
                        found[key_of(row)] = row
        return {key: row for key, row in found.items() if row}

    def selecting(self, table: Table, where: str = "") -> str:
        quote = self.dialect.quote
        columns = ", ".join(quote(column.name) for column in table.columns)
        sql = f"SELECT {columns} FROM {table.reference.removeprefix('ONLY ')} {where}"
        if not table.primary_key:
            return sql
        cut = self.dialect.limit_clause.format(count=_HELD.max_rows + 1, offset=0)
        return f"{sql} ORDER BY {', '.join(map(quote, table.primary_key))} {cut}"

    def _read(self, table: Table) -> SourceTable:
        result, objects = self.run(self.selecting(table)), self.objects_of(table.name)
        found = SourceTable(table, objects, result.rows, is_whole=not result.truncated)
        if not found.rows and found.is_whole:
            self._tables[table.name] = found  # It may refer to itself.
            found = SourceTable(table, objects, self._invented(found), is_whole=True)
            found.is_invented = True
        return found

    def _invented(self, empty: SourceTable) -> list[Row]:
        given: dict[int, list[Any]] = {}
        for key in empty.table.foreign_keys:
            if declared := self.named(key.table):
                parent = self.table(declared.name)
                own, referred = empty.positions(key.columns), parent.positions(key.referred_columns)
                for n, m in zip(own or (), referred or (), strict=False):
                    given[n] = [row[m] for row in parent.rows[:3]] or [None]
        return invented_rows(empty, given)
