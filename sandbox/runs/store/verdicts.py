"""A run's answers, each with its task and, once graded, its verdict."""

import json
from array import array
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from pydantic import BaseModel, Field
from sqlalchemy import (
    ColumnElement,
    Engine,
    Row,
    Select,
    Text,
    and_,
    bindparam,
    func,
    select,
    tuple_,
    type_coerce,
)

from sandbox.benchmarks.entry import Entry
from sandbox.files.record import examples, id_key, quoted
from sandbox.grading.task import DialectName
from sandbox.grading.verdict import Status, Verdict
from sandbox.runs.errors import NotFound
from sandbox.runs.store.schema import annotations, answers, now, reviews, runs, tasks

_PAGE = 200

WITH_TASKS = answers.join(runs).join(
    tasks, and_(tasks.c.task_set_id == runs.c.task_set_id, tasks.c.position == answers.c.position)
)
_PLACE = (answers.c.position, answers.c.attempt)

_REVIEWED = (
    select(reviews.c.identity)
    .where(reviews.c.identity == tasks.c.identity)
    .where((reviews.c.db_id == tasks.c.db_id) | (reviews.c.db_id == ""))
    .exists()
)
_MODEL_APPROVED = (
    select(annotations.c.author)
    .filter_by(source="model", topic="correctness", approved=True)
    .filter_by(run_id=answers.c.run_id, position=answers.c.position, attempt=answers.c.attempt)
    .exists()
)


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

    def conditions(self) -> Iterator[ColumnElement[bool]]:
        if self.status:
            yield func.coalesce(answers.c.status, "pending").in_(self.status)
        columns = (tasks.c.dialect, tasks.c.db_id, tasks.c.difficulty, tasks.c.category)
        for column in (answers.c.reason, answers.c.strict_status, *columns):
            if value := getattr(self, column.name):
                yield column == value
        if self.search:
            in_question = tasks.c.question.icontains(self.search, autoescape=True)
            yield in_question | (tasks.c.key == self.search.strip())
        for wanted, holds in ((self.reviewed, _REVIEWED), (self.model_approved, _MODEL_APPROVED)):
            if wanted is not None:
                yield holds if wanted else ~holds


EVERYTHING = Filter()
PENDING = Filter(status=["pending"])
GRADED = list(get_args(Status))
NOT_PASSED = Filter(status=[status for status in GRADED if status != "passed"])


class Verdicts:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def record(self, run_id: str, batch: Sequence[Graded]) -> None:
        """An answer's first verdict stands."""
        statement = answers.update().filter_by(
            run_id=run_id, position=bindparam("at"), attempt=bindparam("nth")
        )
        # Not by `status`, or the planner may prefer that column's index to the primary key.
        statement = statement.where(answers.c.graded_at.is_(None))
        with self._engine.begin() as connection:
            connection.execute(statement, [_columns(graded) for graded in batch])

    def count(self, run_id: str, where: Filter = EVERYTHING) -> int:
        with self._engine.connect() as connection:
            return int(connection.scalar(_matching(run_id, where, func.count())))

    def page(
        self, run_id: str, where: Filter = EVERYTHING, offset: int = 0, limit: int = 100
    ) -> list[Item]:
        return self._fetch(_items(run_id, where).offset(offset).limit(limit))

    def pages(self, run_id: str, where: Filter = EVERYTHING) -> Iterator[list[Item]]:
        """In task order. Holds no connection between pages."""
        query = _items(run_id, where).limit(_PAGE)
        page = self._fetch(query)
        while page:
            yield page
            last = tuple_(page[-1].entry.position, page[-1].attempt)
            page = self._fetch(query.where(tuple_(*_PLACE) > last))

    def pending(self, run_id: str) -> Iterator[list[Item]]:
        """Pages of the answers that have no verdict, a database at a time."""
        order = tasks.c.dialect, tasks.c.db_id, *_PLACE
        query = _matching(run_id, PENDING, answers.c.position).order_by(*order)
        with self._engine.connect() as connection:
            positions = array("q", connection.scalars(query))
        done = None
        for start in range(0, len(positions), _PAGE):
            # A task whose answers reach across two pages comes whole in the first.
            ranks = {p: n for n, p in enumerate(positions[start : start + _PAGE]) if p != done}
            done = positions[start : start + _PAGE][-1]
            items = self._fetch(_items(run_id, EVERYTHING).where(answers.c.position.in_(ranks)))
            if page := [item for item in items if item.verdict is None]:
                yield sorted(page, key=lambda item: ranks[item.entry.position])

    def each(self, run_id: str, where: Filter = EVERYTHING) -> Iterator[Item]:
        for page in self.pages(run_id, where):
            yield from page

    def get(self, run_id: str, position: int, attempt: int = 0) -> Item:
        place = (answers.c.position == position, answers.c.attempt == attempt)
        for item in self._fetch(_items(run_id, EVERYTHING).where(*place)):
            return item
        raise NotFound(f"Run {run_id:.60} has no attempt {attempt} at position {position}.")

    def databases_pending(self, run_id: str, but: Collection[str] = ()) -> list[tuple[str, str]]:
        """The dialect and db_id of each answer that has no verdict, `but` for some categories."""
        query = _matching(run_id, PENDING, tasks.c.dialect, tasks.c.db_id).distinct()
        query = query.where(func.coalesce(tasks.c.category, "").not_in(list(but)))
        with self._engine.connect() as connection:
            return sorted((row.dialect, row.db_id) for row in connection.execute(query))

    def engines(self, run_id: str) -> list[str]:
        """The engines and versions that gave its verdicts. A resumed run may have had several."""
        text, start = type_coerce(answers.c.verdict, Text), '"provenance":{"engine":'
        query = select(answers.c.verdict).filter_by(run_id=run_id).where(text.contains(start))
        found: list[str] = []
        with self._engine.connect() as connection:
            while verdict := connection.scalar(query.limit(1)):
                engine = (verdict.get("provenance") or {}).get("engine")
                if engine is None or engine in found:  # A result's cell looked like one.
                    break
                found.append(engine)
                query = query.where(~text.contains(start + json.dumps(engine), autoescape=True))
        return sorted(found)

    def position_of(self, run_id: str, task_id: object) -> int:
        query = _matching(run_id, EVERYTHING, answers.c.position).distinct()
        with self._engine.connect() as connection:
            found = connection.scalars(query.where(tasks.c.key == id_key(task_id))).all()
        if len(found) != 1:
            which = f"positions {examples(found)} all have" if found else "no task has"
            raise NotFound(f"In run {run_id:.60}, {which} the id {quoted(task_id)}.")
        return int(found[0])

    def outline(self, run_id: str, where: Filter = EVERYTHING) -> Iterator[Row[Any]]:
        """Each answer's short columns, in task order: quick enough to sum up a whole run."""
        of_task = tasks.c["key", "dialect", "db_id", "difficulty", "category", "question"]
        of_answer = answers.c[
            "status", "reason", "score", "strict_status", "match_source", "empty_gold", "metrics"
        ]
        query = _matching(run_id, where, *_PLACE, *of_task, *of_answer).order_by(*_PLACE)
        with self._engine.connect() as connection:
            yield from connection.execution_options(yield_per=1000).execute(query)

    def warnings(self, run_id: str) -> Counter[str]:
        """How many of the run's verdicts have each warning."""
        # The text is searched first, so that only verdicts that may have one are parsed.
        may_warn = type_coerce(answers.c.verdict, Text).contains('"warnings":["')
        query = select(answers.c.verdict).filter_by(run_id=run_id).where(may_warn)
        with self._engine.connect() as connection:
            found = connection.execution_options(yield_per=_PAGE).scalars(query)
            return Counter(code for verdict in found for code in verdict["warnings"])

    def _fetch(self, query: Select[Any]) -> list[Item]:
        with self._engine.connect() as connection:
            return [
                Item(Entry(**row.entry), row.attempt, row.pred_sql, row.verdict)
                for row in connection.execute(query)
            ]


def _matching(run_id: str, where: Filter, *columns: Any) -> Select[Any]:
    query = select(*columns).select_from(WITH_TASKS)
    return query.where(answers.c.run_id == run_id, *where.conditions())


def _items(run_id: str, where: Filter) -> Select[Any]:
    columns = (tasks.c.entry, answers.c.attempt, answers.c.pred_sql, answers.c.verdict)
    return _matching(run_id, where, *columns).order_by(*_PLACE)


def _columns(graded: Graded) -> dict[str, Any]:
    verdict = graded.verdict
    no_gold_rows = (
        verdict.diff is not None and not verdict.diff.gold_rows and not verdict.diff.table
    )
    # The outline has the metrics, and never reads a whole verdict.
    searched = {verdict.refutation.status: 1.0} if verdict.refutation and verdict.score else {}
    return {
        "at": graded.position,
        "nth": graded.attempt,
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
