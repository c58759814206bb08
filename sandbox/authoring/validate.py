"""Finds what is wrong with a task, before a model is scored or trained on it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from dialects.base import Mode
from dialects.errors import SqlError
from dialects.results import Result
from sandbox.grading.attempt import Attempt, ScriptFailed
from sandbox.grading.compare.strict import Ordering, tie_edges
from sandbox.grading.grade import grade
from sandbox.grading.outline import Outline
from sandbox.grading.stage import Stage, on_a_stage
from sandbox.grading.state import State, changed_tables
from sandbox.grading.task import Task
from sandbox.grading.ties import GoldQuery
from sandbox.grading.verdict import Verdict
from sandbox.grading.volatility import reads_clock_or_chance

Code = Literal[
    "gold_fails",
    "gold_slow",
    "issue_passes",
    "weak_tests",
    "empty_gold",
    "ambiguous_limit",
    "nondeterministic",
    "setup_fails",
    "cleanup_incomplete",
]


@dataclass
class Finding:
    code: Code
    message: str


@dataclass
class Validation:
    id: str | int | float | None
    valid: bool
    findings: list[Finding]


def validate(task: Task, attempt: Attempt) -> Validation:
    if not task.test_cases:
        task = task.model_copy(update={"profile": "strict"})
    task = task.model_copy(update={"platinum_sql": (), "r_ves": False})
    forgetful = attempt.settings.model_copy(update={"cache_bytes": 0})
    checks = _Checks(task, replace(attempt, request=task, settings=forgetful))
    findings: dict[str, Finding] = {}
    for finding in checks.findings():
        findings.setdefault(finding.code, finding)
    return Validation(task.id, not findings, list(findings.values()))


class _Checks:
    def __init__(self, task: Task, attempt: Attempt) -> None:
        self._task = task
        self._attempt = attempt
        self._mode = Mode.STATEMENT if task.profile == "strict" else Mode.ITEM
        self._gold = attempt.units(task.gold_sql, self._mode)

    def findings(self) -> Iterator[Finding]:
        task, attempt = self._task, self._attempt
        for sql in task.gold_sql:
            if words := reads_clock_or_chance(sql, attempt.dialect.syntax):
                yield Finding("nondeterministic", f"The gold reads the clock or chance: {words}.")
        try:
            result = on_a_stage(attempt, self._mode, self._gold, self._run_gold)
        except ScriptFailed as failure:
            yield _finding_of(failure.verdict())
            return
        if result.columns is not None and not result.rows:
            yield Finding("empty_gold", "The gold returns no rows, as many wrong answers do.")
        yield from self._judged_answers()
        yield from self._ambiguous_limits()
        if task.clean_up_sql:
            yield from self._leftovers()

    def _run_gold(self, stage: Stage) -> Result:
        if not self._attempt.has_sql(self._gold):
            raise ScriptFailed.of("gold", None, SqlError("no_sql", "there is no SQL in it"))
        return stage.run_script(self._gold, "gold", self._task.gold_timeout)

    def _verdict_on(self, pred_sql: tuple[str, ...], **changes: object) -> Verdict:
        self._attempt.lender.renew_time()
        task = self._task.model_copy(update={"pred_sql": pred_sql, **changes})
        return grade(task, replace(self._attempt, request=task, warnings=[]))

    def _judged_answers(self) -> Iterator[Finding]:
        task = self._task
        own = self._verdict_on(task.gold_sql, timeout_s=max(task.timeout_s, task.gold_timeout))
        if (own.status == "failed" and not task.test_cases) or "unstable_columns" in own.warnings:
            yield Finding("nondeterministic", "The gold differs between two runs.")
        elif own.status != "passed":
            yield _finding_of(own)
        elif (
            task.test_cases
            and self._verdict_on(task.gold_sql, profile="strict", test_cases=()).status == "failed"
        ):
            yield Finding("nondeterministic", "The gold differs between two runs.")
        if task.issue_sql and self._verdict_on(task.issue_sql).status == "passed":
            yield Finding("issue_passes", "The SQL that is to be repaired already passes.")
        if task.test_cases and self._verdict_on(("SELECT 1",)).status == "passed":
            yield Finding("weak_tests", "SELECT 1 passes the tests.")

    def _ambiguous_limits(self) -> Iterator[Finding]:
        query = GoldQuery(self._task, self._attempt)
        for outline in (query.outline, *query.outline.subqueries(self._attempt.dialect.syntax)):
            if cause := self._ambiguity(query, outline):
                place = "The gold's" if outline is query.outline else "A subquery's"
                yield Finding("ambiguous_limit", f"{place} LIMIT {cause}.")

    def _ambiguity(self, query: GoldQuery, outline: Outline) -> str | None:
        """It takes rows that differ: a choice between equal rows does no harm."""
        if not (cut := outline.cut()):
            return None
        uncut = Outline.of(cut.uncut_sql, self._attempt.dialect.syntax)
        if (whole := query.run_instead(uncut.sql)) is None:
            return "has no order" if outline is query.outline and not uncut.sort_keys else None
        all_tied = Ordering(whole.rows, [()] * len(whole.rows))
        if not (order := query.ordering(uncut, whole) if uncut.sort_keys else all_tied):
            return None
        edges = [cut.offset] if cut.kept is None else [cut.offset, cut.offset + cut.kept]
        for start, end in pairwise(tie_edges(order)):
            tied = order.rows[start:end]
            if any(start < edge < end for edge in edges) and any(row != tied[0] for row in tied):
                return (
                    f"cuts through {len(tied):,} rows that tie"
                    if uncut.sort_keys
                    else "has no order"
                )
        return None

    def _leftovers(self) -> Iterator[Finding]:
        task, attempt = self._task, self._attempt

        def live_and_clean_up(stage: Stage) -> State:
            self._run_gold(stage)
            for sql in attempt.units(task.clean_up_sql, self._mode):
                with suppress(SqlError):
                    stage.connection.run(sql, attempt.no_rows, self._mode, task.timeout_s)
            with attempt.running("gold"):
                return State.of(stage.connection, task.timeout_s)

        attempt.lender.renew_time()
        with suppress(ScriptFailed):  # then the gold is unreliable, which has been reported
            after = on_a_stage(
                attempt, self._mode, [*self._gold, *task.clean_up_sql], live_and_clean_up
            )
            before = State.of_template(attempt)
            others = sorted({name for _, name, _ in before.others ^ after.others})
            if names := changed_tables(before, after, attempt) or others:
                listed = ", ".join(names[:10])
                yield Finding("cleanup_incomplete", f"After clean_up_sql these differ: {listed}.")


def _finding_of(verdict: Verdict) -> Finding:
    if verdict.status == "setup_error":
        return Finding("setup_fails", verdict.message)
    slow = verdict.status.endswith("timeout") or any(t.status == "timeout" for t in verdict.tests)
    message = verdict.message.replace("The prediction", "The gold SQL")
    return Finding("gold_slow" if slow else "gold_fails", message)
