"""Two results as Python sets of the benchmark driver's own values."""

from collections.abc import Sequence

from dialects.values import Row
from sandbox.grading.compare import judgement
from sandbox.grading.compare.judgement import Judgement, rows_of


def compare_sets(gold: Sequence[Row], pred: Sequence[Row]) -> Judgement:
    sizes = len(gold), len(pred)
    gold_set = dict.fromkeys(gold)
    try:
        pred_set = dict.fromkeys(pred)
    except TypeError:
        message = "The result holds arrays or JSON, which the benchmark's evaluator cannot compare."
        return Judgement(False, "values", message, *sizes)
    if gold_set.keys() == pred_set.keys():
        return Judgement(True, None, f"Same set of {rows_of(len(gold_set))} as the gold.", *sizes)
    if gold and pred and len(gold[0]) != len(pred[0]):
        return judgement.column_count(len(gold[0]), len(pred[0]), gold, pred)
    missing = [row for row in gold_set if row not in pred_set]
    extra = [row for row in pred_set if row not in gold_set]
    return judgement.rows_differ(missing, extra, *sizes)
