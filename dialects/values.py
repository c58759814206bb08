"""The values in a result.

A cell is None, bool, int, float, Decimal, str, bytes, date, time, datetime, UUID, a list or dict
of cells, or one of the classes here. Text that is not UTF-8 is kept with `surrogateescape`.
"""

import base64
import json
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import accumulate
from typing import Any

Row = tuple[Any, ...]

_LARGEST_EXACT_INTEGER = 2**53
_JSON_TEXT_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"|([][{}])')


@dataclass(frozen=True, slots=True)
class Json:
    """A JSON document, as the engine printed it."""

    text: str

    def parse(self) -> Any:
        """The document's value, with no digit lost."""
        return json.loads(self.text, parse_float=Decimal)


@dataclass(frozen=True, slots=True)
class Interval:
    """A length of time. Months stay apart because they have no fixed number of days."""

    months: int = 0
    microseconds: int = 0

    @classmethod
    def from_timedelta(cls, span: timedelta) -> "Interval":
        return cls(0, span // timedelta(microseconds=1))

    def isoformat(self) -> str:
        sign = "-" if self.microseconds < 0 else ""
        days, rest = divmod(abs(self.microseconds), 86_400_000_000)
        seconds = format(Decimal(rest).scaleb(-6).normalize(), "f")
        months_part = f"{self.months}M" if self.months else ""
        days_part = f"{sign}{days}D" if days else ""
        seconds_part = f"T{sign}{seconds}S" if rest else ""
        return "P" + (months_part + days_part + seconds_part or "T0S")


@dataclass(frozen=True, slots=True)
class Spelled:
    """A value that Python has no exact type for, such as an infinite date or nanoseconds."""

    text: str


def is_deeper_than(value: Any, depth: int) -> bool:
    """Whether lists, maps or JSON are nested in more than so many levels."""
    if isinstance(value, Json):
        if value.text.count("[") + value.text.count("{") <= depth:
            return False
        marks = _JSON_TEXT_OR_BRACKET.findall(value.text)
        return (
            max(accumulate((mark in "[{") - (mark in "]}") for mark in marks if mark), default=0)
            > depth
        )
    if not isinstance(value, list | tuple | dict):
        return False
    items = value.values() if isinstance(value, dict) else value
    return depth == 0 or any(is_deeper_than(item, depth - 1) for item in items)


def to_json(value: Any, float_names: Mapping[str, str]) -> Any:
    """A cell as JSON that loses nothing. `float_names` spells `nan`, `inf` and `-inf`."""
    match value:
        case None | bool() | str():
            return value
        case int():
            return value if abs(value) <= _LARGEST_EXACT_INTEGER else str(value)
        case float():
            return value if math.isfinite(value) else float_names[repr(value)]
        case Decimal():
            return format(value, "f")
        case date() | time() | Interval():
            return value.isoformat()
        case timedelta():
            return Interval.from_timedelta(value).isoformat()
        case bytes() | memoryview():
            return base64.b64encode(value).decode()
        case list() | tuple():
            return [to_json(item, float_names) for item in value]
        case dict():
            return {str(key): to_json(item, float_names) for key, item in value.items()}
        case Json() | Spelled():
            return value.text
        case _:
            return str(value)


def json_rows(
    rows: Iterable[Row], float_names: Mapping[str, str], longest: int | None = None
) -> list[list[Any]]:
    """`longest` cuts long cells short, for rows that are only shown."""
    cells = [[to_json(cell, float_names) for cell in row] for row in rows]
    if longest is None:
        return cells
    return [[c if len(str(c)) <= longest else f"{c!s:.{longest}}..." for c in row] for row in cells]
