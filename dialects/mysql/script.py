"""Splits scripts as the mysql client does, and also keeps a routine whole without DELIMITER."""

import re
from collections.abc import Callable, Iterator

from dialects.scanning import Pending, Scanner, Statement, Syntax, lines_of

READ_WORDS = frozenset({"SELECT", "WITH", "VALUES", "TABLE"})
_COMMANDS = """ALTER ANALYZE BEGIN BINLOG CACHE CALL CHANGE CHECK CHECKSUM CLONE COMMIT CREATE
    DEALLOCATE DELETE DELIMITER DESC DESCRIBE DO DROP EXECUTE EXPLAIN FLUSH GET GRANT HANDLER HELP
    IMPORT INSERT INSTALL KILL LOAD LOCK OPTIMIZE PREPARE PURGE RELEASE RENAME REPAIR REPLACE RESET
    RESIGNAL RESTART REVOKE ROLLBACK SAVEPOINT SET SHOW SHUTDOWN SIGNAL START STOP TRUNCATE
    UNINSTALL UNLOCK UPDATE USE XA"""
COMMAND_WORDS = READ_WORDS.union(_COMMANDS.split())


def syntax_for(sql_mode: Callable[[], str]) -> Syntax:
    """Two modes change where quoted text ends."""

    def closer(mark: str) -> str:
        mode = sql_mode()
        if "NO_BACKSLASH_ESCAPES" in mode or (mark == '"' and "ANSI_QUOTES" in mode):
            return f"(?:[^{mark}]++|{mark}{mark})*+{mark}"
        return rf"(?:[^{mark}\\]++|\\.|{mark}{mark})*+{mark}"

    return Syntax(
        {"'": closer, '"': closer, "`": r"(?:[^`]++|``)*+`"},
        line_comment=r"#|--(?=[\x00-\x20]|$)",
        block_comment=r"/\*(?!!)",  # the server runs what is inside /*! */
    )


SYNTAX = syntax_for(lambda: "")

_DELIMITER = re.compile(r"\s*DELIMITER[ \t]+(\S+)", re.I)
_ROUTINE = re.compile(
    r"(?:CREATE|ALTER)\s+(?:DEFINER\s*=\s*\S+\s+)?(?:PROCEDURE|FUNCTION|TRIGGER|EVENT)\b", re.I
)
_PIECE = re.compile(r"[\w$@.]+|\S")
_DEVICE_NAME = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)", re.I)
_EDGES = ("BEGIN", "END")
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
    return [statement.sql for statement in Splitter().statements(Scanner(lines_of(script), SYNTAX))]


def code_of(sql: str) -> str:
    """Without comments and strings."""
    tokens = Scanner(lines_of(sql), SYNTAX)
    return "".join(text if kind == "code" or text[0] == "`" else " " for kind, text, _ in tokens)


class Splitter:
    """Its delimiter lasts from one file to the next.

    With `is_command` it reads for the client: such a line needs no delimiter, and \\g is one.
    """

    def __init__(self, is_command: Callable[[str], bool] | None = None) -> None:
        self._delimiter = ";"
        self._is_command = is_command

    def statements(
        self, scanner: Scanner, shortcut: Callable[[], str] = lambda: ""
    ) -> Iterator[Statement]:
        """`shortcut` takes the coming lines from the source, if they plainly are one statement."""
        pending, blocks = Pending(), _Blocks()
        for kind, text, line in scanner:
            whole = scanner.line
            starts_line = not pending.line and kind == "code" and whole.startswith(text)
            if kind != "code":
                pending.add(text, line, comment=kind == "comment")
            elif starts_line and (change := _DELIMITER.match(whole)):
                self._delimiter, scanner.position = change[1].strip("'\"`") or ";", len(whole)
            elif starts_line and self._is_lone_command(whole):
                scanner.position = len(whole)
                yield Statement(line, whole.strip().removesuffix(self._delimiter).rstrip("; \t"))
            else:
                if self._is_command and "\\" in text:
                    text = text.replace("\\g", self._delimiter).replace("\\G", self._delimiter)
                *ended, rest = text.split(self._delimiter)
                for code in ended:
                    pending.add(code, line)
                    if self._delimiter == ";" and blocks.follow(f"{code};", pending):
                        pending.add(";", line)
                    else:
                        blocks = _Blocks()
                        yield from pending.finish()
                pending.add(rest, line)
                if self._delimiter == ";":
                    blocks.follow(rest, pending)
            if not pending.line and scanner.position == len(whole) and self._delimiter == ";":
                while taken := shortcut():
                    sql = taken.lstrip()
                    first = scanner.line_number + 1 + len(taken) - len(sql)
                    scanner.pass_over(taken)
                    yield Statement(first, sql.rstrip()[:-1])
        yield from pending.finish()

    def _is_lone_command(self, line: str) -> bool:
        after = line.partition(self._delimiter)[2]
        return self._is_command is not None and not after.strip() and self._is_command(line)


class _Blocks:
    """The compound statements that are open in a routine's body."""

    def __init__(self) -> None:
        self._open: list[str] = []
        self._previous = ""

    def follow(self, code: str, pending: Pending) -> bool:
        """Whether one is still open after `code`."""
        if _ROUTINE.match(pending.head()):
            for word in _PIECE.findall(code.upper()):
                word = f"XA {word}" if self._previous == "XA" and word in _EDGES else word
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
