"""Pairs the rows of two multisets, in about n log n.

Equality under a tolerance is not transitive, so this is a bipartite matching. Numbers that could
be close are chained into clusters, which splits the rows into groups that are nearly always tiny.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

from dialects.values import Row
from sandbox.grading.compare.cells import (
    NUMBERS,
    Normalized,
    Number,
    Tolerance,
    as_float,
    numbers_in,
)
from sandbox.grading.compare.sorting import pair_when_sorted


@dataclass
class Unpaired:
    """Positions of one side's rows."""

    rows: list[int] = field(default_factory=list)
    unmatched: list[int] = field(default_factory=list)
    """Those of `rows` that equal no row at all on the other side."""


def pair_rows(rows: Normalized, tolerance: Tolerance) -> tuple[Unpaired, Unpaired]:
    """What is left of the gold, and of the prediction, by a largest pairing."""
    gold, pred = rows.gold, rows.pred
    if gold == pred:
        return Unpaired(), Unpaired()
    missing, extra = Unpaired(), Unpaired()
    if not (rows.inexact and gold and pred):
        gold_counts, pred_counts = Counter(gold), Counter(pred)
        if dict.__eq__(gold_counts, pred_counts):
            return missing, extra
        return _surplus(gold, pred_counts), _surplus(pred, gold_counts)
    if len(gold) == len(pred) and (
        pair_when_sorted(gold, pred, tolerance) or dict.__eq__(Counter(gold), Counter(pred))
    ):
        return missing, extra
    for left, right in _groups(rows, tolerance):
        if len(left) == len(right) == 1 and tolerance.equal(gold[left[0]], pred[right[0]]):
            continue
        _Group(rows, tolerance, left, right).report(missing, extra)
    for positions in (missing.rows, missing.unmatched, extra.rows, extra.unmatched):
        positions.sort()
    return missing, extra


def _surplus(rows: Sequence[Row], others: Counter[Row]) -> Unpaired:
    surplus, left = Unpaired(), dict(others)
    for position, row in enumerate(rows):
        count = left.get(row)
        if count:
            left[row] = count - 1
        else:
            surplus.rows.append(position)
            if count is None:
                surplus.unmatched.append(position)
    return surplus


def _groups(rows: Normalized, tolerance: Tolerance) -> Iterator[tuple[list[int], list[int]]]:
    """Rows that may be equal are always in the same group."""
    both = [*rows.gold, *rows.pred]
    keys = [0] * len(both)
    for position in range(len(both[0])):
        cells: Iterable[Any] = map(itemgetter(position), both)
        if position in rows.inexact:
            cells = _clustered(list(cells), tolerance)
        keys = list(map(hash, zip(keys, cells, strict=True)))
    count = len(rows.gold)
    for _, members in groupby(sorted(range(len(both)), key=keys.__getitem__), keys.__getitem__):
        group = list(members)
        split = bisect_left(group, count)
        yield group[:split], [position - count for position in group[split:]]


def _clustered(cells: list[Any], tolerance: Tolerance) -> Iterable[Any]:
    nested = tuple in set(map(type, cells))
    found = chain.from_iterable(map(numbers_in, cells)) if nested else cells
    cluster_of: dict[Number, int] = {}
    previous, cluster = float("-inf"), 0
    for number in sorted({cell for cell in found if type(cell) in NUMBERS}):
        value = as_float(number)
        if value != previous and not value - previous <= tolerance.reach(value):
            cluster += 1
        cluster_of[number], previous = cluster, value

    def key(cell: Any) -> Any:
        return tuple(map(key, cell)) if type(cell) is tuple else cluster_of.get(cell, cell)

    return map(key, cells) if nested else map(cluster_of.get, cells, cells)


class _Side:
    """One side of a group, sorted by its numbers."""

    def __init__(self, rows: Sequence[Row], positions: list[int], inexact: Sequence[int]) -> None:
        def numbers(row: Row) -> tuple[Number, ...]:
            return tuple(number for column in inexact for number in numbers_in(row[column]))

        entries = sorted((numbers(rows[position]), position) for position in positions)
        self.numbers = [entry[0] for entry in entries]
        self.positions = [entry[1] for entry in entries]
        self.rows = [rows[position] for position in self.positions]
        self.partners: list[int | None] = [None] * len(entries)
        self._by_axis: list[tuple[float, int]] = []

    def free(self) -> list[int]:
        return [index for index, partner in enumerate(self.partners) if partner is None]

    def value(self, index: int, axis: int) -> float:
        numbers = self.numbers[index]
        return as_float(numbers[axis]) if axis < len(numbers) else 0

    def near(self, value: float, axis: int, tolerance: Tolerance) -> Iterator[int]:
        if not self._by_axis:
            self._by_axis = sorted((self.value(n, axis), n) for n in range(len(self.rows)))
        reach = tolerance.reach(value) if abs(value) != float("inf") else 0
        start = bisect_left(self._by_axis, value - reach, key=itemgetter(0))
        end = bisect_right(self._by_axis, value + reach, key=itemgetter(0))
        return (self._by_axis[place][1] for place in range(start, end))


class _Group:
    def __init__(
        self, rows: Normalized, tolerance: Tolerance, left: list[int], right: list[int]
    ) -> None:
        self._tolerance = tolerance
        self._gold = _Side(rows.gold, left, rows.inexact)
        self._pred = _Side(rows.pred, right, rows.inexact)
        self._axis = 0

    def report(self, missing: Unpaired, extra: Unpaired) -> None:
        gold, pred = self._gold, self._pred
        self._pair_in_order()
        if (gold.free() or pred.free()) and gold.rows and pred.rows:
            self._axis = self._most_varied_axis()
            self._complete()
        for side, unpaired in ((gold, missing), (pred, extra)):
            is_matched: dict[Row, bool] = {}
            for index in side.free():
                row = side.rows[index]
                if row not in is_matched:
                    is_matched[row] = next(self._equals(side, index, set()), None) is not None
                unpaired.rows.append(side.positions[index])
                if not is_matched[row]:
                    unpaired.unmatched.append(side.positions[index])

    def _pair_in_order(self) -> None:
        gold, pred = self._gold, self._pred
        g = p = 0
        while g < len(gold.rows) and p < len(pred.rows):
            if self._tolerance.equal(gold.rows[g], pred.rows[p]):
                gold.partners[g], pred.partners[p] = p, g
                g, p = g + 1, p + 1
            elif gold.numbers[g] < pred.numbers[p]:
                g += 1
            else:
                p += 1

    def _most_varied_axis(self) -> int:
        def spread(axis: int) -> float:
            values = [self._gold.value(n, axis) for n in range(len(self._gold.rows))]
            width = (max(values) - min(values)) / (self._tolerance.reach(max(values)) or 1)
            return width if width == width else 0

        return max(range(len(self._gold.numbers[0])), key=spread, default=0)

    def _equals(self, side: _Side, index: int, skipped: Any) -> Iterator[int]:
        other = self._pred if side is self._gold else self._gold
        row, equal = side.rows[index], self._tolerance.equal
        for candidate in other.near(side.value(index, self._axis), self._axis, self._tolerance):
            if candidate not in skipped:
                pair = (row, other.rows[candidate])
                if equal(*pair) if side is self._gold else equal(*reversed(pair)):
                    yield candidate

    def _complete(self) -> None:
        """Augmenting paths. What a failed search has seen is no use to the next one either."""
        gold, pred = self._gold, self._pred
        came_from: dict[int, int] = {}
        expanded: set[Any] = set()
        room = len(pred.free())
        for start in gold.free():
            end = self._search(start, came_from, expanded) if room else None
            if end is not None:
                room -= 1
                while end is not None:
                    g = came_from[end]
                    pred.partners[end], gold.partners[g], end = g, end, gold.partners[g]
                came_from, expanded = {}, set()

    def _search(self, start: int, came_from: dict[int, int], expanded: set[Any]) -> int | None:
        frontier = [start]
        for g in frontier:
            # 1 and 1.0 are one key to Python, and yet are close to different numbers.
            identity = self._gold.rows[g], tuple(map(repr, self._gold.numbers[g]))
            if identity in expanded:
                continue
            expanded.add(identity)
            for p in self._equals(self._gold, g, came_from):
                came_from[p] = g
                partner = self._pred.partners[p]
                if partner is None:
                    return p
                frontier.append(partner)
        return None
