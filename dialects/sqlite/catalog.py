"""Reads the schema, through statements that no table of the task's can shadow."""

from collections.abc import Callable
from itertools import groupby
from operator import itemgetter

from dialects.errors import SqlError
from dialects.objects import NEXT_VALUE, CatalogObject, describe, in_order
from dialects.results import Catalog, ForeignKey, Table, TableColumn
from dialects.scanning import quote
from dialects.sqlite.definitions import index_of, objects_of, trigger_of, without_implied_collations
from dialects.sqlite.script import SYNTAX
from dialects.sqlite.values import affinity
from dialects.tokens import after_word
from dialects.values import Row

Query = Callable[[str], list[Row]]

_HIDDEN = 1
_ENTRIES = (
    "SELECT type, name, tbl_name, sql FROM main.sqlite_master"
    " WHERE sql IS NOT NULL AND substr(name, 1, 7) <> 'sqlite_' ORDER BY name"
)


def read_definitions(query: Query) -> Catalog:
    tables, found = [], []
    for kind, name, _, sql in query(_ENTRIES):
        if kind == "table":
            tables.append(Table(name, "", (), ddl=sql))
        elif kind != "index":
            found.append(describe(kind, name, "", {}, definition=sql))
    return Catalog(tuple(tables), in_order(found))


def read_catalog(query: Query) -> Catalog:
    entries = query(_ENTRIES)
    sorts = {row[1]: row[2] for row in query("PRAGMA main.table_list")}
    tables: list[Table] = []
    found: list[CatalogObject] = []
    for kind, name, parent, sql in entries:
        if kind == "index":
            found.append(index_of(name, parent, sql))
        elif kind == "trigger":
            found.append(trigger_of(name, parent, sql))
        elif kind == "view":
            found.append(_view(query, name, sql))
        elif sorts.get(name) == "virtual":
            module = {"module": " ".join(after_word(sql, "using", SYNTAX).lower().split())}
            found.append(describe("virtual table", name, "", module, definition=sql))
            try:
                tables.append(_table(query, name, sql))
            except SqlError as error:
                if error.kind != "undefined_object":  # a module that this SQLite lacks
                    raise
        elif sorts.get(name) != "shadow":  # where a virtual table keeps its insides
            tables.append(_table(query, name, sql))
            found += objects_of(tables[-1])
    if "sqlite_sequence" in sorts:
        last: dict[str, int | None] = dict(
            query("SELECT name, CAST(seq AS INTEGER) FROM main.sqlite_sequence")
        )
        found = [
            each.having({NEXT_VALUE: (last.get(each.items("column")[0]) or 0) + 1})
            if each.kind == "sequence"
            else each
            for each in found
        ]
    for setting in ("user_version", "application_id"):
        [(value,)] = query(f"PRAGMA main.{setting}")
        found += [describe("setting", setting, "", {"value": value})] * bool(value)
    return Catalog(tuple(tables), in_order(without_implied_collations(found)))


def _view(query: Query, name: str, ddl: str) -> CatalogObject:
    try:
        columns = _describe(query, name)
    except SqlError:  # SQLite lets a view outlive what it reads
        columns = []
    names, types = [row[1] for row in columns], [affinity(row[2]) for row in columns]
    reference = f"main.{quote(name)}"
    return describe(
        "view",
        name,
        "",
        {"columns": names, "query": after_word(ddl, "as", SYNTAX), "broken": not columns},
        {"column types": types},
        definition=ddl,
        usage=[f"SELECT * FROM {reference}"],
        reference=reference,
    )


def _table(query: Query, name: str, ddl: str) -> Table:
    described = _describe(query, name)
    columns = tuple(
        TableColumn(column, declared, nullable=not required)
        for _, column, declared, required, _, _, hidden in described
        if hidden != _HIDDEN
    )
    reference = f"main.{quote(name)}"
    return Table(name, reference, columns, _primary_key(described), _foreign_keys(query, name), ddl)


def _describe(query: Query, table: str) -> list[Row]:
    return query(f"PRAGMA main.table_xinfo({quote(table)})")


def _primary_key(described: list[Row]) -> tuple[str, ...]:
    return tuple(row[1] for row in sorted(described, key=itemgetter(5)) if row[5])


def _foreign_keys(query: Query, table: str) -> tuple[ForeignKey, ...]:
    listed = query(f"PRAGMA main.foreign_key_list({quote(table)})")
    keys = []
    for (_, parent), group in groupby(listed, key=itemgetter(0, 2)):
        columns, referred = zip(*map(itemgetter(3, 4), group), strict=True)
        if None in referred:
            referred = _primary_key(_describe(query, parent))
        keys.append(ForeignKey(columns, parent, referred))
    return tuple(reversed(keys))  # SQLite lists the last declared first
