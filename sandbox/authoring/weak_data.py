"""Finds a mutant of the gold that only the task's own rows let pass, and rows that expose it."""

import time
from typing import NamedTuple

from sandbox.authoring.mutants import Mutant, mutants_of
from sandbox.copies.database import Database
from sandbox.grading.grade import grade
from sandbox.grading.task import Task
from sandbox.grading.verdict import Refutation
from sandbox.refutation.refute import refute, why_not

_SEARCHES = 4
"""For one mutant. Not each counterexample still shows a difference among the task's own rows."""


class Gap(NamedTuple):
    mutant: Mutant
    counterexample: Refutation
    add_sql: list[str] | None = None
    """After it the gold still passes, and the mutant does not."""


def find_gap(task: Task, database: Database, mutant_timeout_s: float) -> Gap | None:
    """One that has rows to add, if any has. Raises `ScriptFailed` if the set-up fails."""
    if why_not(task) or not task.gold_sql:
        return None
    due, without_rows = time.monotonic() + database.settings.max_task_s, None
    for mutant in mutants_of(task.gold_sql, database):
        answered = task.model_copy(update={"pred_sql": mutant.sql})
        limits = {"timeout_s": mutant_timeout_s, "gold_timeout_s": task.gold_timeout}
        if _status(answered.model_copy(update=limits), database) == "passed":
            gap = _gap_of(mutant, answered, database)
            if gap and gap.add_sql:
                return gap
            without_rows = without_rows or gap
        if time.monotonic() > due:
            break
    return without_rows


def _gap_of(mutant: Mutant, task: Task, database: Database) -> Gap | None:
    gap = None
    for seed in (task.seed, *(f"{task.seed} {n}" for n in range(1, _SEARCHES))):
        found = refute(task.model_copy(update={"seed": seed}), database, with_additions=True)
        if found.refutation.status != "refuted":
            break
        for script in found.additions:
            if _exposes(script, task, database):
                return Gap(mutant, found.refutation, script)
        gap = gap or Gap(mutant, found.refutation)
    return gap


def _exposes(script: list[str], task: Task, database: Database) -> bool:
    richer = database.with_setup(database.setup._replace(sql=(*database.setup.sql, *script)))
    own = task.model_copy(update={"pred_sql": task.gold_sql})
    return _status(task, richer) in ("failed", "pred_error") and _status(own, richer) == "passed"


def _status(task: Task, database: Database) -> str:
    with database.notes.apart():
        return grade(task, database).status
