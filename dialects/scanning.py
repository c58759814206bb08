"""Tells code from quoted text and comments, line by line. Each dialect's splitter builds on it."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

Closer = str | Callable[[str], str]
"""A pattern for the rest of a quoted text, matched from its start or from a line's start and
ending with the closing quote; or a function from the opening quote to such a pattern."""

STANDARD_QUOTES: Mapping[str, Closer] = {"'": r"(?:[^']++|'')*+'", '"': r'(?:[^"]++|"")*+"'}

_COMMENT_EDGE = re.compile(r"/\*|\*/")
_HEAD_LENGTH = 400
_SPACE = " \t\n\r\f"
_LONE_STATEMENT = re.compile(r"\s*+([A-Za-z][^;]*+)", re.A)
_WORD_AFTER_BRACKETS = re.compile(r"[\s(;]*+(\w*)")


class Token(NamedTuple):
    kind: Literal["code", "quoted", "comment"]
    text: str
    line: int
    """Where it starts, from 1. Code never spans lines."""


class Statement(NamedTuple):
    line: int
    sql: str


class Syntax:
    """How an engine quotes and comments. `quotes` maps patterns of opening quotes to closers."""

    def __init__(
        self,
        quotes: Mapping[str, Closer] = STANDARD_QUOTES,
        line_comment: str = "--",
        block_comment: str = r"/\*",
        *,
        nested_comments: bool = False,
        line_ends: str = "\n",
    ) -> None:
        openers = [f"(?P<line>(?:{line_comment})[^{line_ends}]*+)", f"(?P<block>{block_comment})"]
        openers += [f"(?P<quote{n}>{opener})" for n, opener in enumerate(quotes)]
        self.opener = re.compile("|".join(openers))
        self.closers = {f"quote{n}": closer for n, closer in enumerate(quotes.values())}
        self.nested_comments = nested_comments


def quote(identifier: str) -> str:
    """As standard SQL does."""
    return '"' + identifier.replace('"', '""') + '"'


def lines_of(text: str) -> Iterator[str]:
    """Lines with their ends. Unlike `str.splitlines`, only a line feed ends one."""
    start = 0
    while start < len(text):
        end = text.find("\n", start) + 1 or len(text)
        yield text[start:end]
        start = end


class Scanner:
    """Tokens that add up to the whole text. A quote or comment left open runs to the end."""

    def __init__(self, lines: Iterable[str], syntax: Syntax) -> None:
        self.line = ""
        self.position = 0
        self.line_number = 0
        self._lines = iter(lines)
        self._syntax = syntax

    def __iter__(self) -> Iterator[Token]:
        while self.position < len(self.line) or self.next_line():
            line, start, number = self.line, self.position, self.line_number
            found = self._syntax.opener.search(line, start)
            if found is None or found.start() > start:
                self.position = found.start() if found else len(line)
                yield Token("code", line[start : self.position], number)
                continue
            self.position = found.end()
            if found.lastgroup == "line":
                yield Token("comment", found[0], number)
            elif found.lastgroup == "block":
                yield Token("comment", found[0] + self._rest_of_comment(), number)
            else:
                closer = self._syntax.closers[found.lastgroup or ""]
                pattern = re.compile(closer if isinstance(closer, str) else closer(found[0]), re.S)
                yield Token("quoted", found[0] + self._rest(pattern.match), number)

    def next_line(self) -> str:
        """Drop what is left of this line and move to the next; "" at the end.

        A splitter that takes a line raw (a client command, COPY data) moves `position` past it.
        """
        self.line, self.position = next(self._lines, ""), 0
        self.line_number += 1
        return self.line

    def pass_over(self, text: str) -> None:
        """Count whole lines that a splitter took from the source itself."""
        self.line, self.position = "", 0
        self.line_number += text.count("\n")

    def _rest(self, find_end: Callable[[str, int], re.Match[str] | None]) -> str:
        parts = []
        while not (end := find_end(self.line, self.position)):
            parts.append(self.line[self.position :])
            if not self.next_line():
                return "".join(parts)
        parts.append(self.line[self.position : end.end()])
        self.position = end.end()
        return "".join(parts)

    def _rest_of_comment(self) -> str:
        if not self._syntax.nested_comments:
            return self._rest(re.compile(r"\*/").search)
        parts, depth = [], 1
        while depth and self.line:
            parts.append(self._rest(_COMMENT_EDGE.search))
            depth += 1 if parts[-1].endswith("/*") else -1
        return "".join(parts)


class Pending:
    """The statement that a splitter is reading. It begins past white space and comments."""

    def __init__(self) -> None:
        self.line = 0
        """Where it began; 0 until it has."""
        self._parts: list[str] = []
        self._head = ""

    @staticmethod
    def lone_statement(script: str) -> str | None:
        """The whole script, if it plainly is one statement: the usual case, and quick to see."""
        if ";" not in script and (found := _LONE_STATEMENT.match(script)):
            return found[1].rstrip(_SPACE)
        return None

    def add(self, text: str, line: int, *, comment: bool = False) -> None:
        if not self.line:
            text = text.lstrip(_SPACE)
            if comment or not text:
                return
            self.line = line
        self._parts.append(text)
        if len(self._head) < _HEAD_LENGTH:
            self._head += " " if comment else text[:_HEAD_LENGTH]

    def head(self) -> str:
        """Its first few lines, without comments."""
        return self._head

    def finish(self) -> Iterator[Statement]:
        line, parts = self.line, self._parts
        self.line, self._parts, self._head = 0, [], ""
        if line:
            yield Statement(line, "".join(parts).rstrip(_SPACE))


def first_word(sql: str, syntax: Syntax) -> str:
    """In capitals, past comments and opening brackets; "" if something else comes first."""
    if word := _leading_word(sql)[0]:
        return word
    for token in Scanner(lines_of(sql), syntax):
        if token.kind != "comment":
            word, exhausted = _leading_word(token.text)
            if word or not exhausted:
                return word
    return ""


def has_sql(text: str, syntax: Syntax) -> bool:
    """Whether there is anything but comments, semicolons and white space."""
    if _leading_word(text)[0]:
        return True
    tokens = Scanner(lines_of(text), syntax)
    return any(token.kind != "comment" and token.text.replace(";", "").strip() for token in tokens)


def _leading_word(text: str) -> tuple[str, bool]:
    found = _WORD_AFTER_BRACKETS.match(text)
    assert found is not None
    return found[1].upper(), found.end() == len(text)
