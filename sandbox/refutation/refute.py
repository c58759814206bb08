"""The one way from an answer that passed to its refutation."""

from collections.abc import Sequence
from typing import NamedTuple

from dialects.analysis import Variation
from dialects.errors import SqlError
from sandbox.copies.database import Database
from sandbox.copies.outcome import ScriptFailed
from sandbox.grading.grade import grade
from sandbox.grading.profile import profile_named
from sandbox.grading.task import Task
from sandbox.grading.verdict import Refutation
from sandbox.refutation import Skipped
from sandbox.refutation.deadline import Deadline

_SHORTEST_SEARCH_S = 30


class Found(NamedTuple):
    refutation: Refutation
    number: int | None = None
    """Of the instance that refuted it, which is worth trying first on the gold's other answers."""
    additions: Sequence[list[str]] = ()
    """If asked for: scripts that may add rows like the counterexample's to the task's database."""


def why_not(task: Task) -> str | None:
    """Why no answer to the task can be refuted, as far as that is known without its database."""
    if task.runs_tests:
        return "the task is judged by tests"
    if len(task.dialects) > 1:
        return "the gold runs on another engine"
    if profile_named(task.profile).as_options(task) is None:
        return f"the profile {task.profile} is not handled"
    return None


def refute(
    task: Task, database: Database, first: Sequence[int] = (), *, with_additions: bool = False
) -> Found:
    """An answer that matches several golds is refuted only if it differs from each."""
    if reason := why_not(task):
        return Found(Refutation("skipped", reason=reason))
    tasks = _matched_golds(task, database)
    if any(each.gold_result is not None for each in tasks):
        return Found(Refutation("skipped", reason="the gold is given as rows"))
    deadline = Deadline(_seconds(task, database))
    refuted = []
    for each in tasks:
        found = _against_one_gold(each, database, deadline, first, with_additions)
        if found.refutation.status != "refuted":
            return found
        refuted.append(found)
    return refuted[0]


def can_be_searched(task: Task, database: Database) -> bool:
    """Whether each gold that the answer matches can be searched against itself.

    That gets half the time, so that a search which is slow anyway is not put down to the answer.
    """
    deadline = Deadline(_seconds(task, database) / 2)
    return all(
        each.gold_result is None
        and _against_one_gold(each, database, deadline, itself=True).refutation.status != "skipped"
        for each in _matched_golds(task, database)
    )


def _matched_golds(task: Task, database: Database) -> list[Task]:
    corrections = (task.with_golds([(sql,)]) for sql in task.platinum_sql)
    tasks = [e.model_copy(update={"platinum_sql": ()}) for e in (*task.each_gold(), *corrections)]
    if len(tasks) == 1:
        return tasks
    return [each for each in tasks if grade(each, database).status == "passed"] or tasks


def _seconds(task: Task, database: Database) -> float:
    return min(max(task.timeout_s, _SHORTEST_SEARCH_S), database.settings.max_task_s)


def _against_one_gold(
    task: Task,
    database: Database,
    deadline: Deadline,
    first: Sequence[int] = (),
    with_additions: bool = False,
    *,
    itself: bool = False,
) -> Found:
    # These need sqlglot, which takes long to import.
    from sandbox.refutation.search import Search
    from sandbox.refutation.statements import Side

    options, search = profile_named(task.profile).as_options(task), None
    assert options is not None
    try:
        gold = Side("the gold", database.statements(task.gold_sql), database.dialect)
        answer = gold.statements if itself else database.statements(task.pred_sql)
        pred = Side("the answer", answer, database.dialect)
        if gold.writes != pred.writes:
            raise Skipped("only one of the two sides writes")
        if gold.spelling == pred.spelling and not itself:
            return Found(Refutation("survived"))
        unsteady = Variation.CHANCE if task.now else Variation.CLOCK | Variation.CHANCE
        for side in (gold, pred):
            causes = (
                c for sql in side.statements for c in database.volatility.causes(sql).values()
            )
            if any(cause & unsteady for cause in causes):
                raise Skipped(f"{side.title} may depend on the clock or on chance")
        search = Search(task, database, (gold, pred), deadline)
        refutation = search.run(options, first)
        return Found(refutation, search.refuted_by, search.additions() if with_additions else ())
    except Skipped as skipped:
        reason = str(skipped)
    except (SqlError, ScriptFailed) as error:
        reason = f"the engine refused a step of the search: {error!s:.300}"
    return Found(Refutation("skipped", search.tried if search else 0, reason))
