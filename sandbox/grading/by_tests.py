"""Grade a prediction by a task's test cases."""

import re
import time
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from dialects.base import Mode
from dialects.errors import SqlError
from dialects.values import json_rows
from sandbox.confine.forkserver import CannotStart
from sandbox.grading.attempt import Attempt, ScriptFailed
from sandbox.grading.compare.judgement import Judgement
from sandbox.grading.protocol.gold_checks import GoldChecks, GoldWrites, Sighting, preprocess
from sandbox.grading.protocol.honest import Groundwork, HonestHelpers
from sandbox.grading.protocol.official import OfficialHelpers
from sandbox.grading.stage import Stage, on_a_stage
from sandbox.grading.task import Task
from sandbox.grading.verdict import LONGEST_CELL_SHOWN, ComparedPlan, Diff, TestOutcome, Verdict
from sandbox.testcases.helpers import run_items
from sandbox.testcases.names import text_helpers
from sandbox.testcases.quirks import Quirks, quirks_of
from sandbox.testcases.runner import HelperFault, Scene, TestProcess
from sandbox.workers.messages import SandboxFault

_NO_SQL = SqlError("no_sql", "there is no SQL in it")
# Sending a large result to the tests' process costs as much as fetching it.
_MAY_READ_THE_ROWS = re.compile(r"pred_query|__|\b(globals|vars|eval|exec|sys|inspect|gc)\b")


@dataclass
class _Trial:
    """What happened on the task's one connection."""

    tests: list[TestOutcome] = field(default_factory=list)
    mismatch: Judgement | None = None
    """What `ex_base` saw in the first test that did not pass."""
    plans: list[ComparedPlan] = field(default_factory=list)
    gold_failed: bool = False
    sighting: Sighting | None = None


def grade_by_tests(task: Task, attempt: Attempt) -> Verdict:
    if not (task.test_cases or attempt.has_sql(task.gold_sql)):
        message = "The task has neither test cases nor gold SQL to judge by."
        return Verdict(status="setup_error", message=message)
    quirks = quirks_of(task.dialect, task.profile)
    try:
        if quirks.honest:
            return _verdict(_try_honestly(task, attempt, quirks), attempt)
        return _grade_officially(task, attempt, quirks)
    except ScriptFailed as failure:
        return failure.verdict()


def run_tests_alone(task: Task, attempt: Attempt) -> Verdict:
    """On a template that already holds the prediction's work."""
    quirks = quirks_of(task.dialect, task.profile)

    def work(stage: Stage) -> _Trial:
        return _run_tests(OfficialHelpers(task, stage, quirks), quirks.no_result)

    return _verdict(on_a_stage(attempt, Mode.ITEM, (), work, remember=False), attempt)


def _grade_officially(task: Task, attempt: Attempt, quirks: Quirks) -> Verdict:
    checks = GoldChecks(task, attempt, quirks)

    def work(stage: Stage, *, watch_gold: bool) -> _Trial:
        helpers = OfficialHelpers(task, stage, quirks)
        try:
            rows = _predict(helpers)
        except ScriptFailed:
            stage.clean_up()
            raise
        sighting = checks.sight(stage) if watch_gold else None
        trial = _run_tests(helpers, rows)
        trial.sighting = sighting
        stage.clean_up()
        return trial

    expected = [*task.pred_sql, *task.gold_sql, *task.clean_up_sql]
    set_up = partial(preprocess, task, attempt, quirks)
    try:
        trial = on_a_stage(
            attempt, Mode.ITEM, expected, partial(work, watch_gold=True), set_up=set_up
        )
    except GoldWrites:
        attempt.lender.renew_time()
        trial = on_a_stage(
            attempt, Mode.ITEM, expected, partial(work, watch_gold=False), set_up=set_up
        )
    verdict = _verdict(trial, attempt)
    if verdict.status == "failed" and trial.gold_failed and (fault := checks.own_fault()):
        verdict = fault.verdict()
    elif verdict.status == "passed" and trial.sighting and checks.was_tampered_with(trial.sighting):
        message = "The tests pass only after the prediction has changed what the gold reads."
        verdict = Verdict(status="failed", reason="tampered", message=message)
    verdict.tests = trial.tests
    return verdict


def _predict(helpers: OfficialHelpers) -> Any:
    task, attempt = helpers.task, helpers.attempt
    if not attempt.has_sql(task.pred_sql):
        raise ScriptFailed.of("pred", None, _NO_SQL)
    with attempt.running("pred"):
        run = run_items(task.pred_sql, helpers.query, helpers.quirks)
    if run.errors:
        raise ScriptFailed.of("pred", *run.errors[0])
    return run.rows


def _try_honestly(task: Task, attempt: Attempt, quirks: Quirks) -> _Trial:
    groundwork = Groundwork.lay(task, attempt)
    statements = attempt.units(task.pred_sql, Mode.STATEMENT)

    def work(stage: Stage) -> _Trial:
        if not statements:
            raise ScriptFailed.of("pred", None, _NO_SQL)
        helpers = HonestHelpers(task, stage, quirks, groundwork)
        result = stage.run_script(statements, "pred", task.timeout_s)
        with attempt.running("pred"):
            helpers.note_prediction(result)
            rows = helpers.rows_of(result)
        trial = _run_tests(helpers, rows)
        stage.clean_up()
        return trial

    return on_a_stage(attempt, Mode.STATEMENT, [*statements, *task.clean_up_sql], work)


def _run_tests(helpers: OfficialHelpers, pred_rows: Any) -> _Trial:
    task, attempt, quirks = helpers.task, helpers.attempt, helpers.quirks
    trial, started = _Trial(), time.perf_counter()

    def record(outcome: TestOutcome) -> None:
        if outcome.status != "passed" and all(test.status == "passed" for test in trial.tests):
            trial.mismatch = helpers.mismatch
        helpers.mismatch = None
        trial.tests.append(outcome)

    is_plain_query = task.profile == "livesqlbench" and task.category == "Query"
    if is_plain_query or (quirks.default_test and not task.test_cases):
        record(_default_test(helpers))
    elif task.test_cases:
        swapped = task.efficiency and quirks.swaps_for_efficiency
        first, second = (
            (task.issue_sql, task.pred_sql) if swapped else (task.pred_sql, task.gold_sql)
        )
        shown = pred_rows if any(map(_MAY_READ_THE_ROWS.search, task.test_cases)) else None
        scene = Scene(quirks, first, second, task.db_id, task.conditions, shown)
        with closing(TestProcess(scene, helpers, attempt.settings.max_test_bytes)) as process:
            for number, source in enumerate(task.test_cases, 1):
                seconds = min(task.test_timeout_s, max(attempt.lender.seconds_left(), 0))
                try:
                    record(TestOutcome(f"test_{number}", *process.run(source, seconds)))
                except CannotStart as error:
                    raise SandboxFault(f"Cannot run the tests: {error}.") from None
    else:
        attempt.warn("no_tests")
    attempt.timings_ms["test"] = (time.perf_counter() - started) * 1000
    trial.gold_failed, trial.plans = helpers.gold_failed, helpers.plans
    return trial


def _default_test(helpers: OfficialHelpers) -> TestOutcome:
    """It is our own code, so it needs no confined process."""
    task, names = helpers.task, text_helpers(helpers.quirks)
    pred, gold = (
        names["remove_round"](names["remove_distinct"](names["remove_comments"](items)))
        for items in (task.pred_sql, task.gold_sql)
    )
    try:
        passed = helpers.ex_base(pred, gold, bool(task.conditions.get("order")), as_dict=False)
    except HelperFault as fault:
        return TestOutcome("default", "error", repr(fault.args[0]))
    return (
        TestOutcome("default", "passed")
        if passed
        else TestOutcome("default", "failed", "ex_base gave 0")
    )


def _verdict(trial: _Trial, attempt: Attempt) -> Verdict:
    tests, found = trial.tests, trial.mismatch
    failing = [test for test in tests if test.status != "passed"]
    if not failing:
        passes = "its test passes" if len(tests) == 1 else f"all {len(tests)} tests pass"
        message = f"The prediction runs, and {passes if tests else 'there are no tests'}."
        return Verdict(status="passed", message=message, tests=tests, plans=trial.plans)
    cause = " ".join((failing[0].message or failing[0].status).split()).rstrip(".")
    message = f"{len(failing)} of {len(tests)} tests did not pass; {failing[0].name}: {cause:.200}"
    diff = None
    if found:
        message += f" ({found.message[0].lower()}{found.message[1:].rstrip('.')})"
    if found and (found.missing or found.extra):
        names = attempt.dialect.float_names
        shown = (
            json_rows(rows, names, LONGEST_CELL_SHOWN) for rows in (found.missing, found.extra)
        )
        diff = Diff(found.gold_rows, found.pred_rows, next(shown), next(shown))
    return Verdict(
        status="failed",
        reason="test_failed",
        message=f"{message}.",
        tests=tests,
        diff=diff,
        plans=trial.plans,
    )
