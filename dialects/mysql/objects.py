"""Reads every object of the current database from `information_schema`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

from dialects.mysql.link import Link
from dialects.mysql.script import SYNTAX, quote
from dialects.objects import FOR_A_FOREIGN_KEY, CatalogObject, describe, in_order, without_fields
from dialects.results import Table
from dialects.tokens import after_word, outer_pieces, split_list, with_sorted_lists

Definitions = Mapping[tuple[str, str], str]
"""What SHOW CREATE gives, by kind and name."""

_HERE = "= DATABASE()"
_DISPLAY_WIDTH = re.compile(r"(?<=int)\(\d+\)")
_ON_UPDATE = re.compile(r"on update (\S+)", re.I)


def read_objects(
    link: Link, tables: Sequence[Table], ddl: Definitions
) -> tuple[CatalogObject, ...]:
    view_columns: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
    found = [*_tables(link, tables), *_columns(link, tables, view_columns)]
    found += [*_indexes(link, tables), *_foreign_keys(tables), *_checks(tables), *_events(link)]
    kinds = {kind for kind, _ in ddl}
    if "VIEW" in kinds:
        found += _views(link, ddl, view_columns)
    if "TRIGGER" in kinds:
        found += _triggers(link, ddl)
    if kinds - {"VIEW", "TRIGGER"}:
        found += _routines(link, ddl)
    return in_order(found)


def _tables(link: Link, tables: Sequence[Table]) -> Iterator[CatalogObject]:
    partitioning = {}
    for table in tables:
        if found := re.search(r"(?s)\n/\*!\d+ PARTITION BY (.*) \*/$", table.ddl):
            plain = " ".join(re.sub(r" ENGINE = \w+", "", found[1]).split())
            partitioning[table.name] = with_sorted_lists(plain, SYNTAX)
    for name, engine, collation, options, comment in link.rows(
        "SELECT table_name, engine, table_collation, create_options, table_comment"
        f" FROM information_schema.tables WHERE table_schema {_HERE} AND table_type = 'BASE TABLE'"
    ):
        chosen = sorted(set(options.lower().split()) - {"partitioned", "row_format=dynamic"})
        attributes = {"engine": engine, "collation": collation, "storage options": chosen}
        attributes |= {"comment": comment, "partitioning": partitioning.get(name)}
        yield describe("table", name, "", attributes)


def _columns(
    link: Link, tables: Sequence[Table], view_columns: dict[str, list[tuple[str, str]]]
) -> Iterator[CatalogObject]:
    clauses = {table.name: _clauses(table) for table in tables}
    for table, place, name, type_name, nullable, collation, extra, comment in link.rows(
        "SELECT table_name, ordinal_position, column_name, CAST(column_type AS CHAR), is_nullable,"
        " collation_name, extra, CAST(column_comment AS CHAR) FROM information_schema.columns"
        f" WHERE table_schema {_HERE} ORDER BY ordinal_position"
    ):
        if table not in clauses:
            view_columns[table].append((name, type_name))
            continue
        clause, on_update = clauses[table][place - 1], _ON_UPDATE.search(extra)
        attributes = {
            "type": type_name if "zerofill" in type_name else _DISPLAY_WIDTH.sub("", type_name),
            "NOT NULL": nullable == "NO",
            "collation": collation,
            "default": _value_after(clause, "default"),
            "expression": _value_after(clause, "as"),
            "stored": "STORED" in extra,
            "invisible": "INVISIBLE" in extra,
            "value on update": on_update and on_update[1],
            "identity": "auto_increment" in extra and "BY DEFAULT",
            "comment": comment,
        }
        yield describe("column", name, table, attributes)
        if attributes["identity"]:
            yield describe("sequence", "", "", {"column": (table, name)})


def _clauses(table: Table) -> list[str]:
    """Its DDL has expressions as SQL, where `information_schema` escapes them, or drops quotes."""
    body = next(piece for piece in outer_pieces(table.ddl, SYNTAX) if piece.kind == "group")
    return split_list(body.value, SYNTAX)


def _value_after(clause: str, word: str) -> str | None:
    rest = after_word(clause, word, SYNTAX)
    parts = outer_pieces(rest, SYNTAX)
    if not parts or parts[0].word == "null":
        return None
    end = parts[0].end
    for piece in parts[1:]:  # as in b'1' and CURRENT_TIMESTAMP(3)
        end = piece.end if piece.start == end else end
    return rest[:end]


def _indexes(link: Link, tables: Sequence[Table]) -> Iterator[CatalogObject]:
    referring = [
        (table.name, [quote(column.lower()) for column in key.columns])
        for table in tables
        for key in table.foreign_keys
    ]
    rows = link.rows(
        "SELECT table_name, index_name, non_unique, index_type, is_visible, index_comment,"
        " column_name, CAST(expression AS CHAR), sub_part, collation"
        f" FROM information_schema.statistics WHERE table_schema {_HERE}"
        " ORDER BY table_name, index_name, seq_in_index"
    )
    for (table, name, plain, method, visible, comment), group in groupby(rows, lambda r: r[:6]):
        keys, options = [], []
        for *_, column, expression, length, order in group:
            keys.append(quote(column.lower()) if column else re.sub(r"\\(.)", r"\1", expression))
            options.append((f"({length})" * bool(length) + " DESC" * (order == "D")).strip())
        primary = name == "PRIMARY"
        attributes = {"keys": keys, "key options": any(options) and options, "comment": comment}
        attributes |= {"unique": not (plain or primary), "method": method != "BTREE" and method}
        attributes["invisible"] = visible == "NO"
        title = "PRIMARY KEY" if primary else f"{'' if plain else 'UNIQUE '}KEY {quote(name)}"
        listed = ", ".join(" ".join(pair).strip() for pair in zip(keys, options, strict=True))
        kind = "primary key" if primary else "index"
        is_usual = plain and not (any(options) or comment) and visible == "YES"
        details = {FOR_A_FOREIGN_KEY: bool(is_usual) and (table, keys) in referring}
        yield describe(kind, name, table, attributes, details, definition=f"{title} ({listed})")


def _constraints(tables: Sequence[Table], word: str) -> Iterator[tuple[str, str, str]]:
    for table in tables:
        for clause in _clauses(table) if "CONSTRAINT" in table.ddl else ():
            parts = outer_pieces(clause, SYNTAX)
            if parts[0].word == "constraint" and parts[2].word == word:
                yield table.name, parts[1].value, clause


def _foreign_keys(tables: Sequence[Table]) -> Iterator[CatalogObject]:
    for table, name, clause in _constraints(tables, "foreign"):
        parts = outer_pieces(clause, SYNTAX)
        own, referred = (
            [each.value for each in outer_pieces(piece.value, SYNTAX) if each.kind == "name"]
            for piece in parts
            if piece.kind == "group"
        )
        parent = [piece.value for piece in parts if piece.kind == "name"][-1]
        attributes = {"columns": own, "referred table": parent, "referred columns": referred}
        said = " ".join(piece.word for piece in parts).upper()
        for event, action in re.findall(r"ON (\w+) (CASCADE|SET \w+)", said):
            attributes[f"action on {event.lower()}"] = action
        yield describe("foreign key", name, table, attributes, definition=clause)


def _checks(tables: Sequence[Table]) -> Iterator[CatalogObject]:
    for table, name, clause in _constraints(tables, "check"):
        condition = outer_pieces(clause, SYNTAX)[3]
        attributes = {"condition": condition.value, "disabled": bool(clause[condition.end :])}
        yield describe("check", name, table, attributes, definition=clause)


def _views(
    link: Link, ddl: Definitions, columns: Mapping[str, list[tuple[str, str]]]
) -> Iterator[CatalogObject]:
    for name, check, security in link.rows(
        "SELECT table_name, check_option, security_type FROM information_schema.views"
        f" WHERE table_schema {_HERE}"
    ):
        definition = ddl.get(("VIEW", name), "")
        attributes: dict[str, Any] = {"columns": [column for column, _ in columns[name]]}
        attributes |= {"query": after_word(definition, "as", SYNTAX), "broken": not columns[name]}
        attributes |= {"check option": check != "NONE" and check, "security": security}
        yield describe(
            "view",
            name,
            "",
            attributes,
            {"column types": [type_name for _, type_name in columns[name]]},
            definition=definition,
            usage=[f"SELECT * FROM {quote(name)}"],
            reference=quote(name),
        )


def _triggers(link: Link, ddl: Definitions) -> Iterator[CatalogObject]:
    for name, table, event, timing, order, body in link.rows(
        "SELECT trigger_name, event_object_table, event_manipulation, action_timing, action_order,"
        " CAST(action_statement AS CHAR) FROM information_schema.triggers"
        f" WHERE trigger_schema {_HERE}"
    ):
        attributes = {"events": [event], "body": f"{timing} {body}"}
        attributes["place in the firing order"] = order > 1 and order
        drop, definition = f"DROP TRIGGER {quote(name)}", ddl.get(("TRIGGER", name))
        yield describe("trigger", name, table, attributes, definition=definition, usage=[drop])


def _routines(link: Link, ddl: Definitions) -> Iterator[CatalogObject]:
    rows = link.rows(
        "SELECT routine_type, specific_name, parameter_mode, parameter_name,"
        " CAST(dtd_identifier AS CHAR) FROM information_schema.parameters"
        f" WHERE specific_schema {_HERE} AND ordinal_position > 0 ORDER BY 1, 2, ordinal_position"
    )
    parameters = {key: [row[2:] for row in group] for key, group in groupby(rows, itemgetter(0, 1))}
    for form, name, result, body, security, comment, deterministic, access in link.rows(
        "SELECT routine_type, routine_name, CAST(dtd_identifier AS CHAR),"
        " CAST(routine_definition AS CHAR), security_type, routine_comment, is_deterministic,"
        f" sql_data_access FROM information_schema.routines WHERE routine_schema {_HERE}"
    ):
        own = parameters.get((form, name), [])
        types = [type_name for mode, _, type_name in own if mode != "OUT"]
        names = ", ".join(quote(parameter.lower()) for _, parameter, _ in own)
        attributes = {"arguments": types, "form": form == "PROCEDURE" and "procedure"}
        attributes |= {"result": result or [each[2] for each in own if each[0] != "IN"]}
        attributes |= {"body": f"({names}) {body}", "security": security, "comment": comment}
        details = {"deterministic": deterministic == "YES", "data access": access}
        usage = _call(form, without_fields(quote(name)), [mode for mode, _, _ in own])
        definition = ddl.get((form, name))
        yield describe("routine", name, "", attributes, details, definition=definition, usage=usage)


def _call(form: str, name: str, modes: list[str]) -> list[str]:
    given = (f"{{{n}}}" for n in range(len(modes)))
    arguments, results = [], {}
    for n, mode in enumerate(modes):
        value = "NULL" if mode == "OUT" else next(given)
        if mode != "IN":
            results[f"@result{n}"] = value
        arguments.append(value if mode == "IN" else f"@result{n}")
    call = f"{'CALL' if form == 'PROCEDURE' else 'SELECT'} {name}({', '.join(arguments)})"
    if not results:
        return [call]
    settings = ", ".join(f"{variable} = {value}" for variable, value in results.items())
    return [f"SET {settings}", call, f"SELECT {', '.join(results)}"]


def _events(link: Link) -> Iterator[CatalogObject]:
    for name, body, count, unit, status, completion, comment in link.rows(
        "SELECT event_name, CAST(event_definition AS CHAR), interval_value, interval_field, status,"
        f" on_completion, event_comment FROM information_schema.events WHERE event_schema {_HERE}"
    ):
        attributes = {"body": body, "interval": count and f"{count} {unit}", "comment": comment}
        attributes |= {"disabled": status != "ENABLED", "preserved": completion == "PRESERVE"}
        yield describe("event", name, "", attributes)
