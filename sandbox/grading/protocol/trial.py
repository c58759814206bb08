"""One run of a prediction and the task's tests, on one connection."""

import time
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from dialects.analysis import Query
from dialects.errors import SqlError
from sandbox.copies.database import Database
from sandbox.copies.outcome import NO_SQL, ScriptFailed
from sandbox.grading.compare.judgement import Judgement
from sandbox.grading.protocol.helpers import GoldReading, Helpers
from sandbox.grading.protocol.strict_helpers import Evidence, StrictHelpers
from sandbox.grading.task import Task
from sandbox.grading.verdict import ComparedPlan, TestOutcome, Verdict
from sandbox.testcases.helpers import run_items
from sandbox.testcases.names import text_helpers
from sandbox.testcases.quirks import Quirks
from sandbox.testcases.runner import HelperFault, Scene, TestProcess


@dataclass
class Trial:
    tests: list[TestOutcome] = field(default_factory=list)
    mismatch: Judgement | None = None
    """What `ex_base` saw in the first test that did not pass."""
    plans: list[ComparedPlan] = field(default_factory=list)
    readings: list[GoldReading] = field(default_factory=list)
    gold_failed: bool = False
    was_capped: bool = False
    fault: Verdict | None = None
    """The gold's, if a test needed a comparison that cannot be made."""

    @property
    def passed(self) -> bool:
        return all(test.status == "passed" for test in self.tests)


def uses_default_test(task: Task, quirks: Quirks) -> bool:
    is_for_category = task.category is not None and task.category == quirks.default_test_category
    return is_for_category or (quirks.default_test and not task.has_tests)


def run_trial(task: Task, database: Database, quirks: Quirks) -> Trial:
    """Raises `ScriptFailed` if the set-up or the prediction fails."""
    if quirks.honest:
        evidence = Evidence.gather(task, database)
        with database.after(evidence.pred) as copy:
            strict = StrictHelpers(task, copy, quirks, evidence)
            with database.notes.running("pred"):
                rows = strict.rows_of(evidence.pred.result)
            trial = run_tests(strict, rows, database)
            trial.fault = strict.fault
            return trial
    with database.connect([*task.pred_sql, *task.gold_sql], clean_up=True) as copy:
        helpers = Helpers(task, copy, quirks)
        if not database.dialect.has_sql(task.pred_sql):
            raise ScriptFailed.of("pred", None, NO_SQL)
        with database.notes.running("pred"):
            run = run_items(task.pred_sql, helpers.predict, quirks)
        if run.errors:
            raise ScriptFailed.of("pred", *run.errors[0])
        return run_tests(helpers, run.rows, database)


def run_tests(helpers: Helpers, pred_rows: Any, database: Database) -> Trial:
    task, quirks = helpers.task, helpers.quirks
    trial, started = Trial(), time.perf_counter()

    def record(outcome: TestOutcome) -> None:
        if outcome.status != "passed" and trial.passed:
            trial.mismatch = helpers.mismatch
        helpers.mismatch = None
        trial.tests.append(outcome)

    if uses_default_test(task, quirks):
        record(_default_test(helpers))
    else:
        swapped = task.efficiency and quirks.swaps_for_efficiency
        first, second = (
            (task.issue_sql, task.pred_sql) if swapped else (task.pred_sql, task.gold_sql)
        )
        scene = Scene(quirks, first, second, task.db_id, task.conditions, pred_rows)
        with closing(TestProcess(scene, helpers, database.settings.max_test_bytes)) as process:
            for number, source in enumerate(task.test_cases, 1):
                seconds = min(task.test_timeout_s, max(database.seconds_left(), 0))
                record(TestOutcome(f"test_{number}", *process.run(source, seconds)))
    database.notes.timings_ms["test"] = (time.perf_counter() - started) * 1000
    trial.gold_failed, trial.plans = helpers.gold_failed, helpers.plans
    if trial.passed and not helpers.copy.is_pristine():
        _read_the_gold(helpers, database)
    trial.readings, trial.was_capped = helpers.readings, helpers.was_capped
    return trial


def _read_the_gold(helpers: Helpers, database: Database) -> None:
    """A test may hold a query of its own in place of the gold's, so the gold is asked too."""
    dialect, gold = database.dialect, helpers.task.gold_sql
    statements = database.statements(gold)
    reads = [sql for sql in statements if not Query.of(sql, dialect).changes_no_result]
    if reads and all(map(dialect.looks_like_read, reads)):
        database.renew_time()
        helpers.deadline = float("inf")
        try:
            helpers.end_transaction(False)
            result = [helpers.result_of(sql, as_gold=True) for sql in reads][-1]
        except SqlError:
            result = None
        helpers.readings.append(GoldReading(tuple(reads), result))


def _default_test(helpers: Helpers) -> TestOutcome:
    """It is our own code, so it needs no confined process."""
    task, names = helpers.task, text_helpers(helpers.quirks)
    pred, gold = (
        names["remove_round"](names["remove_distinct"](names["remove_comments"](items)))
        for items in (task.pred_sql, task.gold_sql)
    )
    try:
        passed = helpers.ex_base(pred, gold, bool(task.conditions.get("order")), as_dict=False)
    except HelperFault as fault:
        return TestOutcome("default", "error", f"{type(fault.args[0]).__name__}: {fault.args[0]}")
    if passed:
        return TestOutcome("default", "passed")
    return TestOutcome("default", "failed", "ex_base gave 0")
