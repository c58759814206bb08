"""SQL that empties and fills PostgreSQL's tables."""

from collections.abc import Sequence
from typing import Any

from dialects.values import to_json
from dialects.writing import FLOAT_NAMES, RowWriter


class PostgreSQLWriter(RowWriter):
    def emptying(self, tables: Sequence[str]) -> list[str]:
        # The statistics of large tables would have each small query compiled, or run in parallel.
        small = ["SET jit = off", "SET max_parallel_workers_per_gather = 0"]
        return [*small, f"TRUNCATE {', '.join(tables)} CASCADE"]

    def inserts(
        self, table: str, columns: str, rows: Sequence[str], *, overrides_identity: bool
    ) -> list[str]:
        overriding = " OVERRIDING SYSTEM VALUE" * overrides_identity
        return [f"INSERT INTO {table} ({columns}){overriding} VALUES {', '.join(rows)}"]

    def binary(self, value: bytes) -> str:
        return f"'\\x{value.hex()}'"

    def other(self, value: Any) -> str:
        return self.text(_array(value)) if isinstance(value, list) else super().other(value)


def _array(value: Any) -> str:
    if isinstance(value, list):
        return "{" + ",".join(map(_array, value)) + "}"
    if value is None:
        return "NULL"
    text = f"\\x{value.hex()}" if isinstance(value, bytes) else str(to_json(value, FLOAT_NAMES))
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
