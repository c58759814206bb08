"""SQL that empties and fills Oracle's tables."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import Any

from dialects.writing import RowWriter


class OracleWriter(RowWriter):
    def inserts(
        self, table: str, columns: str, rows: Sequence[str], *, overrides_identity: bool
    ) -> list[str]:
        """One for each row: before 23ai, VALUES takes no more."""
        return [f"INSERT INTO {table} ({columns}) VALUES {row}" for row in rows]

    def binary(self, value: bytes) -> str:
        return f"HEXTORAW('{value.hex()}')"

    def other(self, value: Any) -> str:
        """Plain text would be read by the session's NLS_DATE_FORMAT."""
        if isinstance(value, date):
            return (
                f"{'TIMESTAMP' if isinstance(value, datetime) else 'DATE'} {super().other(value)}"
            )
        return super().other(value)
