"""Reads the current database's schema."""

from collections import defaultdict

from dialects.results import Catalog, ForeignKey, Table, TableColumn, described
from dialects.sqlserver.link import Link
from dialects.sqlserver.objects import read_objects
from dialects.sqlserver.script import quote

_TABLES = """SELECT t.object_id, s.name, t.name FROM sys.tables t
JOIN sys.schemas s ON s.schema_id = t.schema_id WHERE t.is_ms_shipped = 0"""
_COLUMNS = """SELECT c.object_id, c.column_id, c.name, TYPE_NAME(c.user_type_id), c.max_length,
c.precision, c.scale, c.is_nullable FROM sys.columns c
JOIN sys.tables t ON t.object_id = c.object_id ORDER BY c.object_id, c.column_id"""
_PRIMARY_KEYS = """SELECT i.object_id, k.column_id
FROM sys.indexes i JOIN sys.tables t ON t.object_id = i.object_id
JOIN sys.index_columns k ON k.object_id = i.object_id AND k.index_id = i.index_id
WHERE i.is_primary_key = 1 AND k.key_ordinal > 0 ORDER BY i.object_id, i.index_id, k.key_ordinal"""
_REFERENCES = """SELECT parent_object_id, constraint_object_id, referenced_object_id,
parent_column_id, referenced_column_id FROM sys.foreign_key_columns
ORDER BY constraint_object_id, constraint_column_id"""


def read_catalog(link: Link) -> Catalog:
    places = {table: (schema, name) for table, schema, name in link.rows(_TABLES)}
    names = {
        t: name if schema == "dbo" else f"{schema}.{name}" for t, (schema, name) in places.items()
    }
    columns: defaultdict[int, dict[int, TableColumn]] = defaultdict(dict)
    for table, number, name, *shape, nullable in link.rows(_COLUMNS):
        columns[table][number] = TableColumn(name, _type_of(*shape), bool(nullable))
    primary_keys: defaultdict[int, list[str]] = defaultdict(list)
    for table, number in link.rows(_PRIMARY_KEYS):
        if table in names:
            primary_keys[table].append(columns[table][number].name)
    pairs = defaultdict(list)
    for table, key, parent, own, referred in link.rows(_REFERENCES):
        if table in names and parent in names:
            pairs[table, key, parent].append(
                (columns[table][own].name, columns[parent][referred].name)
            )
    keys = defaultdict(list)
    for (table, _, parent), found in pairs.items():
        own, referred = zip(*found, strict=True)
        keys[table].append(ForeignKey(own, names[parent], referred))
    tables = [
        Table(
            name,
            ".".join(map(quote, places[table])),
            tuple(columns[table].values()),
            tuple(primary_keys[table]),
            tuple(sorted(keys[table], key=repr)),
        )
        for table, name in sorted(names.items(), key=lambda entry: entry[1])
    ]
    tables = [described(table, quote) for table in tables]
    return Catalog(tuple(tables), read_objects(link, tables))


def _type_of(name: str, size: int, precision: int, scale: int) -> str:
    if name in ("decimal", "numeric"):
        return f"{name}({precision},{scale})"
    if name.endswith(("char", "binary")):
        return f"{name}({'max' if size < 0 else size // 2 if name.startswith('n') else size})"
    return name
