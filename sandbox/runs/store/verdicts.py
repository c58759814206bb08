"""A run's answers, each with its task and, once graded, its verdict."""

import json
import re
from array import array
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from pydantic import BaseModel, Field

from sandbox.benchmarks.entry import Entry
from sandbox.files.record import examples, id_key, quoted
from sandbox.grading.task import DialectName
from sandbox.grading.verdict import Status, Verdict
from sandbox.runs.errors import NotFound
from sandbox.runs.store.database import Database, markers
from sandbox.runs.store.runs import NOT_GRADED
from sandbox.runs.store.values import Row, now

_PAGE = 200

_WITH_TASKS = """answers JOIN runs ON runs.id = answers.run_id
    JOIN tasks ON tasks.task_set_id = runs.task_set_id AND tasks.position = answers.position"""
_PLACE = "answers.position, attempt"
_OUTLINE = f"""{_PLACE}, key, dialect, db_id, difficulty, category, question,
    answers.status, reason, score, strict_status, match_source, empty_gold, metrics"""
_REVIEWED = """EXISTS (SELECT 1 FROM reviews
    WHERE reviews.identity = tasks.identity AND reviews.db_id IN (tasks.db_id, ''))"""
_MODEL_APPROVED = """EXISTS (SELECT 1 FROM annotations AS said
    WHERE said.run_id = answers.run_id AND said.position = answers.position
    AND said.attempt = answers.attempt
    AND source = 'model' AND topic = 'correctness' AND approved)"""
_LIKE = "LIKE ? ESCAPE '/'"

_Clause = tuple[Any, ...]
"""Some SQL, and then its parameters."""


@dataclass(frozen=True)
class Graded:
    position: int
    attempt: int
    verdict: Verdict


@dataclass(frozen=True)
class Item:
    entry: Entry
    attempt: int
    pred_sql: list[str] | None
    """None when the predictions had no answer."""
    verdict: dict[str, Any] | None
    """As the API gives it. None until it is graded."""


class Filter(BaseModel):
    status: list[Status | Literal["pending"]] = Field([], description="Any of these.")
    reason: str | None = Field(None, description="A key of the summary's `reasons`.")
    strict_status: Status | None = None
    dialect: DialectName | None = None
    db_id: str | None = None
    difficulty: str | None = None
    category: str | None = None
    search: str | None = Field(None, description="A task's id, or a part of its question.")
    reviewed: bool | None = Field(None, description="Whether a person has reviewed the task.")
    model_approved: bool | None = None

    def conditions(self) -> Iterator[_Clause]:
        if self.status:
            yield f"coalesce(answers.status, 'pending') IN ({markers(self.status)})", *self.status
        for column in ("reason", "strict_status", "dialect", "db_id", "difficulty", "category"):
            if value := getattr(self, column):
                yield f"{column} = ?", value
        if self.search:
            in_question = "lower(question) LIKE lower(?) ESCAPE '/'"
            yield f"({in_question} OR key = ?)", _containing(self.search), self.search.strip()
        for wanted, holds in ((self.reviewed, _REVIEWED), (self.model_approved, _MODEL_APPROVED)):
            if wanted is not None:
                yield (holds if wanted else f"NOT {holds}",)


EVERYTHING = Filter()
PENDING = Filter(status=["pending"])
GRADED = list(get_args(Status))
NOT_PASSED = Filter(status=[status for status in GRADED if status != "passed"])


class Verdicts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def record(self, run_id: str, batch: Sequence[Graded]) -> None:
        """An answer's first verdict stands."""
        changes = [_columns(graded.verdict) for graded in batch]
        # Not by `status`, or the planner may prefer that column's index to the primary key.
        statement = (
            f"UPDATE answers SET {', '.join(f'{name} = ?' for name in changes[0])}"
            " WHERE run_id = ? AND position = ? AND attempt = ? AND graded_at IS NULL"
        )
        rows = (
            {**change, "run_id": run_id, "position": graded.position, "attempt": graded.attempt}
            for change, graded in zip(changes, batch, strict=True)
        )
        with self._database.transaction() as transaction:
            transaction.execute_for_each(statement, rows)

    def count(self, run_id: str, where: Filter = EVERYTHING) -> int:
        query = _select("count(*) AS count", run_id, *where.conditions())
        return int(self._database.rows(*query)[0].count)

    def page(
        self, run_id: str, where: Filter = EVERYTHING, offset: int = 0, limit: int = 100
    ) -> list[Item]:
        return self._items(run_id, *where.conditions(), end=f"LIMIT {limit:d} OFFSET {offset:d}")

    def pages(self, run_id: str, where: Filter = EVERYTHING) -> Iterator[list[Item]]:
        """In task order. Holds no connection between pages."""
        page = self.page(run_id, where, limit=_PAGE)
        while page:
            yield page
            later = f"({_PLACE}) > (?, ?)", page[-1].entry.position, page[-1].attempt
            page = self._items(run_id, *where.conditions(), later, end=f"LIMIT {_PAGE}")

    def pending(self, run_id: str) -> Iterator[list[Item]]:
        """Pages of the answers that have no verdict, a database at a time."""
        order = f"ORDER BY dialect, db_id, {_PLACE}"
        query = _select("answers.position", run_id, *PENDING.conditions(), end=order)
        positions = array("q", (row.position for row in self._database.stream(*query)))
        done = None
        for start in range(0, len(positions), _PAGE):
            # A task whose answers reach across two pages comes whole in the first.
            ranks = {p: n for n, p in enumerate(positions[start : start + _PAGE]) if p != done}
            done = positions[start : start + _PAGE][-1]
            items = self._items(run_id, (f"answers.position IN ({markers(ranks)})", *ranks))
            if page := [item for item in items if item.verdict is None]:
                yield sorted(page, key=lambda item: ranks[item.entry.position])

    def each(self, run_id: str, where: Filter = EVERYTHING) -> Iterator[Item]:
        for page in self.pages(run_id, where):
            yield from page

    def get(self, run_id: str, position: int, attempt: int = 0) -> Item:
        for item in self._items(run_id, (f"({_PLACE}) = (?, ?)", position, attempt)):
            return item
        raise NotFound(f"Run {run_id:.60} has no attempt {attempt} at position {position}.")

    def databases_pending(self, run_id: str, but: Collection[str] = ()) -> list[tuple[str, str]]:
        """The dialect and db_id of each answer that has no verdict, `but` for some categories."""
        query = _select("DISTINCT dialect, db_id, category", run_id, *PENDING.conditions())
        rows = self._database.stream(*query)
        return sorted({(row.dialect, row.db_id) for row in rows if row.category not in but})

    def engines(self, run_id: str) -> list[str]:
        """The engines and versions that gave its verdicts. A resumed run may have had several."""
        start = '"provenance":{"engine":'
        query = f"SELECT verdict FROM answers WHERE run_id = ? AND verdict {_LIKE}"
        patterns = [_containing(start)]
        found: list[str] = []
        while rows := self._database.rows(f"{query} LIMIT 1", run_id, *patterns):
            engine = (rows[0].verdict.get("provenance") or {}).get("engine")
            if engine is None or engine in found:  # A result's cell looked like one.
                break
            found.append(engine)
            query += f" AND verdict NOT {_LIKE}"
            patterns.append(_containing(start + json.dumps(engine)))
        return sorted(found)

    def position_of(self, run_id: str, task_id: object) -> int:
        query = _select("DISTINCT answers.position", run_id, ("key = ?", id_key(task_id)))
        found = [row.position for row in self._database.rows(*query)]
        if len(found) != 1:
            which = f"positions {examples(found)} all have" if found else "no task has"
            raise NotFound(f"In run {run_id:.60}, {which} the id {quoted(task_id)}.")
        return int(found[0])

    def outline(self, run_id: str) -> Iterator[Row]:
        """Each answer's short columns, in task order: quick enough to sum up a whole run."""
        return self._database.stream(*_select(_OUTLINE, run_id, end=f"ORDER BY {_PLACE}"))

    def warnings(self, run_id: str) -> Counter[str]:
        """How many of the run's verdicts have each warning."""
        # The text is searched first, so that only verdicts that may have one are parsed.
        query = f"SELECT verdict FROM answers WHERE run_id = ? AND verdict {_LIKE}"
        rows = self._database.stream(query, run_id, _containing('"warnings":["'))
        return Counter(code for row in rows for code in row.verdict["warnings"])

    def side_by_side(self, old_run_id: str, new_run_id: str) -> Iterator[Row]:
        """Each task that both runs graded: its share of passes in each, and why one failed."""
        labels = "tasks.position, identity, occurrence, key, db_id, question, difficulty"
        by_task = f"""
            SELECT {labels}, min(reason) AS reason,
                avg(CASE answers.status WHEN 'passed' THEN 1.0 ELSE 0.0 END) AS score
            FROM {_WITH_TASKS}
            WHERE run_id = ? AND answers.status NOT IN ({markers(NOT_GRADED)}) GROUP BY {labels}"""
        query = f"""
            SELECT later.*, earlier.position AS old_position, earlier.score AS old_score,
                earlier.reason AS old_reason
            FROM ({by_task}) AS earlier JOIN ({by_task}) AS later
                USING (identity, occurrence, db_id)
            ORDER BY later.position"""
        return self._database.stream(query, old_run_id, *NOT_GRADED, new_run_id, *NOT_GRADED)

    def _items(self, run_id: str, *conditions: _Clause, end: str = "") -> list[Item]:
        columns, end = "entry, attempt, pred_sql, verdict", f"ORDER BY {_PLACE} {end}"
        return [
            Item(Entry(**row.entry), row.attempt, row.pred_sql, row.verdict)
            for row in self._database.rows(*_select(columns, run_id, *conditions, end=end))
        ]


def _select(columns: str, run_id: str, *conditions: _Clause, end: str = "") -> _Clause:
    where = "".join(f" AND {condition[0]}" for condition in conditions)
    values = (value for condition in conditions for value in condition[1:])
    return f"SELECT {columns} FROM {_WITH_TASKS} WHERE run_id = ?{where} {end}", run_id, *values


def _containing(text: str) -> str:
    return "%" + re.sub("[/%_]", r"/\g<0>", text) + "%"


def _columns(verdict: Verdict) -> dict[str, Any]:
    no_gold_rows = (
        verdict.diff is not None and not verdict.diff.gold_rows and not verdict.diff.table
    )
    # The outline has the metrics, and never reads a whole verdict.
    searched = {verdict.refutation.status: 1.0} if verdict.refutation and verdict.score else {}
    return {
        "status": verdict.status,
        "reason": _why(verdict),
        "score": verdict.score,
        "strict_status": verdict.strict and verdict.strict.status,
        "match_source": verdict.match_source,
        "empty_gold": no_gold_rows or "empty_gold" in verdict.warnings,
        "metrics": verdict.metrics | searched or None,
        "graded_at": now(),
        "verdict": verdict,
    }


def _why(verdict: Verdict) -> str | None:
    """One word for why an answer did not pass: a reason, a kind of error, or the status."""
    if verdict.status == "passed":
        return None
    if verdict.status == "pred_error" and verdict.error and verdict.error.kind != "other":
        return verdict.error.kind
    explained = verdict.status in ("failed", "sandbox_error", "invalid_task")
    return (explained and verdict.reason) or verdict.status
