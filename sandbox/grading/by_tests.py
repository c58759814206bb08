"""Judges a prediction by a task's test cases and checks."""

import warnings
from dataclasses import replace

from dialects.base import Mode
from sandbox.copies.database import Database
from sandbox.copies.outcome import ScriptFailed
from sandbox.grading.checks import run_checks
from sandbox.grading.protocol.tampering import gold_fault, was_tampered_with
from sandbox.grading.protocol.trial import Trial, run_trial, uses_default_test
from sandbox.grading.strict import judge_strictly
from sandbox.grading.task import Task
from sandbox.grading.verdict import Verdict
from sandbox.testcases.child import TASKS_FAULTS
from sandbox.testcases.quirks import Quirks


def judge_by_tests(task: Task, database: Database, quirks: Quirks) -> Verdict:
    if not (task.has_tests or database.dialect.has_sql(task.gold_sql)):
        message = "The task has neither test cases nor gold SQL to judge by."
        return Verdict(status="setup_error", message=message)
    has_python = task.test_cases or uses_default_test(task, quirks)
    if not (has_python or task.checks):
        database.notes.warn("no_tests")
        return judge_strictly(task, database)
    if quirks.honest and (fault := _compile_fault(task)):
        return fault
    if not quirks.honest:
        setup = database.setup._replace(mode=Mode.ITEM, on_error="go on")
        database = database.with_setup(
            setup._replace(on_error="stop") if quirks.stops_at_error else setup
        )
    trial = run_trial(task, database, quirks) if has_python else Trial()
    if trial.passed and trial.was_capped and task.pred_sql != task.gold_sql:
        trial, quirks = _on_whole_results(trial, task, database, quirks)
    if task.checks:
        answer = database.run(task.pred_script(database.setup.mode)).checked()
        trial.tests += run_checks(task, database, answer)
    verdict = verdict_of_trial(trial, database, quirks)
    if verdict.status == "failed" and trial.gold_failed:
        if error := gold_fault(task, database, quirks):
            verdict = Verdict.of_error(error)
    elif verdict.status == "passed" and was_tampered_with(trial, task, database, quirks):
        message = "The tests pass only after the prediction has changed what the gold reads."
        verdict = Verdict(status="failed", reason="tampered", message=message)
    verdict.tests = trial.tests
    return verdict


def verdict_of_trial(trial: Trial, database: Database, quirks: Quirks) -> Verdict:
    tests, found = trial.tests, trial.mismatch
    failing = [test for test in tests if test.status != "passed"]
    if not failing:
        passes = "its test passes" if len(tests) == 1 else f"all {len(tests)} tests pass"
        message = f"The prediction runs, and {passes}."
        return Verdict(status="passed", message=message, tests=tests, plans=trial.plans)
    if trial.fault:
        return trial.fault
    if quirks.honest and (broken := [test for test in failing if test.message in TASKS_FAULTS]):
        return _broken_test(broken[0].name, str(broken[0].message))
    cause = " ".join((failing[0].message or failing[0].status).split()).rstrip(".")
    message = f"{len(failing)} of {len(tests)} tests did not pass; {failing[0].name}: {cause:.200}"
    if found:
        message += f" ({found.message[0].lower()}{found.message[1:].rstrip('.')})"
    has_rows = found and (found.missing or found.extra)
    return Verdict(
        status="failed",
        reason="test_failed",
        message=f"{message}.",
        tests=tests,
        diff=found.verdict(database.dialect).diff if found and has_rows else None,
        plans=trial.plans,
    )


def _on_whole_results(
    capped: Trial, task: Task, database: Database, quirks: Quirks
) -> tuple[Trial, Quirks]:
    """The cap may have hidden a difference. Tests that fail the gold without it rest on it."""
    whole = replace(quirks, row_cap=None)

    def passes(answer: tuple[str, ...]) -> Trial | None:
        try:
            return run_trial(task.model_copy(update={"pred_sql": answer}), database, whole)
        except ScriptFailed:
            return None

    trial = passes(task.pred_sql)
    if trial and trial.passed:
        return trial, whole
    if not ((own := passes(task.gold_sql)) and own.passed):
        return capped, quirks
    return trial or run_trial(task, database, whole), whole


def _compile_fault(task: Task) -> Verdict | None:
    for number, source in enumerate(task.test_cases, 1):
        try:
            with warnings.catch_warnings(action="ignore"):
                compile(source, f"test_{number}", "exec", dont_inherit=True)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            return _broken_test(f"test_{number}", f"it does not compile: {error}")
    return None


def _broken_test(name: str, cause: str) -> Verdict:
    return Verdict(status="setup_error", message=f"The task's {name} is at fault, as {cause:.300}.")
