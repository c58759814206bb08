"""The `strict` rules for two results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from dialects.results import Result
from dialects.values import Row
from sandbox.grading.compare import judgement
from sandbox.grading.compare.cells import Normalized, Tolerance, normalize
from sandbox.grading.compare.columns import arrangements
from sandbox.grading.compare.judgement import ROWS_SHOWN, Judgement, rows_of, show
from sandbox.grading.compare.matching import pair_rows
from sandbox.grading.task import Options


@dataclass(frozen=True)
class Ordering:
    """The gold's rows in an order that it allows. Neighbours with equal `keys` may swap."""

    rows: Sequence[Row]
    keys: Sequence[Row] | None = None
    """None if no rows may."""


FindOrdering = Callable[[], Ordering | None]
"""Asked only if the order alone differs. None: the gold has no order."""


def tolerance_of(options: Options) -> Tolerance:
    return Tolerance(options.rel_tol, options.abs_tol or 0)


def same_rows(gold: Sequence[Row], pred: Sequence[Row], tolerance: Tolerance) -> bool:
    """As multisets."""
    if len(gold) != len(pred) or (gold and len(gold[0]) != len(pred[0])):
        return False
    return not pair_rows(normalize(gold, pred), tolerance)[0].rows


def compare(gold: Result, pred: Result, options: Options, ordering: FindOrdering) -> Judgement:
    if pred.columns is None:
        return judgement.no_result(gold.rows)
    if len(pred.columns) != len(gold.columns or ()):
        widths = len(gold.columns or ()), len(pred.columns)
        return judgement.column_count(*widths, gold.rows, pred.rows)
    found = _compare_rows(gold.rows, pred.rows, options, ordering)
    if found.passed or options.column_order:
        return found

    def same(left: list[Row], right: list[Row]) -> bool:
        return _compare_rows(left, right, options, lambda: None).passed

    for rows in arrangements(gold.rows, pred.rows, same):
        found = _compare_rows(gold.rows, rows, options, ordering)
        if found.passed:
            break
    return found


def _compare_rows(
    gold: Sequence[Row], pred: Sequence[Row], options: Options, ordering: FindOrdering
) -> Judgement:
    tolerance = tolerance_of(options)
    rows = normalize(gold, pred)
    sizes = len(gold), len(pred)
    missing, extra = pair_rows(rows, tolerance)
    as_sets = not (missing.unmatched or extra.unmatched)
    if not as_sets or (options.duplicates and (missing.rows or extra.rows)):
        lacking = [gold[n] for n in (missing.rows if options.duplicates else missing.unmatched)]
        surplus = [pred[n] for n in (extra.rows if options.duplicates else extra.unmatched)]
        if not as_sets:
            return judgement.rows_differ(lacking, surplus, *sizes)
        how = "more" if surplus else "less"
        row = show((surplus or lacking)[0])
        message = f"Same set of rows, but {row} comes back {how} often than in the gold."
        shown = lacking[:ROWS_SHOWN], surplus[:ROWS_SHOWN]
        return Judgement(False, "duplicates", message, *sizes, *shown)
    if options.order is not False and rows.gold != rows.pred and (order := ordering()):
        if not options.duplicates:
            order, pred = _without_repeats(order, pred)
        if (at := _first_out_of_order(order, pred, tolerance)) is not None:
            wanted, found = order.rows[at : at + 1], pred[at : at + 1]
            message = f"Same rows, but in another order than the gold's, from row {at + 1:,} on."
            return Judgement(False, "row_order", message, *sizes, wanted, found)
    message = f"The result has the gold's {rows_of(len(gold))}." if gold else "Both are empty."
    return Judgement(True, None, message, *sizes)


def tie_edges(order: Ordering) -> list[int]:
    """Where each run of tied rows starts, and where the last one ends."""
    if order.keys is None:
        return list(range(len(order.rows) + 1))
    keys = normalize(order.keys, ()).gold
    # Two sums that differ only by rounding may come in either order from another right query.
    rounding = Tolerance(relative=1e-12)
    starts = (n for n, (a, b) in enumerate(pairwise(keys), 1) if not rounding.equal(a, b))
    return [0, *starts, len(keys)]


def _first_out_of_order(order: Ordering, pred: Sequence[Row], tolerance: Tolerance) -> int | None:
    rows = normalize(order.rows, pred)
    for start, end in pairwise(tie_edges(order)):
        left, right = rows.gold[start:end], rows.pred[start:end]
        if len(left) == len(right) == 1:
            if not tolerance.equal(left[0], right[0]):
                return start
        elif missing := pair_rows(Normalized(left, right, rows.inexact), tolerance)[0].rows:
            return start + missing[0]
    return None


def _without_repeats(order: Ordering, pred: Sequence[Row]) -> tuple[Ordering, list[Row]]:
    rows = normalize(order.rows, pred)
    kept, kept_of_pred = (
        sorted({row: n for n, row in reversed(list(enumerate(side)))}.values())
        for side in (rows.gold, rows.pred)
    )
    keys = None if order.keys is None else [order.keys[n] for n in kept]
    return Ordering([order.rows[n] for n in kept], keys), [pred[n] for n in kept_of_pred]
