"""A test suite: further databases with the same tables, on each of which an answer must pass."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from sandbox.grading.profile import profile_named
from sandbox.grading.task import Task
from sandbox.grading.verdict import Verdict


def goes_on_to_suite(task: Task, verdict: Verdict) -> bool:
    """Rows that are given as a gold hold for one database alone."""
    if (
        verdict.status != "passed"
        or task.db_sql
        or not profile_named(task.profile).uses_test_suites
    ):
        return False
    return all(each.gold_result is None for each in task.each_gold())


async def verdict_on_suite(
    task: Task, first: Verdict, db_ids: Sequence[str], grade: Callable[[Task], Awaitable[Verdict]]
) -> Verdict:
    """The first failure; else the first pass that `strict` disputes; else `first`."""
    verdict, timings = first, dict(first.timings_ms)
    for db_id in db_ids:
        found = await grade(task.model_copy(update={"db_id": db_id}))
        for phase, milliseconds in found.timings_ms.items():
            timings[phase] = timings.get(phase, 0) + milliseconds
        if found.status != "passed" or (_is_undisputed(verdict) and not _is_undisputed(found)):
            place = f"On {db_id}, {found.message[0].lower()}{found.message[1:]}"
            verdict = replace(found, message=place, warnings=first.warnings)
        if found.status != "passed":
            break
    return replace(verdict, timings_ms=timings)


def _is_undisputed(verdict: Verdict) -> bool:
    return verdict.strict is None or verdict.strict.status == "passed"
