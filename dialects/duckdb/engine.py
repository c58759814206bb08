"""DuckDB's templates and copies."""

from collections.abc import Iterator
from importlib.metadata import version

from dialects.files import FileEngine, FileLoader
from dialects.postgresql.script import SYNTAX
from dialects.scanning import Statement
from dialects.scripts import Script
from dialects.sqlite.loader import shell_statements


class DuckDBLoader(FileLoader):
    side_files = (".wal",)

    def statements(self, script: Script) -> Iterator[tuple[str, Statement]]:
        return shell_statements(script, SYNTAX)


class DuckDBEngine(FileEngine):
    version = f"DuckDB {version('duckdb')}"
    file_name = "sandbox.duckdb"
    loader = DuckDBLoader
