"""Stored task sets."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Engine, exc, select

from sandbox.benchmarks.entry import Entry
from sandbox.benchmarks.formats import formats
from sandbox.files.record import id_key, quoted
from sandbox.runs.errors import NotFound
from sandbox.runs.store.database import insert_all
from sandbox.runs.store.schema import now, task_sets, tasks
from sandbox.task_sets.task_set import TaskSet

_PAGE = 500


@dataclass(frozen=True)
class TaskSetInfo:
    id: str
    name: str
    format: str
    size: int
    dialects: dict[str, int]
    created_at: datetime


class TaskSets:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def save(self, task_set: TaskSet) -> TaskSetInfo:
        """The same tasks under the same name are stored once, and keep their id."""
        digest = hashlib.sha256(json.dumps([task_set.name, task_set.format.name]).encode())
        for entry in task_set:
            digest.update(json.dumps(vars(entry)).encode())
        info = TaskSetInfo(
            id=digest.hexdigest()[:16],
            name=task_set.name,
            format=task_set.format.name,
            size=len(task_set),
            dialects=task_set.dialects(),
            created_at=now(),
        )
        with suppress(NotFound):
            return self.get(info.id)
        with suppress(exc.IntegrityError), self._engine.begin() as connection:  # saved meanwhile
            connection.execute(task_sets.insert(), vars(info))
            insert_all(connection, tasks, _rows(info.id, task_set))
        return self.get(info.id)

    def get(self, task_set_id: str) -> TaskSetInfo:
        with self._engine.connect() as connection:
            row = connection.execute(select(task_sets).filter_by(id=task_set_id)).first()
        if row is None:
            raise NotFound(f"There is no task set {quoted(task_set_id)}.")
        return TaskSetInfo(**row._asdict())

    def load(self, task_set_id: str) -> TaskSet:
        """A copy to join answers to. The caller closes it."""
        info = self.get(task_set_id)
        return TaskSet(info.name, formats()[info.format], self._entries(task_set_id))

    def page(self, task_set_id: str, offset: int, limit: int) -> Sequence[Entry]:
        query = select(tasks.c.entry).filter_by(task_set_id=task_set_id).order_by(tasks.c.position)
        with self._engine.connect() as connection:
            found = connection.scalars(query.offset(offset).limit(limit))
            return [Entry(**entry) for entry in found]

    def _entries(self, task_set_id: str) -> Iterator[Entry]:
        query = select(tasks.c.entry).filter_by(task_set_id=task_set_id)
        with self._engine.connect() as connection:
            for entry in connection.execution_options(yield_per=_PAGE).scalars(query):
                yield Entry(**entry)


def _rows(task_set_id: str, task_set: TaskSet) -> Iterator[dict[str, Any]]:
    repeats = Counter(dict.fromkeys(task_set.repeated_ids(), 0))
    for entry in task_set:
        key = id_key(entry.id)
        yield {
            "task_set_id": task_set_id,
            "position": entry.position,
            "key": key,
            "identity": task_set.format.identity(entry),
            "occurrence": repeats[key],
            "dialect": entry.dialect,
            "db_id": entry.db_id,
            "difficulty": entry.difficulty,
            "category": entry.category,
            "question": entry.question,
            "entry": entry,
        }
        if key in repeats:
            repeats[key] += 1
