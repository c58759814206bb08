"""The one way from a task to its verdict."""

import re

from sandbox.copies.database import Database
from sandbox.copies.outcome import ScriptFailed
from sandbox.grading.profile import profile_named
from sandbox.grading.task import Task
from sandbox.grading.verdict import Verdict

_FENCE = re.compile(r"```|^\s*~~~", re.M)


def grade(task: Task, database: Database) -> Verdict:
    if task.external_data:
        database.notes.warn("external_data_ignored")
    try:
        verdict = profile_named(task.profile).judge(task, database)
    except ScriptFailed as failure:
        verdict = Verdict.of_error(failure.error)
    if verdict.error and verdict.status == "pred_error" and any(map(_FENCE.search, task.pred_sql)):
        hint = "it has a Markdown fence, so send only the SQL inside that"
        verdict.message = f"{verdict.message.removesuffix('.')}; {hint}."
    return completed(verdict, task, database)


def completed(verdict: Verdict, task: Task, database: Database) -> Verdict:
    verdict.id = task.id
    verdict.profile = task.profile
    # Shared, not copied: the clean-up runs after this, and may add to them.
    verdict.warnings = database.notes.warnings
    verdict.timings_ms = database.notes.timings_ms
    return verdict
