"""Reads every object of the login's own schema. Written from Oracle's reference; not yet run on it.

Views and columns of the dictionary come and go with Oracle's versions, so rows are read whole.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from dialects.errors import SqlError
from dialects.objects import NEXT_VALUE, CatalogObject, describe, in_order
from dialects.oracle.link import Link
from dialects.oracle.script import SYNTAX
from dialects.results import Table
from dialects.scanning import quote
from dialects.tokens import pieces

Entry = defaultdict[str, Any]

_CONSTRAINTS = {"P": "primary key", "U": "index", "R": "foreign key", "C": "check"}
_NOT_NULL = re.compile(r'"[^"]+" IS NOT NULL')
_EVENTS = ("DELETE", "INSERT", "UPDATE")


def read_objects(link: Link, tables: Sequence[Table]) -> tuple[CatalogObject, ...]:
    constraints = _entries(link, "user_constraints")
    identities = _entries(link, "user_tab_identity_cols")
    found = [*_tables(link, tables), *_columns(link, tables, identities)]
    found += [*_constraints(link, constraints), *_indexes(link, constraints)]
    found += [*_sequences(link, identities), *_views(link), *_code(link), *_grants(link)]
    for each in _entries(link, "user_synonyms"):
        found.append(describe("synonym", each["synonym_name"], "", {"target": each["table_name"]}))
    # A dropped table's parts stay in the recycle bin.
    return in_order(each for each in found if not each.parent.startswith("BIN$"))


def _entries(link: Link, view: str, order: str = "") -> list[Entry]:
    try:
        result = link.run(f"SELECT * FROM {view}" + f" ORDER BY {order}" * bool(order))
    except SqlError as error:
        if error.kind != "undefined_object":
            raise
        return []
    names = [column.name.lower() for column in result.columns or ()]
    return [defaultdict(lambda: None, zip(names, row, strict=True)) for row in result.rows]


def _own_name(name: str, entry: Entry) -> str:
    """Oracle numbers what has no name, and anew on every copy."""
    return "" if entry["generated"] in ("Y", "GENERATED NAME") or name.startswith("SYS_") else name


def _tables(link: Link, tables: Sequence[Table]) -> Iterator[CatalogObject]:
    comments = {e["table_name"]: e["comments"] for e in _entries(link, "user_tab_comments")}
    methods = {e["table_name"]: e["partitioning_type"] for e in _entries(link, "user_part_tables")}
    keys, bounds = defaultdict(list), defaultdict(list)
    for each in _entries(link, "user_part_key_columns", "column_position"):
        keys[each["name"]].append(each["column_name"])
    for each in _entries(link, "user_tab_partitions", "partition_position"):
        bounds[each["table_name"]].append(each["high_value"] or "")
    stored = {table.name for table in tables}
    for each in _entries(link, "user_tables"):
        if (name := each["table_name"]) in stored or each["duration"]:
            attributes = {"comment": comments.get(name), "duration": each["duration"]}
            attributes |= {"partitioning": methods.get(name), "partition keys": keys[name]}
            attributes |= {"partition bounds": bounds[name], "unlogged": each["logging"] == "NO"}
            attributes |= {
                "organization": each["iot_type"],
                "read only": each["read_only"] == "YES",
            }
            yield describe("table", name, "", attributes)


def _columns(
    link: Link, tables: Sequence[Table], identities: list[Entry]
) -> Iterator[CatalogObject]:
    def by_column(entries: list[Entry]) -> defaultdict[tuple[str, str], Entry]:
        found = {(each["table_name"], each["column_name"]): each for each in entries}
        return defaultdict(lambda: defaultdict(lambda: None), found)

    stored, counted = by_column(_entries(link, "user_tab_cols")), by_column(identities)
    comments = by_column(_entries(link, "user_col_comments"))
    for table in tables:
        for column in table.columns:
            key = table.name, column.name
            each, identity = stored[key], counted[key]["generation_type"]
            value = (each["data_default"] or "").strip()
            role = "expression" if each["virtual_column"] == "YES" else "default"
            attributes = {
                "type": column.type,
                "NOT NULL": not column.nullable,
                "identity": identity,
            }
            attributes[role] = not identity and value.upper() != "NULL" and value
            attributes["collation"] = each["collation"] != "USING_NLS_COMP" and each["collation"]
            attributes["DEFAULT ON NULL"] = each["default_on_null"] == "YES"
            attributes["comment"] = comments[key]["comments"]
            yield describe("column", column.name, table.name, attributes)


def _constraints(link: Link, constraints: list[Entry]) -> Iterator[CatalogObject]:
    columns = defaultdict(list)
    for each in _entries(link, "user_cons_columns", "position"):
        columns[each["constraint_name"]].append(each["column_name"])
    tables = {each["constraint_name"]: each["table_name"] for each in constraints}
    for each in constraints:
        name, kind = each["constraint_name"], _CONSTRAINTS.get(each["constraint_type"])
        keys, condition = list(map(quote, columns[name])), each["search_condition"]
        if not kind or _NOT_NULL.fullmatch(condition or ""):
            continue
        attributes: dict[str, Any] = {
            "disabled": each["status"] == "DISABLED",
            "NOT VALID": each["validated"] == "NOT VALIDATED",
            "deferrable": each["deferrable"] == "DEFERRABLE",
            "initially deferred": each["deferred"] == "DEFERRED",
            "condition": condition,
        }
        if kind == "foreign key":
            referred, action = each["r_constraint_name"], each["delete_rule"]
            attributes |= {"columns": columns[name], "referred table": tables.get(referred)}
            attributes |= {"referred columns": columns[referred]}
            attributes["action on delete"] = action != "NO ACTION" and action
        elif kind != "check":
            attributes |= {"keys": keys, "unique": kind == "index"}
        yield describe(kind, _own_name(name, each), each["table_name"], attributes)


def _indexes(link: Link, constraints: list[Entry]) -> Iterator[CatalogObject]:
    enforcing = {each["index_name"] or each["constraint_name"] for each in constraints}
    expressions = {
        (each["index_name"], each["column_position"]): each["column_expression"]
        for each in _entries(link, "user_ind_expressions")
    }
    keys, orders = defaultdict(list), defaultdict(list)
    for each in _entries(link, "user_ind_columns", "column_position"):
        name = each["index_name"]
        expression = expressions.get((name, each["column_position"]))
        keys[name].append(expression or quote(each["column_name"]))
        orders[name].append("DESC" * (each["descend"] == "DESC"))
    for each in _entries(link, "user_indexes"):
        if (name := each["index_name"]) not in enforcing and _own_name(name, each):
            table, method = each["table_name"], each["index_type"] or "NORMAL"
            attributes: dict[str, Any] = {"keys": keys[name]}
            attributes |= {"key options": any(orders[name]) and orders[name]}
            attributes |= {"unique": each["uniqueness"] == "UNIQUE"}
            attributes |= {"invisible": each["visibility"] == "INVISIBLE"}
            attributes |= {"method": not method.endswith("NORMAL") and method}
            attributes |= {"invalid": each["status"] == "UNUSABLE"}
            definition = f"CREATE INDEX {name} ON {table} ({', '.join(keys[name])})"
            yield describe("index", name, table, attributes, definition=definition)


def _sequences(link: Link, identities: list[Entry]) -> Iterator[CatalogObject]:
    """With a cache, the next value that shows is the one past the cached ones."""
    owners = {e["sequence_name"]: (e["table_name"], e["column_name"]) for e in identities}
    for each in _entries(link, "user_sequences"):
        name = each["sequence_name"]
        attributes = {"increment": each["increment_by"], "cyclic": each["cycle_flag"] == "Y"}
        attributes |= {"minimum": each["min_value"], "maximum": each["max_value"]}
        attributes |= {"cache": each["cache_size"], NEXT_VALUE: each["last_number"]}
        if name in owners or not name.startswith("ISEQ$$"):
            own_name = "" if name in owners else name
            yield describe("sequence", own_name, "", {**attributes, "column": owners.get(name)})


def _views(link: Link) -> Iterator[CatalogObject]:
    columns = defaultdict(list)
    for each in _entries(link, "user_tab_columns", "column_id"):
        columns[each["table_name"]].append(each["column_name"])
    found = [("view", e["view_name"], e["text"]) for e in _entries(link, "user_views")]
    for each in _entries(link, "user_mviews"):
        found.append(("materialized view", each["mview_name"], each["query"]))
    for kind, name, text in found:
        query, reference = (text or "").strip(), quote(name)
        attributes, usage = {"columns": columns[name], "query": query}, f"SELECT * FROM {reference}"
        yield describe(
            kind, name, "", attributes, definition=query, usage=[usage], reference=reference
        )


def _code(link: Link) -> Iterator[CatalogObject]:
    sources: defaultdict[tuple[str, str], str] = defaultdict(str)
    for each in _entries(link, "user_source", "line"):
        sources[each["type"], each["name"]] += each["text"] or ""
    for each in _entries(link, "user_triggers"):
        name = each["trigger_name"]
        source = sources["TRIGGER", name].strip()
        words = list(pieces(source, SYNTAX))
        attributes = {
            "events": [event for event in _EVENTS if event in (each["triggering_event"] or "")],
            "body": source[words[1].end :] if len(words) > 1 else each["trigger_body"],
            "disabled": each["status"] == "DISABLED",
        }
        table, usage = each["table_name"] or "", [f"DROP TRIGGER {quote(name)}"]
        yield describe("trigger", name, table, attributes, definition=source, usage=usage)
    for (form, name), source in sources.items():
        if form != "TRIGGER":
            text = source.strip()
            yield describe(
                "routine", name, "", {"form": form.lower(), "body": text}, definition=text
            )


def _grants(link: Link) -> Iterator[CatalogObject]:
    for each in _entries(link, "user_tab_privs_made") + _entries(link, "user_col_privs_made"):
        column = each["column_name"] and f"({each['column_name']})"
        option = "WITH GRANT OPTION" * (each["grantable"] == "YES")
        words = each["privilege"], column, "to", each["grantee"], option
        if each["privilege"] != "INHERIT PRIVILEGES":  # on the login itself, so named after it
            yield describe("grant", " ".join(filter(None, words)), each["table_name"])
