"""The parts of a CREATE statement that SQLite's pragmas do not give.

They are cut out by sqlglot's tokens, so one clause that it cannot parse costs no other.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import sqlglot
from sqlglot import Token, TokenType
from sqlglot.errors import SqlglotError

from dialects.errors import SqlError
from sandbox.sources.formats import SQLITE


class Definition(NamedTuple):
    """Of a column or a constraint."""

    checks: list[str]
    formula: str | None
    collation: str | None


def definitions(ddl: str) -> list[Definition]:
    """Those of CREATE TABLE, in which the columns come first."""
    found = []
    for pieces in _listed(ddl)[0]:
        pairs = [(first.upper(), second) for first, second in pairwise(pieces)]
        after = dict(pairs)
        checks = [text[1:-1] for word, text in pairs if word == "CHECK"]
        found.append(Definition(checks, after.get("AS"), after.get("COLLATE")))
    return found


def index_parts(ddl: str) -> tuple[tuple[str, ...], str | None]:
    """Its terms, and its condition."""
    terms, rest = _listed(ddl)
    texts = (" ".join(p for p in term if p.upper() not in ("ASC", "DESC")) for term in terms)
    return tuple(texts), " ".join(rest[1:]) or None


def view_query(ddl: str) -> str:
    return ddl[next(t for t in _tokens(ddl) if t.token_type is TokenType.ALIAS).end + 1 :]


def _listed(ddl: str) -> tuple[list[list[str]], list[str]]:
    """The items between the first brackets, and what follows them."""
    pieces = list(_pieces(ddl))
    place = next((n for n, piece in enumerate(pieces) if piece.startswith("(")), None)
    if place is None:
        return [], []
    items: list[list[str]] = [[]]
    for piece in _pieces(pieces[place][1:-1]):
        if piece == ",":
            items.append([])
        else:
            items[-1].append(piece)
    return items, pieces[place + 1 :]


def _pieces(sql: str) -> Iterator[str]:
    """Tokens as they are written. What is in brackets is one piece."""
    depth = start = 0
    for token in _tokens(sql):
        if not depth:
            start = token.start
        depth += (token.token_type is TokenType.L_PAREN) - (token.token_type is TokenType.R_PAREN)
        if not depth:
            yield sql[start : token.end + 1]


def _tokens(sql: str) -> list[Token]:
    try:
        return sqlglot.tokenize(sql, read=SQLITE)
    except SqlglotError:
        raise SqlError("other", "its SQL could not be parsed") from None
