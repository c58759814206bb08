"""Splits scripts as the mysql client does, and also keeps a routine whole without DELIMITER."""

import re
from collections.abc import Iterable, Iterator

from dialects.scanning import Pending, Scanner, Statement, Syntax, lines_of

READ_WORDS = frozenset({"SELECT", "WITH", "VALUES", "TABLE"})
_COMMANDS = """ALTER ANALYZE BEGIN BINLOG CACHE CALL CHANGE CHECK CHECKSUM CLONE COMMIT CREATE
    DEALLOCATE DELETE DELIMITER DESC DESCRIBE DO DROP EXECUTE EXPLAIN FLUSH GET GRANT HANDLER HELP
    IMPORT INSERT INSTALL KILL LOAD LOCK OPTIMIZE PREPARE PURGE RELEASE RENAME REPAIR REPLACE RESET
    RESIGNAL RESTART REVOKE ROLLBACK SAVEPOINT SET SHOW SHUTDOWN SIGNAL START STOP TRUNCATE
    UNINSTALL UNLOCK UPDATE USE XA"""
COMMAND_WORDS = READ_WORDS.union(_COMMANDS.split())

SYNTAX = Syntax(
    {
        "'": r"(?:[^'\\]++|\\.|'')*+'",
        '"': r'(?:[^"\\]++|\\.|"")*+"',
        "`": r"(?:[^`]++|``)*+`",
    },
    line_comment=r"#|--(?=[\x00-\x20]|$)",
    block_comment=r"/\*(?!!)",  # the server runs what is inside /*! */
)

_DELIMITER = re.compile(r"\s*DELIMITER[ \t]+(\S+)", re.I)
_ROUTINE = re.compile(
    r"(?:CREATE|ALTER)\s+(?:DEFINER\s*=\s*\S+\s+)?(?:PROCEDURE|FUNCTION|TRIGGER|EVENT)\b", re.I
)
_PIECE = re.compile(r"[\w$@.]+|\S")
_DEVICE_NAME = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)", re.I)
_CONTROLS = ("IF", "WHILE", "LOOP", "REPEAT")


def quote(identifier: str) -> str:
    return "`" + identifier.replace("`", "``") + "`"


def file_name(name: str) -> str | None:
    """MySQL's name on disk for a table or database; None where we cannot be sure of it."""
    if not name.isascii() or _DEVICE_NAME.fullmatch(name):
        return None
    return re.sub(r"\W", lambda mark: f"@{ord(mark[0]):04x}", name)


def split(script: str) -> list[str]:
    if (lone := Pending.lone_statement(script)) and not _DELIMITER.match(lone):
        return [lone]
    return [statement.sql for statement in statements(lines_of(script))]


def code_of(sql: str) -> str:
    """Without comments and strings."""
    tokens = Scanner(lines_of(sql), SYNTAX)
    return "".join(text if kind == "code" or text[0] == "`" else " " for kind, text, _ in tokens)


def statements(lines: Iterable[str]) -> Iterator[Statement]:
    scanner = Scanner(lines, SYNTAX)
    pending, blocks, delimiter = Pending(), _Blocks(), ";"
    for kind, text, line in scanner:
        if kind != "code":
            pending.add(text, line, comment=kind == "comment")
        elif (
            not pending.line
            and scanner.line.startswith(text)
            and (change := _DELIMITER.match(scanner.line))
        ):
            delimiter, scanner.position = change[1].strip("'\"`") or ";", len(scanner.line)
        else:
            *ended, rest = text.split(delimiter)
            for code in ended:
                pending.add(code, line)
                if delimiter == ";" and blocks.follow(f"{code};", pending):
                    pending.add(";", line)
                else:
                    blocks = _Blocks()
                    yield from pending.finish()
            pending.add(rest, line)
            if delimiter == ";":
                blocks.follow(rest, pending)
    yield from pending.finish()


class _Blocks:
    """The compound statements that are open in a routine's body."""

    def __init__(self) -> None:
        self._open: list[str] = []
        self._previous = ""

    def follow(self, code: str, pending: Pending) -> bool:
        """Whether one is still open after `code`."""
        if _ROUTINE.match(pending.head()):
            for word in _PIECE.findall(code.upper()):
                self._see(word)
                self._previous = word
        return bool(self._open)

    def _see(self, word: str) -> None:
        top = self._open[-1] if self._open else None
        if self._previous == "END":
            # Inside BEGIN the controls need no counting, so their ENDs close nothing.
            if top is not None and (
                word == top or (word not in _CONTROLS and top not in _CONTROLS)
            ):
                self._open.pop()
        elif word in ("BEGIN", "CASE") or (word in _CONTROLS and self._starts_a_statement()):
            self._open.append(word)

    def _starts_a_statement(self) -> bool:
        if not self._open:
            return self._previous in ("ROW", ")", ":", "DO")
        return self._open[-1] in _CONTROLS and self._previous in (";", "THEN", "ELSE", "DO", ":")
