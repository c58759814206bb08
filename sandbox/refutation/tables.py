"""A table of the task's database: its columns, some of its rows, and what they have in common."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import combinations
from math import isclose
from operator import itemgetter
from typing import Any

from dialects.base import Dialect
from dialects.objects import CatalogObject
from dialects.results import Table
from dialects.tokens import pieces
from dialects.values import Row
from dialects.writing import Literal
from sandbox.grading.schema.values import family_of

Columns = tuple[int, ...]
"""Positions in a row."""

MANY = 20
"""From so many rows on, a pattern is not taken for chance."""
_SAMPLED = 500
_FEWEST_SUMS = 5
_MOST_TERMS = 30


def key_getter(columns: Columns) -> Callable[[Row], Any]:
    """Gives a row's key, or None if any part of it is NULL."""
    get = itemgetter(*columns)
    if len(columns) == 1:
        return get
    return lambda row: None if None in (key := get(row)) else key


def hashable(rows: Iterable[Row], dialect: Dialect) -> list[Row]:
    def frozen(cell: Any) -> Any:
        return Literal(dialect.writer.literal(cell)) if isinstance(cell, list | dict) else cell

    found = list(rows)
    try:
        hash(tuple(found))
    except TypeError:
        return [tuple(map(frozen, row)) for row in found]
    return found


class SourceTable:
    """Of a large table only the first rows are held, and a rule that they keep is taken to hold.

    That can hide a difference, and never makes one.
    """

    def __init__(
        self, table: Table, objects: Sequence[CatalogObject], rows: list[Row], *, is_whole: bool
    ) -> None:
        """`objects` are those that belong to the table."""
        self.table = table
        self.name = table.name
        self.reference = table.reference.removeprefix("ONLY ")
        self.rows = rows
        self.is_whole = is_whole
        self.is_invented = False
        """Whether the table is empty, and `rows` are made up."""
        self.names = [column.name for column in table.columns]
        self.families = [family_of(column.type) for column in table.columns]
        self.primary_key = self.positions(table.primary_key) or ()
        self.referring = {
            n for key in table.foreign_keys for n in self.positions(key.columns) or ()
        }
        described = {each.name: each for each in objects if each.kind == "column"}
        self.described = [described.get(name, CatalogObject("column", name)) for name in self.names]
        self.stored = [n for n, each in enumerate(self.described) if not each.get("expression")]
        self._objects = objects
        self._values: dict[int, list[Any]] = {}
        self._indexes: dict[Columns, dict[Any, Row]] = {}
        self._tied: dict[int, Columns] = {}

    def positions(self, names: Iterable[str]) -> Columns | None:
        """None if the table lacks one of them."""
        known = {name.lower(): n for n, name in enumerate(self.names)}
        known |= {name: n for n, name in enumerate(self.names)}
        found = [known.get(name, known.get(name.lower(), -1)) for name in names]
        return None if -1 in found else tuple(found)

    def values(self, column: int) -> list[Any]:
        """Without repeats. NULL is one only if the column has it."""
        if column not in self._values:
            self._values[column] = list(dict.fromkeys(map(itemgetter(column), self.rows)))
        return self._values[column]

    def index(self, columns: Columns) -> dict[Any, Row]:
        """The first row that has each key."""
        if columns not in self._indexes:
            rows = self.rows[::-1]
            self._indexes[columns] = dict(zip(map(key_getter(columns), rows), rows, strict=True))
            self._indexes[columns].pop(None, None)
        return self._indexes[columns]

    def is_distinct(self, columns: Columns) -> bool:
        keys = [key for key in map(key_getter(columns), self.rows) if key is not None]
        return len(set(keys)) == len(keys) > 0

    def kind_of(self, column: int) -> type:
        """That of its first value."""
        return type(next((row[column] for row in self.rows if row[column] is not None), None))

    def is_text(self, column: int) -> bool:
        return self.families[column] in ("text", "any", "other") and any(
            isinstance(row[column], str) for row in self.rows
        )

    def declared_keys(self, dialect: Dialect) -> list[Columns]:
        """The engine itself refuses a row that breaks an index on an expression."""
        found = [self.primary_key]
        for index in self._objects:
            if index.kind == "index" and index.get("unique") and not index.get("condition"):
                keys = [list(pieces(key, dialect.syntax)) for key in index.items("keys")]
                if all(len(key) == 1 for key in keys):
                    found.append(self.positions(key[0].value for key in keys) or ())
        return [key for key in found if key]

    @cached_property
    def undeclared_keys(self) -> list[Columns]:
        """Distinct text; and where no key is declared, whatever may be meant as one."""
        candidates: list[Columns] = [
            (n,)
            for n, name in enumerate(self.names)
            if n not in self.referring
            and (self.is_text(n) or self.families[n] == "uuid" or name.lower().endswith("id"))
        ]
        if not self.primary_key:
            ids = {n for n, name in enumerate(self.names) if name.lower().endswith("id")}
            candidates += [(0,)] * (0 not in self.referring)
            candidates += [tuple(sorted(s)) for s in (self.referring, ids) if len(s) > 1]
            candidates.append(tuple(self.stored))
        elif len(self.referring) > 1 and len(self.referring) + 1 == len(self.names):
            candidates.append(tuple(sorted(self.referring)))
        found: list[Columns] = []
        for key in dict.fromkeys(candidates):
            if not any(set(other) <= set(key) for other in found) and self.is_distinct(key):
                found.append(key)
        return found

    @cached_property
    def is_lookup(self) -> bool:
        """Whether it is just an id and a name."""
        if len(self.names) != 2 or len(self.primary_key) != 1 or self.referring:
            return False
        name = 1 - self.primary_key[0]
        return self.is_text(name) and (name,) in self.undeclared_keys

    @cached_property
    def spelt_in_key(self) -> set[int]:
        """The columns whose text each key begins with, as `TR004_8` does with `TR004`."""
        if len(self.primary_key) != 1 or len(self.rows) < MANY:
            return set()
        [key] = self.primary_key
        return {
            n
            for n in range(len(self.names))
            if n != key
            and all(
                isinstance(row[key], str) and row[key].startswith(str(row[n]))
                for row in self._sample
            )
        }

    def tied_to(self, column: int) -> Columns:
        """The columns that say the same as this one, or that it is a sum or a product with."""
        if column not in self._tied:
            found = self._same_text(column) if self.is_text(column) else self._terms(column)
            self._tied[column] = tuple(sorted(found - {column}))
        return self._tied[column]

    @cached_property
    def _sample(self) -> list[Row]:
        return self.rows[:: len(self.rows) // _SAMPLED + 1]

    def _same_text(self, column: int) -> set[int]:
        def count(*columns: int) -> int:
            return len(set(map(itemgetter(*columns), self._sample)))

        own = count(column)
        if len(self._sample) < MANY or not 1 < own <= len(self._sample) / 2:
            return set()
        texts = filter(self.is_text, range(len(self.names)))
        return {n for n in texts if count(n) == own == count(n, column)}

    def _terms(self, column: int) -> set[int]:
        numbers = [n for n, each in enumerate(self.families) if each in ("integer", "decimal")]
        others = [n for n in numbers if n not in (column, *self.primary_key, *self.referring)]
        pairs = combinations(others[:_MOST_TERMS], 2) if column in numbers else ()
        return {
            n
            for a, b in pairs
            for order in ((column, a, b), (a, column, b), (b, column, a))
            if self._always(order, float.__add__) or self._always(order, float.__mul__)
            for n in order
        }

    def _always(self, columns: Columns, operation: Callable[[float, float], float]) -> bool:
        seen = set()
        for cells in filter(None, map(key_getter(columns), self._sample)):
            try:
                whole, a, b = map(float, cells)
            except (TypeError, ValueError):
                return False
            if not isclose(whole, operation(a, b), rel_tol=1e-4, abs_tol=0.011):
                return False
            seen.add(cells)
        return len(seen) >= _FEWEST_SUMS
