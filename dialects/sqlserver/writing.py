"""SQL that empties and fills SQL Server's tables."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from dialects.writing import RowWriter


class SqlServerWriter(RowWriter):
    def inserts(
        self, table: str, columns: str, rows: Sequence[str], *, overrides_identity: bool
    ) -> list[str]:
        plain = super().inserts(table, columns, rows, overrides_identity=False)
        if not overrides_identity:
            return plain
        # One batch, so that a row that is refused does not leave the setting on.
        return [f"SET IDENTITY_INSERT {table} ON; {plain[0]}; SET IDENTITY_INSERT {table} OFF"]

    def literal(self, value: Any) -> str:
        return super().literal(int(value) if isinstance(value, bool) else value)

    def text(self, value: str) -> str:
        return "N" + super().text(value)

    def binary(self, value: bytes) -> str:
        return f"0x{value.hex()}"

    def other(self, value: Any) -> str:
        if isinstance(value, datetime):  # DATETIME takes no text with over three decimals.
            kind = "DATETIMEOFFSET" if value.tzinfo else "DATETIME2"
            return f"CAST('{value.isoformat()}' AS {kind})"
        return super().other(value)
