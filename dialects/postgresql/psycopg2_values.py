"""Cells as psycopg2 gives them, which is what the benchmarks compare and their tests expect."""

import json
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from functools import partial
from typing import Any

from dialects.errors import SqlError
from dialects.results import Result, converted
from dialects.values import Interval, Json, Row, Spelled

_INFINITIES: dict[str, tuple[Any, Any]] = {
    "date": (date.min, date.max),
    "timestamp": (datetime.min, datetime.max),
    "timestamptz": (datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)),
}
_CONVERTED = frozenset(
    {*_INFINITIES, "time", "timetz", "interval", "json", "jsonb", "bytea", "blob"}
)


def psycopg2_rows(result: Result) -> list[Row]:
    converters: dict[int, Callable[[Any], Any]] = {}
    for position, column in enumerate(result.columns or ()):
        if column.type == "uuid[]":
            converters[position] = _array_text
        elif (element := column.type.removesuffix("[]")) in _CONVERTED:
            converters[position] = partial(_value, element)
    try:
        return converted(result.rows, converters)
    except (ValueError, OverflowError, RecursionError) as error:
        raise SqlError("data", f"the benchmark's driver cannot read a value: {error}") from None


def _value(type_name: str, cell: Any) -> Any:
    match cell:
        case list():
            return [_value(type_name, item) for item in cell]
        case Json():
            return json.loads(cell.text)
        case bytes():
            return memoryview(cell)
        case Interval():
            years = int(cell.months / 12)
            days = years * 365 + (cell.months - years * 12) * 30
            return timedelta(days, microseconds=cell.microseconds)
        case Spelled("infinity" | "-infinity") if type_name in _INFINITIES:
            return _INFINITIES[type_name][cell.text == "infinity"]
        case Spelled() if type_name in ("time", "timetz"):
            return time.fromisoformat("00" + cell.text[2:])
        case Spelled():
            raise ValueError(f"{cell.text} is out of range")
    return cell


def _array_text(cell: Any) -> str:
    if isinstance(cell, list):
        return "{" + ",".join(map(_array_text, cell)) + "}"
    return "NULL" if cell is None else str(cell)
