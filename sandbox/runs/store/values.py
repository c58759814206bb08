"""How values are kept in the store's columns. A name has one type in every table."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from types import SimpleNamespace
from typing import Any

Row = SimpleNamespace

# As ASCII text, which keeps what a JSON column refuses, such as NUL.
_JSON = frozenset(
    "data dialects entry metrics notes options pred_sql profiles sql task_id verdict".split()
)
_BOOLEANS = ("accepted", "approved", "empty_gold", "has_platinum")
_MOMENTS = ("created_at", "finished_at", "graded_at", "heartbeat_at")


def now() -> datetime:
    return datetime.now(UTC)


def parameter(value: Any) -> Any:
    """NUL and lone surrogates, which drivers refuse, become ?. A moment is UTC without a zone."""
    if isinstance(value, str):
        return value.encode(errors="replace").decode().replace("\0", "?")
    if isinstance(value, datetime):
        return value.astimezone(UTC).replace(tzinfo=None).isoformat(" ", "microseconds")
    return value


def parameters_of(row: Mapping[str, Any]) -> list[Any]:
    return [
        _as_json(value) if name in _JSON and value is not None else parameter(value)
        for name, value in row.items()
    ]


def read_rows(names: Sequence[str], records: Iterable[Sequence[Any]]) -> Iterator[Row]:
    readers = [(name, _READERS[name]) for name in names if name in _READERS]
    for record in records:
        values = dict(zip(names, record, strict=True))
        for name, read in readers:
            if values[name] is not None:
                values[name] = read(values[name])
        yield Row(**values)


def _fields(value: Any) -> dict[str, Any]:
    return {name: getattr(value, name) for name in value.__dataclass_fields__}


def _moment(value: str | datetime) -> datetime:
    return datetime.fromisoformat(str(value)).replace(tzinfo=UTC)


_as_json = json.JSONEncoder(default=_fields, separators=(",", ":")).encode
_READERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(_JSON, json.loads),
    **dict.fromkeys(_BOOLEANS, bool),
    **dict.fromkeys(_MOMENTS, _moment),
}
