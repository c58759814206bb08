"""defog's sql-eval, whose golds stand for several queries and whose answers may say more."""

import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from typing import Any

from dialects.base import Mode
from dialects.errors import SqlError
from dialects.values import Row
from sandbox.benchmarks.base import Answered, Format, as_script
from sandbox.copies.database import Database
from sandbox.copies.outcome import Outcome, ScriptFailed
from sandbox.files.record import Record
from sandbox.grading.by_comparison import OfficialProfile, fetched
from sandbox.grading.compare import judgement
from sandbox.grading.compare.columns import pick
from sandbox.grading.compare.given_rows import typed_like
from sandbox.grading.compare.judgement import ROWS_SHOWN, Judgement
from sandbox.grading.compare.sets import compare_sets
from sandbox.grading.task import Task
from sandbox.grading.verdict import Verdict

_MOST_EXPANSIONS = 1024
_TOO_MANY = SqlError("limit", f"it stands for more than {_MOST_EXPANSIONS:,} queries")
_NO_RESULT = SqlError("not_comparable", "it gives no result set")
_ASKS_FOR_ORDER = re.compile(r"\b(order|sort|arrange)\b", re.I)
_FIRST_SORT_KEY = re.compile(r"ORDER BY([^;,)\n]*+)([;,)]|\n?\Z)?", re.I)
_NOT_KEYS = ("desc", "asc", "nulls", "last", "first", "limit")
_NULL = -99999


class Defog(Format):
    name = "defog"
    precedence = 26
    title = "defog"
    profile = "defog"
    dialect_names = ("dialect", "db_type")
    foreign_fields = ("timeout",)
    without_solutions = "give each task a query"

    def recognises(self, record: Record) -> bool:
        has_fields = all(map(record.has, ("question", "query", "db_name")))
        return has_fields and not record.has("gold_sql", "sol_sql", "gold_result")

    def own_fields(self, record: Record, dialect: str) -> dict[str, Any]:
        return {"db_id": record.get("db_name"), "gold_sql": record.get("query")}

    def gold_answer(self, gold_sql: list[str]) -> list[str]:
        return list(itertools.islice(expansions(gold_sql), 1))

    def prediction_files(self, answered: Answered) -> Iterator[tuple[str, str]]:
        rows = [
            {**entry.record, "generated_query": as_script(answer.sql)} for entry, answer in answered
        ]
        text = io.StringIO()
        writer = csv.DictWriter(text, list(dict.fromkeys(itertools.chain(*rows))))
        writer.writeheader()
        writer.writerows(rows)
        yield "predictions.csv", text.getvalue()


def expansions(gold_sql: Sequence[str]) -> Iterator[str]:
    """The queries that a gold stands for."""
    for part in filter(None, map(str.strip, ";".join(gold_sql).split(";"))):
        before, _, rest = part.partition("{")
        inside, closed, after = rest.partition("}")
        if not closed:
            yield part
            continue
        choices = inside.split(",")
        for size in range(1, len(choices) + 1):
            for chosen in map(", ".join, itertools.combinations(choices, size)):
                yield before + chosen + after.replace("GROUP BY {}", f"GROUP BY {chosen}")


@dataclass(frozen=True)
class Frame:
    """A result as pandas holds it. MySQL's columns have numbers for names."""

    names: Sequence[Any]
    rows: Sequence[Row]
    sql: str = ""

    @classmethod
    def of(cls, names: Sequence[Any], rows: Sequence[Row], sql: str = "") -> "Frame":
        columns = map(_as_column, zip(*rows, strict=True))
        return cls(names, list(zip(*columns, strict=True)), sql)


def _as_column(cells: Sequence[Any]) -> Sequence[Any]:
    """Integers beside a real or a NULL become reals."""
    kinds = set(map(type, cells))
    if kinds <= {int, float, type(None)} and kinds != {int}:
        return [None if cell is None or cell != cell else float(cell) for cell in cells]
    return cells


class DefogProfile(OfficialProfile):
    name = "defog"
    headline = "Correct"

    def without_notation(self, task: Task) -> Task:
        golds: list[Any] = []
        for own in task.each_gold():
            queries = itertools.islice(expansions(own.gold_sql), _MOST_EXPANSIONS)
            golds += [(sql,) for sql in queries] if own.gold_result is None else [own.gold_result]
        return task.with_golds(golds or [()])

    def add_metrics(self, verdict: Verdict, task: Task, database: Database) -> None:
        verdict.metrics.setdefault("exact_match", 0)

    def judge_officially(self, task: Task, database: Database) -> Judgement:
        ordered = task.category == "order_by" or bool(_ASKS_FOR_ORDER.search(task.question or ""))
        best: Judgement | None = None
        for gold, pred in _pairs(task, database):
            if pred is None:
                return judgement.no_result(gold.rows)
            try:
                found = compare(gold, pred, ordered=ordered)
            except TypeError as error:
                message = f"The benchmark's evaluator cannot sort these results: {error}."
                return _failure(gold, pred, "values", message)
            if best is None or found.passed:
                best = found
                if found.metrics:
                    break
        assert best is not None
        if not best.gold_rows:
            database.notes.warn("empty_gold")
        return best


def _pairs(task: Task, database: Database) -> Iterator[tuple[Frame, Frame | None]]:
    """Each expansion's result with the answer's. The first gold runs before the answer."""

    def answer() -> Frame | None:
        ran = database.run(task.pred_script(Mode.CURSOR)).checked()
        return _frame(database, ran, ";".join(task.pred_sql))

    if (given := task.gold_result) is not None:
        pred = answer()
        names = pred.names if pred else ()
        if given and len(given[0]) != len(names):
            names = range(len(given[0]))
        yield Frame.of(names, typed_like(given, pred.rows if pred else (), by_position=False)), pred
        return
    queries = list(itertools.islice(expansions(task.gold_sql), _MOST_EXPANSIONS + 1))
    if len(queries) > _MOST_EXPANSIONS:
        raise ScriptFailed.of("gold", None, _TOO_MANY)
    pred = None
    for sql in queries or [""]:
        ran = database.for_gold.run(task.gold_script(Mode.CURSOR)._replace(items=(sql,))).checked()
        if (gold := _frame(database.for_gold, ran, ";".join(task.gold_sql))) is None:
            raise ScriptFailed.of("gold", None, _NO_RESULT)
        yield gold, (pred := pred or answer())


def _frame(database: Database, ran: Outcome, sql: str) -> Frame | None:
    if ran.result.columns is None:
        return None
    names: Sequence[Any] = [column.name for column in ran.result.columns]
    rows = fetched(database, ran)
    if database.dialect.name == "mysql":
        names = range(len(names))
    elif database.dialect.name == "postgresql":
        rows = [tuple(float(c) if isinstance(c, Decimal) else c for c in row) for row in rows]
    return Frame.of(names, rows, sql)


def compare(gold: Frame, pred: Frame, *, ordered: bool) -> Judgement:
    """Raises TypeError for values that cannot be sorted."""
    sizes = len(gold.rows), len(pred.rows)
    exact = Judgement(True, None, "The result is the gold's.", *sizes, metrics={"exact_match": 1})
    if _same_as_returned(gold, pred):
        return exact
    if any(len(set(side.names)) < len(side.names) for side in (gold, pred)):
        raise TypeError("a column's name is repeated")
    left, right = (
        [tuple(_NULL if cell is None else cell for cell in row) for row in normal(side, ordered)]
        for side in (gold, pred)
    )
    if len(gold.names) == len(pred.names) and left == right:
        return exact
    if gold.rows and _holds(pred, gold, ordered):
        return Judgement(True, None, "The result holds each of the gold's columns.", *sizes)
    if len(pred.names) < len(gold.names):
        return judgement.column_count(len(gold.names), len(pred.names), gold.rows, pred.rows)
    if len(pred.names) > len(gold.names):
        return _failure(gold, pred, "values", "No choice of the result's columns gives the gold.")
    found = compare_sets(gold.rows, pred.rows)
    if not found.passed:
        return found
    if ordered:
        return _failure(gold, pred, "row_order", "Same rows, but in another order than the gold's.")
    return _failure(gold, pred, "duplicates", "Same set of rows, but with other repeats and names.")


def _failure(gold: Frame, pred: Frame, reason: str, message: str) -> Judgement:
    shown = gold.rows[:ROWS_SHOWN], pred.rows[:ROWS_SHOWN]
    return Judgement(False, reason, message, len(gold.rows), len(pred.rows), *shown)


def _same_as_returned(gold: Frame, pred: Frame) -> bool:
    """As NumPy compares: a side with one row or one column is repeated to the other's size."""
    heights, widths = {len(gold.rows), len(pred.rows)}, {len(gold.names), len(pred.names)}
    if len(heights - {1}) > 1 or len(widths - {1}) > 1:
        return False
    if 0 in heights:
        return True
    if any(map(_has_nan, (*zip(*gold.rows, strict=True), *zip(*pred.rows, strict=True)))):
        return False
    left, right = (
        (row * (max(widths) // len(row)) for row in itertools.cycle(side.rows))
        for side in (gold, pred)
    )
    return all(itertools.islice(map(tuple.__eq__, left, right), max(heights)))


def _has_nan(column: Sequence[Any]) -> bool:
    """Among numbers or timestamps, pandas holds a NULL as a value that equals nothing."""
    return set(map(type, column)) in ({float, type(None)}, {datetime, type(None)})


def normal(frame: Frame, ordered: bool) -> list[Row]:
    """The distinct rows, with their columns and then themselves sorted."""
    columns = sorted(range(len(frame.names)), key=frame.names.__getitem__)
    rows = list(dict.fromkeys(frame.rows))
    if not ordered:
        return pick(_sorted(rows, columns, descending=False), columns)
    clauses = list(_FIRST_SORT_KEY.finditer(frame.sql))
    if not clauses:
        return pick(rows, columns)
    text = next((clause[1] for clause in clauses if clause[2] is not None), "")
    words = [word.rpartition(".")[2] for word in text.split()]
    lowered = set(map(str.lower, words))
    named = (word.replace("(", "") for word in words if word.lower() not in _NOT_KEYS)
    keys = [frame.names.index(word) for word in named if word in frame.names]
    others = [column for column in columns if column not in keys]
    descending = "desc" in lowered or "asc" not in lowered
    return pick(_sorted(rows, keys + others, descending=descending), others + keys)


def _sorted(rows: Sequence[Row], columns: Sequence[int], *, descending: bool) -> list[Row]:
    """NULL comes last either way."""
    found = list(rows)
    for column in reversed(columns):
        found.sort(
            key=lambda row: ((row[column] is None) != descending, row[column]), reverse=descending
        )
    return found


def _holds(pred: Frame, gold: Frame, ordered: bool) -> bool:
    def values(frame: Frame, column: int) -> list[Row]:
        return _sorted(pick(frame.rows, [column]), [0], descending=False)

    unused = {column: values(pred, column) for column in range(len(pred.names))}
    chosen = []
    for column in range(len(gold.names)):
        wanted = values(gold, column)
        match = next((n for n in unused if _are_close(wanted, unused[n])), None)
        if match is None:
            return False
        chosen.append(match)
        del unused[match]
    sides = replace(gold, sql=""), Frame(gold.names, pick(pred.rows, chosen))
    return _are_close(*(normal(side, ordered) for side in sides))


def _are_close(gold: Sequence[Row], pred: Sequence[Row]) -> bool:
    cells = (itertools.chain.from_iterable(rows) for rows in (gold, pred))
    return len(gold) == len(pred) and all(map(_is_close, *cells))


def _is_close(gold: Any, pred: Any) -> bool:
    if gold != pred and float in (type(gold), type(pred)) and str not in (type(gold), type(pred)):
        with suppress(TypeError, ValueError):
            gap = abs(float(gold) - float(pred))
            return gap < float("inf") and gap <= 1e-8 + 1e-5 * abs(float(pred))
    return bool(gold == pred)


FORMAT, PROFILE = Defog(), DefogProfile()
