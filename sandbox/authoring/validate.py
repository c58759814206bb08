"""Finds what is wrong with a task, before a model is scored or trained on it."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from dialects.analysis import Variation
from dialects.base import Mode
from dialects.errors import SqlError
from sandbox.authoring.mutants import NOTHING, mutants_of
from sandbox.authoring.weak_data import find_gap
from sandbox.copies.changes import read_contents
from sandbox.copies.database import Database
from sandbox.copies.outcome import Outcome, ScriptFailed
from sandbox.copies.task_copy import units_of
from sandbox.grading.grade import grade
from sandbox.grading.schema.schema import changed_objects
from sandbox.grading.task import Task
from sandbox.grading.ties import GoldOrder
from sandbox.grading.verdict import DIFFERS_BETWEEN_RUNS, Refutation, Verdict

Code = Literal[
    "gold_fails",
    "gold_slow",
    "issue_passes",
    "weak_tests",
    "weak_data",
    "right_fails",
    "wrong_passes",
    "empty_gold",
    "ambiguous_limit",
    "nondeterministic",
    "setup_fails",
    "cleanup_incomplete",
]


_OF_ONE_ANSWER = ("right_fails", "wrong_passes")
_SLOWER_MUTANT = 10
_SHORTEST_LIMIT_S = 2
"""A mutant that has lost a join's condition may run for long, and a timeout only rejects it."""


@dataclass
class Finding:
    code: Code
    message: str
    survivor_sql: list[str] | None = None
    """The wrong answer that passes."""
    add_sql: list[str] | None = None
    """For `weak_data`, the INSERTs after which that answer fails."""
    counterexample: Refutation | None = None


@dataclass
class Validation:
    id: str | int | float | None
    valid: bool
    findings: list[Finding]


def validate(task: Task, database: Database) -> Validation:
    task = task.model_copy(update={"platinum_sql": (), "r_ves": False})
    findings: dict[object, Finding] = {}
    for finding in _Checks(task, database).findings():
        key = finding.message if finding.code in _OF_ONE_ANSWER else finding.code
        findings.setdefault(key, finding)
    return Validation(task.id, not findings, list(findings.values()))


class _Checks:
    def __init__(self, task: Task, database: Database) -> None:
        self._task = task
        self._mode = Mode.ITEM if task.runs_tests and task.profile != "strict" else Mode.STATEMENT
        self._database = database
        self._own = database.with_setup(database.setup._replace(mode=self._mode))

    def findings(self) -> Iterator[Finding]:
        task = self._task
        if task.has_tests and not task.gold_sql:
            yield from self._without_a_gold()
            return
        try:
            yield from () if task.now else self._clock_readings()
            gold = self._own.run(task.gold_script(self._mode), anew=True).checked()
        except ScriptFailed as failure:
            yield _finding_of(Verdict.of_error(failure.error))
            return
        if gold.result.columns is not None and not gold.result.rows:
            yield Finding("empty_gold", "The gold returns no rows, as many wrong answers do.")
        own = list(self._verdicts_on_the_gold())
        yield from own
        yield from self._declared_answers()
        yield from self._survivors(() if own else task.gold_sql)
        with suppress(ScriptFailed):  # Then the gold is unreliable, which has been reported.
            yield from self._ambiguous_limits()
            if task.refute and not own:
                yield from self._weak_data(gold)
            if task.clean_up_sql:
                yield from self._leftovers(gold)

    def _without_a_gold(self) -> Iterator[Finding]:
        """The first right answer, if it passes, is what the mutants are made from."""
        if (idle := self._verdict_on((NOTHING,))).score is None:
            yield _finding_of(idle)
            return
        found = list(self._declared_answers())
        yield from found
        is_sound = all(finding.code != "right_fails" for finding in found)
        yield from self._survivors(next(iter(self._task.right_answers), ()) if is_sound else ())

    def _clock_readings(self) -> Iterator[Finding]:
        for sql in self._database.statements(self._task.gold_sql):
            causes = self._database.volatility.causes(sql)
            for word in (word for word in causes if Variation.CLOCK in causes[word]):
                yield Finding("nondeterministic", f"The gold reads the clock: {word}. Set now.")

    def _verdict_on(self, pred_sql: tuple[str, ...], **changes: object) -> Verdict:
        task = self._task.model_copy(update={"pred_sql": pred_sql, **changes})
        with self._database.notes.apart() as warnings:
            verdict = grade(task, self._database)
        verdict.warnings = warnings
        return verdict

    def _compared(self, pred_sql: tuple[str, ...], **changes: object) -> Verdict:
        return self._verdict_on(pred_sql, profile="strict", test_cases=(), checks=(), **changes)

    def _verdicts_on_the_gold(self) -> Iterator[Finding]:
        task = self._task
        patient = {"timeout_s": max(task.timeout_s, task.gold_timeout)}
        own = compared = self._verdict_on(task.gold_sql, **patient)
        if task.has_tests or task.profile != "strict":
            compared = self._compared(task.gold_sql, **patient)
        varies = compared.error and compared.error.message.endswith(DIFFERS_BETWEEN_RUNS)
        if varies or compared.status == "failed" or "unstable_columns" in compared.warnings:
            yield Finding("nondeterministic", "The gold differs between two runs.")
        elif own.status != "passed":
            yield _finding_of(own)

    def _declared_answers(self) -> Iterator[Finding]:
        task = self._task
        if task.issue_sql and self._verdict_on(task.issue_sql).status == "passed":
            yield Finding("issue_passes", "The SQL that is to be repaired already passes.")
        for number, answer in enumerate(task.right_answers, 1):
            if (verdict := self._verdict_on(answer)).status != "passed":
                message = f"Right answer {number} does not pass. {verdict.message}"
                yield Finding("right_fails", message)
        for number, answer in enumerate(task.wrong_answers, 1):
            if self._verdict_on(answer).status == "passed":
                yield Finding("wrong_passes", f"Wrong answer {number} passes.", list(answer))

    def _survivors(self, gold: tuple[str, ...]) -> Iterator[Finding]:
        """The first wrong answer that passes the tests. Most fail, so the tests come first."""
        task, database = self._task, self._database
        if not task.has_tests:
            return
        if self._verdict_on((NOTHING,)).status == "passed":
            yield Finding("weak_tests", f"{NOTHING} passes the tests.", [NOTHING])
            return
        if not gold:
            return
        started = time.monotonic()
        self._verdict_on(gold)
        limit_s = max(_SLOWER_MUTANT * (time.monotonic() - started), _SHORTEST_LIMIT_S)
        limits = {"timeout_s": min(task.timeout_s, limit_s), "gold_timeout_s": task.gold_timeout}
        with suppress(ScriptFailed):  # The benchmark may go on after a failed set-up.
            for sql, change in mutants_of(gold, database):
                if time.monotonic() - started > database.settings.max_task_s:
                    return
                if self._verdict_on(sql, **limits).status != "passed":
                    continue
                compared = self._compared(sql, gold_sql=gold)
                if compared.status == "failed" and "not_probed" not in compared.warnings:
                    message = f"The gold {change} passes the tests. {compared.message}"
                    yield Finding("weak_tests", message, list(sql))
                    return

    def _weak_data(self, gold: Outcome) -> Iterator[Finding]:
        limit_s = min(self._task.timeout_s, max(_SLOWER_MUTANT * gold.seconds, _SHORTEST_LIMIT_S))
        if gap := find_gap(self._task, self._database, limit_s):
            message = f"The task's rows do not tell the gold from the gold {gap.mutant.change}."
            sql = list(gap.mutant.sql)
            yield Finding("weak_data", message, sql, gap.add_sql, gap.counterexample)

    def _ambiguous_limits(self) -> Iterator[Finding]:
        gold = self._database.run(self._task.gold_script()).checked()
        order = GoldOrder(self._database, gold)
        subqueries = [query for query, _, _ in order.query.subqueries_that_cut()]
        for query in (order.query, *subqueries) if order.query.may_cut else ():
            ran = gold if query is order.query else order.run_instead(query.sql)
            sorting = query.sorting
            window = ran and sorting and sorting.cuts and order.window_of(query, ran.result)
            if window and sorting and window.cuts_a_tie():
                place = "The gold's" if query is order.query else "A subquery's"
                cause = "cuts through rows that tie" if sorting.keys else "has no order"
                yield Finding("ambiguous_limit", f"{place} LIMIT {cause}.")

    def _leftovers(self, gold: Outcome) -> Iterator[Finding]:
        task, database = self._task, self._own
        with database.after(gold) as copy:
            for sql in units_of(database.dialect, task.clean_up_sql, self._mode):
                with suppress(SqlError):
                    copy.connection.run(sql, copy.no_rows, self._mode, task.timeout_s)
            with database.notes.running("gold"):
                copy.connection.end_transaction(task.timeout_s, commit=False)
                contents = read_contents(copy.connection)
        left = database.changes_from_template(contents)
        objects = changed_objects(left.before, left.after, database.dialect)
        if names := sorted({*objects, *left.tables}):
            listed = ", ".join(names[:10])
            yield Finding("cleanup_incomplete", f"After clean_up_sql these differ: {listed}.")


def _finding_of(verdict: Verdict) -> Finding:
    if verdict.status == "setup_error":
        return Finding("setup_fails", verdict.message)
    slow = verdict.status.endswith("timeout") or any(t.status == "timeout" for t in verdict.tests)
    message = verdict.message.replace("The prediction", "The gold SQL")
    return Finding("gold_slow" if slow else "gold_fails", message)
