"""Reads the schema, through functions that no macro of the task's can shadow."""

from collections import defaultdict
from collections.abc import Callable

from dialects.duckdb import DIALECT
from dialects.results import Catalog, ForeignKey, Table, TableColumn
from dialects.values import Row

DATABASE = "sandbox"

_NAME = "CASE schema_name WHEN 'main' THEN {0} ELSE schema_name || '.' || {0} END"


def _from(function: str) -> str:
    return f"FROM system.main.duckdb_{function}() WHERE database_name = '{DATABASE}'"


_OTHERS = f"""
SELECT 'view', {_NAME.format("view_name")}, sql {_from("views")} AND NOT internal
UNION ALL SELECT 'index', {_NAME.format("index_name")}, sql {_from("indexes")}
UNION ALL SELECT 'sequence', {_NAME.format("sequence_name")}, '' {_from("sequences")}
UNION ALL SELECT 'constraint', {_NAME.format("table_name")}, constraint_text {_from("constraints")}
UNION ALL SELECT 'routine', {_NAME.format("function_name")}, macro_definition
    {_from("functions")} AND NOT internal
"""


def read_catalog(query: Callable[[str], list[Row]]) -> Catalog:
    columns, keys = defaultdict(list), defaultdict(list)
    for table, *column in query(
        f"SELECT table_oid, column_name, data_type, is_nullable {_from('columns')}"
        " ORDER BY column_index"
    ):
        columns[table].append(TableColumn(*column))
    for table, *key in query(
        "SELECT table_oid, constraint_type, constraint_column_names, referenced_table,"
        f" referenced_column_names {_from('constraints')} ORDER BY constraint_index"
    ):
        keys[table].append(key)
    tables = [
        Table(
            name,
            ".".join(map(DIALECT.quote, (DATABASE, schema, own_name))),
            tuple(columns[oid]),
            next((tuple(key[1]) for key in keys[oid] if key[0] == "PRIMARY KEY"), ()),
            tuple(
                ForeignKey(tuple(own), parent, tuple(referred))
                for kind, own, parent, referred in keys[oid]
                if kind == "FOREIGN KEY"
            ),
            ddl.removesuffix(";"),
        )
        for name, oid, schema, own_name, ddl in query(
            f"SELECT {_NAME.format('table_name')}, table_oid, schema_name, table_name, sql"
            f" {_from('tables')} ORDER BY 1"
        )
    ]
    others = frozenset((kind, name, text or "") for kind, name, text in query(_OTHERS))
    return Catalog(tuple(tables), others)
