"""Sorted rows with their ties, and the results that a LIMIT can cut from them."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, permutations

from dialects.values import Row
from sandbox.grading.compare.cells import Tolerance, normalize
from sandbox.grading.compare.columns import pick
from sandbox.grading.compare.matching import pair_rows
from sandbox.grading.task import Options

_WIDEST_REARRANGED = 4


@dataclass(frozen=True)
class Ordering:
    """Rows in an order that the gold allows. Those within one tie may swap."""

    rows: Sequence[Row]
    edges: Sequence[int] | None = None
    """Where each tie starts, and where the last one ends. None if no rows tie."""
    is_open: bool = False
    """The last tie goes on past these rows."""

    def ties(self) -> Iterator[tuple[int, int]]:
        return pairwise(self.edges or range(len(self.rows) + 1))

    def is_whole_up_to(self, end: int) -> bool:
        return not self.is_open or (self.edges or [0, 0])[-2] >= end

    def itself(self) -> "Ordering":
        return self


def ordering_between(up: Sequence[Row], down: Sequence[Row]) -> Ordering | None:
    """From two runs that break every tie in opposite ways."""
    if len(up) != len(down):
        return None
    rows = normalize(up, down)
    edges = [0]
    surplus: dict[Row, int] = {}
    for end, pair in enumerate(zip(rows.gold, rows.pred, strict=True), 1):
        for row, step in zip(pair, (1, -1), strict=True):
            if count := surplus.pop(row, 0) + step:
                surplus[row] = count
        if not surplus:
            edges.append(end)
    if not surplus:
        return Ordering(up, edges)
    only_down = Counter({row: -count for row, count in surplus.items() if count < 0})
    originals = dict(zip(rows.pred, down, strict=True))
    known = [*up, *(originals[row] for row in only_down.elements())]
    return Ordering(known, [*edges, len(known)], is_open=True)


@dataclass(frozen=True)
class Window:
    """The part of an ordering that a query keeps."""

    order: Ordering
    start: int
    end: int
    keys: Sequence[str] = ()
    """The further sort keys under which the query gives the rows in this order."""

    def cuts_a_tie(self) -> bool:
        """Equal rows are never one tie here, since a choice between them changes nothing."""
        return self.start < self.end and not {self.start, self.end} <= {*(self.order.edges or ())}

    def tie_at_the_end(self) -> range:
        edges = self.order.edges or ()
        last = bisect_left(edges, self.end)
        return range(edges[last - 1], edges[last]) if 0 < last < len(edges) else range(0)

    def choices(self, pred: Sequence[Row], options: Options) -> Iterator[Ordering]:
        """The results that the query could give and that are most like `pred`."""
        tolerance, width = Tolerance.of(options), len(pred[0])
        is_free = not options.column_order and width <= _WIDEST_REARRANGED
        for positions in permutations(range(width)) if is_free else [range(width)]:
            rows = pick(pred, positions)
            yield self.closest_to(rows, tolerance, in_order=options.order is not False)

    def closest_to(
        self, pred: Sequence[Row], tolerance: Tolerance | None = None, *, in_order: bool
    ) -> Ordering:
        order, tolerance = self.order, tolerance or Tolerance()
        edges = order.edges or range(len(order.rows) + 1)
        first, last = bisect_right(edges, self.start) - 1, bisect_left(edges, self.end)
        parts = [
            (
                order.rows[low:high],
                max(low, self.start) - self.start,
                min(high, self.end) - self.start,
            )
            for low, high in pairwise(edges[first : last + 1])
        ]
        chosen = {n: tie for n, (tie, low, high) in enumerate(parts) if high - low == len(tie)}
        for n, (tie, low, high) in enumerate(parts):
            if n not in chosen:
                taken = [row for rows in chosen.values() for row in rows]
                offered = pred[low:high] if in_order else _without(pred, taken, tolerance)
                unpaired = set(pair_rows(normalize(tie, offered), tolerance)[0].rows)
                best_first = sorted(range(len(tie)), key=unpaired.__contains__)
                chosen[n] = [tie[place] for place in best_first[: high - low]]
        rows = [row for n in range(len(parts)) for row in chosen[n]]
        return Ordering(rows, [0, *(high for _, _, high in parts)])


def _without(rows: Sequence[Row], taken: Sequence[Row], tolerance: Tolerance) -> list[Row]:
    return [rows[n] for n in pair_rows(normalize(rows, taken), tolerance)[0].rows]
