"""The one way from a task to its verdict."""

from sandbox.grading.attempt import Attempt
from sandbox.grading.by_comparison import grade_by_comparison
from sandbox.grading.by_tests import grade_by_tests
from sandbox.grading.task import Task
from sandbox.grading.verdict import Verdict


def grade(task: Task, attempt: Attempt) -> Verdict:
    if task.external_data:
        attempt.warn("external_data_ignored")
    judge = grade_by_tests if task.runs_tests else grade_by_comparison
    return completed(judge(task, attempt), task, attempt)


def completed(verdict: Verdict, task: Task, attempt: Attempt) -> Verdict:
    verdict.id = task.id
    verdict.profile = task.profile
    verdict.warnings = attempt.warnings
    verdict.timings_ms = attempt.timings_ms
    return verdict
