"""Pairs the rows of two multisets, in about n log n.

Equality under a tolerance is not transitive, so this is a bipartite matching. Numbers that could
be close are chained into clusters, which splits the rows into groups that are nearly always tiny.
"""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, groupby
from operator import add, itemgetter, sub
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
from sandbox.grading.compare.neighbours import Tree
from sandbox.grading.compare.sorting import pair_when_sorted

_STEPS_A_ROW = 100
_FEWEST_STEPS = 200_000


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
            cells = _clustered(list(cells), tolerance, narrow=rows.narrow)
        keys = list(map(hash, zip(keys, cells, strict=True)))
    count = len(rows.gold)
    for _, members in groupby(sorted(range(len(both)), key=keys.__getitem__), keys.__getitem__):
        group = list(members)
        split = bisect_left(group, count)
        yield group[:split], [position - count for position in group[split:]]


def _clustered(cells: list[Any], tolerance: Tolerance, *, narrow: bool) -> Iterable[Any]:
    nested = tuple in set(map(type, cells))
    found = chain.from_iterable(map(numbers_in, cells)) if nested else cells
    cluster_of: dict[Number, int] = {}
    previous, cluster = float("-inf"), 0
    for number in sorted({cell for cell in found if type(cell) in NUMBERS}):
        value = as_float(number)
        if value != previous and not value - previous <= tolerance.reach(value, narrow=narrow):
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

    def free(self) -> list[int]:
        return [index for index, partner in enumerate(self.partners) if partner is None]

    def identity(self, index: int) -> Any:
        """1 and 1.0 are one key to Python, and yet are close to different numbers."""
        return self.rows[index], tuple(map(repr, self.numbers[index]))

    @cached_property
    def tree(self) -> Tree:
        points = [[*map(as_float, numbers)] for numbers in self.numbers]
        width = min(map(len, points))
        return Tree.of([(point[:width], index) for index, point in enumerate(points)])


class _Group:
    def __init__(
        self, rows: Normalized, tolerance: Tolerance, left: list[int], right: list[int]
    ) -> None:
        self._tolerance = tolerance
        self._gold = _Side(rows.gold, left, rows.inexact)
        self._pred = _Side(rows.pred, right, rows.inexact)
        self._narrow = rows.narrow
        self._budget = self._steps_left = max(
            _STEPS_A_ROW * (len(left) + len(right)), _FEWEST_STEPS
        )

    def report(self, missing: Unpaired, extra: Unpaired) -> None:
        gold, pred = self._gold, self._pred
        self._pair_in_order()
        lonely = [self._lonely(gold, pred), self._lonely(pred, gold)]
        # A lonely row settles the verdict. The rest only improves what is shown of the difference.
        self._steps_left = self._budget // 10 if any(lonely) else self._budget
        self._complete(lonely[0], len(pred.free()) - len(lonely[1]))
        for side, unpaired, alone in zip((gold, pred), (missing, extra), lonely, strict=True):
            unpaired.rows += (side.positions[index] for index in side.free())
            unpaired.unmatched += (side.positions[index] for index in alone)

    def _lonely(self, side: _Side, other: _Side) -> set[int]:
        """Those that equal no row of the other side."""
        is_matched: dict[Any, bool] = {}
        for index in side.free():
            if (identity := side.identity(index)) not in is_matched:
                equals = self._equals(side, index, ()) if other.rows else iter(())
                is_matched[identity] = next(equals, None) is not None
        return {index for index in side.free() if not is_matched[side.identity(index)]}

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

    def _equals(self, side: _Side, index: int, skipped: Any) -> Iterator[int]:
        other = self._pred if side is self._gold else self._gold
        row, equal = side.rows[index], self._tolerance.equal
        point = [*map(as_float, side.numbers[index])]
        reach = [
            self._tolerance.reach(x, narrow=self._narrow) if math.isfinite(x) else 0 for x in point
        ]
        for candidate in other.tree.within([*map(sub, point, reach)], [*map(add, point, reach)]):
            self._steps_left -= 1
            if candidate not in skipped:
                pair = (row, other.rows[candidate])
                if equal(*pair) if side is self._gold else equal(*reversed(pair)):
                    yield candidate

    def _complete(self, lonely: set[int], room: int) -> None:
        """Augmenting paths. What a failed search has seen is no use to the next one either.

        With one column of numbers the sorted pairing is already the largest. With more, the search
        has a budget, and rows that it has not paired by then count as different.
        """
        gold, pred = self._gold, self._pred
        came_from: dict[int, int] = {}
        expanded: set[Any] = set()
        for start in gold.free():
            end = self._search(start, came_from, expanded) if room and start not in lonely else None
            if end is not None:
                room -= 1
                while end is not None:
                    g = came_from[end]
                    pred.partners[end], gold.partners[g], end = g, end, gold.partners[g]
                came_from, expanded = {}, set()

    def _search(self, start: int, came_from: dict[int, int], expanded: set[Any]) -> int | None:
        frontier = [start]
        for g in frontier:
            if self._steps_left < 0:
                break
            if (identity := self._gold.identity(g)) in expanded:
                continue
            expanded.add(identity)
            for p in self._equals(self._gold, g, came_from):
                came_from[p] = g
                partner = self._pred.partners[p]
                if partner is None:
                    return p
                frontier.append(partner)
        return None
