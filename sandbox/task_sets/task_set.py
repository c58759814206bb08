"""A benchmark's tasks and their answers, held in a temporary file so that size costs no memory."""

import hashlib
import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Self

from sandbox.benchmarks.base import Format
from sandbox.benchmarks.entry import Answer, Entry
from sandbox.files.record import id_key

_SCHEMA = """
CREATE TABLE tasks (position INTEGER PRIMARY KEY, key, db_id, dialect, stratum, kept, entry);
CREATE INDEX tasks_by_key ON tasks (key);
-- Without its type, `position` could not be looked up by the tasks' own.
CREATE TABLE answers (position INTEGER, file, attempt, sql, PRIMARY KEY (position, file, attempt));
"""


class Match(NamedTuple):
    position: int
    key: str
    db_id: str


class TaskSet:
    """Iterates over its tasks in the file's order. One thread at a time may use it."""

    def __init__(self, name: str, format: Format, entries: Iterable[Entry] = ()) -> None:
        self.name = name
        self.format = format
        self.dialect_origin = "the records"
        self.notes: list[str] = []
        """What the user should hear before grading starts."""
        self.pairing: list[str] = []
        """How the answers of each file were paired with the tasks."""
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.executescript(_SCHEMA)
        for entry in entries:
            self.put(entry)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    def __len__(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM tasks WHERE kept").fetchone()[0])

    def __iter__(self) -> Iterator[Entry]:
        for (entry,) in self._db.execute("SELECT entry FROM tasks WHERE kept ORDER BY position"):
            yield Entry(**json.loads(entry))

    def __getitem__(self, position: int) -> Entry:
        query = "SELECT entry FROM tasks WHERE position = ?"
        return Entry(**json.loads(self._db.execute(query, (position,)).fetchone()[0]))

    @property
    def has_own_ids(self) -> bool:
        """Otherwise the tasks' positions stand in for them."""
        return next(self.of_file()).has_own_id

    def size_of_file(self) -> int:
        """How many tasks there are, with those that are hidden."""
        return int(self._db.execute("SELECT count(*) FROM tasks").fetchone()[0])

    def of_file(self) -> Iterator[Entry]:
        """Every task, hidden or not."""
        for (entry,) in self._db.execute("SELECT entry FROM tasks ORDER BY position"):
            yield Entry(**json.loads(entry))

    def put(self, entry: Entry) -> None:
        """Add a task, or replace the one at its position."""
        stratum = [entry.dialect, entry.difficulty or entry.category, entry.db_id]
        labels = map(json.dumps, (id_key(entry.id), entry.db_id))
        self._db.execute(
            "INSERT OR REPLACE INTO tasks VALUES (?, ?, ?, ?, ?, 1, ?)",
            (entry.position, *labels, entry.dialect, json.dumps(stratum), json.dumps(vars(entry))),
        )

    def with_id(self, identifier: object) -> list[Match]:
        return self._matches("key", json.dumps(id_key(identifier)))

    def at(self, position: int) -> list[Match]:
        return self._matches("position", position)

    def _matches(self, column: str, value: object) -> list[Match]:
        query = f"SELECT position, key, db_id FROM tasks WHERE {column} = ? LIMIT 100"
        rows = self._db.execute(query, (value,))
        return [Match(position, json.loads(key), json.loads(db)) for position, key, db in rows]

    def repeated_ids(self) -> Iterator[str]:
        query = "SELECT key FROM tasks GROUP BY key HAVING count(*) > 1 ORDER BY min(position)"
        return (json.loads(key) for (key,) in self._db.execute(query))

    def dialects(self) -> dict[str, int]:
        query = "SELECT dialect, count(*) FROM tasks WHERE kept GROUP BY 1 ORDER BY min(position)"
        return dict(self._db.execute(query))

    def databases(self) -> list[tuple[str, str, int]]:
        """Each dialect and db_id, with its number of tasks."""
        query = "SELECT dialect, db_id, count(*) FROM tasks WHERE kept GROUP BY 1, 2"
        return [(dialect, json.loads(db), count) for dialect, db, count in self._db.execute(query)]

    def keep_dialect(self, dialect: str) -> None:
        """Hide the other tasks. Their ids stay known, so their answers are no fault."""
        self._db.execute("UPDATE tasks SET kept = 0 WHERE dialect != ?", (dialect,))

    def keep(self, positions: Iterable[int]) -> None:
        """Hide the other tasks."""
        query = "UPDATE tasks SET kept = 0 WHERE position NOT IN (SELECT value FROM json_each(?))"
        self._db.execute(query, (json.dumps(list(positions)),))

    def keep_sample(self, size: int, seed: int) -> None:
        """Keep `size` tasks, in proportion by dialect, difficulty or category, and database.

        The tasks are lined up by stratum, shuffled within each, and picked at even steps.
        """
        total = len(self)
        if size >= total:
            return
        self._db.create_function("shuffled", 1, lambda position: _draw(seed, position))
        self._db.execute(
            """
            WITH lined_up AS (
                SELECT position, row_number() OVER (ORDER BY stratum, shuffled(position)) AS rank
                FROM tasks WHERE kept
            )
            UPDATE tasks SET kept = 0 WHERE position IN (
                SELECT position FROM lined_up WHERE (rank * :size + :start) % :total >= :size
            )
            """,
            {"size": size, "total": total, "start": _draw(seed, "start") % total},
        )

    def add_answer(self, position: int, file: int, attempt: int, sql: list[str]) -> bool:
        """False if that file has already given this task that attempt."""
        row = (position, file, attempt, json.dumps(sql))
        return bool(
            self._db.execute("INSERT OR IGNORE INTO answers VALUES (?,?,?,?)", row).rowcount
        )

    def rewrite_answers(self, rewrite: Callable[[str], str]) -> None:
        """Apply `rewrite` to each item of each answer, and drop the items that become empty."""

        def rewritten(items: str) -> str:
            return json.dumps(list(filter(None, map(rewrite, json.loads(items)))))

        self._db.create_function("rewritten", 1, rewritten)
        self._db.execute("UPDATE answers SET sql = rewritten(sql)")

    def attempts(self) -> int:
        query = "SELECT count(*) FROM (SELECT DISTINCT file, attempt FROM answers)"
        return int(self._db.execute(query).fetchone()[0]) or 1

    def keep_answered(self) -> None:
        self._db.execute(
            "UPDATE tasks SET kept = 0 WHERE position NOT IN (SELECT position FROM answers)"
        )

    def answer_counts(self, file: int) -> Iterator[tuple[str, int]]:
        """Each task's id, and how many answers that file gave it."""
        query = """
            SELECT key, (SELECT count(*) FROM answers WHERE position = tasks.position AND file = ?)
            FROM tasks WHERE kept ORDER BY position
        """
        return ((json.loads(key), count) for key, count in self._db.execute(query, (file,)))

    def answers(self) -> Iterator[Answer]:
        """Every task gets every attempt that any task has, so a gap counts as a wrong answer."""
        query = """
            WITH slots AS (SELECT DISTINCT file, attempt FROM answers)
            SELECT tasks.position, answers.sql
            FROM tasks LEFT JOIN slots LEFT JOIN answers
                ON (answers.position, answers.file, answers.attempt)
                    = (tasks.position, slots.file, slots.attempt)
            WHERE kept ORDER BY tasks.position, slots.file, slots.attempt
        """
        previous, attempt = None, 0
        for position, sql in self._db.execute(query):
            attempt = attempt + 1 if position == previous else 0
            previous = position
            yield Answer(position, attempt, json.loads(sql or "null"))


def _draw(seed: int, what: Any) -> int:
    """The same on every machine and Python version."""
    return int.from_bytes(hashlib.sha256(f"{seed}/{what}".encode()).digest()[:7])
