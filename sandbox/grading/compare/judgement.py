"""What a comparison found."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from dialects.base import Dialect
from dialects.values import Interval, Json, Row, Spelled, json_rows
from sandbox.grading.verdict import LONGEST_CELL_SHOWN, Diff, ObjectDiff, Verdict

ROWS_SHOWN = 10


@dataclass
class Judgement:
    passed: bool
    reason: str | None
    message: str
    gold_rows: int = 0
    pred_rows: int = 0
    missing: Sequence[Row] = ()
    extra: Sequence[Row] = ()
    table: str | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    object: ObjectDiff | None = None

    def verdict(self, dialect: Dialect) -> Verdict:
        missing, extra = (
            json_rows(rows, dialect.float_names, LONGEST_CELL_SHOWN) if rows else []
            for rows in (self.missing, self.extra)
        )
        return Verdict(
            status="passed" if self.passed else "failed",
            reason=self.reason,
            message=self.message,
            metrics=self.metrics,
            diff=Diff(self.gold_rows, self.pred_rows, missing, extra, self.table, self.object),
        )


def rows_of(count: int) -> str:
    return f"{count:,} row{'' if count == 1 else 's'}"


def show(row: Row) -> str:
    cells = list(map(_literal, row))
    text = cells[0] if len(cells) == 1 else f"({', '.join(cells)})"
    return text if len(text) <= 80 else text[:77] + "..."


def _literal(cell: Any) -> str:
    match cell:
        case None:
            return "NULL"
        case str():
            return "'" + cell[:100].replace("'", "''") + "'"
        case bytes() | memoryview():
            return f"x'{cell[:50].hex()}'"
        case list() | tuple():
            return f"[{', '.join(map(_literal, cell[:50]))}]"
        case dict():
            return "{" + ", ".join(f"{key}: {_literal(item)}" for key, item in cell.items()) + "}"
        case bool():
            return str(cell).upper()
        case Json() | Spelled():
            return cell.text
    return cell.isoformat() if isinstance(cell, Interval) else str(cell)


def column_count(gold: int, pred: int, gold_rows: Sequence[Row], rows: Sequence[Row]) -> Judgement:
    message = f"The result has {pred} column{'' if pred == 1 else 's'} where the gold has {gold}."
    shown = gold_rows[:ROWS_SHOWN], rows[:ROWS_SHOWN]
    return Judgement(False, "column_count", message, len(gold_rows), len(rows), *shown)


def no_result(gold_rows: Sequence[Row]) -> Judgement:
    message = "The prediction gives no result set."
    return Judgement(False, "no_result", message, len(gold_rows), 0, gold_rows[:ROWS_SHOWN])


def rows_differ(
    missing: Sequence[Row], extra: Sequence[Row], gold_rows: int, pred_rows: int
) -> Judgement:
    if missing and extra:
        reason = "values"
        message = (
            f"The result lacks {rows_of(len(missing))} of the gold's, such as {show(missing[0])},"
            f" and has {len(extra):,} of its own, such as {show(extra[0])}."
        )
    elif missing:
        reason = "missing_rows"
        message = f"The result lacks {rows_of(len(missing))}, such as {show(missing[0])}."
    else:
        reason = "extra_rows"
        message = f"The result has {rows_of(len(extra))} too many, such as {show(extra[0])}."
    shown = missing[:ROWS_SHOWN], extra[:ROWS_SHOWN]
    return Judgement(False, reason, message, gold_rows, pred_rows, *shown)
