"""Grade a prediction by comparing what it gives, and what it leaves, with the gold."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from dialects.base import Mode
from dialects.errors import SqlError
from dialects.values import Row, json_rows
from sandbox.grading import efficiency
from sandbox.grading.attempt import Attempt, ScriptFailed
from sandbox.grading.compare import beaver, bird, motherduck, strict
from sandbox.grading.compare.judgement import Judgement, no_result
from sandbox.grading.sides import Role, Side, Sides
from sandbox.grading.task import Task
from sandbox.grading.ties import gold_ordering
from sandbox.grading.verdict import LONGEST_CELL_SHOWN, Diff, Opinion, Verdict
from sandbox.grading.writes import Writes
from sandbox.testcases.quirks import quirks_of

_RULES: dict[str, Callable[[Sequence[Row], Sequence[Row]], Judgement]] = {
    "bird": bird.compare,
    "beaver": beaver.compare,
    "motherduck": motherduck.compare,
}


def grade_by_comparison(task: Task, attempt: Attempt) -> Verdict:
    verdict = _against_gold(task, attempt)
    if verdict.status == "passed":
        verdict.match_source = "gold"
    elif verdict.status in ("failed", "gold_error", "gold_timeout"):
        for sql in task.platinum_sql:
            attempt.lender.renew_time()
            other = _against_gold(task.model_copy(update={"gold_sql": (sql,)}), attempt)
            if other.status == "passed":
                message = "The result matches a curated correction of the gold."
                return replace(
                    other, message=message, match_source="platinum", metrics=verdict.metrics
                )
            if verdict.score is None and other.score is not None:
                verdict = other
    return verdict


def compare_strictly(task: Task, attempt: Attempt) -> tuple[Verdict, Side | None]:
    """With the gold's side, if it ran."""
    sides = Sides(task, attempt, Mode.STATEMENT)
    writes = Writes(sides)
    try:
        gold, pred = sides.run(writes.check_gold)
        found = None if gold.result.columns is None else _judge_results(task, attempt, gold, pred)
        if (found is None or found.passed) and (gold.wrote or pred.wrote):
            found = writes.difference(gold, pred) or found
    except ScriptFailed as failure:
        return failure.verdict(), sides.gold
    found = found or Judgement(True, None, "It leaves every table as the gold does.")
    return verdict_of(found, attempt), gold


def _against_gold(task: Task, attempt: Attempt) -> Verdict:
    if task.profile == "strict":
        return compare_strictly(task, attempt)[0]
    sides = Sides(task, attempt, Mode.CURSOR)
    gold_rows: list[Row] = []
    pred = None

    def check_gold(gold: Side) -> None:
        gold_rows[:] = _rows_of(task, attempt.for_gold(), gold, "gold")

    try:
        gold, pred = sides.run(check_gold)
        if pred.result.columns is None and _fetch_needs_a_result(attempt):
            found = no_result(gold_rows)
        else:
            rows = (
                gold_rows if pred.result is gold.result else _rows_of(task, attempt, pred, "pred")
            )
            found = _RULES[task.profile](gold_rows, rows)
        verdict = verdict_of(found, attempt)
        if not gold_rows:
            attempt.warn("empty_gold")
    except ScriptFailed as failure:
        verdict = failure.verdict()
    if task.profile == "bird" and verdict.score is not None:
        verdict.metrics = verdict.metrics or dict(bird.NO_SCORE)
        if task.r_ves:
            timed = verdict.score and pred and not (pred.wrote or gold.wrote or attempt.gold_lender)
            verdict.metrics |= efficiency.measure(task, attempt) if timed else {"r_ves": 0.0}
    _add_second_opinion(verdict, sides, pred)
    return verdict


def _rows_of(task: Task, attempt: Attempt, side: Side, role: Role) -> list[Row]:
    """As the benchmark's driver would have fetched them."""
    with attempt.running(role):
        if side.result.columns is None and _fetch_needs_a_result(attempt):
            raise SqlError("not_comparable", "it gives no result set")
        rows = attempt.dialect.benchmark_rows(side.result)
        if role == "gold" and task.profile == "bird":
            try:
                hash(tuple(rows))
            except TypeError:
                cause = "the benchmark's evaluator cannot compare its arrays or JSON"
                raise SqlError("not_comparable", cause) from None
        return rows


def _fetch_needs_a_result(attempt: Attempt) -> bool:
    return quirks_of(attempt.dialect.name, "critic").fetch_needs_a_result


def _add_second_opinion(verdict: Verdict, sides: Sides, pred: Side | None) -> None:
    """From the same results where `strict` would have run the same statements."""
    task, attempt, gold = sides.task, sides.attempt, sides.gold
    items = (*task.preprocess_sql, *task.gold_sql, *task.pred_sql)
    same_run = len(task.gold_sql) == 1 and len(task.pred_sql) <= 1
    same_run = same_run and all(attempt.is_one_statement(item) for item in items)
    only_read = bool(gold and not gold.wrote and gold.result.columns is not None)
    engine_refused = pred is None and verdict.error and verdict.error.code
    if same_run and gold and only_read and pred and not pred.wrote:
        second = verdict_of(_judge_results(task, attempt, gold, pred), attempt)
    elif verdict.status.endswith("timeout") or (same_run and engine_refused):
        second = verdict
    else:
        attempt.lender.renew_time()
        second = compare_strictly(task, attempt)[0]
    verdict.strict = Opinion(second.status, second.reason)
    if verdict.status == "passed" and second.status == "failed":
        lowered = second.message[0].lower() + second.message[1:]
        verdict.message = f"It passes under {task.profile}, but not under strict: {lowered}"
        verdict.diff = second.diff


def _judge_results(task: Task, attempt: Attempt, gold: Side, pred: Side) -> Judgement:
    if not gold.result.rows:
        attempt.warn("empty_gold")
    ordering = cache(lambda: gold_ordering(task, attempt, gold.result))
    return strict.compare(gold.result, pred.result, task.options, ordering)


def verdict_of(found: Judgement, attempt: Attempt) -> Verdict:
    missing, extra = (
        json_rows(rows, attempt.dialect.float_names, LONGEST_CELL_SHOWN) if rows else []
        for rows in (found.missing, found.extra)
    )
    return Verdict(
        status="passed" if found.passed else "failed",
        reason=found.reason,
        message=found.message,
        metrics=found.metrics,
        diff=Diff(found.gold_rows, found.pred_rows, missing, extra, found.table),
    )
