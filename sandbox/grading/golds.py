"""A task with several golds: those of equal rank, and curated corrections."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from sandbox.copies.database import Database
from sandbox.grading.task import Task
from sandbox.grading.verdict import Verdict

Judge = Callable[[Task, Database], Verdict]

_ANOTHER_MAY_PASS = ("failed", "gold_error", "gold_timeout")


def against_each(tasks: Iterable[Task], database: Database, judge: Judge) -> Verdict:
    """The first pass, or else the verdict of the first gold that runs."""
    verdicts = []
    for task in tasks:
        verdict = judge(task, database)
        if verdict.status == "passed":
            return verdict
        verdicts.append(verdict)
        if verdict.status not in _ANOTHER_MAY_PASS:
            break
    return next((each for each in verdicts if each.score is not None), verdicts[0])


def against_any_gold(task: Task, database: Database, judge: Judge) -> Verdict:
    """The task's own golds, and then their curated corrections."""
    verdict = judge(task, database)
    if verdict.status == "passed":
        verdict.match_source = "gold"
    elif verdict.status in _ANOTHER_MAY_PASS:
        for sql in task.platinum_sql:
            other = judge(task.with_golds([(sql,)]), database)
            if other.status == "passed":
                message = "The result matches a curated correction of the gold."
                overlap = {name: 1.0 for name in other.metrics if name == "row_f1"}
                metrics = verdict.metrics | overlap
                return replace(other, message=message, match_source="platinum", metrics=metrics)
            if verdict.score is None and other.score is not None:
                verdict = other
    return verdict
