"""SQL that empties and fills SQLite's tables."""

from collections.abc import Sequence
from typing import Any

from dialects.writing import RowWriter


class SQLiteWriter(RowWriter):
    scan_backwards = (
        "PRAGMA reverse_unordered_selects = ON",
        "PRAGMA reverse_unordered_selects = OFF",
    )
    fails_if = "abs(-9223372036854775807 - ({}))"

    def emptying(self, tables: Sequence[str]) -> list[str]:
        # Some builds overwrite each freed page, which takes as long as the table is large.
        cheaply = ["PRAGMA secure_delete = OFF", "PRAGMA journal_mode = MEMORY"]
        return [*cheaply, *super().emptying(tables)]

    def other(self, value: Any) -> str:
        if isinstance(value, float):
            return "9e999" if value > 0 else "-9e999"
        return super().other(value)
