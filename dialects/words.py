"""SQL text as a list of words and marks, each with its place and its depth in brackets."""

import re
from typing import Literal, NamedTuple

from dialects.scanning import Scanner, Syntax, lines_of

_PIECE = re.compile(r"(?P<number>\d+\.?\d*(?:[eE][-+]?\d+)?)|(?P<name>[^\W\d][\w$]*)|::|\S")
_QUOTED = re.compile(r"""\$\w*\$(?P<dollars>.*)\$\w*\$|[^'"`\[]*.(?P<inside>.*).""", re.S)


class Word(NamedTuple):
    kind: Literal["name", "number", "mark", "quoted name", "string"]
    text: str
    """In lower case, and without its quotes."""
    start: int
    end: int
    depth: int


def words_of(sql: str, syntax: Syntax) -> list[Word]:
    """Comments are left out. A bracket has the depth of what is around it."""
    words = []
    offset = depth = 0
    for kind, text, _ in Scanner(lines_of(sql), syntax):
        if kind == "quoted":
            found = _QUOTED.fullmatch(text)
            inside = (found["dollars"] or found["inside"] or "") if found else text
            place = offset, offset + len(text), depth
            words.append(
                Word("string" if text[-1] in "'$" else "quoted name", inside.lower(), *place)
            )
        for piece in _PIECE.finditer(text) if kind == "code" else ():
            word, group = piece[0].lower(), piece.lastgroup
            depth -= word in ")]}"
            place = offset + piece.start(), offset + piece.end(), depth
            if group == "name":
                words.append(Word("name", word, *place))
            else:
                words.append(Word("number" if group else "mark", word, *place))
            depth += word in "([{"
        offset += len(text)
    return words
