"""Stored runs and their life cycle."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from sandbox.files.record import BadFile, quoted
from sandbox.grading.task import InvalidTask
from sandbox.runs.errors import Conflict, NotFound
from sandbox.runs.options import RunOptions
from sandbox.runs.store import owners
from sandbox.runs.store.database import Database, Transaction, markers
from sandbox.runs.store.values import Row, now
from sandbox.task_sets.task_set import TaskSet

RunStatus = Literal["running", "finished", "cancelled", "interrupted"]

NOT_GRADED = ("sandbox_error", "invalid_task")
"""Verdicts that say nothing about the answer or its task. Resuming tries them again."""

_WITH_TASK_SET = """
    SELECT runs.*, task_sets.name AS task_set_name, task_sets.format
    FROM runs JOIN task_sets ON task_sets.id = runs.task_set_id"""
_FORGET_UNGRADED = f"""
    UPDATE answers SET status = NULL, reason = NULL, score = NULL, strict_status = NULL,
        match_source = NULL, empty_gold = NULL, metrics = NULL, graded_at = NULL, verdict = NULL
    WHERE run_id = ? AND status IN ({markers(NOT_GRADED)})"""


@dataclass(frozen=True)
class Run:
    id: str
    name: str
    status: RunStatus
    task_set_id: str
    task_set_name: str
    format: str
    profiles: list[str]
    has_platinum: bool
    options: RunOptions
    notes: list[str]
    pairing: list[str]
    """How each file's answers were paired with the tasks."""
    tasks: int
    attempts: int
    """Answers a task."""
    answers: int
    done: int
    """Answers that have a verdict."""
    passed: int
    not_graded: int
    created_at: datetime
    finished_at: datetime | None


class Runs:
    def __init__(self, database: Database, folder: Path) -> None:
        self._database = database
        self._folder = folder

    def create(
        self,
        name: str,
        task_set_id: str,
        answered: TaskSet,
        options: RunOptions,
        data: Sequence[Path] = (),
    ) -> Run:
        """A run of the visible tasks of `answered`, which waits to be claimed. Raises BadFile."""
        row = {
            "id": secrets.token_hex(4),
            "name": name,
            "task_set_id": task_set_id,
            "status": "interrupted",
            "tasks": len(answered),
            "attempts": answered.attempts(),
            "profiles": _profiles(answered, options),
            "has_platinum": any(entry.fields.get("platinum_sql") for entry in answered),
            "options": {**options.model_dump(exclude_defaults=True), "pairing": answered.pairing},
            "data": [str(folder) for folder in data],
            "notes": answered.notes,
            "created_at": now(),
        }
        rows = (
            {"run_id": row["id"], "position": a.position, "attempt": a.attempt, "pred_sql": a.sql}
            for a in answered.answers()
        )
        with self._database.transaction() as transaction:
            transaction.insert("runs", [row])
            transaction.insert("answers", rows)
        return self.get(str(row["id"]))

    def get(self, run_id: str) -> Run:
        with self._database.transaction() as transaction:
            return self._describe(transaction, _find(transaction, run_id))

    def newest(self, offset: int = 0, limit: int = 50) -> list[Run]:
        query = f"{_WITH_TASK_SET} ORDER BY runs.created_at DESC LIMIT ? OFFSET ?"
        with self._database.transaction() as transaction:
            rows = transaction.rows(query, limit, offset)
            return [self._describe(transaction, row) for row in rows]

    def count(self) -> int:
        return int(self._database.rows("SELECT count(*) AS count FROM runs")[0].count)

    def data(self, run_id: str) -> list[Path]:
        """The data folders that the run began with."""
        with self._database.transaction() as transaction:
            return [Path(folder) for folder in _find(transaction, run_id).data]

    def cancel(self, run_id: str) -> Run:
        """Whoever grades it, in any process, stops within a second. The verdicts so far stay."""
        cancel = "UPDATE runs SET status = 'cancelled' WHERE id = ? AND status <> 'finished'"
        self._database.execute(cancel, run_id)
        run = self.get(run_id)
        if run.status == "finished":
            raise Conflict(f"Run {run_id} has already finished.")
        return run

    @contextmanager
    def claim(self, run_id: str) -> Iterator[str]:
        """The sole right to grade a run, as a token for `renew`. Raises Conflict."""
        owner = owners.Owner(self._folder)
        try:
            self._take(run_id, owner.token)
            try:
                yield owner.token
            finally:
                self._release(run_id, owner.token)
        finally:
            owner.close()

    def renew(self, run_id: str, token: str) -> bool:
        """False once the run is cancelled, or has been taken for dead and resumed elsewhere."""
        renew = "UPDATE runs SET heartbeat_at = ? WHERE id = ? AND owner = ? AND status = 'running'"
        return bool(self._database.execute(renew, now(), run_id, token))

    def _take(self, run_id: str, token: str) -> None:
        take = """
            UPDATE runs SET status = 'running', owner = ?, heartbeat_at = ?, finished_at = NULL
            WHERE id = ? AND coalesce(owner, '') = ?"""
        with self._database.transaction() as transaction:
            row = _find(transaction, run_id)
            taken = owners.is_alive(self._folder, row.owner, row.heartbeat_at)
            if taken or not transaction.execute(take, token, now(), run_id, row.owner or ""):
                raise Conflict(f"Run {run_id} is still being graded.")
            transaction.execute(_FORGET_UNGRADED, run_id, *NOT_GRADED)
        if row.owner:
            owners.forget(self._folder, row.owner)

    def _release(self, run_id: str, token: str) -> None:
        finish = """
            UPDATE runs SET status = 'finished', finished_at = ? WHERE id = ? AND owner = ?
            AND NOT EXISTS (SELECT 1 FROM answers WHERE run_id = runs.id AND status IS NULL)"""
        leave = """
            UPDATE runs SET owner = NULL,
                status = CASE status WHEN 'running' THEN 'interrupted' ELSE status END
            WHERE id = ? AND owner = ?"""
        with self._database.transaction() as transaction:
            transaction.execute(finish, now(), run_id, token)
            transaction.execute(leave, run_id, token)

    def _describe(self, transaction: Transaction, row: Row) -> Run:
        by_status = "SELECT status, count(*) AS count FROM answers WHERE run_id = ? GROUP BY status"
        counts = {each.status: each.count for each in transaction.rows(by_status, row.id)}
        fields = dict(vars(row))
        owner, heartbeat_at, _ = map(fields.pop, ("owner", "heartbeat_at", "data"))
        if row.status == "running" and not owners.is_alive(self._folder, owner, heartbeat_at):
            fields["status"] = "interrupted"
        return Run(
            **{**fields, "options": RunOptions(**row.options)},
            pairing=row.options.get("pairing", []),
            answers=sum(counts.values()),
            done=sum(counts.values()) - counts.get(None, 0),
            passed=counts.get("passed", 0),
            not_graded=sum(counts.get(status, 0) for status in NOT_GRADED),
        )


def _find(transaction: Transaction, run_id: str) -> Row:
    for row in transaction.rows(f"{_WITH_TASK_SET} WHERE runs.id = ?", run_id):
        return row
    raise NotFound(f"There is no run {quoted(run_id)}.")


def _profiles(task_set: TaskSet, options: RunOptions) -> list[str]:
    """Also checks that every task can be graded with these options."""
    changes, found = options.changes_tasks, set()
    for entry in task_set:
        try:
            found.add(options.task(entry).profile if changes else entry.fields["profile"])
        except InvalidTask as error:
            raise BadFile(f"{task_set.name}, task {entry.id}: {error}") from None
    return sorted(found)
