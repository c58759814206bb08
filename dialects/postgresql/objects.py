"""Turns the rows of `object_queries.OBJECTS` into objects, and reads their counters."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

from dialects.errors import SqlError
from dialects.objects import NEXT_VALUE, CatalogObject, describe, in_order, without_fields
from dialects.postgresql.script import SYNTAX
from dialects.tokens import outer_pieces, text_of, with_sorted_lists
from dialects.values import Row

Query = Callable[[str], list[Row]]

_OWNER = "the owner"
_ACL_ITEM = re.compile(r'("(?:[^"]|"")*"|[^=]*)=([^/]*)/')
_TYPED_NULL = re.compile(r"NULL::[a-z ]+(\[\])?")
_SWITCHES = {"on": "true", "yes": "true", "off": "false", "no": "false"}
_LARGEST = {"smallint": 2**15 - 1, "integer": 2**31 - 1}
_PRIVILEGES = {
    "r": "SELECT",
    "a": "INSERT",
    "w": "UPDATE",
    "d": "DELETE",
    "D": "TRUNCATE",
    "x": "REFERENCES",
    "t": "TRIGGER",
    "X": "EXECUTE",
    "U": "USAGE",
    "C": "CREATE",
    "m": "MAINTAIN",
}


def objects_of(rows: Sequence[Row]) -> tuple[CatalogObject, ...]:
    login = next(row[1] for row in rows if row[0] == "login")
    # The service's own roles differ from copy to copy, and all begin as the login does.
    prefix = login.rsplit("_", 2)[0] + "_"

    def role(name: str) -> str:
        return _OWNER if name.startswith(prefix) else name

    found: list[CatalogObject] = []
    for kind, name, parent, main, rest, definition, reference in rows:
        attributes, details = (json.loads(each.text if each else "{}") for each in (main, rest))
        if kind == "privileges":
            found += _grants(name, parent, attributes, role)
        elif kind != "login" and not (kind == "role" and role(name) == _OWNER):
            if owner := attributes.get("owner"):
                attributes["owner"] = role(owner) != _OWNER and owner
            attributes["roles"] = sorted(set(map(role, attributes.get("roles", ()))))
            attributes = _in_one_spelling(attributes)
            made = describe(kind, name, parent, attributes, details, definition=definition)
            if made.attributes or kind != "column":
                found.append(_with_usage(replace(made, reference=reference)))
    return in_order(_with_serials(found))


def _in_one_spelling(attributes: dict[str, Any]) -> dict[str, Any]:
    """Where the catalog keeps what was written, and not what it means."""
    found = dict(attributes)
    if not any(found.get("key options") or ()):
        found.pop("key options", None)
    if _TYPED_NULL.fullmatch(found.get("default") or ""):
        del found["default"]
    if bound := found.get("partition bound"):
        found["partition bound"] = with_sorted_lists(bound, SYNTAX)
    for name in ("storage options", "options"):
        pairs = (each.lower().partition("=") for each in found.get(name) or ())
        found[name] = [f"{key}={_option(key, value)}" for key, _, value in pairs]
    return found


def _option(name: str, value: str) -> str:
    if value in ("0", "1") and (name.startswith("security_") or name.endswith("_enabled")):
        return str(value == "1").lower()
    if re.fullmatch(r"\d*\.\d+", value):
        return format(Decimal(value).normalize(), "f")
    return _SWITCHES.get(value, value)


def with_counters(objects: Sequence[CatalogObject], query: Query) -> tuple[CatalogObject, ...]:
    """With what changes without DDL: sequences' next values, and materialized views' rows."""
    reads = {}
    for n, each in enumerate(objects):
        if each.kind == "sequence":
            value = f"last_value::numeric + is_called::int * {each.get('increment')}::numeric"
            reads[n] = f"SELECT {n}, ({value})::text FROM {each.reference}"
        elif each.kind == "materialized view" and not each.get("unpopulated"):
            value = "concat(count(*), ':', sum(hashtextextended(ROW(t.*)::text, 0)))"
            reads[n] = f"SELECT {n}, {value} FROM {each.reference} t"
    found = list(objects)
    for n, value in _readable(list(reads.values()), query):
        found[n] = found[n].having({NEXT_VALUE if found[n].kind == "sequence" else "rows": value})
    return tuple(found)


def _readable(reads: list[str], query: Query) -> list[Row]:
    """An owner can revoke its own right to read, and that shows among the grants."""
    try:
        return query(" UNION ALL ".join(reads)) if reads else []
    except SqlError as error:
        if error.kind != "permission":
            raise
    half = len(reads) // 2
    return _readable(reads[:half], query) + _readable(reads[half:], query) if half else []


def _grants(
    part: str, parent: str, lists: dict[str, Any], role: Callable[[str], str]
) -> Iterator[CatalogObject]:
    def rights(items: list[str]) -> set[tuple[str, str, bool]]:
        found = set()
        for item in filter(None, map(_ACL_ITEM.match, items)):
            grantee = role(item[1].strip('"')) or "PUBLIC"
            for letter, option in re.findall(r"(\w)(\*?)", item[2]):
                found.add((_PRIVILEGES.get(letter, letter), grantee, bool(option)))
        return found

    held, usual = rights(lists["held"]), rights(lists["usual"])
    for kind, word, changed in (
        ("grant", "to", held - usual),
        ("revocation", "from", usual - held),
    ):
        for privilege, grantee, option in changed:
            words = (privilege, part, word, grantee, "WITH GRANT OPTION" * option)
            yield CatalogObject(kind, " ".join(filter(None, words)), parent)


def _with_usage(each: CatalogObject) -> CatalogObject:
    read = f"SELECT * FROM {each.reference}"
    match each.kind:
        case "view":
            return replace(each, usage=(read,))
        case "materialized view":
            return replace(each, usage=(f"REFRESH MATERIALIZED VIEW {each.reference}", read))
        case "routine":
            return replace(each, usage=(_call(each),))
        case "trigger" | "rule":
            drop = f"DROP {each.kind.upper()} {each.reference}"
            return replace(each, usage=(drop,)).having({"body": _action(each)})
    return each


def _action(trigger: CatalogObject) -> str:
    """When it fires and what it does, without its own name or its function's."""
    parts = outer_pieces(trigger.definition, SYNTAX)
    start = next(n for n, piece in enumerate(parts) if piece.word in ("trigger", "rule")) + 2
    if trigger.kind == "rule":
        return text_of(trigger.definition, parts[start:])
    end = max(n for n, piece in enumerate(parts[:-2]) if piece.word == "execute")
    firing = text_of(trigger.definition, parts[start:end])
    return f"{firing} ({parts[-1].value})\n{trigger.get('body')}"


def _call(routine: CatalogObject) -> str:
    types = routine.items("arguments")
    given = iter(f"CAST({{{n}}} AS {without_fields(name)})" for n, name in enumerate(types))
    arguments = []
    for mode in routine.items("argument modes") or "i" * len(types):
        if mode in "ibv":
            arguments.append("VARIADIC " * (mode == "v") + next(given))
        elif routine.get("form") == "procedure":
            arguments.append("NULL")
    call = f"{without_fields(routine.reference)}({', '.join(arguments)})"
    if routine.get("form") == "aggregate":
        return f"SELECT {call} FROM generate_series(1, 3)"
    return f"CALL {call}" if routine.get("form") else f"SELECT * FROM {call}"


def _with_serials(objects: list[CatalogObject]) -> Iterator[CatalogObject]:
    """A column that draws from its own sequence is an identity, whatever that one is called.

    The sequence can go no further than the column's type.
    """
    draws = {
        each.items("column"): "nextval('{}'::regclass)".format(each.reference.replace("'", "''"))
        for each in objects
        if each.kind == "sequence"
    }
    types: dict[tuple[str, ...], str] = {
        (each.parent, each.name): each.text("type") for each in objects if each.kind == "column"
    }
    for each in objects:
        if each.kind == "sequence" and (most := _LARGEST.get(types.get(each.items("column"), ""))):
            yield each.having({"maximum": min(most, int(each.text("maximum")))})
        elif each.kind == "column" and each.get("default") == draws.get((each.parent, each.name)):
            serial = each.having({"default": None, "identity": "BY DEFAULT"})
            yield replace(serial, details=(("serial", "yes"),))
        else:
            yield each
