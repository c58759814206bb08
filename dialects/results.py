"""What a session gives back: results, plans and the catalog."""

import hashlib
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from dialects.objects import CatalogObject
from dialects.values import Row


class Column(NamedTuple):
    name: str
    type: str


class Fetch(NamedTuple):
    """How much of a result to keep."""

    max_rows: int
    max_bytes: int
    finish: bool = False
    """Past a limit, let the statement run to its end and drop the rows, instead of stopping it."""


EVERYTHING = Fetch(sys.maxsize, sys.maxsize)
NOTHING = Fetch(0, 0, finish=True)

_FIRST_FETCH = 8
_LARGEST_FETCH = 1024


@dataclass(slots=True)
class Result:
    columns: tuple[Column, ...] | None = None
    """None when the statement has no result set."""
    rows: list[Row] = field(default_factory=list)
    truncated: bool = False
    row_count: int | None = None
    """Rows returned or affected, where that is known."""


RowChanges = dict[str, tuple[Result, Result]]
"""By table, the rows that were added and those that were removed. An update does both."""


class RowBuffer:
    """Collects streamed rows up to a `Fetch`'s limits."""

    def __init__(self, fetch: Fetch) -> None:
        self.rows: list[Row] = []
        self.truncated = False
        self._fetch = fetch
        self._bytes = 0

    def add(self, rows: Sequence[Row], size: int | None = None) -> bool:
        """Keep what fits of `rows` (`size` bytes, if known); say whether to read on."""
        if not self.truncated:
            size = sum(map(size_of, rows)) if size is None else size
            fits = len(self.rows) + len(rows) <= self._fetch.max_rows
            if fits and self._bytes + size <= self._fetch.max_bytes:
                self.rows.extend(rows)
                self._bytes += size
            else:
                self._add_until_full(rows)
        return self._fetch.finish or not self.truncated

    def _add_until_full(self, rows: Sequence[Row]) -> None:
        for row in rows:
            self._bytes += size_of(row)
            if len(self.rows) == self._fetch.max_rows or self._bytes > self._fetch.max_bytes:
                self.truncated = True
                return
            self.rows.append(row)


def collect(
    read: Callable[[int], Sequence[Row]],
    fetch: Fetch,
    measure: Callable[[Sequence[Row]], int] | None = None,
) -> RowBuffer:
    """Stream rows from `read`, in batches that start small in case each row is huge."""
    buffer = RowBuffer(fetch)
    count = _FIRST_FETCH
    while True:
        if not fetch.finish:
            count = min(count, fetch.max_rows + 1 - len(buffer.rows))
        rows = read(count)
        if not buffer.add(rows, measure(rows) if measure else None) or len(rows) < count:
            return buffer
        count = min(count * 2, _LARGEST_FETCH)


def converted(rows: list[Row], converters: Mapping[int, Callable[[Any], Any]]) -> list[Row]:
    """The rows, with a function applied to each cell at its position, except for NULL."""
    if not converters or not rows:
        return rows
    columns: list[Sequence[Any]] = list(zip(*rows, strict=True))
    for position, convert in converters.items():
        columns[position] = [cell if cell is None else convert(cell) for cell in columns[position]]
    return list(zip(*columns, strict=True))


_FIXED_WIDTH = frozenset({int, float, bool, type(None)})


def size_of(cells: Iterable[Any]) -> int:
    size = 0
    for cell in cells:
        kind = type(cell)
        if kind in _FIXED_WIDTH:
            size += 8
        elif kind is str or kind is bytes:
            size += len(cell) + 8
        elif kind is list or kind is tuple:
            size += size_of(cell) + 8
        elif kind is dict:
            size += size_of(cell.items()) + 8
        else:
            size += len(getattr(cell, "text", "")) + 16
    return size


def checksum_rows(rows: Iterable[Row]) -> str:
    """A digest of rows in any order, for engines that cannot compute one themselves."""
    count = total = 0
    for row in rows:
        count += 1
        total += int.from_bytes(hashlib.blake2b(ascii(row).encode(), digest_size=16).digest())
    return f"{count}:{total:x}"


@dataclass(slots=True)
class PlanNode:
    op: str
    relation: str | None = None
    index: str | None = None
    rows: float | None = None
    cost: float | None = None
    children: list["PlanNode"] = field(default_factory=list)


@dataclass(slots=True)
class Plan:
    cost: float | None
    """None where the engine gives no cost; never 0 in its place."""
    root: PlanNode
    native: Any
    """The engine's own output, as plain JSON values."""


@dataclass(frozen=True, slots=True)
class TableColumn:
    name: str
    type: str
    nullable: bool = True


@dataclass(frozen=True, slots=True)
class ForeignKey:
    columns: tuple[str, ...]
    table: str
    referred_columns: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Table:
    name: str
    """Qualified only outside the default schema, and the same on every copy."""
    reference: str
    """How SQL names the table, quoted so that no setting or temporary table can redirect it."""
    columns: tuple[TableColumn, ...]
    primary_key: tuple[str, ...] = ()
    foreign_keys: tuple[ForeignKey, ...] = ()
    ddl: str = ""


def described(table: Table, quote: Callable[[str], str]) -> Table:
    """With DDL made from its columns and keys, for an engine that does not show its own."""

    def listed(names: Sequence[str]) -> str:
        return f"({', '.join(map(quote, names))})"

    lines = [f"{quote(c.name)} {c.type}{'' if c.nullable else ' NOT NULL'}" for c in table.columns]
    lines += [f"PRIMARY KEY {listed(table.primary_key)}"] * bool(table.primary_key)
    for key in table.foreign_keys:
        referred = f"{key.table} {listed(key.referred_columns)}"
        lines.append(f"FOREIGN KEY {listed(key.columns)} REFERENCES {referred}")
    body = ",\n    ".join(lines)
    return replace(table, ddl=f"CREATE TABLE {table.reference} (\n    {body}\n)")


@dataclass(frozen=True, slots=True)
class Catalog:
    tables: tuple[Table, ...]
    """Permanent tables, by name."""
    objects: tuple[CatalogObject, ...]
    """Everything that DDL can make or alter, tables and columns included, in a fixed order."""


Tables = Callable[[], Sequence[Table]]
"""Reads a database's tables, for work that seldom needs them."""
