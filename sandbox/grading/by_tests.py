"""Grade a prediction by a task's test cases."""

from sandbox.grading.attempt import Attempt
from sandbox.grading.task import Task
from sandbox.grading.verdict import Verdict


def grade_by_tests(task: Task, attempt: Attempt) -> Verdict:
    raise NotImplementedError
