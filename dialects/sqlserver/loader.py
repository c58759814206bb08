"""Loads scripts written for sqlcmd, and backups."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from dialects.host import Address
from dialects.replay import RecordingLoader, Rows
from dialects.results import Result
from dialects.scanning import Statement
from dialects.sqlserver.link import Link
from dialects.sqlserver.portable import portable
from dialects.sqlserver.script import batches
from dialects.sqlserver.values import literal


class SqlServerLoader(RecordingLoader):
    def __init__(
        self, address: Address, restore: Callable[[str, Path], Address] | None = None
    ) -> None:
        self._link = Link(address)
        self._restore = restore

    def abandon(self) -> None:
        self._link.cancel()

    def statements(self, file: str, lines: Iterable[str]) -> Iterator[Statement]:
        for line, sql in batches(lines):
            if (kept := portable(sql)).strip():
                yield Statement(line, kept)

    def restore(self, file: str, path: Path) -> None:
        assert self._restore is not None, "a replay restores nothing"
        self._link.close()
        self._link = Link(self._restore(file, path))

    def send(self, sql: str) -> Result:
        return self._link.run(sql)

    def send_rows(self, rows: Rows) -> None:
        values = ", ".join(f"({', '.join(map(literal, row))})" for row in rows.rows)
        self._link.run(f"INSERT INTO {rows.table} ({', '.join(rows.columns)}) VALUES {values}")

    def close(self) -> None:
        self._link.close()
