"""DuckDB's values. Those that its driver would round or clamp are fetched as text."""

import json
import re
from collections.abc import Callable
from datetime import date, datetime, time
from typing import Any

from dialects.base import Dialect
from dialects.postgresql.temporal import parse_interval, parse_time, spelled_unless
from dialects.values import Json, to_json

_NANOSECONDS = re.compile(r"\.\d{7}")


def _timestamp(text: str) -> datetime:
    if _NANOSECONDS.search(text):
        raise ValueError(text)
    return datetime.fromisoformat(text)


def _time(text: str) -> time:
    if _NANOSECONDS.search(text):
        raise ValueError(text)
    return parse_time(text)


_TIMESTAMPS = ("timestamp", "timestamptz", "timestamp_s", "timestamp_ms", "timestamp_ns")
PARSERS: dict[str, Callable[[str], Any]] = {
    "date": spelled_unless(date.fromisoformat),
    "interval": spelled_unless(parse_interval),
    **dict.fromkeys(("time", "time_ns"), spelled_unless(_time)),
    **dict.fromkeys(_TIMESTAMPS, spelled_unless(_timestamp)),
}
CONVERTERS: dict[str, Callable[[Any], Any]] = {"json": Json, "uuid": str}


def type_name(declared: object) -> str:
    return str(declared).lower().replace(" with time zone", "tz")


def as_text(cell: Any) -> str | None:
    """What DuckDB casts to the cell."""
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, bytes):
        return "".join(f"\\x{byte:02x}" for byte in cell)
    value = to_json(cell, Dialect.float_names)
    return value if isinstance(value, str) else json.dumps(value)
