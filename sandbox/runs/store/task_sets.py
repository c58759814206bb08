"""Stored task sets."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sandbox.benchmarks.entry import Entry
from sandbox.benchmarks.formats import formats
from sandbox.files.record import id_key, quoted
from sandbox.runs.errors import NotFound
from sandbox.runs.store.database import Database
from sandbox.runs.store.values import now
from sandbox.task_sets.task_set import TaskSet

_ENTRIES = "SELECT entry FROM tasks WHERE task_set_id = ? ORDER BY position"


@dataclass(frozen=True)
class TaskSetInfo:
    id: str
    name: str
    format: str
    size: int
    dialects: dict[str, int]
    created_at: datetime


class TaskSets:
    def __init__(self, database: Database) -> None:
        self._database = database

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
        with self._database.transaction() as transaction:
            if transaction.insert_if_new("task_sets", vars(info)):
                transaction.insert("tasks", _rows(info.id, task_set))
        return self.get(info.id)

    def get(self, task_set_id: str) -> TaskSetInfo:
        for row in self._database.rows("SELECT * FROM task_sets WHERE id = ?", task_set_id):
            return TaskSetInfo(**vars(row))
        raise NotFound(f"There is no task set {quoted(task_set_id)}.")

    def load(self, task_set_id: str) -> TaskSet:
        """A copy to join answers to. The caller closes it."""
        info = self.get(task_set_id)
        entries = (Entry(**row.entry) for row in self._database.stream(_ENTRIES, task_set_id))
        return TaskSet(info.name, formats()[info.format], entries)

    def page(self, task_set_id: str, offset: int, limit: int) -> Sequence[Entry]:
        rows = self._database.rows(f"{_ENTRIES} LIMIT ? OFFSET ?", task_set_id, limit, offset)
        return [Entry(**row.entry) for row in rows]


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
