"""mini_dev's execution accuracy and Soft-F1, over the benchmark driver's own values."""

from collections.abc import Sequence

from dialects.values import Row
from sandbox.grading.compare import judgement
from sandbox.grading.compare.judgement import Judgement, rows_of

NO_SCORE = {"ex": 0.0, "soft_f1": 0.0}


def compare(gold: Sequence[Row], pred: Sequence[Row]) -> Judgement:
    if pred is gold:  # The evaluator fetches twice, and a NaN equals only its own object.
        pred = [tuple(c if c == c else float("nan") for c in row) for row in pred]
    return compare_sets(gold, pred, scored=True)


def compare_sets(gold: Sequence[Row], pred: Sequence[Row], *, scored: bool = False) -> Judgement:
    sizes = len(gold), len(pred)
    gold_set = dict.fromkeys(gold)
    try:
        pred_set = dict.fromkeys(pred)
    except TypeError:
        message = "The result holds arrays or JSON, which the benchmark's evaluator cannot compare."
        return Judgement(False, "values", message, *sizes, metrics=dict(NO_SCORE))
    if gold_set.keys() == pred_set.keys():
        found = Judgement(True, None, f"Same set of {rows_of(len(gold_set))} as the gold.", *sizes)
    elif gold and pred and len(gold[0]) != len(pred[0]):
        found = judgement.column_count(len(gold[0]), len(pred[0]), gold, pred)
    else:
        missing = [row for row in gold_set if row not in pred_set]
        extra = [row for row in pred_set if row not in gold_set]
        found = judgement.rows_differ(missing, extra, *sizes)
    if scored:
        f1 = soft_f1(list(gold_set), list(pred_set))
        found.metrics = {"ex": int(found.passed), "soft_f1": f1}
    return found


def soft_f1(gold: Sequence[Row], pred: Sequence[Row]) -> float:
    """For rows without repeats, which are paired by position."""
    if not gold and not pred:
        return 1.0
    pairs = min(len(gold), len(pred))
    hits = strays = misses = 0
    for wanted, given in zip(gold, pred, strict=False):
        found = len(given) if given == wanted else sum(cell in wanted for cell in given)
        hits += found
        strays += len(given) - found
        misses += 0 if given == wanted else sum(cell not in given for cell in wanted)
    if not hits:
        return 0.0
    width = len(gold[0])
    precision = hits / (hits + strays + width * (len(pred) - pairs))
    recall = hits / (hits + misses + width * (len(gold) - pairs))
    return 2 * precision * recall / (precision + recall)
