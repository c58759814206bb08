"""A person's decisions on whether a failing answer is an alternative gold."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any

from sandbox.benchmarks.base import as_script
from sandbox.benchmarks.bird import identity_of_question
from sandbox.benchmarks.entry import Entry
from sandbox.benchmarks.formats import formats
from sandbox.benchmarks.motherduck import Correction
from sandbox.files.record import id_key
from sandbox.runs.errors import Conflict
from sandbox.runs.store.database import Database
from sandbox.runs.store.runs import Run
from sandbox.runs.store.values import now
from sandbox.runs.store.verdicts import Filter, Item, Verdicts

TO_REVIEW = Filter(status=["failed"], reviewed=False)
TaskId = str | int | float

_KEY = "identity, db_id, sql_digest"
_ABOUT_TASK = "identity = ? AND db_id IN (?, '')"


@dataclass(frozen=True, kw_only=True)
class Review:
    identity: str
    task_id: TaskId
    db_id: str = ""
    dialect: str | None = None
    accepted: bool
    sql: str | None = None
    result: str | None = None
    """A sample of the SQL's rows, as text."""
    reason: str | None = None
    reviewer: str | None = None
    run_id: str | None = None
    created_at: datetime = field(default_factory=now)


class Reviews:
    """Decisions belong to tasks, so they hold in every run of those tasks."""

    def __init__(self, database: Database, verdicts: Verdicts) -> None:
        self._database = database
        self._verdicts = verdicts

    def queue(self, run_id: str, limit: int = 20) -> list[Item]:
        """Failed answers to tasks that nobody has reviewed; first, those that a model approved."""
        items: list[Item] = []
        for approved in (True, False):
            where = TO_REVIEW.model_copy(update={"model_approved": approved})
            items += self._verdicts.page(run_id, where, limit=limit - len(items))
        return items

    def decide(
        self,
        run: Run,
        item: Item,
        *,
        accepted: bool,
        reason: str | None = None,
        reviewer: str | None = None,
        result: str | None = None,
    ) -> Review:
        """Replaces an earlier decision on the same SQL. No run's score changes."""
        if accepted and not item.pred_sql:
            raise Conflict("An answer with no SQL cannot be a gold.")
        review = Review(
            identity=formats()[run.format].identity(item.entry),
            task_id=item.entry.id,
            db_id=item.entry.db_id,
            dialect=item.entry.dialect,
            accepted=accepted,
            sql=as_script(item.pred_sql),
            result=result,
            reason=reason,
            reviewer=reviewer,
            run_id=run.id,
        )
        with self._database.transaction() as transaction:
            transaction.upsert("reviews", _row(review), _KEY)
        return review

    def of(self, run: Run, entry: Entry) -> list[Review]:
        return self._select(_ABOUT_TASK, *_task_key(run, entry))

    def reopen(self, run: Run, entry: Entry) -> None:
        """Forget every decision on the task, which puts it back in the queue."""
        self._database.execute(f"DELETE FROM reviews WHERE {_ABOUT_TASK}", *_task_key(run, entry))

    def export_platinum(
        self, task_set_id: str | None = None
    ) -> tuple[list[dict[str, Any]], list[TaskId]]:
        """The content of `platinum_answers.json` and of `platinum_reviewed.json`."""
        in_set = "identity IN (SELECT identity FROM tasks WHERE task_set_id = ?)"
        decisions = self._select(in_set, task_set_id) if task_set_id else self._select("TRUE")
        corrections = [
            {
                "question_id": review.task_id,
                "db_id": review.db_id,
                "platinum_sql": review.sql,
                "platinum_result": review.result or "",
                "reason": review.reason or "",
            }
            for review in decisions
            if review.accepted
        ]
        ids = {id_key(review.task_id): review.task_id for review in decisions}
        return corrections, list(ids.values())

    def import_platinum(
        self,
        corrections: Iterable[Correction] = (),
        reviewed: Iterable[TaskId] = (),
        task_set_id: str | None = None,
    ) -> int:
        """An id is that task set's if it has one like it, else BIRD's, as in the published files.

        All or nothing. Decisions that are already here stand. Returns how many were new.
        """
        known = "SELECT key, identity FROM tasks WHERE task_set_id = ? ORDER BY position"
        identities = {row.key: row.identity for row in self._database.rows(known, task_set_id)}
        stored = self._database.rows(f"SELECT {_KEY} FROM reviews")
        present = {(row.identity, row.db_id, row.sql_digest) for row in stored}
        seen = {identity for identity, _, _ in present}

        def identity(task_id: TaskId) -> str:
            return str(identities.get(id_key(task_id)) or identity_of_question(task_id))

        new = []
        for each in corrections:
            review = Review(
                identity=identity(each.question_id),
                task_id=each.question_id,
                db_id=each.db_id,
                accepted=True,
                sql=each.platinum_sql,
                result=each.platinum_result,
                reason=each.reason,
            )
            row = _row(review)
            if (key := (review.identity, review.db_id, row["sql_digest"])) not in present:
                present.add(key)
                seen.add(review.identity)
                new.append(row)
        for task_id in reviewed:
            if identity(task_id) not in seen:
                seen.add(identity(task_id))
                new.append(
                    _row(Review(identity=identity(task_id), task_id=task_id, accepted=False))
                )
        with self._database.transaction() as transaction:
            return sum(transaction.insert_if_new("reviews", row) for row in new)

    def _select(self, condition: str, *values: Any) -> list[Review]:
        columns = ", ".join(each.name for each in fields(Review))
        query = f"SELECT {columns} FROM reviews WHERE {condition} ORDER BY created_at"
        return [Review(**vars(row)) for row in self._database.rows(query, *values)]


def _task_key(run: Run, entry: Entry) -> tuple[str, str]:
    return formats()[run.format].identity(entry), entry.db_id


def _row(review: Review) -> dict[str, Any]:
    digest = hashlib.sha256(json.dumps(review.sql).encode()).hexdigest()[:32]
    return {**vars(review), "sql_digest": digest}
