"""SQL as a flat list of words and signs, for reading definitions that an engine keeps as text."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from dialects.scanning import Scanner, Syntax, lines_of

_PIECE = re.compile(
    r"(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\w$]))|(?P<word>[\w$]+)|(?P<sign>\S)"
)


class Piece(NamedTuple):
    kind: Literal["word", "name", "string", "number", "sign", "group"]
    """A name is in quotes. A group is all from an opening bracket to its closing one."""
    value: str
    """A word in lower case; a name or string without its quotes; a group without its brackets."""
    start: int
    end: int

    @property
    def word(self) -> str:
        return self.value if self.kind == "word" else ""


def pieces(sql: str, syntax: Syntax) -> Iterator[Piece]:
    """Without comments and white space."""
    start = 0
    for token in Scanner(lines_of(sql), syntax):
        text, end = token.text, start + len(token.text)
        if token.kind == "code":
            for found in _PIECE.finditer(text):
                place = start + found.start(), start + found.end()
                if found.lastgroup == "word":
                    yield Piece("word", found[0].lower(), *place)
                else:
                    yield Piece("number" if found["number"] else "sign", found[0], *place)
        elif token.kind == "quoted":
            quote = text[-1]
            inner = text[text.find("[" if quote == "]" else quote) + 1 : -1]
            value = inner.replace(quote * 2, quote)
            yield Piece("name" if quote in '"`]' else "string", value, start, end)
        start = end


def outer_pieces(sql: str, syntax: Syntax) -> list[Piece]:
    """With each outermost pair of brackets as one piece."""
    found, depth, opened = [], 0, 0
    for piece in pieces(sql, syntax):
        sign = piece.value if piece.kind == "sign" else ""
        if sign == "(":
            opened = opened if depth else piece.start
            depth += 1
        elif sign == ")" and depth:
            depth -= 1
            if not depth:
                found.append(Piece("group", sql[opened + 1 : piece.start], opened, piece.end))
        elif not depth:
            found.append(piece)
    return found


def text_of(sql: str, part: Sequence[Piece]) -> str:
    return sql[part[0].start : part[-1].end] if part else ""


def split_list(sql: str, syntax: Syntax) -> list[str]:
    """The items between the outermost commas."""
    items: list[list[Piece]] = [[]]
    for piece in outer_pieces(sql, syntax):
        if piece[:2] == ("sign", ","):
            items.append([])
        else:
            items[-1].append(piece)
    return [text_of(sql, item) for item in items if item]


def after_word(sql: str, word: str, syntax: Syntax) -> str:
    """What follows the first outermost `word`; "" if there is none."""
    found = outer_pieces(sql, syntax)
    place = next((n for n, piece in enumerate(found) if piece.word == word), len(found))
    return text_of(sql, found[place + 1 :]).removesuffix(";")


def with_sorted_lists(sql: str, syntax: Syntax) -> str:
    """With the items of each `IN (...)` in one order."""
    parts = outer_pieces(sql, syntax)
    for before, piece in reversed(list(pairwise(parts))):
        if piece.kind == "group":
            if before.word == "in":
                inner = ", ".join(sorted(split_list(piece.value, syntax)))
            else:
                inner = with_sorted_lists(piece.value, syntax)
            sql = f"{sql[: piece.start]}({inner}){sql[piece.end :]}"
    return sql
