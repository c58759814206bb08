"""A person's decisions on whether a failing answer is an alternative gold."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sqlalchemy import Engine, select

from sandbox.benchmarks.base import as_script
from sandbox.benchmarks.bird import identity_of_question
from sandbox.benchmarks.entry import Entry
from sandbox.benchmarks.formats import formats
from sandbox.benchmarks.motherduck import Correction
from sandbox.files.record import id_key
from sandbox.runs.errors import Conflict
from sandbox.runs.store.database import replace_row
from sandbox.runs.store.runs import Run
from sandbox.runs.store.schema import now, reviews, tasks
from sandbox.runs.store.verdicts import Filter, Item, Verdicts

TO_REVIEW = Filter(status=["failed"], reviewed=False)
TaskId = str | int | float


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

    def __init__(self, engine: Engine, verdicts: Verdicts) -> None:
        self._engine = engine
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
        with self._engine.begin() as connection:
            replace_row(connection, reviews, _row(review))
        return review

    def of(self, run: Run, entry: Entry) -> list[Review]:
        return self._select(*_about(run, entry))

    def reopen(self, run: Run, entry: Entry) -> None:
        """Forget every decision on the task, which puts it back in the queue."""
        with self._engine.begin() as connection:
            connection.execute(reviews.delete().where(*_about(run, entry)))

    def export_platinum(
        self, task_set_id: str | None = None
    ) -> tuple[list[dict[str, Any]], list[TaskId]]:
        """The content of `platinum_answers.json` and of `platinum_reviewed.json`."""
        in_set = reviews.c.identity.in_(select(tasks.c.identity).filter_by(task_set_id=task_set_id))
        decisions = self._select(in_set) if task_set_id else self._select()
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
        known = select(tasks.c.key, tasks.c.identity).filter_by(task_set_id=task_set_id)
        with self._engine.connect() as connection:
            identities = dict(iter(connection.execute(known)))
            present = {tuple(row) for row in connection.execute(select(*reviews.primary_key))}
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
        if new:
            with self._engine.begin() as connection:
                connection.execute(reviews.insert(), new)
        return len(new)

    def _select(self, *conditions: Any) -> list[Review]:
        columns = [column for column in reviews.c if column.name != "sql_digest"]
        query = select(*columns).where(*conditions).order_by(reviews.c.created_at)
        with self._engine.connect() as connection:
            return [Review(**row._asdict()) for row in connection.execute(query)]


def _about(run: Run, entry: Entry) -> tuple[Any, ...]:
    identity = formats()[run.format].identity(entry)
    return reviews.c.identity == identity, reviews.c.db_id.in_([entry.db_id, ""])


def _row(review: Review) -> dict[str, Any]:
    digest = hashlib.sha256(json.dumps(review.sql).encode()).hexdigest()[:32]
    return {**vars(review), "sql_digest": digest}
