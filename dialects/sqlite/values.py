"""SQLite's values. A column has no fixed type there, so a result's types come from its values."""

import json
import re
from collections.abc import Sequence
from datetime import datetime
from operator import itemgetter
from typing import Any

from dialects.base import Dialect
from dialects.errors import SqlError
from dialects.results import Result
from dialects.values import Row, to_json

NOT_UTF8 = re.compile("[\udc80-\udcff]")

_AFFINITIES = (
    ("integer", "INT"),
    ("text", "CHAR|CLOB|TEXT"),
    ("blob", "BLOB|^$"),
    ("real", "REAL|FLOA|DOUB"),
)
_STORAGE_CLASSES = {int: "integer", float: "real", str: "text", bytes: "blob"}


def affinity(declared: str) -> str:
    """All that SQLite makes of a declared type."""
    return next((name for name, sign in _AFFINITIES if re.search(sign, declared, re.I)), "numeric")


def lenient_text(raw: bytes) -> str:
    return raw.decode(errors="surrogateescape")


def column_type(rows: Sequence[Row], position: int) -> str:
    """The storage classes that the column holds, such as `integer` or `integer|text`."""
    held = set(map(type, map(itemgetter(position), rows)))
    return "|".join([name for kind, name in _STORAGE_CLASSES.items() if kind in held]) or "null"


def require_utf8(result: Result) -> None:
    """Raise as `sqlite3` does for text that is not UTF-8."""
    for position, column in enumerate(result.columns or ()):
        if "text" in column.type and _holds_raw_bytes(result.rows, position):
            raise SqlError("data", f"Could not decode to UTF-8 column '{column.name}'")


def _holds_raw_bytes(rows: Sequence[Row], position: int) -> bool:
    cells = map(itemgetter(position), rows)
    return any(type(cell) is str and not cell.isascii() and NOT_UTF8.search(cell) for cell in cells)


def storable(value: Any) -> Any:
    """A cell from another source, as SQLite conventionally stores it."""
    match value:
        case datetime():
            return value.isoformat(" ")
        case int() if not -(2**63) <= value < 2**63:
            return str(value)
        case None | int() | float() | str() | bytes():
            return value
        case list() | dict():
            return json.dumps(to_json(value, Dialect.float_names), ensure_ascii=False)
        case _:
            return to_json(value, {})
