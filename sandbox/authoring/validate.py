"""Finds what is wrong with a task, before a model is scored or trained on it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from dialects.analysis import Variation
from dialects.base import Mode
from dialects.errors import SqlError
from sandbox.copies.changes import read_contents
from sandbox.copies.database import Database
from sandbox.copies.outcome import Outcome, ScriptFailed
from sandbox.copies.task_copy import units_of
from sandbox.grading.compare.changes import columns_by_table
from sandbox.grading.grade import grade
from sandbox.grading.task import Task
from sandbox.grading.ties import GoldOrder
from sandbox.grading.verdict import DIFFERS_BETWEEN_RUNS, Verdict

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


def validate(task: Task, database: Database) -> Validation:
    if not task.test_cases:
        task = task.model_copy(update={"profile": "strict"})
    task = task.model_copy(update={"platinum_sql": (), "r_ves": False})
    findings: dict[str, Finding] = {}
    for finding in _Checks(task, database).findings():
        findings.setdefault(finding.code, finding)
    return Validation(task.id, not findings, list(findings.values()))


class _Checks:
    def __init__(self, task: Task, database: Database) -> None:
        self._task = task
        self._mode = Mode.STATEMENT if task.profile == "strict" else Mode.ITEM
        self._database = database
        self._own = database.with_setup(database.setup._replace(mode=self._mode))

    def findings(self) -> Iterator[Finding]:
        task = self._task
        try:
            yield from self._clock_readings()
            gold = self._own.run(task.gold_script(self._mode), anew=True).checked()
        except ScriptFailed as failure:
            yield _finding_of(Verdict.of_error(failure.error))
            return
        if gold.result.columns is not None and not gold.result.rows:
            yield Finding("empty_gold", "The gold returns no rows, as many wrong answers do.")
        yield from self._judged_answers()
        with suppress(ScriptFailed):  # Then the gold is unreliable, which has been reported.
            yield from self._ambiguous_limits()
            if task.clean_up_sql:
                yield from self._leftovers(gold)

    def _clock_readings(self) -> Iterator[Finding]:
        for sql in self._database.statements(self._task.gold_sql):
            causes = self._database.volatility.causes(sql)
            for word in (word for word in causes if Variation.CLOCK in causes[word]):
                yield Finding("nondeterministic", f"The gold reads the clock: {word}.")

    def _verdict_on(self, pred_sql: tuple[str, ...], **changes: object) -> Verdict:
        task = self._task.model_copy(update={"pred_sql": pred_sql, **changes})
        with self._database.notes.apart() as warnings:
            verdict = grade(task, self._database)
        verdict.warnings = warnings
        return verdict

    def _judged_answers(self) -> Iterator[Finding]:
        task = self._task
        patient = {"timeout_s": max(task.timeout_s, task.gold_timeout)}
        own = compared = self._verdict_on(task.gold_sql, **patient)
        if task.test_cases:
            compared = self._verdict_on(task.gold_sql, profile="strict", test_cases=(), **patient)
        varies = compared.error and compared.error.message.endswith(DIFFERS_BETWEEN_RUNS)
        if varies or compared.status == "failed" or "unstable_columns" in compared.warnings:
            yield Finding("nondeterministic", "The gold differs between two runs.")
        elif own.status != "passed":
            yield _finding_of(own)
        if task.issue_sql and self._verdict_on(task.issue_sql).status == "passed":
            yield Finding("issue_passes", "The SQL that is to be repaired already passes.")
        if task.test_cases and self._verdict_on(("SELECT 1",)).status == "passed":
            yield Finding("weak_tests", "SELECT 1 passes the tests.")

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
        before, after = (
            columns_by_table(each, database.dialect) for each in (left.before, left.after)
        )
        tables = {name for name in before | after if before.get(name) != after.get(name)}
        others = {name for _, name, _ in left.before.others ^ left.after.others}
        if names := sorted(tables | left.tables.keys() or others):
            listed = ", ".join(names[:10])
            yield Finding("cleanup_incomplete", f"After clean_up_sql these differ: {listed}.")


def _finding_of(verdict: Verdict) -> Finding:
    if verdict.status == "setup_error":
        return Finding("setup_fails", verdict.message)
    slow = verdict.status.endswith("timeout") or any(t.status == "timeout" for t in verdict.tests)
    message = verdict.message.replace("The prediction", "The gold SQL")
    return Finding("gold_slow" if slow else "gold_fails", message)
