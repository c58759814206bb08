"""MotherDuck: its lenient comparison, and its platinum files of corrected golds."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from dialects.base import Dialect
from dialects.values import Row, to_json
from sandbox.benchmarks import names
from sandbox.files.record import BadFile
from sandbox.files.records import InputFile, records, values
from sandbox.grading.by_comparison import ComparingProfile
from sandbox.grading.compare import judgement
from sandbox.grading.compare.cells import Number, Tolerance, as_float, normalize
from sandbox.grading.compare.columns import arrangements
from sandbox.grading.compare.judgement import Judgement
from sandbox.grading.compare.matching import pair_rows

_TRUTH = {"true": 1, "yes": 1, "false": 0, "no": 0}
_NUMERIC = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?", re.A)
_RELATIVE = 1e-4
_MESSAGES = {
    None: "Same rows as the gold, once text and numbers are normalized.",
    "extra_columns": "The gold's rows, with extra columns.",
    "extra_duplicates": "The gold's rows, some of them more often.",
    "implicit_distinct": "The gold's rows, without its repeats.",
    "aggregated": "One row that stands for the gold's identical rows.",
}


@dataclass(frozen=True)
class Correction:
    """`platinum_result` is often a cut-off sample, so grading runs the SQL instead."""

    question_id: str | int | float
    db_id: str
    platinum_sql: str
    platinum_result: str | None = None
    reason: str | None = None


def read_corrections(source: InputFile) -> Iterator[Correction]:
    """`platinum_answers.json`, or BIRD's records with their `SQL` corrected."""
    for record in records(source, names.FIELDS):
        identifier, db_id = record.get(*names.ID), record.text(*names.DB_ID)
        sql = record.get("platinum_sql" if record.has("platinum_sql") else "SQL")
        if not isinstance(identifier, str | int | float):
            raise record.lacks("question_id")
        if db_id is None:
            raise record.lacks("db_id")
        if sql is None:
            raise record.lacks("platinum_sql")
        if not isinstance(sql, str):
            raise record.fault("platinum_sql: must be a string")
        result, reason = record.text("platinum_result"), record.text("reason")
        yield Correction(identifier, db_id.strip(), sql, result, reason)


def read_reviewed(source: InputFile) -> Iterator[str | int | float]:
    """`platinum_reviewed.json`."""
    for place, value in values(source, names.FIELDS):
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            raise BadFile(f"{place}: expected a list of ids")
        yield value


class MotherDuckProfile(ComparingProfile):
    """Accepts several harmless departures from the gold."""

    name = "motherduck"

    def compare(self, gold: Sequence[Row], pred: Sequence[Row]) -> Judgement:
        left, right = ([tuple(map(_normal, row)) for row in rows] for rows in (gold, pred))
        sizes = len(gold), len(pred)
        if gold and pred and len(gold[0]) != len(pred[0]):
            if any(arrangements(left, right, lambda a, b: _departure(a, b)[0])):
                return Judgement(True, "extra_columns", _MESSAGES["extra_columns"], *sizes)
            return judgement.column_count(len(gold[0]), len(pred[0]), gold, pred)
        accepted, reason = _departure(left, right)
        if accepted:
            return Judgement(True, reason, _MESSAGES[reason], *sizes)
        missing, extra = pair_rows(normalize(left, right), _Rounding())
        return judgement.rows_differ(
            [gold[n] for n in missing.rows], [pred[n] for n in extra.rows], *sizes
        )


class _Rounding(Tolerance):
    @property
    def is_default(self) -> bool:
        return False

    def close(self, gold: Number, pred: Number) -> bool:
        x, y = as_float(gold), as_float(pred)
        exponent = Decimal(gold).as_tuple().exponent
        decimals = max(-exponent, 0) if isinstance(exponent, int) else 0
        return round(y, decimals) == x or abs(x - y) <= _RELATIVE * abs(x)

    def reach(self, value: float, *, narrow: bool = False) -> float:
        return max(0.501, 2 * _RELATIVE * abs(value))


def _departure(gold: list[Row], pred: list[Row]) -> tuple[bool, str | None]:
    missing, extra = pair_rows(normalize(gold, pred), _Rounding())
    if missing.unmatched or extra.unmatched:
        return False, None
    if not missing.rows:
        return True, "extra_duplicates" if extra.rows else None
    if len(pred) == 1:
        return True, "aggregated"
    return not extra.rows and len(set(pred)) == len(pred), "implicit_distinct"


def _normal(cell: Any) -> Any:
    if cell is None:
        return None
    text = cell if isinstance(cell, str) else str(to_json(cell, Dialect.float_names))
    if hasattr(cell, "hour") and hasattr(cell, "year"):
        text = str(cell)  # with a space, as SQLite's text has it
    text = text.strip().lower()
    if text in _TRUTH:
        return Decimal(_TRUTH[text])
    return Decimal(text) if _NUMERIC.fullmatch(text) else text


PROFILE = MotherDuckProfile()
