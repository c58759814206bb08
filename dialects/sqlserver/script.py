"""Splits scripts into batches, as sqlcmd does. T-SQL is never split at a semicolon."""

import re
from collections.abc import Iterable, Iterator

from dialects.scanning import STANDARD_QUOTES, Pending, Scanner, Statement, Syntax, lines_of

SYNTAX = Syntax({**STANDARD_QUOTES, r"\[": r"(?:[^\]]++|\]\])*+\]"}, nested_comments=True)

_MOST_REPEATS = 1000
_GO = re.compile(r"[ \t]*GO(?:[ \t]+(\d{1,9}))?[ \t]*(?:--.*|/\*.*\*/[ \t]*)?\r?\n?", re.I)


def quote(identifier: str) -> str:
    return "[" + identifier.replace("]", "]]") + "]"


def text_literal(text: str) -> str:
    # A backslash before a line end would join the lines.
    return "N'" + re.sub(r"\\(?=\r?\n)", r"\\' + N'", text.replace("'", "''")) + "'"


def split(script: str) -> list[str]:
    return [batch.sql for batch in batches(lines_of(script))]


def batches(lines: Iterable[str]) -> Iterator[Statement]:
    """A GO with too many repeats stays in its batch, where the server refuses it."""
    scanner, pending = Scanner(lines, SYNTAX), Pending()
    for kind, text, line in scanner:
        starts_line = kind == "code" and scanner.position == len(text)
        go = _GO.fullmatch(scanner.line) if starts_line else None
        if go and int(go[1] or 1) <= _MOST_REPEATS:
            scanner.position = len(scanner.line)
            yield from list(pending.finish()) * int(go[1] or 1)
        else:
            is_empty = not pending.line and not text.replace(";", "").strip()
            pending.add(text, line, comment=kind == "comment" or is_empty)
    yield from pending.finish()


def code_of(sql: str) -> str:
    tokens = Scanner(lines_of(sql), SYNTAX)
    return "".join(text if kind == "code" else " " for kind, text, _ in tokens)
