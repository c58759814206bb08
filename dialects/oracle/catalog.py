"""Reads the login's own schema."""

import re
from collections import defaultdict

from sqlalchemy.dialects.oracle.base import RESERVED_WORDS

from dialects.oracle.link import Link
from dialects.oracle.objects import read_objects
from dialects.results import Catalog, ForeignKey, Table, TableColumn, described
from dialects.scanning import quote

# The overflow part of an index-organized table has an `iot_name`, and cannot be selected from.
_TABLES = """SELECT table_name FROM user_tables WHERE duration IS NULL AND iot_name IS NULL
ORDER BY table_name"""
_COLUMNS = """SELECT table_name, column_name, data_type, char_length, data_precision, data_scale,
nullable FROM user_tab_columns ORDER BY table_name, column_id"""
_KEYS = """SELECT k.constraint_name, k.table_name, k.constraint_type, k.r_constraint_name,
c.column_name FROM user_constraints k JOIN user_cons_columns c
ON c.constraint_name = k.constraint_name AND c.table_name = k.table_name
WHERE k.constraint_type IN ('P', 'U', 'R') ORDER BY k.constraint_name, c.position"""


def read_catalog(link: Link) -> Catalog:
    columns = defaultdict(list)
    for table, name, *shape, nullable in link.rows(_COLUMNS):
        columns[table].append(TableColumn(name, _type_of(*shape), nullable == "Y"))
    keys: dict[str, tuple[str, str, str, list[str]]] = {}
    for key, table, kind, referred, column in link.rows(_KEYS):
        keys.setdefault(key, (table, kind, referred, []))[3].append(column)
    primary_keys = {table: tuple(own) for table, kind, _, own in keys.values() if kind == "P"}
    references = defaultdict(list)
    for table, kind, referred, own in keys.values():
        if kind == "R" and referred in keys:
            references[table].append(
                ForeignKey(tuple(own), keys[referred][0], tuple(keys[referred][3]))
            )
    tables = (
        Table(
            name,
            _quoted(name),
            tuple(columns[name]),
            primary_keys.get(name, ()),
            tuple(sorted(references[name], key=repr)),
        )
        for (name,) in link.rows(_TABLES)
    )
    stored = tuple(described(table, _quoted) for table in tables)
    return Catalog(stored, read_objects(link, stored))


def _quoted(name: str) -> str:
    """Only if it must be, as people write Oracle's names."""
    is_plain = re.fullmatch(r"[A-Z][A-Z0-9_]*", name) and name not in RESERVED_WORDS
    return name if is_plain else quote(name)


def _type_of(name: str, length: int | None, precision: int | None, scale: int | None) -> str:
    if name == "NUMBER" and (precision or scale is not None):
        return f"NUMBER({precision or 38},{scale or 0})"
    return f"{name}({length})" if length and "CHAR" in name else name
