"""Turns PostgreSQL's text into cells. A type that is not named here stays text."""

from collections.abc import Callable
from datetime import date, datetime
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Loader
from psycopg.pq import Format

from dialects.postgresql.temporal import parse_interval, parse_time, spelled_unless
from dialects.values import Json

_TYPES = psycopg.postgres.types
_BY_THE_DRIVER = ("bool", "int2", "int4", "int8", "oid", "float4", "float8", "numeric", "bytea")
_TEXTS = ("text", "varchar", "bpchar", "name", '"char"', "uuid", "inet", "cidr", "macaddr")


def _loader_for(read: Callable[[str], Any]) -> type[Loader]:
    class Parsing(Loader):
        def load(self, data: Buffer) -> Any:
            return read(str(data, "utf-8", "surrogateescape"))

    return Parsing


_PARSERS: dict[str, Callable[[str], Any]] = {
    "date": date.fromisoformat,
    "time": parse_time,
    "timetz": parse_time,
    "timestamp": datetime.fromisoformat,
    "timestamptz": datetime.fromisoformat,
    "interval": parse_interval,
    "json": Json,
    "jsonb": Json,
}
PARSERS = {name: spelled_unless(parse) for name, parse in _PARSERS.items()}


def _adapters() -> AdaptersMap:
    usual = psycopg.adapters
    adapters = AdaptersMap(usual)
    text = usual.get_loader(0, Format.TEXT)
    assert text is not None
    for info in _TYPES:
        if info.name in _PARSERS:
            adapters.register_loader(info.oid, _loader_for(PARSERS[info.name]))
        elif info.name not in _BY_THE_DRIVER:
            adapters.register_loader(info.oid, text)
            if info.array_oid and info.name not in _TEXTS and not info.name.endswith("range"):
                adapters.register_loader(info.array_oid, text)
    return adapters


ADAPTERS = _adapters()
TYPE_NAMES = {info.oid: info.name for info in _TYPES} | {
    info.array_oid: f"{info.name}[]" for info in _TYPES if info.array_oid
}
TEXT_TYPES = frozenset(_TEXTS)
SMALL_TYPES = frozenset({*_BY_THE_DRIVER, *_PARSERS} - {"bytea", "json", "jsonb"})
