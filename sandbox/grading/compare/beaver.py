"""BEAVER's execution accuracy: sets of rows, each value as a pandas frame would print it."""

from collections.abc import Sequence
from datetime import datetime, time, timedelta
from typing import Any

from dialects.values import Row
from sandbox.grading.compare import judgement
from sandbox.grading.compare.judgement import Judgement, rows_of


def compare(gold: Sequence[Row], pred: Sequence[Row]) -> Judgement:
    sizes = len(gold), len(pred)
    if gold and pred and len(gold[0]) != len(pred[0]):
        return judgement.column_count(len(gold[0]), len(pred[0]), gold, pred)
    gold_set, pred_set = (dict.fromkeys(_as_text(rows)) for rows in (gold, pred))
    if gold_set.keys() == pred_set.keys():
        return Judgement(True, None, f"Same set of {rows_of(len(gold_set))} as the gold.", *sizes)
    missing = [row for row in gold_set if row not in pred_set]
    extra = [row for row in pred_set if row not in gold_set]
    return judgement.rows_differ(missing, extra, *sizes)


def _as_text(rows: Sequence[Row]) -> list[Row]:
    return list(zip(*map(_column_text, zip(*rows, strict=True)), strict=True))


def _column_text(cells: Sequence[Any]) -> list[str]:
    """A frame gives each column one type, which decides how all of its cells print."""
    kinds = set(map(type, cells))
    values = kinds - {type(None)}
    if values and values <= {int, float} and kinds != {int}:
        return ["nan" if cell is None else str(float(cell)) for cell in cells]
    if values == {datetime}:
        all_midnight = all(cell is None or cell.time() == time() for cell in cells)
        return ["NaT" if c is None else str(c.date() if all_midnight else c) for c in cells]
    if values == {timedelta}:
        return ["NaT" if c is None else f"{c.days} days {_clock(c)}" for c in cells]
    return [str(bytes(c) if isinstance(c, memoryview) else c).strip() for c in cells]


def _clock(span: timedelta) -> str:
    return (datetime.min + (span - timedelta(span.days))).time().isoformat()
