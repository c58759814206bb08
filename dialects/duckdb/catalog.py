"""Reads the schema, through functions that no macro of the task's can shadow."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from dialects.objects import (
    HIDES_A_BUILT_IN,
    NEXT_VALUE,
    CatalogObject,
    describe,
    in_order,
    without_fields,
)
from dialects.postgresql.script import SYNTAX
from dialects.results import Catalog, ForeignKey, Table, TableColumn
from dialects.scanning import quote
from dialects.tokens import after_word, outer_pieces, split_list
from dialects.values import Row

DATABASE = "sandbox"

_NAME = "CASE schema_name WHEN 'main' THEN {0} ELSE schema_name || '.' || {0} END"
_BUILT_IN = "SELECT DISTINCT function_name FROM system.main.duckdb_functions() WHERE internal"


def _from(function: str) -> str:
    return f"FROM system.main.duckdb_{function}() WHERE database_name = '{DATABASE}'"


def _named(column: str, rest: str, function: str) -> str:
    return f"SELECT {_NAME.format(column)}, {rest} {_from(function)}"


def read_catalog(query: Callable[[str], list[Row]]) -> Catalog:
    found = []
    columns, keys = defaultdict(list), defaultdict(list)
    described = "table_oid, column_name, data_type, is_nullable, column_default, comment"
    stored_columns = query(_named("table_name", described, "columns") + " ORDER BY column_index")
    for _, table, *column, _, _ in stored_columns:
        columns[table].append(TableColumn(*column))
    described = """table_oid, constraint_type, constraint_column_names, referenced_table,
        referenced_column_names, expression, constraint_text"""
    for name, table, *key, condition, text in query(
        _named("table_name", described, "constraints") + " ORDER BY constraint_index"
    ):
        keys[table].append(key)
        found += _constraint(name, key, condition, text)
    stored = query(
        _named("table_name", "table_oid, schema_name, table_name, sql, comment", "tables")
        + " ORDER BY 1"
    )
    tables = [
        Table(
            name,
            ".".join(map(quote, (DATABASE, schema, own_name))),
            tuple(columns[oid]),
            next((tuple(key[1]) for key in keys[oid] if key[0] == "PRIMARY KEY"), ()),
            tuple(
                ForeignKey(tuple(own), parent, tuple(referred))
                for kind, own, parent, referred in keys[oid]
                if kind == "FOREIGN KEY"
            ),
            ddl.removesuffix(";"),
        )
        for name, oid, schema, own_name, ddl, _ in stored
    ]
    found += [describe("table", row[0], "", {"comment": row[-1]}) for row in stored]
    clauses = {table.name: _column_clauses(table) for table in tables}
    for table, _, name, type_name, nullable, default, comment in stored_columns:
        attributes = {"comment": comment}
        if table in clauses:
            clause = clauses[table].get(name, "")
            role = "expression" if after_word(clause, "generated", SYNTAX) else "default"
            collation = after_word(clause, "collate", SYNTAX).lower().partition(" ")[0]
            attributes |= {"type": type_name, "NOT NULL": not nullable, "collation": collation}
            attributes[role] = default != "NULL" and default
        if any(attributes.values()):
            found.append(describe("column", name, table, attributes))
    found += [*_views(query, columns), *_macros(query), *_rest(query)]
    return Catalog(tuple(tables), in_order(found))


def _column_clauses(table: Table) -> dict[str, str]:
    """Only the DDL tells a generated column from a default, and shows a collation."""
    body = [each for each in outer_pieces(table.ddl, SYNTAX) if each.kind == "group"]
    clauses = split_list(body[0].value, SYNTAX) if body else []
    return {column.name: text for column, text in zip(table.columns, clauses, strict=False)}


def _constraint(table: str, key: list[Any], condition: str, text: str) -> list[CatalogObject]:
    kind, own, parent, referred = key
    keys = [quote(name.lower()) for name in own]
    attributes: dict[str, Any]
    if kind == "FOREIGN KEY":
        attributes = {"columns": own, "referred table": parent, "referred columns": referred}
    elif kind == "CHECK":
        attributes = {"condition": condition}
    elif kind in ("PRIMARY KEY", "UNIQUE"):
        attributes = {"keys": keys, "unique": kind == "UNIQUE"}
    else:
        return []
    kind = "index" if kind == "UNIQUE" else kind.lower()
    return [describe(kind, "", table, attributes, definition=text)]


def _views(
    query: Callable[[str], list[Row]], columns: Mapping[int, list[TableColumn]]
) -> Iterator[CatalogObject]:
    for name, oid, schema, own_name, sql, comment in query(
        _named("view_name", "view_oid, schema_name, view_name, sql, comment", "views")
        + " AND NOT internal"
    ):
        reference = ".".join(map(quote, (DATABASE, schema, own_name)))
        names, types = [c.name for c in columns[oid]], [c.type for c in columns[oid]]
        yield describe(
            "view",
            name,
            "",
            {"columns": names, "query": after_word(sql, "as", SYNTAX), "comment": comment},
            {"column types": types},
            definition=sql,
            usage=[f"SELECT * FROM {reference}"],
            reference=reference,
        )


def _macros(query: Callable[[str], list[Row]]) -> Iterator[CatalogObject]:
    described = "schema_name, function_name, function_type, parameters, macro_definition, comment"
    macros = query(_named("function_name", described, "functions") + " AND NOT internal")
    built_in = {row[0].lower() for row in query(_BUILT_IN)} if macros else set()
    for name, schema, own_name, sort, parameters, body, comment in macros:
        reference = without_fields(".".join(map(quote, (DATABASE, schema, own_name))))
        call = f"{reference}({', '.join(f'{{{n}}}' for n in range(len(parameters)))})"
        attributes = {"arguments": ["any"] * len(parameters), "form": sort, "comment": comment}
        attributes[HIDES_A_BUILT_IN] = name.lower() in built_in
        yield describe(
            "routine",
            name,
            "",
            {**attributes, "body": f"({', '.join(parameters)}) {body}"},
            definition=body,
            usage=[f"SELECT * FROM {call}" if sort == "table_macro" else f"SELECT {call}"],
        )


def _rest(query: Callable[[str], list[Row]]) -> Iterator[CatalogObject]:
    described = f"{_NAME.format('table_name')}, is_unique, sql, comment"
    for name, table, unique, sql, comment in query(_named("index_name", described, "indexes")):
        listed = [each for each in outer_pieces(sql or "", SYNTAX) if each.kind == "group"]
        keys = split_list(listed[0].value, SYNTAX) if listed else []
        attributes = {"keys": keys, "unique": unique, "comment": comment}
        yield describe("index", name, table, attributes, definition=sql)
    described = "increment_by, min_value, max_value, cycle, comment, sql"
    for name, *values, sql in query(_named("sequence_name", described, "sequences")):
        titles = ("increment", "minimum", "maximum", "cyclic", "comment")
        attributes = dict(zip(titles, values, strict=True))
        # The DDL would make it again as it is now, so it starts at the next value.
        attributes[NEXT_VALUE] = after_word(sql, "start", SYNTAX).partition(" ")[0]
        yield describe("sequence", name, "", attributes)
    for name, base, labels, comment in query(
        _named("type_name", "logical_type, labels, comment", "types") + " AND NOT internal"
    ):
        yield describe("type", name, "", {"type": base, "labels": labels, "comment": comment})
    for (name,) in query(f"SELECT schema_name {_from('schemas')} AND NOT internal"):
        yield describe("schema", name)
