"""SQL that empties and fills DuckDB's tables."""

from collections.abc import Sequence
from typing import Any

from dialects.values import Interval
from dialects.writing import RowWriter


class DuckDBWriter(RowWriter):
    def emptying(self, tables: Sequence[str]) -> list[str]:
        # Until a checkpoint, deleted rows are still scanned.
        return [*super().emptying(tables), "CHECKPOINT"]

    def binary(self, value: bytes) -> str:
        return f"from_hex('{value.hex()}')"

    def other(self, value: Any) -> str:
        match value:
            case list() | tuple():
                return f"[{', '.join(map(self.literal, value))}]"
            case dict():
                fields = (f"{self.text(str(k))}: {self.literal(v)}" for k, v in value.items())
                return "{" + ", ".join(fields) + "}"
            case Interval():
                return f"to_months({value.months}) + to_microseconds({value.microseconds})"
        return super().other(value)
