"""Loads SQLite files, and scripts written for the sqlite3 shell."""

import re
from collections.abc import Iterator
from pathlib import Path

from dialects.errors import ROWS_FROM_A_FILE, LoadError
from dialects.files import FileLoader
from dialects.scanning import Scanner, Statement, Syntax, lines_of
from dialects.scripts import Script
from dialects.sqlite.script import INCLUDE, SYNTAX, statements
from dialects.sqlite.values import NOT_UTF8

_PLAIN_ROWS = re.compile(
    r"""(?:INSERT INTO (?!["']?sqlite_)(?:[^'"`;/\[\-\0\udc80-\udcff]++|'[^'\0\udc80-\udcff]*+'"""
    r"""|"[^"\0\udc80-\udcff]*+"|-(?!-))*+;\n)++"""
)
# These change only what the shell prints.
_HARMLESS_COMMANDS = frozenset(
    [
        ".bail",
        ".changes",
        ".databases",
        ".dbconfig",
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

    def restore(self, file: str, path: Path) -> None:
        super().restore(file, path)
        with path.open("rb") as stream:
            require_whole(file, stream.read(100), path.stat().st_size)

    def statements(self, script: Script) -> Iterator[tuple[str, Statement]]:
        for file, (line, sql) in shell_statements(script, SYNTAX, _PLAIN_ROWS):
            is_utf8 = sql.isascii() or not NOT_UTF8.search(sql)
            yield file, Statement(line, sql if is_utf8 else _with_text_in_hex(sql))


def require_whole(file: str, header: bytes, size: int) -> None:
    """SQLite reads the missing end of a last page as zeros, and its own check may pass them."""
    page_size, pages = (int.from_bytes(part, "big") for part in (header[16:18], header[28:32]))
    page_size = 65536 if page_size == 1 else page_size
    if size < pages * page_size and size % page_size:
        raise LoadError(file, None, "database disk image is malformed (the file is cut short)")


def shell_statements(
    script: Script, syntax: Syntax, plain_rows: re.Pattern[str] | None = None
) -> Iterator[tuple[str, Statement]]:
    """Each with its file, for `.read` brings in others. A run of `plain_rows` comes as one."""

    def shortcut() -> str:
        return script.take(plain_rows) if plain_rows else ""

    for statement in statements(Scanner(script, syntax), commands=True, shortcut=shortcut):
        line, text = statement
        if not text.startswith("."):
            yield script.file, statement
        elif found := INCLUDE.match(text):
            yield from shell_statements(script.include(line, found["file"]), syntax, plain_rows)
        elif (name := text.split()[0]) in (".quit", ".exit"):
            return
        elif name not in _HARMLESS_COMMANDS:
            remedy = ROWS_FROM_A_FILE if name == ".import" else "use SQL"
            cause = f"the shell command {name:.40} is not supported; {remedy}"
            raise LoadError(script.file, line, cause)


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
