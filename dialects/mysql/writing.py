"""SQL that empties and fills MySQL's tables."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from dialects.values import Interval
from dialects.writing import RowWriter


class MySQLWriter(RowWriter):
    stores_by_key = True

    def emptying(self, tables: Sequence[str]) -> list[str]:
        # Deleted rows would slow each query until the server got round to purging them.
        truncates = [f"TRUNCATE TABLE {table}" for table in tables]
        return ["SET foreign_key_checks = 0", *truncates, "SET foreign_key_checks = 1"]

    def text(self, value: str) -> str:
        return super().text(value.replace("\\", "\\\\").replace("\0", "\\0"))

    def other(self, value: Any) -> str:
        if isinstance(value, timedelta):
            value = Interval.from_timedelta(value)
        if isinstance(value, Interval):  # a TIME
            return f"SEC_TO_TIME({value.microseconds / 1e6:.6f})"
        return super().other(value)
