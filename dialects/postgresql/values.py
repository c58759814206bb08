"""Turns PostgreSQL's text into cells. A type that is not named here stays text."""

import re
from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Loader
from psycopg.pq import Format

from dialects.values import Interval, Json, Spelled

_TYPES = psycopg.postgres.types
_BY_THE_DRIVER = ("bool", "int2", "int4", "int8", "oid", "float4", "float8", "numeric", "bytea")
_TEXTS = ("text", "varchar", "bpchar", "name", '"char"', "uuid", "inet", "cidr", "macaddr")
_INTERVAL = re.compile(
    r"(?:([-+]?\d+) years? ?)?(?:([-+]?\d+) mons? ?)?(?:([-+]?\d+) days? ?)?"
    r"(?:([-+]?)(\d+):(\d\d):([\d.]+))?"
)


def _interval(text: str) -> Interval:
    if not (parts := _INTERVAL.fullmatch(text)):
        raise ValueError(text)
    years, months, days, sign, hours, minutes, seconds = parts.groups("0")
    clock = (int(hours) * 60 + int(minutes)) * 60 * 10**6 + int(Decimal(seconds).scaleb(6))
    whole_days = int(days) * 86_400 * 10**6
    return Interval(int(years) * 12 + int(months), whole_days + (-clock if sign == "-" else clock))


def _time(text: str) -> time:
    if text.startswith("24"):  # which newer Pythons read as midnight
        raise ValueError(text)
    return time.fromisoformat(text)


def _loader_for(parse: Callable[[str], Any]) -> type[Loader]:
    class Parsing(Loader):
        def load(self, data: Buffer) -> Any:
            text = str(data, "utf-8", "surrogateescape")
            try:
                return parse(text)
            except ValueError:
                return Spelled(text)

    return Parsing


_PARSERS: dict[str, Callable[[str], Any]] = {
    "date": date.fromisoformat,
    "time": _time,
    "timetz": _time,
    "timestamp": datetime.fromisoformat,
    "timestamptz": datetime.fromisoformat,
    "interval": _interval,
    "json": Json,
    "jsonb": Json,
}


def _adapters() -> AdaptersMap:
    usual = psycopg.adapters
    adapters = AdaptersMap(usual)
    text = usual.get_loader(0, Format.TEXT)
    assert text is not None
    for info in _TYPES:
        if info.name in _PARSERS:
            adapters.register_loader(info.oid, _loader_for(_PARSERS[info.name]))
        elif info.name not in _BY_THE_DRIVER:
            adapters.register_loader(info.oid, text)
            if info.array_oid and info.name not in _TEXTS and not info.name.endswith("range"):
                adapters.register_loader(info.array_oid, text)
    return adapters


ADAPTERS = _adapters()
TYPE_NAMES = {info.oid: info.name for info in _TYPES} | {
    info.array_oid: f"{info.name}[]" for info in _TYPES if info.array_oid
}
SIZED_TYPES = frozenset({*_TEXTS, "bytea"})
"""Their cells have a `len`."""
SMALL_TYPES = frozenset({*_BY_THE_DRIVER, *_PARSERS} - {"bytea", "json", "jsonb"})
