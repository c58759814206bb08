"""Splits scripts as the sqlite3 shell does. DuckDB's shell descends from it, and shares this."""

import re
from collections.abc import Callable, Iterator

from dialects.scanning import STANDARD_QUOTES, Pending, Scanner, Statement, Syntax, lines_of

SYNTAX = Syntax({**STANDARD_QUOTES, "`": r"(?:[^`]++|``)*+`", r"\[": r"[^\]]*+\]"})

INCLUDE = re.compile(r"^\.read[ \t]++(?P<file>[^\n]*\S)", re.M)

_TRIGGER = re.compile(
    r"(?:EXPLAIN\s+(?:QUERY\s+PLAN\s+)?)?CREATE\s+(?:TEMP\s+|TEMPORARY\s+)?TRIGGER\b.*?\bBEGIN\b",
    re.I | re.S,
)


def split(script: str, syntax: Syntax) -> list[str]:
    if lone := Pending.lone_statement(script):
        return [lone]
    return [statement.sql for statement in statements(Scanner(lines_of(script), syntax))]


def statements(
    scanner: Scanner, *, commands: bool = False, shortcut: Callable[[], str] = lambda: ""
) -> Iterator[Statement]:
    """With `commands`, a line between statements that starts with a dot comes as one too.

    `shortcut` takes whole statements from the source, which then come as one.
    """
    pending = Pending()
    since_semicolon: list[str] = []
    in_trigger = False
    for kind, text, line in scanner:
        if kind != "code":
            pending.add(text, line, comment=kind == "comment")
            since_semicolon.append(" " if kind == "comment" else "?")
        elif commands and not pending.line and text[0] in ".#" and scanner.line.startswith(text):
            scanner.position = len(scanner.line)
            if text[0] == ".":  # The other is the shell's own comment.
                yield Statement(line, scanner.line.strip())
        else:
            *ended, rest = text.split(";")
            for part in ended:
                pending.add(part, line)
                code, since_semicolon = "".join([*since_semicolon, part]).strip(), []
                # A trigger's body ends only at `; END ;`, so a CASE's END cannot close it.
                in_trigger = code.upper() != "END" if in_trigger else bool(_TRIGGER.match(code))
                if in_trigger:
                    pending.add(";", line)
                else:
                    yield from pending.finish()
            pending.add(rest, line)
            since_semicolon.append(rest)
        while not pending.line and scanner.position == len(scanner.line) and (taken := shortcut()):
            yield Statement(scanner.line_number + 1, taken)
            scanner.pass_over(taken)
    yield from pending.finish()
