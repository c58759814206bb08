"""Reads the schema, through statements that no table of the task's can shadow."""

from collections.abc import Callable
from itertools import groupby
from operator import itemgetter

from dialects.errors import SqlError
from dialects.results import Catalog, ForeignKey, Table, TableColumn
from dialects.sqlite import DIALECT
from dialects.values import Row

Query = Callable[[str], list[Row]]

_HIDDEN = 1


def read_catalog(query: Query) -> Catalog:
    entries = query(
        "SELECT type, name, sql FROM main.sqlite_master"
        " WHERE sql IS NOT NULL AND substr(name, 1, 7) <> 'sqlite_' ORDER BY name"
    )
    # A virtual table keeps its insides in shadow tables.
    shadows = {row[1] for row in query("PRAGMA main.table_list") if row[2] == "shadow"}
    tables = []
    others = set()
    for kind, name, sql in entries:
        if kind != "table":
            others.add((kind, name, sql))
        elif name not in shadows:
            try:
                tables.append(_table(query, name, sql))
            except SqlError as error:
                if error.kind != "undefined_object":
                    raise
                others.add(("virtual table", name, sql))  # whose module this SQLite lacks
    return Catalog(tuple(tables), frozenset(others))


def _table(query: Query, name: str, ddl: str) -> Table:
    described = _describe(query, name)
    columns = tuple(
        TableColumn(column, declared, nullable=not required)
        for _, column, declared, required, _, _, hidden in described
        if hidden != _HIDDEN
    )
    reference = f"main.{DIALECT.quote(name)}"
    return Table(name, reference, columns, _primary_key(described), _foreign_keys(query, name), ddl)


def _describe(query: Query, table: str) -> list[Row]:
    return query(f"PRAGMA main.table_xinfo({DIALECT.quote(table)})")


def _primary_key(described: list[Row]) -> tuple[str, ...]:
    return tuple(row[1] for row in sorted(described, key=itemgetter(5)) if row[5])


def _foreign_keys(query: Query, table: str) -> tuple[ForeignKey, ...]:
    listed = query(f"PRAGMA main.foreign_key_list({DIALECT.quote(table)})")
    keys = []
    for (_, parent), group in groupby(listed, key=itemgetter(0, 2)):
        columns, referred = zip(*map(itemgetter(3, 4), group), strict=True)
        if None in referred:
            referred = _primary_key(_describe(query, parent))
        keys.append(ForeignKey(columns, parent, referred))
    return tuple(reversed(keys))  # SQLite lists the last declared first
