"""Loads SQLite files, and scripts written for the sqlite3 shell."""

from collections.abc import Iterable, Iterator

from dialects.errors import LoadError
from dialects.files import FileLoader
from dialects.scanning import Scanner, Statement, Syntax, lines_of
from dialects.sqlite.script import SYNTAX, statements
from dialects.sqlite.values import NOT_UTF8

# These change only what the shell prints.
_HARMLESS_COMMANDS = frozenset(
    [
        ".bail",
        ".changes",
        ".databases",
        ".echo",
        ".eqp",
        ".explain",
        ".header",
        ".headers",
        ".indexes",
        ".indices",
        ".maxrows",
        ".maxwidth",
        ".mode",
        ".nullvalue",
        ".print",
        ".prompt",
        ".schema",
        ".separator",
        ".show",
        ".stats",
        ".tables",
        ".timeout",
        ".timer",
        ".width",
    ]
)


class SQLiteLoader(FileLoader):
    side_files = ("-wal", "-journal")

    def statements(self, file: str, lines: Iterable[str]) -> Iterator[Statement]:
        for line, sql in shell_statements(file, lines, SYNTAX):
            is_utf8 = sql.isascii() or not NOT_UTF8.search(sql)
            yield Statement(line, sql if is_utf8 else _with_text_in_hex(sql))


def shell_statements(file: str, lines: Iterable[str], syntax: Syntax) -> Iterator[Statement]:
    def check_command(line: int, command: str) -> None:
        name = command.split()[0]
        if name not in _HARMLESS_COMMANDS:
            raise LoadError(file, line, f"the shell command {name:.40} is not supported; use SQL")

    return statements(lines, syntax, check_command)


def _with_text_in_hex(sql: str) -> str:
    """A dump may hold text that is not UTF-8, which the driver cannot send as it is."""
    parts = []
    for kind, text, _ in Scanner(lines_of(sql), SYNTAX):
        if kind == "comment":
            parts.append(NOT_UTF8.sub("?", text))
        elif text[0] == "'" and NOT_UTF8.search(text):
            raw = text[1:-1].replace("''", "'").encode(errors="surrogateescape")
            parts.append(f"(CAST(x'{raw.hex()}' AS TEXT))")
        else:
            parts.append(text)
    return "".join(parts)
