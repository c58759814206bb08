"""Loads scripts written for sqlcmd, and backups."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from dialects.errors import LoadError
from dialects.host import Address
from dialects.replay import RecordingLoader, Rows
from dialects.results import Result
from dialects.scanning import Statement
from dialects.sqlserver.link import Link
from dialects.sqlserver.script import batches, code_of
from dialects.sqlserver.values import literal

_USE = re.compile(r"(?im)\A[ \t]*USE[ \t]+(\[[^\]]+\]|\w+)[ \t]*;?")
# About the server that the script came from, not about the database.
_NOT_FOR_A_TEMPLATE = re.compile(
    r"\b((CREATE|DROP|ALTER)\s+(DATABASE|LOGIN|USER|ROLE)|sp_fulltext_database|sp_addrolemember)\b",
    re.I,
)
_BUILDS = re.compile(r"\b(CREATE\s+(TABLE|VIEW|PROC|FUNCTION|TRIGGER)|INSERT\b)", re.I)
_DATABASE_LINE = re.compile(
    r"(?im)^[ \t]*(USE|(CREATE|DROP)\s+DATABASE)[ \t]+(\[[^\]]+\]|\w+)[ \t]*;?"
)


class SqlServerLoader(RecordingLoader):
    def __init__(
        self, address: Address, restore: Callable[[str, Path], Address] | None = None
    ) -> None:
        self._link = Link(address)
        self._restore = restore

    def statements(self, file: str, lines: Iterable[str]) -> Iterator[Statement]:
        for line, sql in batches(lines):
            code = code_of(sql)
            if _NOT_FOR_A_TEMPLATE.search(code):
                sql = _DATABASE_LINE.sub("", sql) if _BUILDS.search(code) else ""
            if (sql := _USE.sub("", sql)).strip():
                yield Statement(line, sql)

    def restore(self, file: str, path: Path) -> None:
        if self._restore is None:
            raise LoadError(file, None, "a backup can be restored only in the docker runtime")
        self._link.close()
        self._link = Link(self._restore(file, path))

    def send(self, sql: str) -> Result:
        return self._link.run(sql)

    def send_rows(self, rows: Rows) -> None:
        values = ", ".join(f"({', '.join(map(literal, row))})" for row in rows.rows)
        self._link.run(f"INSERT INTO {rows.table} ({', '.join(rows.columns)}) VALUES {values}")

    def close(self) -> None:
        self._link.close()
