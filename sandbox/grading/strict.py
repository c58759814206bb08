"""The `strict` comparison of an answer with the gold: its result, and what it leaves."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from dialects.analysis import Variation
from dialects.errors import SqlError
from dialects.results import Column, Result
from dialects.values import Row
from sandbox.copies.database import Database
from sandbox.copies.outcome import Outcome, ScriptFailed
from sandbox.grading import writes
from sandbox.grading.changed_rows import by_changed_rows
from sandbox.grading.compare import changes, results
from sandbox.grading.compare.given_rows import compare_given
from sandbox.grading.compare.judgement import Judgement
from sandbox.grading.compare.ordering import Ordering
from sandbox.grading.compare.texts import dates_from_text
from sandbox.grading.golds import against_each
from sandbox.grading.inner_ties import other_choices
from sandbox.grading.task import Rows, Task
from sandbox.grading.ties import GoldOrder
from sandbox.grading.verdict import DIFFERS_BETWEEN_RUNS, Verdict

_MOST_RERUNS = 30
_RERUNS_S = 0.5
_VARIES = SqlError("not_comparable", f"its result {DIFFERS_BETWEEN_RUNS}")


def judge_strictly(task: Task, database: Database) -> Verdict:
    return against_each(task.each_gold(), database, _verdict)


def _verdict(task: Task, database: Database) -> Verdict:
    try:
        if task.gold_result is None:
            return _judge(task, database).verdict(database.dialect)
        return _judge_by_rows(task, task.gold_result, database).verdict(database.dialect)
    except ScriptFailed as failure:
        return Verdict.of_error(failure.error)


def _judge_by_rows(task: Task, given: Rows, database: Database) -> Judgement:
    """Such a gold changes nothing, and if it has no rows, any columns will do."""
    pred, options = database.run(task.pred_script()).checked(), task.options
    result = results.with_widths(pred.result, database.dialect)
    columns = (Column("", ""),) * len(given[0]) if given else result.columns
    if not given:
        database.notes.warn("empty_gold")

    def compare(rows: Rows) -> Judgement:
        order = Ordering(rows) if options.order is True else None
        return results.compare(Result(columns, rows), result, options, lambda: order)

    found = compare_given(given, result.rows, compare, by_position=options.column_order)
    if found.passed and pred.changes:
        return writes.difference(task, database, Outcome(task.gold_script()), pred) or found
    return found


def _judge(task: Task, database: Database) -> Judgement:
    """Where a LIMIT inside it cuts through rows that tie, the gold could have kept any of them."""
    found = _judge_as_it_runs(task, database)
    if found.passed or found.reason in ("column_count", "no_result"):
        return found

    def hints() -> Sequence[Row]:
        if found.reason == "state":
            return [*found.missing, *found.extra]
        return database.run(task.pred_script()).result.rows

    for statements in other_choices(database.for_gold, task.gold_script(), hints):
        other = task.with_golds([statements])
        with database.notes.apart(), suppress(ScriptFailed):
            if (again := _judge_as_it_runs(other, database)).passed:
                return again
        database.for_gold.forget(other.gold_script())
    return found


def _judge_as_it_runs(task: Task, database: Database) -> Judgement:
    """The gold goes first, so that its faults never depend on the prediction."""
    if judged := by_changed_rows(task, database):
        return judged
    gold = database.for_gold.run(task.gold_script()).checked()
    writes.check_gold(gold, database)
    has_result = gold.result.columns is not None
    varies = database.for_gold.variation(task.gold_sql) if has_result else Variation.NONE
    if varies and database.for_gold is database and not gold.changes:
        # The answer runs on the same copy, so what the set-up took from the clock holds for both.
        varies &= ~Variation.CLOCK | database.volatility.of(task.gold_sql)
    if varies & ~Variation.CLOCK:
        _check_repeats(task, database, gold, _MOST_RERUNS if Variation.CHANCE in varies else 1)
    pred = database.run(task.pred_script())
    if Variation.CLOCK in varies:  # If it agrees before and after, it held while the answer ran.
        _check_repeats(task, database, gold, 1)
    pred.checked()
    found = None
    if has_result:
        if not gold.result.rows:
            database.notes.warn("empty_gold")
        found = _compare_results(task, database, gold, pred.result)
    if (found is None or found.passed) and (gold.changes or pred.changes):
        found = writes.difference(task, database, gold, pred) or found
    return found or changes.same_state()


def _check_repeats(task: Task, database: Database, gold: Outcome, runs: int) -> None:
    database, started = database.for_gold, time.monotonic()
    order = GoldOrder(database, gold)
    for _ in range(runs):
        again = database.run(gold.script, anew=True).checked().result
        found = results.compare(gold.result, again, task.options, order.exact)
        if not found.passed:
            raise ScriptFailed.of("gold", gold.statement, _VARIES)
        if time.monotonic() - started > _RERUNS_S:
            return


def _compare_results(task: Task, database: Database, run: Outcome, pred: Result) -> Judgement:
    """Where a LIMIT cuts through rows that tie, the gold could have given any of them."""
    pred = results.with_widths(pred, database.dialect)
    order = GoldOrder(database.for_gold, run, demanded=task.options.order is True)

    def comparable(result: Result) -> Result:
        result = results.with_widths(result, database.for_gold.dialect)
        return result if database.for_gold.dialect.has_time_types else dates_from_text(result, pred)

    def ordering(found: Ordering | None) -> Ordering | None:
        return found and replace(found, rows=comparable(replace(gold, rows=[*found.rows])).rows)

    gold, options = order.gold.result, task.options
    found = results.compare(comparable(gold), pred, options, lambda: ordering(order.of_result()))
    same_shape = len(pred.rows) == len(gold.rows) and found.reason not in (
        "column_count",
        "no_result",
    )
    if found.passed or not same_shape or not (window := order.around_the_cut()):
        return found
    window = replace(window, order=ordering(window.order) or window.order)
    for chosen in window.choices(pred.rows, options):
        again = results.compare(replace(gold, rows=[*chosen.rows]), pred, options, chosen.itself)
        if again.passed:
            message = "The result has the gold's rows, or ones that tie with them at its LIMIT."
            return replace(again, message=message)
    return found
