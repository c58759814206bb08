"""Spider 2.0-lite, whose golds are CSV files and whose evaluator compares them column by column."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any

from dialects.base import Mode
from dialects.errors import SqlError
from dialects.values import Row
from sandbox.benchmarks import names
from sandbox.benchmarks.base import Answered, Format, as_script, sql_file_name
from sandbox.copies.database import Database
from sandbox.copies.outcome import ScriptFailed
from sandbox.files.record import BadFile, Record
from sandbox.files.records import InputFile, records
from sandbox.files.tables import csv_rows
from sandbox.grading.by_comparison import OfficialProfile, fetched
from sandbox.grading.compare.judgement import ROWS_SHOWN, Judgement, no_result, rows_of
from sandbox.grading.task import Task

_RULES = "spider2lite_eval.jsonl"
_FENCE = "```sql\n"
_BLOCK = 500
_MISSING = {
    *("", "NA", "N/A", "n/a", "NULL", "null", "None", "NaN", "nan", "-NaN", "-nan", "<NA>"),
    *("#NA", "#N/A", "#N/A N/A", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"),
}
_INTEGER = re.compile(r"\s*+[+-]?\d{1,300}\s*", re.A)
_REAL = re.compile(
    r"\s*+[+-]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[+-]?\d++)?|inf|infinity)\s*", re.A | re.I
)
_NO_SUCH_COLUMNS = SqlError("not_comparable", "condition_cols does not fit its columns")


class Spider2(Format):
    name = "spider2"
    precedence = 35
    title = "Spider 2.0-lite"
    profile = "spider2"
    without_solutions = f"name its folder gold, which has {_RULES}, with --solutions"
    out_of_reach = {"cloud": "The task needs BigQuery or Snowflake."}  # noqa: RUF012

    def recognises(self, record: Record) -> bool:
        return all(map(record.has, ("instance_id", "db", "question", "external_knowledge")))

    def own_fields(self, record: Record, dialect: str) -> dict[str, Any]:
        return {"category": "local" if _is_local(record) else "cloud"}

    def solutions(self, source: InputFile) -> Iterator[Record]:
        if not (source.path.is_dir() or source.path.name == _RULES):
            yield from super().solutions(source)
            return
        folder = source.path if source.path.is_dir() else source.path.parent
        results = sorted((folder / "exec_result").glob("*.csv"))
        for record in filter(_is_local, records(InputFile.at(folder / _RULES), names.FIELDS)):
            if golds := _golds(record, results):
                yield Record(record.place, {"id": record.get("instance_id"), **golds})

    def prediction_files(self, answered: Answered) -> Iterator[tuple[str, str]]:
        for entry, answer in answered:
            yield sql_file_name(entry), as_script(answer.sql)


def _is_local(record: Record) -> bool:
    return (record.text("instance_id") or "").startswith("local")


def _golds(record: Record, results: Sequence[Path]) -> dict[str, Any]:
    name, columns = record.text("instance_id") or "", record.get("condition_cols") or []
    lettered = re.compile(rf"{re.escape(name)}_[a-z]")
    paths = [path for path in results if path.stem == name]
    if not paths:
        paths = [path for path in results if lettered.fullmatch(path.stem)]
        # With one such file, the evaluator takes a flat list for a list of lists.
        if len(paths) == 1 and isinstance(columns, list) and columns and type(columns[0]) is int:
            columns = columns[:1] if columns[0] else []
    if not paths:
        return {}
    first, *others = map(_gold_rows, paths)
    options = {"condition_cols": columns, "ignore_order": record.get("ignore_order") or False}
    return {"gold_result": first, "other_golds": others, "options": options}


def _gold_rows(path: Path) -> list[list[str | None]]:
    rows = [row for row in csv_rows(path) if row and not _is_blank(row)]
    if not rows or any(len(row) > len(rows[0]) for row in rows):
        raise BadFile(f"{path}: expected a header, and no row with more cells than it")
    padding = [""] * len(rows[0])
    return [[cell or None for cell in (*row, *padding[len(row) :])] for row in rows[1:]]


def _is_blank(row: Sequence[str]) -> bool:
    """A lone empty cell is written in quotes, and so its line is not blank."""
    return len(row) == 1 and bool(row[0]) and not row[0].strip(" \t")


class Spider2Profile(OfficialProfile):
    name = "spider2"
    headline = "EX"

    def each_gold(self, task: Task) -> Iterable[Task]:
        columns: Sequence[Any] = task.options.condition_cols or ()
        is_flat = all(type(each) is int for each in columns)
        for place, own in enumerate(task.each_gold()):
            # Past the lists' end, an empty list of lists marks the task's fault.
            chosen = columns if is_flat else columns[place] if place < len(columns) else [[]]
            options = task.options.model_copy(update={"condition_cols": chosen})
            yield own.model_copy(update={"options": options})

    def without_notation(self, task: Task) -> Task:
        options = task.options
        if options.order == "auto" and task.gold_result is not None and not options.ignore_order:
            options = options.model_copy(update={"order": True})
        return task.model_copy(update={"pred_sql": _unfenced(task), "options": options})

    def judge_officially(self, task: Task, database: Database) -> Judgement:
        if task.gold_result is None:
            ran = database.for_gold.run(task.gold_script(Mode.CURSOR)).checked()
            gold = fetched(database.for_gold, ran)
            written = as_written(gold)
        else:
            gold = task.gold_result
            written = [tuple(map(_text, row)) for row in gold]
        chosen: Sequence[Any] = task.options.condition_cols or ()
        if gold and not all(type(n) is int and n < len(gold[0]) for n in chosen):
            raise ScriptFailed.of("gold", None, _NO_SUCH_COLUMNS)
        script = task.pred_script(Mode.CURSOR)._replace(items=_unfenced(task))
        answer = database.run(script).checked()
        if not gold:
            database.notes.warn("empty_gold")
        if answer.result.columns is None:
            return no_result(gold)
        pred = fetched(database, answer)
        found = compare(written, as_written(pred), chosen, ignore_order=task.options.ignore_order)
        if found.passed:
            return found
        return replace(found, missing=gold[:ROWS_SHOWN], extra=pred[:ROWS_SHOWN])


def _unfenced(task: Task) -> tuple[str, ...]:
    """The answer as one text, since it must be one statement."""
    if not task.pred_sql:
        return ()
    text = as_script(list(task.pred_sql))
    content, closed, _ = text.partition(_FENCE)[2].partition("\n```")
    return (content.strip() if closed else text,)


def as_written(rows: Sequence[Row]) -> list[Row]:
    """Each cell as text, as pandas writes a result to CSV block by block."""
    written: list[Row] = []
    for start in range(0, len(rows), _BLOCK):
        columns = zip(*rows[start : start + _BLOCK], strict=True)
        written += zip(*map(_written_column, columns), strict=True)
    return written


def _written_column(cells: Sequence[Any]) -> list[str]:
    kinds = set(map(type, cells))
    if kinds <= {int, float, Decimal, type(None)} and kinds != {int}:
        return ["" if cell is None else str(float(cell)) for cell in cells]
    return list(map(_text, cells))


def _text(cell: Any) -> str:
    return "" if cell is None else str(cell)


def compare(
    gold: Sequence[Row], pred: Sequence[Row], chosen: Sequence[int], *, ignore_order: bool
) -> Judgement:
    """For rows of text. `chosen` are the gold's columns that count, or none for all of them."""
    gold, pred = ([row for row in rows if not _is_blank(row)] for rows in (gold, pred))
    sizes = len(gold), len(pred)
    if len(gold) != len(pred):
        reason = "missing_rows" if len(pred) < len(gold) else "extra_rows"
        message = f"The result has {rows_of(len(pred))} where the gold has {len(gold):,}."
        return Judgement(False, reason, message, *sizes)
    if not gold:
        return Judgement(True, None, "Both are empty.")
    chosen, columns = chosen or range(len(gold[0])), list(zip(*gold, strict=True))
    wanted, offered = _read([columns[n] for n in chosen]), _read(list(zip(*pred, strict=True)))
    if ignore_order:
        for column in (*wanted, *offered):
            column.sort(key=lambda cell: (str(cell), not isinstance(cell, str)))
    for position, column in zip(chosen, wanted, strict=True):
        if not any(all(map(_matches, column, other)) for other in offered):
            message = f"No column of the result matches the gold's column {position + 1}."
            return Judgement(False, "values", message, *sizes)
    return Judgement(True, None, "The result has each of the gold's columns that count.", *sizes)


def _read(columns: Sequence[Sequence[str]]) -> list[list[Any]]:
    kinds, typed = zip(*map(_typed, columns), strict=True)
    if set(kinds) == {int, float}:
        typed = tuple([cell if cell is None else float(cell) for cell in each] for each in typed)
    return [[0 if cell is None else cell for cell in column] for column in typed]


def _typed(texts: Sequence[str]) -> tuple[type, list[Any]]:
    """The one type that pandas gives a column of a CSV file, and its cells."""
    cells = [None if text in _MISSING else text for text in texts]
    present = [cell for cell in cells if cell is not None]
    if len(present) == len(cells) and all(map(_INTEGER.fullmatch, present)):
        return int, list(map(int, present))
    if all(map(_REAL.fullmatch, present)):
        return float, [cell if cell is None else float(cell) for cell in cells]
    if all(cell.lower() in ("true", "false") for cell in present):
        return bool, [cell if cell is None else cell.lower() == "true" for cell in cells]
    return str, cells


def _matches(gold: Any, pred: Any) -> bool:
    if isinstance(gold, str) or isinstance(pred, str):
        return bool(gold == pred)
    return math.isclose(gold, pred, rel_tol=1e-9, abs_tol=0.01)


FORMAT, PROFILE = Spider2(), Spider2Profile()
