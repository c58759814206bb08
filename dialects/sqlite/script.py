"""Splits scripts as the sqlite3 shell does. DuckDB's shell descends from it, and shares this."""

import re
from collections.abc import Callable, Iterable, Iterator

from dialects.files import Statement
from dialects.scanning import STANDARD_QUOTES, Scanner, Syntax, lines_of

SYNTAX = Syntax({**STANDARD_QUOTES, "`": r"(?:[^`]++|``)*+`", r"\[": r"[^\]]*+\]"})

_SPACE = " \t\n\r\f"
_TRIGGER = re.compile(
    r"(?:EXPLAIN\s+(?:QUERY\s+PLAN\s+)?)?CREATE\s+(?:TEMP\s+|TEMPORARY\s+)?TRIGGER\b.*?\bBEGIN\b",
    re.I | re.S,
)
_ONE_PLAIN_STATEMENT = re.compile(r"\s*+([A-Za-z][^;]*+)", re.A)


def split(script: str, syntax: Syntax) -> list[str]:
    if ";" not in script and (plain := _ONE_PLAIN_STATEMENT.match(script)):
        return [plain[1].rstrip(_SPACE)]
    return [statement.sql for statement in statements(lines_of(script), syntax)]


def statements(
    lines: Iterable[str], syntax: Syntax, on_command: Callable[[int, str], None] | None = None
) -> Iterator[Statement]:
    """Between statements, a line that starts with a dot goes to `on_command`, if there is one."""
    scanner = Scanner(lines, syntax)
    pending = _Pending()
    for kind, text, line in scanner:
        if kind == "comment":
            pending.add_comment(text)
        elif kind == "quoted":
            pending.add(text, "?", line)
        elif on_command and not pending.line and text[0] == "." and scanner.line.startswith(text):
            on_command(line, scanner.line.strip())
            scanner.position = len(scanner.line)
        else:
            *ended, rest = text.split(";")
            for code in ended:
                pending.add(code, code, line)
                if not pending.continues_past_semicolon():
                    yield from pending.finish()
                    pending = _Pending()
            pending.add(rest, rest, line)
    yield from pending.finish()


class _Pending:
    """The statement that is being read. `line` is 0 until it has begun."""

    def __init__(self) -> None:
        self.line = 0
        self._text: list[str] = []
        self._code_since_semicolon: list[str] = []
        self._in_trigger = False

    def add(self, text: str, code: str, line: int) -> None:
        if not self.line:
            if not text.strip(_SPACE):
                return
            self.line = line
        self._text.append(text)
        self._code_since_semicolon.append(code)

    def add_comment(self, text: str) -> None:
        if self.line:
            self.add(text, " ", self.line)

    def continues_past_semicolon(self) -> bool:
        """A trigger's body ends only at `; END ;`, so a CASE's END cannot close it."""
        code = "".join(self._code_since_semicolon).strip()
        self._code_since_semicolon.clear()
        self._in_trigger = code.upper() != "END" if self._in_trigger else bool(_TRIGGER.match(code))
        if self._in_trigger:
            self._text.append(";")
        return self._in_trigger

    def finish(self) -> Iterator[Statement]:
        if self.line:
            yield Statement(self.line, "".join(self._text).strip(_SPACE))
