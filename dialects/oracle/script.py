"""Splits scripts as SQL*Plus does: SQL ends at `;`, and PL/SQL at a line that holds only `/`."""

import re
from collections.abc import Callable, Iterable, Iterator

from dialects.scanning import STANDARD_QUOTES, Pending, Scanner, Statement, Syntax, lines_of

_CLOSERS = {"[": "]", "(": ")", "{": "}", "<": ">"}

SYNTAX = Syntax(
    {
        r"(?<![\w$#])[nN]?[qQ]'\S": lambda start: (
            ".*?" + re.escape(_CLOSERS.get(start[-1], start[-1])) + "'"
        ),
        **STANDARD_QUOTES,
    }
)

PLSQL = re.compile(
    r"""(?:<<|(?:DECLARE|BEGIN|WITH\s+(?:FUNCTION|PROCEDURE))\b
    |CREATE\s+(?:OR\s+REPLACE\s+)?(?:(?:NON)?EDITIONABLE\s+)?
        (?:PROCEDURE|FUNCTION|PACKAGE|TRIGGER|TYPE|LIBRARY)\b)""",
    re.I | re.X,
)
CLIENT_COMMAND = re.compile(
    r"""[ \t]*(?:[@!]|(?:REM(?:ARK)?|PRO(?:MPT)?|SPO(?:OL)?|CONN(?:ECT)?|DISC(?:ONNECT)?|EXIT|QUIT
    |WHENEVER|(?:UN)?DEF(?:INE)?|ACCEPT|SHOW?|COL(?:UMN)?|PAUSE|CLEAR|HOST|START|DESC(?:RIBE)?
    |VAR(?:IABLE)?|PRINT|TTITLE|BTITLE|BREAK|EXEC(?:UTE)?
    |SET(?!\s+(?:TRANSACTION|ROLE|CONSTRAINTS?)\b))(?![\w$#]))""",
    re.I | re.X,
)
_EXECUTE = re.compile(r"EXEC(?:UTE)?\s+(.*?);?\s*$", re.I)


def split(script: str) -> list[str]:
    return [statement.sql for statement in statements(lines_of(script))]


def statements(
    lines: Iterable[str], on_command: Callable[[int, str], None] = lambda line, command: None
) -> Iterator[Statement]:
    scanner, pending = Scanner(lines, SYNTAX), Pending()
    for kind, text, line in scanner:
        starts_line = kind == "code" and scanner.position == len(text)
        if starts_line and scanner.line.strip() == "/":
            yield from pending.finish()
        elif starts_line and not pending.line and CLIENT_COMMAND.match(scanner.line):
            command, scanner.position = scanner.line.strip(), len(scanner.line)
            if call := _EXECUTE.match(command):
                yield Statement(line, f"BEGIN {call[1]}; END;")
            else:
                on_command(line, command)
        elif kind != "code":
            pending.add(text, line, comment=kind == "comment")
        else:
            *ended, rest = text.split(";")
            for code in ended:
                pending.add(code, line)
                if PLSQL.match(pending.head()):
                    pending.add(";", line)
                else:
                    yield from pending.finish()
            pending.add(rest, line)
    yield from pending.finish()
