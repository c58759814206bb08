"""Tables in which the gold itself fills some cells from the clock or by chance."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Any

from dialects.values import Interval, Row
from sandbox.grading.compare.cells import NUMBERS, frozen
from sandbox.grading.compare.columns import pick

_SPELLS_A_TIME = re.compile(r"\d:\d\d|\d-\d\d-\d|^[\d.]+$")
_SHARE_OF_AN_EPOCH = 1e-6


@dataclass(frozen=True)
class GoldRuns:
    """One table after each of several runs of the gold. The answer ran between the first two."""

    tables: Sequence[Sequence[Row]]
    before: Sequence[Row]
    """Its rows before any ran, if the gold keeps its columns."""
    by_clock: bool
    by_chance: bool
    seconds: float
    """From the first run to the last."""

    def closest_to(self, pred: Sequence[Row]) -> list[Row] | None:
        """The gold's rows, with the answer's values where the gold could have given those.

        None if the runs differ in more than some cells of the same rows.
        """
        tables = [list(map(frozen, rows)) for rows in self.tables]
        width = len(tables[0][0]) if tables[0] else 0
        stable = [n for n in range(width) if _agree([pick(rows, [n]) for rows in tables])]
        if not _agree([pick(rows, stable) for rows in tables]):
            return None
        if len(pred) != len(tables[0]):
            return list(self.tables[0])
        old = set(map(frozen, self.before))

        def place(row: Row) -> tuple[Any, ...]:
            keys = [_sort_key(cell) for cell in row]
            return [keys[n] for n in stable], frozen(row) not in old, keys

        runs = [sorted(rows, key=place) for rows in self.tables]
        given = sorted(pred, key=place)
        expected = [list(row) for row in runs[0]]
        for position in set(range(width)) - set(stable):
            self._fill(position, runs, given, expected, stable, old)
        return list(map(tuple, expected))

    def _fill(
        self,
        position: int,
        runs: list[list[Row]],
        given: list[Row],
        expected: list[list[Any]],
        stable: list[int],
        old: set[Row],
    ) -> None:
        cells = [frozen(tuple(row[position] for row in rows)) for rows in zip(*runs, strict=True)]
        drawn = {cell for values in cells if len(set(values)) > 1 for cell in values}
        earlier = {(*(row[n] for n in stable), row[position]) for row in old}

        def is_new(row: Row) -> bool:
            return frozen((*(row[n] for n in stable), row[position])) not in earlier

        may_stay = not all(
            is_new(rows[n]) for rows in runs for n, each in enumerate(cells) if len(set(each)) > 1
        )
        for n, values in enumerate(cells):
            cell = given[n][position]
            if len(set(values)) > 1 and self._is_from_the_clock(values):
                accepted = _lies_between(cell, values[0], values[1])
            else:
                # A small range can give the same value in every run.
                by_luck = self.by_chance and values[0] in drawn and (may_stay or is_new(runs[0][n]))
                accepted = len(set(values)) > 1 or by_luck
                accepted = accepted and (cell is not None or None in drawn)
                accepted = accepted and (may_stay or is_new(given[n]))
            if accepted:
                expected[n][position] = cell

    def _is_from_the_clock(self, values: Row) -> bool:
        first, last = values[0], values[-1]
        if not self.by_clock or type(first) is not type(last):
            return False
        if isinstance(first, str):
            return bool(_SPELLS_A_TIME.search(first)) and (
                not self.by_chance or first[:4] == last[:4]
            )
        if not self.by_chance:
            return isinstance(first, date | time | Interval) or type(first) in NUMBERS
        if isinstance(first, datetime):
            return all(abs((each - first).total_seconds()) <= self.seconds + 1 for each in values)
        return type(first) in NUMBERS and abs(last - first) <= _SHARE_OF_AN_EPOCH * abs(
            float(first)
        )


def _agree(tables: Sequence[Sequence[Row]]) -> bool:
    first = Counter(tables[0])
    return all(Counter(rows) == first for rows in tables[1:])


def _sort_key(cell: Any) -> tuple[int, Any]:
    if type(cell) in NUMBERS and cell == cell:
        return 0, cell
    if isinstance(cell, Interval):
        return 1, (cell.months, cell.microseconds)
    return 2, str(cell)


def _lies_between(cell: Any, first: Any, second: Any) -> bool:
    if not (type(cell) is type(first) or {type(cell), type(first)} <= NUMBERS):
        return False
    low, high = sorted((_sort_key(first), _sort_key(second)))
    is_alike = not isinstance(cell, str) or len(cell) in (len(first), len(second))
    return is_alike and low <= _sort_key(cell) <= high
