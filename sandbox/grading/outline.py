"""The clauses of a query's outermost level, found in its own text so that nothing is reworded."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dialects.scanning import Scanner, Syntax, lines_of

_PIECE = re.compile(r"[\w$]+|\S")
_SET_OPERATORS = frozenset({"UNION", "INTERSECT", "EXCEPT", "MINUS"})
_CUTS = frozenset({"LIMIT", "OFFSET", "FETCH"})
_AFTER_ORDER = _CUTS | {"FOR", "OPTION", "INTO", "LOCK", ";"}
_AFTER_SELECT = _AFTER_ORDER | {"FROM", "WHERE", "GROUP", "HAVING", "ORDER"}
_DIRECTION = re.compile(r"(?: (?:ASC|DESC))?(?: NULLS (?:FIRST|LAST))?(?: WITH ROLLUP)?$")
_QUOTES = '"`[]'


class Piece(NamedTuple):
    word: str
    """In capitals, unless it is quoted."""
    start: int
    end: int
    depth: int


@dataclass(frozen=True)
class Outline:
    sql: str
    pieces: Sequence[Piece]
    """Those of the outermost query, with its own at depth 0."""

    @classmethod
    def of(cls, sql: str, syntax: Syntax) -> "Outline":
        pieces = list(_pieces(sql, syntax))
        ends = [n for n, piece in enumerate(pieces[:-1]) if piece.word == ";" and not piece.depth]
        outline = cls(sql, pieces[ends[-1] + 1 :] if ends else pieces)  # a T-SQL batch's last query
        while (inner := outline._unwrapped()) is not None:
            outline = inner
        return outline

    @property
    def is_compound(self) -> bool:
        return self._find(_SET_OPERATORS) is not None

    @property
    def sort_keys(self) -> list[Sequence[Piece]]:
        """Without their directions. Empty if the query has no ORDER BY."""
        start = self._order_by()
        if start is None:
            return []
        keys = self._items(start + 2, self._find(_AFTER_ORDER, start + 3))
        return [key[: len(key) - _direction_length(key)] for key in keys]

    def position_of(self, key: Sequence[Piece], names: Sequence[str]) -> int | None:
        """The result column that a sort key is, if it is one."""
        words = _words(key)
        if len(words) == 1 and words[0].isdecimal():
            return int(words[0]) - 1 if 0 < int(words[0]) <= len(names) else None
        if len(words) == 1:
            name = words[0].strip(_QUOTES).lower()
            matches = [n for n, column in enumerate(names) if column.lower() == name]
            if len(matches) == 1:
                return matches[0]
        items = self._select_list()
        if len(items) == len(names) and not any(item[-1].word == "*" for item in items):
            for position, item in enumerate(map(_words, items)):
                if item == words or (item[:-2] == words and item[-2] == "AS"):
                    return position
        return None

    def selecting(self, keys: Sequence[Sequence[Piece]]) -> str | None:
        """The query with `keys` as further columns, if it can have them."""
        items = self._select_list()
        if self.is_compound or not items or not all(keys):
            return None
        at = items[-1][-1].end
        added = "".join(f", {self.sql[key[0].start : key[-1].end]}" for key in keys)
        return f"{self.sql[:at]}{added} {self.sql[at:]}"

    def subqueries(self, syntax: Syntax) -> Iterator["Outline"]:
        opened: list[int] = []
        for index, piece in enumerate(self.pieces):
            if piece.word == "(":
                opened.append(index)
            elif piece.word == ")" and opened:
                first = self.pieces[opened.pop() + 1]
                if first.word in ("SELECT", "WITH"):
                    yield Outline.of(self.sql[first.start : piece.start], syntax)

    def cut(self) -> "Cut | None":
        """How LIMIT, OFFSET, FETCH or TOP cuts the result, if by plain numbers."""
        start = self._find(_CUTS, (self._order_by() or 0) + 1)
        top = self._top()
        span = self.pieces[start:] if start is not None else top
        words = " ".join(_words(span)).removesuffix(" ;")
        if not words or "WITH TIES" in words:
            return None
        if pair := re.fullmatch(r"LIMIT (\d+) , (\d+)", words):
            offset, count = pair.groups()
        else:
            skip = re.search(r"OFFSET (\d+)", words)
            keep = re.search(r"(?:LIMIT|FIRST|NEXT|TOP)(?: \()? (\d+|ROWS?)", words)
            offset, count = skip[1] if skip else "0", keep[1] if keep else ""
        if not count and offset == "0":
            return None
        uncut = self.sql[: span[0].start] + self.sql[span[-1].end :]
        return Cut(uncut, int(offset), int(count) if count.isdecimal() else 1 if count else None)

    def _unwrapped(self) -> "Outline | None":
        """The query inside `(...)`, if nothing outside the brackets gives an order."""
        pieces = self.pieces
        if not pieces or pieces[0].word != "(" or self.is_compound or self._order_by() is not None:
            return None
        end = next((n for n in range(1, len(pieces)) if not pieces[n].depth), len(pieces))
        inside = [piece._replace(depth=piece.depth - 1) for piece in pieces[1:end]]
        return Outline(self.sql, inside)

    def _find(self, words: frozenset[str], start: int = 0) -> int | None:
        for index in range(start, len(self.pieces)):
            piece, before = self.pieces[index], self.pieces[index - 1].word if index else ""
            is_name = before in (".", "AS", ",", "BY") and piece.word != "SELECT"
            is_operator = before == "DISTINCT" and piece.word == "FROM"
            in_a_call = before == "WITHIN"
            if not (piece.depth or is_name or is_operator or in_a_call) and piece.word in words:
                return index
        return None

    def _order_by(self) -> int | None:
        index = self._find(frozenset({"ORDER"}))
        while index is not None and _words(self.pieces[index + 1 : index + 2]) != ["BY"]:
            index = self._find(frozenset({"ORDER"}), index + 1)
        return index

    def _top(self) -> Sequence[Piece]:
        index = self._find(frozenset({"TOP"}))
        if index is None or self.pieces[index - 1].word not in ("SELECT", "DISTINCT", "ALL"):
            return ()
        words = " ".join(_words(self.pieces[index : index + 7]))
        found = re.match(r"TOP (?:\d+|\( \d+ \))(?! PERCENT| WITH)(?= )", words)
        return self.pieces[index : index + len(found[0].split())] if found else ()

    def _select_list(self) -> list[Sequence[Piece]]:
        start = self._find(frozenset({"SELECT"}))
        if start is None:
            return []
        start += 1
        if _words(self.pieces[start : start + 1]) in (["DISTINCT"], ["ALL"]):
            start += 1
        start += len(self._top())
        return self._items(start, self._find(_AFTER_SELECT | _SET_OPERATORS, start + 1))

    def _items(self, start: int, end: int | None) -> list[Sequence[Piece]]:
        items: list[list[Piece]] = [[]]
        for piece in self.pieces[start:end]:
            if piece.word == "," and not piece.depth:
                items.append([])
            else:
                items[-1].append(piece)
        return [item for item in items if item]


class Cut(NamedTuple):
    uncut_sql: str
    offset: int
    kept: int | None


def _pieces(sql: str, syntax: Syntax) -> Iterator[Piece]:
    offset = depth = 0
    for kind, text, _ in Scanner(lines_of(sql), syntax):
        if kind == "quoted":
            yield Piece(text, offset, offset + len(text), depth)
        for found in _PIECE.finditer(text) if kind == "code" else ():
            depth -= found[0] in ")]}"
            yield Piece(found[0].upper(), offset + found.start(), offset + found.end(), depth)
            depth += found[0] in "([{"
        offset += len(text)


def _words(pieces: Sequence[Piece]) -> list[str]:
    return [piece.word for piece in pieces]


def _direction_length(key: Sequence[Piece]) -> int:
    found = _DIRECTION.search(" ".join(_words(key)))
    return len(found[0].split()) if found else 0
