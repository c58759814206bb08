"""The quick way to pair rows that are nearly equal: sort both sides, and look."""

from bisect import bisect_right
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

from dialects.values import Row
from sandbox.grading.compare.cells import Tolerance

_ROWS_A_PILE = 1021
"""Few enough to stay in the processor's cache; and a prime, so that it samples any cycle."""


def pair_when_sorted(gold: Sequence[Row], pred: Sequence[Row], tolerance: Tolerance) -> bool:
    """For two sides of one length. Failing proves nothing."""
    try:
        bounds = sorted({row[0] for row in gold[_ROWS_A_PILE::_ROWS_A_PILE]})
        left: list[Row] = []
        right: list[Row] = []
        for gold_pile, pred_pile in zip(_piles(gold, bounds), _piles(pred, bounds), strict=True):
            left += sorted(gold_pile)
            right += sorted(pred_pile)
            # A row near a bound may have its partner in the next pile.
            count = min(len(left), len(right))
            for cell in map(itemgetter, range(len(gold[0]))):
                columns = (tuple(map(cell, rows[:count])) for rows in (left, right))
                if not tolerance.equal_columns(*columns):
                    return False
            del left[:count], right[:count]
    except (TypeError, ArithmeticError):  # NULLs, or cells of several kinds
        return False
    return True


def _piles(rows: Sequence[Row], bounds: Sequence[Any]) -> list[list[Row]]:
    piles: list[list[Row]] = [[] for _ in range(len(bounds) + 1)]
    for row in rows:
        piles[bisect_right(bounds, row[0])].append(row)
    return piles
