"""Splits scripts as psql does."""

import re
from collections.abc import Callable, Iterator

from dialects.scanning import STANDARD_QUOTES, Pending, Scanner, Statement, Syntax, lines_of

READ_WORDS = frozenset({"SELECT", "WITH", "VALUES", "TABLE"})
_COMMANDS = """ABORT ALTER ANALYSE ANALYZE BEGIN CALL CHECKPOINT CLOSE CLUSTER COMMENT COMMIT COPY
    CREATE DEALLOCATE DECLARE DELETE DISCARD DO DROP END EXECUTE EXPLAIN FETCH GRANT IMPORT INSERT
    LISTEN LOAD LOCK MERGE MOVE NOTIFY PREPARE REASSIGN REFRESH REINDEX RELEASE RESET REVOKE
    ROLLBACK SAVEPOINT SECURITY SET SHOW START TRUNCATE UNLISTEN UPDATE VACUUM"""
COMMAND_WORDS = READ_WORDS.union(_COMMANDS.split())

_ESCAPED_TEXT = r"(?:[^'\\]++|\\.|'')*+'"
_MARKS = re.compile(r"[;()\\]|(?<![\w$.])(?:BEGIN|CASE|END)(?![\w$])", re.I)
_ROUTINE = re.compile(r"CREATE\s+(?:OR\s+REPLACE\s+)?(?:FUNCTION|PROCEDURE)\b", re.I)


def syntax_for(backslashes_escape: Callable[[], bool]) -> Syntax:
    """Old dumps turn `standard_conforming_strings` off, which changes where a string ends."""
    plain_text = str(STANDARD_QUOTES["'"])
    return Syntax(
        {
            r"(?<![\w$])[eE]'": _ESCAPED_TEXT,
            "'": lambda _: _ESCAPED_TEXT if backslashes_escape() else plain_text,
            '"': STANDARD_QUOTES['"'],
            r"(?<![\w$])\$(?:[^\W\d]\w*)?\$": lambda tag: ".*?" + re.escape(tag),
        },
        nested_comments=True,
        line_ends="\n\r",
    )


SYNTAX = syntax_for(lambda: False)


def split(script: str) -> list[str]:
    if lone := Pending.lone_statement(script):
        return [lone]
    return [statement.sql for statement in statements(Scanner(lines_of(script), SYNTAX))]


def statements(scanner: Scanner, *, commands: bool = False) -> Iterator[Statement]:
    """With `commands`, a backslash and the rest of its line come as a statement too."""
    pending = Pending()
    brackets = blocks = 0
    for kind, text, line in scanner:
        if kind != "code":
            pending.add(text, line, comment=kind == "comment")
            continue
        start, offset = 0, scanner.position - len(text)
        for mark in _MARKS.finditer(text):
            symbol = mark[0].upper()
            if symbol in "()":
                brackets = max(brackets + (1 if symbol == "(" else -1), 0)
            elif symbol == "\\" and commands:
                command = scanner.line[offset + mark.start() :].strip()
                pending.add(text[start : mark.start()], line)
                start, scanner.position = len(text), len(scanner.line)
                yield from pending.finish() if command == "\\g" else [Statement(line, command)]
                break
            elif not brackets and symbol != "\\":
                pending.add(text[start : mark.start()], line)
                start = mark.start()
                if symbol != ";":
                    blocks = _blocks_after(symbol, blocks, pending)
                elif not blocks:
                    start = mark.end()
                    yield from pending.finish()
        pending.add(text[start:], line)
    yield from pending.finish()


def _blocks_after(word: str, blocks: int, pending: Pending) -> int:
    """A routine's BEGIN ATOMIC body holds semicolons, and is not quoted."""
    if blocks:
        return blocks - 1 if word == "END" else blocks + 1
    return 1 if word == "BEGIN" and _ROUTINE.match(pending.head()) else 0
