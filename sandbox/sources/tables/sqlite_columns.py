"""Chooses a type for a SQLite column from the values that it holds, whatever it declares."""

import re
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from dialects.base import Storage
from dialects.results import TableColumn
from dialects.values import Row
from sandbox.sources.tables.target import Field, Kind
from sandbox.sources.text import repaired

_DECIMAL = re.compile(r"(?:DECIMAL|NUMERIC)\s*\(\s*(\d+)\s*,\s*(\d+)\s*\)", re.I)
_WHEN_EMPTY: tuple[tuple[Kind, str], ...] = (
    ("integer", "INT|BOOL"),
    ("timestamp", "DATETIME|TIMESTAMP"),
    ("date", "DATE"),
    ("float", "REAL|FLOA|DOUB|NUM|DEC"),
    ("binary", "BLOB"),
)


def _checks(c: str, declared: str) -> dict[str, str]:
    """Each is true of a value that rules something out."""
    digits = _DECIMAL.search(declared)
    whole, scale = (int(digits[1]) - int(digits[2]), int(digits[2])) if digits else (0, 0)
    is_day = f"{c} >= '0001' AND date({c}, '+0 days') = substr({c}, 1, 10)"
    clock = f"substr({c}, 12, 8) = time({c}, '+0 days') AND substr({c}, 20) NOT GLOB '?*[^0-9]*'"
    timed = "DATE" in declared.upper() or "TIMESTAMP" in declared.upper()
    return {
        **{name: f"typeof({c}) = '{name}'" for name in ("integer", "real", "text", "blob")},
        "huge": f"typeof({c}) = 'integer' AND {c} NOT BETWEEN -{2**53} AND {2**53}",
        "infinite": f"typeof({c}) = 'real' AND {c} IN (9e999, -9e999)",
        "nul": f"typeof({c}) = 'text' AND instr(CAST({c} AS BLOB), x'00')",
        "not_decimal": f"{c} <> round({c}, {scale}) OR abs({c} + 0.0) >= 1e{whole}"
        if digits
        else "1",
        "not_date": f"NOT coalesce(length({c}) = 10 AND {is_day}, 0)" if timed else "1",
        "not_timestamp": (
            f"NOT coalesce({is_day} AND (length({c}) = 10 OR length({c}) <= 26 AND {clock}"
            f" AND substr({c}, 20, 1) IN ('', '.') AND length({c}) <> 20), 0)"
            if timed
            else "1"
        ),
    }


def survey(
    query: Callable[[str], list[Row]],
    table: str,
    quoted: str,
    column: TableColumn,
    storage: Storage,
) -> Field:
    checks = _checks(quoted, column.type)
    found = ", ".join(f"max({check})" for check in checks.values())
    [(length, *answers)] = query(
        f"SELECT max(length(CAST({quoted} AS BLOB))), {found} FROM {table} WHERE {quoted} NOT NULL"
    )
    facts = {name for name, answer in zip(checks, answers, strict=True) if answer}
    field = Field(column.name, _kind(facts, column.type, storage), column.nullable, length or 0)
    if digits := _DECIMAL.search(column.type):
        field.digits = int(digits[1]), int(digits[2])
        fits = field.digits[1] <= field.digits[0] <= storage.decimal_digits
        if field.kind in ("integer", "float") and fits and "not_decimal" not in facts:
            field.kind = "decimal"
    return field


def _kind(facts: set[str], declared: str, storage: Storage) -> Kind:
    held = facts & {"integer", "real", "text", "blob"}
    if not held:
        return next((kind for kind, sign in _WHEN_EMPTY if re.search(sign, declared, re.I)), "text")
    if "blob" in held or ("nul" in facts and not storage.holds_nul):
        return "binary"
    if held == {"integer"}:
        return "integer"
    if "text" not in held:
        loses = "huge" in facts or ("infinite" in facts and not storage.holds_nan)
        return "text" if loses else "float"
    if held == {"text"} and "not_date" not in facts and "TIME" not in declared.upper():
        return "date"
    return "timestamp" if held == {"text"} and "not_timestamp" not in facts else "text"


def _bytes(cell: Any) -> bytes:
    return cell if isinstance(cell, bytes) else str(cell).encode(errors="surrogateescape")


CONVERTERS: dict[Kind, Callable[[Any], Any]] = {
    "float": float,
    "decimal": lambda cell: Decimal(repr(cell)),
    "date": date.fromisoformat,
    "timestamp": datetime.fromisoformat,
    "text": lambda cell: repaired(str(cell)),
    "binary": _bytes,
}
