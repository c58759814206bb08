"""DuckDB's templates and copies."""

from collections.abc import Iterable, Iterator
from importlib.metadata import version

from dialects.files import FileEngine, FileLoader
from dialects.postgresql.script import SYNTAX
from dialects.scanning import Statement
from dialects.sqlite.loader import shell_statements


class DuckDBLoader(FileLoader):
    side_files = (".wal",)

    def statements(self, file: str, lines: Iterable[str]) -> Iterator[Statement]:
        return shell_statements(file, lines, SYNTAX)


class DuckDBEngine(FileEngine):
    version = f"DuckDB {version('duckdb')}"
    file_name = "sandbox.duckdb"
    loader = DuckDBLoader
