"""SQL Server's values: reading those that pyodbc cannot, and writing literals."""

import json
import struct
import sys
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import Any
from uuid import UUID

from dialects.base import Dialect
from dialects.sqlserver.script import text_literal
from dialects.values import Spelled, to_json

TYPE_NAMES = {
    bool: "bit",
    int: "int",
    float: "float",
    Decimal: "decimal",
    str: "nvarchar",
    bytes: "varbinary",
    bytearray: "varbinary",
    date: "date",
    time: "time",
    datetime: "datetime2",
    UUID: "uniqueidentifier",
}
_WITH_OFFSET = struct.Struct("<hHHHHHIhh")


def _datetimeoffset(raw: bytes | None) -> Any:
    if raw is None or len(raw) != _WITH_OFFSET.size:
        return raw
    year, month, day, hour, minute, second, nanoseconds, hours, minutes = _WITH_OFFSET.unpack(raw)
    zone = timezone(timedelta(hours=hours, minutes=minutes))
    moment = datetime(year, month, day, hour, minute, second, nanoseconds // 1000, zone)
    if nanoseconds % 1000:
        text = moment.isoformat(timespec="microseconds")
        return Spelled(f"{text[:26]}{nanoseconds % 1000 // 100}{text[26:]}")
    return moment


def _integer(raw: bytes | None) -> int | None:
    """Only tinyint, of one byte, has no sign."""
    return None if raw is None else int.from_bytes(raw, sys.byteorder, signed=len(raw) > 1)


# pyodbc reads a sql_variant as the C type of the value inside, and knows none of C's integers.
_C_INTEGERS = (-15, -16, -25, -28)

CONVERTERS = {-155: _datetimeoffset, -151: lambda raw: raw} | dict.fromkeys(_C_INTEGERS, _integer)
"""By ODBC type. Spatial types and hierarchyid stay as their bytes."""


def literal(cell: Any) -> str:
    match cell:
        case None:
            return "NULL"
        case bool() | int():
            return str(int(cell))
        case float():
            return f"{cell:.17e}"
        case Decimal():
            return format(cell, "f")
        case bytes() | bytearray():
            return f"0x{cell.hex()}"
    value = to_json(cell, Dialect.float_names)
    return text_literal(value if isinstance(value, str) else json.dumps(value))
