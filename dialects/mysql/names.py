"""Where a database cannot have the name that its SQL uses, that SQL must call it by another."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple

from dialects.mysql.script import quote, syntax_for
from dialects.scanning import Scanner, lines_of

_PIECE = re.compile(r"/\*!\d*|\*/|(@*[\w$]+)|\S")
_BEFORE_AN_OBJECT = {"TABLE", "TABLES", "VIEW", "EXISTS", "TRIGGER", "REFERENCES", "EVENT", "TO"}
_BEFORE_A_TABLE = {"FROM", "JOIN", "STRAIGHT_JOIN", "INTO", "UPDATE", "INSERT", "TRUNCATE"}
_BEFORE_COLUMNS = {"SELECT", "SET", "WHERE", "ON", "BY", "HAVING", "VALUES"}


class Piece(NamedTuple):
    start: int
    end: int
    text: str
    """A name without its quotes, or a mark; empty for a string."""


def pieces(sql: str, sql_mode: str = "") -> Iterator[Piece]:
    start, quotes = 0, '`"' if "ANSI_QUOTES" in sql_mode else "`"
    for kind, text, _ in Scanner(lines_of(sql), syntax_for(lambda: sql_mode)):
        if kind == "quoted":
            name = text[1:-1].replace(text[0] * 2, text[0]) if text[0] in quotes else ""
            yield Piece(start, start + len(text), name)
        elif kind == "code":
            for found in _PIECE.finditer(text):
                if found[1] or len(found[0]) == 1:
                    yield Piece(start + found.start(), start + found.end(), found[0])
        start += len(text)


def requalified(
    sql: str,
    old: str,
    new: str | None,
    tables: Callable[[], Mapping[str, Collection[str]]],
    sql_mode: str = "",
) -> str:
    """With `new`, or nothing, wherever `old` qualifies a name as its database.

    `old.x` may also be a column, of a table or an alias `old`. `tables` gives the database's
    tables with their columns, in lower case, to tell the two apart.
    """
    if old not in sql:
        return sql
    found = list(pieces(sql, sql_mode))
    words = [piece.text for piece in found] + ["", "", "", ""]
    places = [n for n, word in enumerate(words) if word == old]
    qualifiers = [n for n in places if words[n + 1] == "." and words[n - 1] != "."]
    if qualifiers and len(qualifiers) < len(places):
        known = tables()
        qualifiers = [n for n in qualifiers if _names_a_database(words, n, known)]
    kept, at = [], 0
    for n in qualifiers:
        kept += [sql[at : found[n].start], f"{quote(new)}." if new else " " * _touches(found, n)]
        at = found[n + 1].end
    return "".join(kept) + sql[at:]


def _touches(found: list[Piece], n: int) -> bool:
    """FROM`db`.t must not become FROMt."""
    return n > 0 and found[n - 1].end == found[n].start and found[n - 1].text.isalnum()


def _names_a_database(words: list[str], n: int, tables: Mapping[str, Collection[str]]) -> bool:
    name, inner, before = words[n].lower(), words[n + 2].lower(), words[n - 1].upper()
    if words[n + 3] in (".", "(") or before in _BEFORE_AN_OBJECT or before == "CALL":
        return True
    if inner not in tables:
        return False
    if name in tables and inner not in tables[name]:
        return True
    depth = 0
    for word in map(str.upper, reversed(words[:n])):  # back to the start of its clause
        depth = max(depth + (word == ")") - (word == "("), 0)
        if not depth and word in _BEFORE_A_TABLE | _BEFORE_COLUMNS:
            return word in _BEFORE_A_TABLE
    return False
