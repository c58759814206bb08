"""SQL that empties tables and fills them with given rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from math import isfinite
from typing import Any

from dialects.values import to_json

FLOAT_NAMES = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}


@dataclass(frozen=True, slots=True)
class Literal:
    """A value that is already written as SQL. Unlike a list or a map, it can be hashed."""

    sql: str


class RowWriter:
    """In standard SQL. Names come quoted."""

    scan_backwards: tuple[str, str] | None = None
    """Statements that make the session read tables from the end, and from the start again."""
    stores_by_key = False
    """Whether the order of an INSERT's rows never shows in a table that has a key."""
    fails_if: str | None = None
    """Where a scalar subquery may have several rows: a true value, or an error if `{}` holds."""

    def emptying(self, tables: Sequence[str]) -> list[str]:
        """`tables` has children first, and every table that refers to one of them."""
        return [f"DELETE FROM {table}" for table in tables]

    def inserts(
        self, table: str, columns: str, rows: Sequence[str], *, overrides_identity: bool
    ) -> list[str]:
        return [f"INSERT INTO {table} ({columns}) VALUES {', '.join(rows)}"]

    def literal(self, value: Any) -> str:
        match value:
            case None:
                return "NULL"
            case str():
                return self.text(value)
            case bool():
                return str(value).upper()
            case int():
                return str(value)
            case float() if isfinite(value):
                return repr(value)
            case Decimal() if value.is_finite():
                return format(value, "f")
            case Literal():
                return value.sql
            case bytes():
                return self.binary(value)
        return self.other(value)

    def text(self, value: str) -> str:
        return "'" + value.replace("'", "''") + "'"

    def binary(self, value: bytes) -> str:
        return f"X'{value.hex()}'"

    def other(self, value: Any) -> str:
        """As text, which the engine casts to the column's type."""
        if isinstance(value, datetime):
            return self.text(value.isoformat(" "))
        return self.text(str(to_json(value, FLOAT_NAMES)))
