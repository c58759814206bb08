"""Reads CREATE statements, which alone hold SQLite's checks, collations and index expressions.

SQLite has accepted each of them, so they follow its grammar.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from dialects.objects import CatalogObject, describe
from dialects.results import Table
from dialects.scanning import quote
from dialects.sqlite.script import SYNTAX
from dialects.sqlite.values import affinity
from dialects.tokens import Piece, after_word, outer_pieces, split_list, text_of

_TABLE_CONSTRAINTS = frozenset({"constraint", "primary", "unique", "check", "foreign"})
_CONSTRAINTS = _TABLE_CONSTRAINTS | {"not", "null", "default", "collate", "references", "as"}
_EVENTS = ("delete", "insert", "update")


@lru_cache(maxsize=1024)
def objects_of(table: Table) -> tuple[CatalogObject, ...]:
    """The table, its columns and its constraints."""
    parts = outer_pieces(table.ddl, SYNTAX)
    place = next(n for n, piece in enumerate(parts) if piece.kind == "group")
    options = {piece.word for piece in parts[place:]}
    flags = {"STRICT": "strict" in options, "WITHOUT ROWID": "rowid" in options}
    reader = _TableReader(table)
    for number, item in enumerate(split_list(parts[place].value, SYNTAX)):
        is_column = number < len(table.columns)
        reader.read(item, table.columns[number].name if is_column else None)
    return describe("table", table.name, "", flags), *reader.finish("rowid" not in options)


@lru_cache(maxsize=1024)
def index_of(name: str, table: str, ddl: str) -> CatalogObject:
    parts = outer_pieces(ddl, SYNTAX)
    attributes = _keys(_group(parts))
    attributes |= {"unique": parts[1].word == "unique"}
    attributes |= {"condition": after_word(ddl, "where", SYNTAX)}
    return describe("index", name, table, attributes, definition=ddl)


@lru_cache(maxsize=1024)
def trigger_of(name: str, table: str, ddl: str) -> CatalogObject:
    parts = outer_pieces(ddl, SYNTAX)[3:]  # SQLite stores CREATE TRIGGER and the bare name
    event = next(piece.word for piece in parts if piece.word in _EVENTS)
    attributes = {"events": [event.upper()], "body": text_of(ddl, parts)}
    drop = f"DROP TRIGGER main.{quote(name)}"
    return describe("trigger", name, table, attributes, definition=ddl, usage=[drop])


def without_implied_collations(objects: list[CatalogObject]) -> list[CatalogObject]:
    """A key has its column's collation, whether it says so or not."""
    collations = {
        (each.parent.lower(), quote(each.name.lower())): each.text("collation")
        for each in objects
        if each.kind == "column" and each.get("collation")
    }

    def plain(index: CatalogObject) -> CatalogObject:
        options = []
        for key, said in zip(index.items("keys"), index.items("key options"), strict=True):
            implied = collations.get((index.parent.lower(), key), "BINARY")
            options.append(" ".join(word for word in said.split() if word != implied))
        return index.having({"key options": any(options) and options})

    return [plain(each) if each.get("key options") else each for each in objects]


class _TableReader:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._columns: dict[str, dict[str, Any]] = {
            each.name: {"type": affinity(each.type), "NOT NULL": not each.nullable}
            for each in table.columns
        }
        self._foreign_keys = iter(table.foreign_keys)
        self._constraints: list[CatalogObject] = []
        self._counts = False

    def read(self, item: str, column: str | None) -> None:
        name = ""
        for clause in _clauses(outer_pieces(item, SYNTAX)[column is not None :]):
            if clause[0].word == "constraint":
                name = clause[1].value
            elif clause[0].word != "foreign":  # which REFERENCES follows
                self._add_constraint(name, clause, column)
                if column is not None:
                    self._columns[column] |= _column_attributes(item, clause)
                name = ""

    def finish(self, has_rowid: bool) -> Iterator[CatalogObject]:
        table = self._table
        yield from self._constraints
        for column in table.columns:
            attributes = self._columns[column.name]
            if has_rowid and (column.name,) == table.primary_key:
                if column.type.lower() == "integer":  # the rowid itself
                    attributes |= {"NOT NULL": True, "identity": "BY DEFAULT"}
                if self._counts:
                    yield describe("sequence", "", "", {"column": (table.name, column.name)})
            declared = {"declared type": "".join(column.type.upper().split())}
            yield describe("column", column.name, table.name, attributes, declared)

    def _add_constraint(self, name: str, clause: list[Piece], column: str | None) -> None:
        word, words = clause[0].word, [piece.word for piece in clause]
        attributes: dict[str, Any]
        if word == "check":
            kind, attributes = "check", {"condition": _group(clause)}
        elif word in ("primary", "unique"):
            kind = "index" if word == "unique" else "primary key"
            listed = _group(clause) if column is None else quote(column)
            self._counts |= any(p.word == "autoincrement" for p in outer_pieces(listed, SYNTAX))
            self._counts |= "autoincrement" in words
            attributes = _keys(listed) | {"unique": word == "unique"} | _on_conflict(words)
        elif word == "references":
            kind, attributes = "foreign key", self._reference(words)
        else:
            return
        self._constraints.append(describe(kind, name, self._table.name, attributes))

    def _reference(self, words: list[str]) -> dict[str, Any]:
        key, said = next(self._foreign_keys), " ".join(words)
        deferred = "initially deferred" in said and "not deferrable" not in said
        attributes: dict[str, Any] = {"columns": key.columns, "initially deferred": deferred}
        attributes |= {"referred table": key.table, "referred columns": key.referred_columns}
        for event in ("delete", "update"):
            for action in ("cascade", "set null", "set default", *["restrict"] * deferred):
                if f"on {event} {action}" in said:
                    attributes[f"action on {event}"] = action.upper()
        return attributes


def _clauses(parts: list[Piece]) -> list[list[Piece]]:
    """One for each constraint. A column's type, which comes before them, is left out."""
    clauses: list[list[Piece]] = []
    words = ["", *(piece.word for piece in parts), ""]
    for n, piece in enumerate(parts):
        before, word, after = words[n : n + 3]
        is_value = before == "default" and len(clauses[-1]) == 1
        continues = before in ("set", "not") or is_value or (word, after) == ("not", "deferrable")
        if word in _CONSTRAINTS and not continues:
            clauses.append([piece])
        elif clauses:
            clauses[-1].append(piece)
    return clauses


def _column_attributes(item: str, clause: list[Piece]) -> dict[str, Any]:
    words = [piece.word for piece in clause]
    match words[0]:
        case "default" if clause[1].kind == "name":  # which SQLite takes as a string here
            return {"default": "'" + clause[1].value.replace("'", "''") + "'"}
        case "default":
            return {"default": words[1] != "null" and text_of(item, clause[1:])}
        case "collate":
            return {"collation": words[1] != "binary" and clause[1].value.upper()}
        case "as":
            return {"expression": _group(clause), "stored": "stored" in words}
        case "not":
            return _on_conflict(words)
    return {}


def _on_conflict(words: list[str]) -> dict[str, Any]:
    action = words[words.index("conflict") + 1] if "conflict" in words else "abort"
    return {"action on conflict": action != "abort" and action.upper()}


def _group(parts: list[Piece]) -> str:
    return next(piece.value for piece in parts if piece.kind == "group")


def _keys(listed: str) -> dict[str, Any]:
    keys, options = [], []
    for item in split_list(listed, SYNTAX):
        parts, said = outer_pieces(item, SYNTAX), []
        while len(parts) > 1 and parts[-1].word in ("asc", "desc", "autoincrement"):
            said += ["DESC"] * (parts.pop().word == "desc")
        if len(parts) > 2 and parts[-2].word == "collate":
            said.insert(0, parts.pop().value.upper())
            parts.pop()
        is_column = len(parts) == 1 and parts[0].kind != "group"
        keys.append(quote(parts[0].value.lower()) if is_column else text_of(item, parts))
        options.append(" ".join(said))
    return {"keys": keys, "key options": any(options) and options}
