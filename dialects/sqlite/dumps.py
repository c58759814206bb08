"""Runs a dump's statements inside the confined process, as a newer or older shell's would."""

import re
import sqlite3
from collections.abc import Iterable
from contextlib import suppress

from dialects.errors import LoadError
from dialects.scanning import Scanner, Statement, lines_of
from dialects.sqlite import script
from dialects.sqlite.authorizer import Authorizer
from dialects.sqlite.errors import translate

_FAILURES = (sqlite3.Error, MemoryError, UnicodeError, OverflowError, ValueError)
_HAS_UNISTR = (3, 50)
_ESCAPE = re.compile(r"\\(?:(\\)|u?([\da-fA-F]{4})|\+([\da-fA-F]{6})|U([\da-fA-F]{8})|)")
# Statistics that this build does not keep, and tables that it makes by itself when it needs them.
_ABOUT_ITS_OWN_TABLES = re.compile(
    r"(no such table|object name reserved for internal use): (main\.)?sqlite_(stat\d|sequence)"
)


def run_dump(
    connection: sqlite3.Connection,
    authorizer: Authorizer,
    file: str,
    statements: Iterable[Statement],
) -> None:
    """One that ends with its semicolon is a run of plain INSERT statements."""
    if not connection.in_transaction:
        connection.isolation_level = None
    if sqlite3.sqlite_version_info < _HAS_UNISTR:
        connection.create_function("unistr", 1, _unistr, deterministic=True)
    for first, text in statements:
        each: Iterable[Statement] = [Statement(1, text)]
        if text.endswith(";\n"):
            if _ran_at_once(connection, authorizer, text):
                continue
            each = script.statements(Scanner(lines_of(text), script.SYNTAX))
        for line, sql in each:
            authorizer.refusal = None
            try:
                for _ in connection.execute(sql):
                    pass
            except _FAILURES as error:
                if not _ABOUT_ITS_OWN_TABLES.fullmatch(str(error)):
                    cause = str(authorizer.refusal or translate(error))
                    raise LoadError(file, first + line - 1, cause) from None


def _ran_at_once(connection: sqlite3.Connection, authorizer: Authorizer, rows: str) -> bool:
    """If not, nothing of it is left, and a statement at a time finds the line."""

    def without_commit(action: int, *about: str | None) -> int:
        if action == sqlite3.SQLITE_INSERT:
            return sqlite3.SQLITE_OK
        if action == sqlite3.SQLITE_TRANSACTION:  # which executescript sends first
            return sqlite3.SQLITE_IGNORE
        return authorizer(action, *about)

    connection.execute("SAVEPOINT sqlsandbox")
    connection.set_authorizer(without_commit)
    try:
        connection.executescript(rows)
        connection.execute("RELEASE sqlsandbox")
    except _FAILURES:
        with suppress(sqlite3.Error):  # A conflict clause may have rolled everything back.
            connection.execute("ROLLBACK TO sqlsandbox")
            connection.execute("RELEASE sqlsandbox")
            return False
        raise
    finally:
        connection.set_authorizer(authorizer)
    return True


def _unistr(text: object) -> str | None:
    def character(found: re.Match[str]) -> str:
        return found[1] or chr(int(found[2] or found[3] or found[4], 16))

    return None if text is None else _ESCAPE.sub(character, str(text))
