"""Reads every object of the current database. Written from Microsoft's reference; not yet run.

pyodbc cannot read a `sql_variant`, so those are cast.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from dialects.objects import NEXT_VALUE, CatalogObject, describe, in_order, without_fields
from dialects.results import Table
from dialects.sqlserver.link import Link
from dialects.sqlserver.script import SYNTAX, quote
from dialects.tokens import after_word, outer_pieces, text_of

_OBJECTS = """SELECT object_id, SCHEMA_NAME(schema_id), name FROM sys.objects
WHERE is_ms_shipped = 0"""
_COMMENTS = """SELECT major_id, minor_id, CAST(value AS nvarchar(4000)) FROM sys.extended_properties
WHERE class = 1 AND name = 'MS_Description'"""
_TABLES = "SELECT object_id, temporal_type, durability FROM sys.tables WHERE is_ms_shipped = 0"
_COLUMNS = """SELECT c.object_id, c.column_id, c.name, c.collation_name, c.is_identity,
d.definition, g.definition, g.is_persisted FROM sys.columns c
LEFT JOIN sys.default_constraints d ON d.object_id = c.default_object_id
LEFT JOIN sys.computed_columns g ON g.object_id = c.object_id AND g.column_id = c.column_id
ORDER BY c.object_id, c.column_id"""
_INDEXES = """SELECT i.object_id, i.name, i.is_primary_key, i.is_unique, i.type_desc,
i.filter_definition, i.is_disabled, COALESCE(n.is_system_named, 0), p.name,
COL_NAME(k.object_id, k.column_id), k.is_descending_key, k.is_included_column
FROM sys.indexes i JOIN sys.index_columns k ON k.object_id = i.object_id AND k.index_id = i.index_id
LEFT JOIN sys.key_constraints n ON n.parent_object_id = i.object_id
    AND n.unique_index_id = i.index_id
LEFT JOIN sys.partition_schemes p ON p.data_space_id = i.data_space_id
WHERE i.is_hypothetical = 0 ORDER BY i.object_id, i.index_id, k.key_ordinal, k.column_id"""
_FOREIGN_KEYS = """SELECT f.parent_object_id, f.name, f.is_system_named, f.referenced_object_id,
f.delete_referential_action_desc, f.update_referential_action_desc, f.is_disabled, f.is_not_trusted,
COL_NAME(k.parent_object_id, k.parent_column_id),
COL_NAME(k.referenced_object_id, k.referenced_column_id)
FROM sys.foreign_keys f JOIN sys.foreign_key_columns k ON k.constraint_object_id = f.object_id
ORDER BY f.object_id, k.constraint_column_id"""
_CHECKS = """SELECT parent_object_id, name, is_system_named, definition, is_disabled, is_not_trusted
FROM sys.check_constraints"""
_IDENTITIES = """SELECT object_id, name, CAST(increment_value AS decimal(38)),
COALESCE(CAST(last_value AS decimal(38)) + CAST(increment_value AS decimal(38)),
    CAST(seed_value AS decimal(38))) FROM sys.identity_columns"""
_SEQUENCES = """SELECT object_id, CAST(increment AS decimal(38)),
CAST(minimum_value AS decimal(38)), CAST(maximum_value AS decimal(38)), is_cycling,
CAST(current_value AS decimal(38))
    + CASE WHEN last_used_value IS NULL THEN 0 ELSE CAST(increment AS decimal(38)) END
FROM sys.sequences"""
_MODULES = """SELECT o.object_id, RTRIM(o.type), m.definition, o.parent_object_id, t.is_disabled
FROM sys.sql_modules m JOIN sys.objects o ON o.object_id = m.object_id
LEFT JOIN sys.triggers t ON t.object_id = o.object_id WHERE o.is_ms_shipped = 0"""
_EVENTS = "SELECT object_id, type_desc FROM sys.trigger_events ORDER BY type_desc"
_PARAMETERS = """SELECT object_id, TYPE_NAME(user_type_id) FROM sys.parameters
WHERE parameter_id > 0 ORDER BY object_id, parameter_id"""
_GRANTS = """SELECT major_id, state_desc, permission_name, COL_NAME(major_id, minor_id),
USER_NAME(grantee_principal_id) FROM sys.database_permissions WHERE class = 1"""
_POLICIES = """SELECT p.target_object_id, s.name, s.is_enabled, p.predicate_type_desc,
p.operation_desc, p.predicate_definition FROM sys.security_predicates p
JOIN sys.security_policies s ON s.object_id = p.object_id"""
_TYPES = """SELECT name, TYPE_NAME(system_type_id), max_length, precision, scale, is_nullable
FROM sys.types WHERE is_user_defined = 1"""
_SCHEMAS = "SELECT name FROM sys.schemas WHERE schema_id BETWEEN 5 AND 16383"


def read_objects(link: Link, tables: Sequence[Table]) -> tuple[CatalogObject, ...]:
    reader = _Reader(link)
    found = [*reader.tables(tables), *reader.indexes(), *reader.constraints()]
    return in_order([*found, *reader.counters(), *reader.modules(), *reader.rest()])


class _Reader:
    def __init__(self, link: Link) -> None:
        self._link = link
        places = {number: (schema, name) for number, schema, name in link.rows(_OBJECTS)}
        self._names = {n: name if s == "dbo" else f"{s}.{name}" for n, (s, name) in places.items()}
        self._references = {n: ".".join(map(quote, place)) for n, place in places.items()}
        self._comments = {(n, column): text for n, column, text in link.rows(_COMMENTS)}
        self._columns = self._grouped(_COLUMNS, 1)

    def _rows(self, sql: str) -> list[tuple[Any, ...]]:
        """Those whose first cell is the id of an object of the user's."""
        return [row for row in self._link.rows(sql) if row[0] in self._names]

    def _grouped(self, sql: str, width: int) -> defaultdict[tuple[Any, ...], list[tuple[Any, ...]]]:
        groups = defaultdict(list)
        for row in self._rows(sql):
            groups[row[:width]].append(row[width:])
        return groups

    def tables(self, tables: Sequence[Table]) -> Iterator[CatalogObject]:
        shapes = {(table.name, each.name): each for table in tables for each in table.columns}
        for number, temporal, durability in self._rows(_TABLES):
            table = self._names[number]
            attributes = {"system-versioned": temporal == 2, "unlogged": durability == 1}
            attributes["comment"] = self._comments.get((number, 0))
            yield describe("table", table, "", attributes)
            for row in self._columns[number,]:
                place, name, collation, counts, default, formula, stored = row
                shape = shapes[table, name]
                attributes = {"type": shape.type, "NOT NULL": not shape.nullable}
                attributes |= {"collation": collation, "identity": bool(counts) and "ALWAYS"}
                attributes |= {"default": default != "(NULL)" and default, "expression": formula}
                attributes |= {
                    "stored": bool(stored),
                    "comment": self._comments.get((number, place)),
                }
                yield describe("column", name, table, attributes)

    def indexes(self) -> Iterator[CatalogObject]:
        for index, columns in self._grouped(_INDEXES, 9).items():
            table, name, primary, unique, method, condition, disabled, unnamed, scheme = index
            keys = [quote(column) for column, _, included in columns if not included]
            orders = ["DESC" * bool(down) for _, down, included in columns if not included]
            attributes = {"keys": keys, "key options": any(orders) and orders, "method": method}
            attributes |= {"included columns": [each[0] for each in columns if each[2]]}
            attributes |= {"unique": bool(unique and not primary), "condition": condition}
            attributes |= {"disabled": bool(disabled), "partitioning": scheme}
            kind, own_name = "primary key" if primary else "index", "" if unnamed else name or ""
            text = "" if primary else f"{'UNIQUE ' * bool(unique)}({', '.join(keys)})"
            yield describe(kind, own_name, self._names[table], attributes, definition=text)

    def constraints(self) -> Iterator[CatalogObject]:
        for key, pairs in self._grouped(_FOREIGN_KEYS, 8).items():
            table, name, unnamed, parent, on_delete, on_update, disabled, untrusted = key
            own, referred = zip(*pairs, strict=True)
            attributes: dict[str, Any] = {"columns": own, "referred columns": referred}
            attributes |= {"referred table": self._names.get(parent)}
            attributes |= {"disabled": bool(disabled), "NOT VALID": bool(untrusted)}
            for event, action in (("delete", on_delete), ("update", on_update)):
                attributes[f"action on {event}"] = action != "NO_ACTION" and action.replace(
                    "_", " "
                )
            yield describe("foreign key", "" if unnamed else name, self._names[table], attributes)
        for table, name, unnamed, text, disabled, untrusted in self._rows(_CHECKS):
            attributes = {
                "condition": text,
                "disabled": bool(disabled),
                "NOT VALID": bool(untrusted),
            }
            own_name = "" if unnamed else name
            yield describe("check", own_name, self._names[table], attributes, definition=text)

    def counters(self) -> Iterator[CatalogObject]:
        for table, column, step, value in self._rows(_IDENTITIES):
            attributes = {"column": (self._names[table], column), "increment": step}
            yield describe("sequence", "", "", {**attributes, NEXT_VALUE: value})
        for number, step, least, most, cycles, value in self._rows(_SEQUENCES):
            attributes = {"increment": step, "minimum": least, "maximum": most, NEXT_VALUE: value}
            yield describe(
                "sequence", self._names[number], "", {**attributes, "cyclic": bool(cycles)}
            )

    def modules(self) -> Iterator[CatalogObject]:
        events, parameters = self._grouped(_EVENTS, 1), self._grouped(_PARAMETERS, 1)
        for number, form, text, table, disabled in self._rows(_MODULES):
            name, reference, text = self._names[number], self._references[number], text or ""
            attributes: dict[str, Any]
            if form == "V":
                attributes = {"query": after_word(text, "as", SYNTAX)}
                attributes["columns"] = [each[1] for each in self._columns[number,]]
                usage = [f"SELECT * FROM {reference}"]
                yield describe(
                    "view", name, "", attributes, definition=text, usage=usage, reference=reference
                )
            elif form == "TR":
                attributes = {"body": after_word(text, "on", SYNTAX), "disabled": bool(disabled)}
                attributes["events"] = [event for (event,) in events[number,]]
                parent, usage = self._names.get(table, ""), [f"DROP TRIGGER {reference}"]
                yield describe("trigger", name, parent, attributes, definition=text, usage=usage)
            else:
                types = [type_name for (type_name,) in parameters[number,]]
                attributes = {"arguments": types, "form": form, "body": _past_the_verb(text)}
                usage = [_call(form, without_fields(reference), len(types))]
                yield describe("routine", name, "", attributes, definition=text, usage=usage)

    def rest(self) -> Iterator[CatalogObject]:
        for target, state, privilege, column, grantee in self._rows(_GRANTS):
            words = state != "GRANT" and state, privilege, column and f"({column})", "to", grantee
            yield describe("grant", " ".join(filter(None, words)), self._names[target])
        for table, name, enabled, sort, operation, condition in self._rows(_POLICIES):
            attributes = {"command": f"{sort} {operation or 'ALL'}", "condition": condition}
            yield describe(
                "policy", name, self._names[table], {**attributes, "disabled": not enabled}
            )
        for name, *shape, nullable in self._link.rows(_TYPES):
            yield describe("type", name, "", {"type": shape, "NOT NULL": not nullable})
        for (name,) in self._link.rows(_SCHEMAS):
            yield describe("schema", name)


def _past_the_verb(definition: str) -> str:
    """The same after CREATE, ALTER or CREATE OR ALTER."""
    parts = outer_pieces(definition, SYNTAX)
    forms = ("function", "proc", "procedure")
    start = next((n + 1 for n, piece in enumerate(parts) if piece.word in forms), 0)
    return text_of(definition, parts[start:])


def _call(form: str, reference: str, count: int) -> str:
    arguments = ", ".join(f"{{{n}}}" for n in range(count))
    if form == "P":
        return f"EXEC {reference} {arguments}"
    return f"SELECT {'' if form == 'FN' else '* FROM '}{reference}({arguments})"
