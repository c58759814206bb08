"""Stored runs and their life cycle."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from sqlalchemy import Connection, Engine, Row, func, select

from sandbox.files.record import BadFile, quoted
from sandbox.grading.task import InvalidTask
from sandbox.runs.errors import Conflict, NotFound
from sandbox.runs.options import RunOptions
from sandbox.runs.store import owners
from sandbox.runs.store.database import insert_all
from sandbox.runs.store.schema import answers, now, runs, task_sets
from sandbox.task_sets.task_set import TaskSet

RunStatus = Literal["running", "finished", "cancelled", "interrupted"]

NOT_GRADED = ("sandbox_error", "invalid_task")
"""Verdicts that say nothing about the answer or its task. Resuming tries them again."""

_WITH_TASK_SET = select(runs, task_sets.c.name.label("task_set_name"), task_sets.c.format).join(
    task_sets
)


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
    def __init__(self, engine: Engine, folder: Path) -> None:
        self._engine = engine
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
        with self._engine.begin() as connection:
            connection.execute(runs.insert(), row)
            insert_all(connection, answers, rows)
        return self.get(str(row["id"]))

    def get(self, run_id: str) -> Run:
        with self._engine.connect() as connection:
            return self._describe(connection, _find(connection, run_id))

    def newest(self, offset: int = 0, limit: int = 50) -> list[Run]:
        query = _WITH_TASK_SET.order_by(runs.c.created_at.desc()).offset(offset).limit(limit)
        with self._engine.connect() as connection:
            return [self._describe(connection, row) for row in connection.execute(query).all()]

    def count(self) -> int:
        with self._engine.connect() as connection:
            return connection.execute(select(func.count()).select_from(runs)).scalar_one()

    def data(self, run_id: str) -> list[Path]:
        """The data folders that the run began with."""
        with self._engine.connect() as connection:
            return [Path(folder) for folder in _find(connection, run_id).data]

    def cancel(self, run_id: str) -> Run:
        """Whoever grades it, in any process, stops within a second. The verdicts so far stay."""
        unfinished = runs.update().filter_by(id=run_id).where(runs.c.status != "finished")
        with self._engine.begin() as connection:
            connection.execute(unfinished.values(status="cancelled"))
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
        mine = runs.update().filter_by(id=run_id, owner=token, status="running")
        with self._engine.begin() as connection:
            return bool(connection.execute(mine.values(heartbeat_at=now())).rowcount)

    def _take(self, run_id: str, token: str) -> None:
        with self._engine.begin() as connection:
            row = _find(connection, run_id)
            unchanged = runs.update().filter_by(id=run_id, owner=row.owner)
            take = unchanged.values(
                status="running", owner=token, heartbeat_at=now(), finished_at=None
            )
            taken = owners.is_alive(self._folder, row.owner, row.heartbeat_at)
            if taken or not connection.execute(take).rowcount:
                raise Conflict(f"Run {run_id} is still being graded.")
            again = answers.update().filter_by(run_id=run_id)
            kept = {"run_id", "position", "attempt", "pred_sql"}
            blank = {column.name: None for column in answers.c if column.name not in kept}
            connection.execute(again.where(answers.c.status.in_(NOT_GRADED)).values(blank))
        if row.owner:
            owners.forget(self._folder, row.owner)

    def _release(self, run_id: str, token: str) -> None:
        mine = runs.update().filter_by(id=run_id, owner=token)
        waiting = select(answers.c.position).filter_by(run_id=run_id, status=None).exists()
        with self._engine.begin() as connection:
            connection.execute(mine.filter_by(status="running").values(status="interrupted"))
            connection.execute(mine.where(~waiting).values(status="finished", finished_at=now()))
            connection.execute(mine.values(owner=None))

    def _describe(self, connection: Connection, row: Row[Any]) -> Run:
        by_status = select(answers.c.status, func.count()).filter_by(run_id=row.id)
        counts = dict(iter(connection.execute(by_status.group_by(answers.c.status))))
        fields = row._asdict()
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


def _find(connection: Connection, run_id: str) -> Row[Any]:
    row = connection.execute(_WITH_TASK_SET.where(runs.c.id == run_id)).first()
    if row is None:
        raise NotFound(f"There is no run {quoted(run_id)}.")
    return row


def _profiles(task_set: TaskSet, options: RunOptions) -> list[str]:
    """Also checks that every task can be graded with these options."""
    changes, found = options.changes_tasks, set()
    for entry in task_set:
        try:
            found.add(options.task(entry).profile if changes else entry.fields["profile"])
        except InvalidTask as error:
            raise BadFile(f"{task_set.name}, task {entry.id}: {error}") from None
    return sorted(found)
