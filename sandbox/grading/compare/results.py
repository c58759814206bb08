"""The `strict` rules for two results."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

from dialects.base import Dialect
from dialects.results import Result, converted
from dialects.values import Row
from sandbox.grading.compare import judgement
from sandbox.grading.compare.cells import Tolerance, as_four_bytes, as_six_digits, normalize
from sandbox.grading.compare.columns import arrangements
from sandbox.grading.compare.judgement import ROWS_SHOWN, Judgement, rows_of, show
from sandbox.grading.compare.matching import Unpaired, pair_rows
from sandbox.grading.compare.ordering import Ordering
from sandbox.grading.task import Options

FindOrdering = Callable[[], Ordering | None]
"""Asked only if the order alone differs. None: the gold has no order."""


def same_rows(gold: Sequence[Row], pred: Sequence[Row]) -> bool:
    """As multisets."""
    if len(gold) != len(pred) or (gold and len(gold[0]) != len(pred[0])):
        return False
    return not pair_rows(normalize(gold, pred), Tolerance())[0].rows


def with_widths(result: Result, dialect: Dialect) -> Result:
    """With its four-byte floats marked as such."""
    marks = dict.fromkeys(dialect.four_byte_floats, as_four_bytes)
    marks |= dict.fromkeys(dialect.six_digit_floats, as_six_digits)
    narrow = {n: marks[c.type] for n, c in enumerate(result.columns or ()) if c.type in marks}
    return replace(result, rows=converted(result.rows, narrow)) if narrow else result


def compare(gold: Result, pred: Result, options: Options, ordering: FindOrdering) -> Judgement:
    if pred.columns is None:
        return replace(judgement.no_result(gold.rows), metrics={"row_f1": 0.0})
    if len(pred.columns) != len(gold.columns or ()):
        widths = len(gold.columns or ()), len(pred.columns)
        found = judgement.column_count(*widths, gold.rows, pred.rows)
        return replace(found, metrics={"row_f1": 0.0})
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
    rows = normalize(gold, pred)
    missing, extra = pair_rows(rows, Tolerance.of(options))
    found = _judge(
        gold, pred, missing, extra, options, lambda: rows.gold != rows.pred and ordering()
    )
    paired, total = len(gold) - len(missing.rows), len(gold) + len(pred)
    found.metrics = {"row_f1": 2 * paired / total if total else 1.0}
    return found


def _judge(
    gold: Sequence[Row],
    pred: Sequence[Row],
    missing: Unpaired,
    extra: Unpaired,
    options: Options,
    ordering: Callable[[], Ordering | Literal[False] | None],
) -> Judgement:
    tolerance, sizes = Tolerance.of(options), (len(gold), len(pred))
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
    if options.order is not False and (order := ordering()):
        if not options.duplicates:
            order, pred = _without_repeats(order, pred)
        if (at := _first_out_of_order(order, pred, tolerance)) is not None:
            wanted, found = order.rows[at : at + 1], pred[at : at + 1]
            message = f"Same rows, but in another order than the gold's, from row {at + 1:,} on."
            return Judgement(False, "row_order", message, *sizes, wanted, found)
    message = f"The result has the gold's {rows_of(len(gold))}." if gold else "Both are empty."
    return Judgement(True, None, message, *sizes)


def _first_out_of_order(order: Ordering, pred: Sequence[Row], tolerance: Tolerance) -> int | None:
    rows = normalize(order.rows, pred)
    for start, end in order.ties():
        left, right = rows.gold[start:end], rows.pred[start:end]
        if len(left) == len(right) == 1:
            if not tolerance.equal(left[0], right[0]):
                return start
        elif missing := pair_rows(replace(rows, gold=left, pred=right), tolerance)[0].rows:
            return start + missing[0]
    return None


def _without_repeats(order: Ordering, pred: Sequence[Row]) -> tuple[Ordering, list[Row]]:
    rows = normalize(order.rows, pred)
    kept, kept_of_pred = (
        sorted({row: n for n, row in reversed(list(enumerate(side)))}.values())
        for side in (rows.gold, rows.pred)
    )
    edges = order.edges and sorted({bisect_left(kept, edge) for edge in order.edges})
    return Ordering([order.rows[n] for n in kept], edges), [pred[n] for n in kept_of_pred]
