"""Spider, as taoyds/test-suite-sql-eval grades it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from dialects.base import Mode
from dialects.results import Result, converted
from dialects.scanning import Scanner, Syntax, lines_of
from dialects.values import Row
from sandbox.benchmarks import names
from sandbox.benchmarks.base import Answered, Format, is_gold_line
from sandbox.benchmarks.spider_hardness import hardness
from sandbox.copies.database import Database
from sandbox.copies.outcome import Script
from sandbox.files.record import Record
from sandbox.grading.by_comparison import OfficialProfile
from sandbox.grading.compare import judgement
from sandbox.grading.compare.cells import frozen
from sandbox.grading.compare.columns import arrangements
from sandbox.grading.compare.given_rows import compare_given
from sandbox.grading.compare.judgement import ROWS_SHOWN, Judgement, rows_of
from sandbox.grading.task import Options, Task

_SPACED_OPERATOR = re.compile(r"([<>!]) =")
_DISTINCT = re.compile(r"(?<![\w$])distinct(?![\w$])", re.I)
_THIS_YEAR = re.compile(r"YEAR\s*\(\s*CURDATE\s*\(\s*\)\s*\)\s*", re.I)
_PRINT_ALIKE_IF_EQUAL = {int, str, bytes, type(None)}
_OTHER_SOLUTIONS = ("gold_sql", "sol_sql", "gold_result", "test_cases", *names.OF_TASK["issue_sql"])


class Spider(Format):
    name = "spider"
    precedence = 25
    title = "Spider"
    profile = "spider"
    blank_lines_end_sessions = answers_end_at_tab = True
    without_solutions = "give each task a query"

    def recognises(self, record: Record) -> bool:
        sql = record.text("sql")
        is_parse_tree = sql is None or sql.startswith("{")
        has_fields = all(map(record.has, ("db_id", "question", "query")))
        return has_fields and is_parse_tree and not record.has(*_OTHER_SOLUTIONS)

    def shares_shape(self, record: Record) -> bool:
        return is_gold_line(record)

    def own_fields(self, record: Record, dialect: str) -> dict[str, Any]:
        return {} if is_gold_line(record) else {"gold_sql": record.get("query")}

    def difficulty(self, record: Record, gold_sql: tuple[str, ...]) -> str | None:
        return hardness(_SPACED_OPERATOR.sub(r"\1=", gold_sql[0])) if gold_sql else None

    def prediction_files(self, answered: Answered) -> Iterator[tuple[str, str]]:
        yield "predictions.txt", "".join(f"{_one_line(answer.sql)}\n" for _, answer in answered)


def _one_line(sql: list[str] | None) -> str:
    """The evaluator skips a blank line, so no answer becomes one that cannot run."""
    tokens = Scanner(lines_of("\n;".join(sql or ())), Syntax())
    text = "".join(" " if kind == "comment" else text for kind, text, _ in tokens)
    return re.sub(r"[\t\r\n]", " ", text).strip() or "SELECT"


class SpiderProfile(OfficialProfile):
    """Execution accuracy, on each database of a test suite."""

    name = "spider"
    headline = "EX"
    uses_test_suites = True

    def as_options(self, task: Task) -> Options:
        return Options(column_order=False, duplicates=task.options.keep_distinct)

    def judge_officially(self, task: Task, database: Database) -> Judgement:
        def rows(side: Database, script: Script) -> list[Row]:
            return _decoded(side.run(script).checked().result)

        keep, for_gold = task.options.keep_distinct, database.for_gold
        gold_sql = rewritten(task.gold_sql, for_gold.dialect.syntax, keep_distinct=keep)
        answer = [sql.replace("value", "1") for sql in task.pred_sql]
        pred_sql = rewritten(answer, database.dialect.syntax, keep_distinct=keep)
        gold = task.gold_result
        if gold is None:
            gold = rows(for_gold, task.gold_script(Mode.CURSOR)._replace(items=gold_sql))
        pred = rows(database, task.pred_script(Mode.CURSOR)._replace(items=pred_sql))
        if not gold:
            database.notes.warn("empty_gold")
        if task.gold_result is None:
            return compare(gold, pred, ordered=any("order by" in sql.lower() for sql in gold_sql))
        ordered = task.options.order is True
        return compare_given(
            gold, pred, lambda typed: compare(typed, pred, ordered=ordered), by_position=False
        )


def rewritten(items: Sequence[str], syntax: Syntax, *, keep_distinct: bool) -> tuple[str, ...]:
    items = [_SPACED_OPERATOR.sub(r"\1=", sql) for sql in items]
    if not keep_distinct:
        items = [_first_statement_without_distinct(sql, syntax) for sql in items[:1]]
    return tuple(_THIS_YEAR.sub("2020", sql) for sql in items)


def _first_statement_without_distinct(sql: str, syntax: Syntax) -> str:
    if ";" not in sql and "distinct" not in sql.lower():
        return sql
    kept = []
    for kind, text, _ in Scanner(lines_of(sql), syntax):
        if kind != "code":
            kept.append(text)
            continue
        code, end, _ = text.partition(";")
        kept.append(_DISTINCT.sub("", code) + end)
        if end:
            break
    return "".join(kept)


def _decoded(result: Result) -> list[Row]:
    """Without the bytes of text that are not UTF-8."""

    def valid(cell: Any) -> Any:
        return cell.encode(errors="ignore").decode() if isinstance(cell, str) else cell

    def may_be_broken(n: int) -> bool:
        return not "".join([row[n] for row in result.rows if isinstance(row[n], str)]).isascii()

    texts = (n for n, column in enumerate(result.columns or ()) if "text" in column.type)
    return converted(result.rows, dict.fromkeys(filter(may_be_broken, texts), valid))


def compare(gold: Sequence[Row], pred: Sequence[Row], *, ordered: bool) -> Judgement:
    sizes = len(gold), len(pred)
    if not gold and not pred:
        return Judgement(True, None, "Both are empty.")
    if gold and pred and len(gold[0]) != len(pred[0]):
        return judgement.column_count(len(gold[0]), len(pred[0]), gold, pred)

    def same(left: Sequence[Row], right: Sequence[Row]) -> bool:
        return left == right if ordered else _counts(left) == _counts(right)

    if sizes[0] != sizes[1] or not (same(gold, pred) or any(arrangements(gold, pred, same))):
        return _difference(gold, pred)
    if _sort_alike(gold, pred, ordered=ordered):
        return Judgement(True, None, f"The result has the gold's {rows_of(len(gold))}.", *sizes)
    message = "The values are equal, but Spider's evaluator sorts integers and reals apart."
    return Judgement(False, "values", message, *sizes, gold[:ROWS_SHOWN], pred[:ROWS_SHOWN])


def _sort_alike(gold: Sequence[Row], pred: Sequence[Row], *, ordered: bool) -> bool:
    """For results whose values are equal. Each row is sorted by how its values print."""
    if len(gold[0]) == 1 or set(map(type, chain(*gold, *pred))) <= _PRINT_ALIKE_IF_EQUAL:
        return True
    left, right = ([_sorted_cells(row) for row in rows] for rows in (gold, pred))
    return left == right or (not ordered and _counts(left).keys() == _counts(right).keys())


def _sorted_cells(row: Row) -> Row:
    return tuple(sorted(row, key=lambda cell: f"{cell}{type(cell)}"))


def _counts(rows: Sequence[Row]) -> Counter[Row]:
    try:
        return Counter(rows)
    except TypeError:  # Arrays, on another engine than SQLite.
        return Counter(map(frozen, rows))


def _difference(gold: Sequence[Row], pred: Sequence[Row]) -> Judgement:
    sizes = len(gold), len(pred)
    if sizes[0] == sizes[1] and any(
        arrangements(gold, pred, lambda a, b: _counts(a) == _counts(b))
    ):
        message = "Same rows, but in another order than the gold's."
        return Judgement(False, "row_order", message, *sizes, gold[:ROWS_SHOWN], pred[:ROWS_SHOWN])
    return judgement.rows_differ(_surplus(gold, pred), _surplus(pred, gold), *sizes)


def _surplus(rows: Sequence[Row], others: Sequence[Row]) -> list[Row]:
    left, found = Counter(map(frozen, others)), []
    for row, key in zip(rows, map(frozen, rows), strict=True):
        left[key] -= 1
        if left[key] < 0:
            found.append(row)
    return found


FORMAT, PROFILE = Spider(), SpiderProfile()
