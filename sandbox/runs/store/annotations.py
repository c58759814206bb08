"""Opinions on answers. They are kept beside the verdict, and never change a score."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import Engine, case, func, select

from sandbox.runs.store.database import replace_row
from sandbox.runs.store.schema import annotations, now


class Judgement(BaseModel):
    source: Literal["model", "person"]
    author: str = Field(min_length=1, max_length=200, description="The model's or person's name.")
    topic: str = Field("correctness", min_length=1, max_length=100)
    approved: bool | None = None
    score: float | None = Field(None, ge=0, le=1)
    reasoning: str | None = None


class Annotation(Judgement):
    position: int
    attempt: int
    created_at: datetime


class AnnotationTotal(BaseModel):
    source: str
    author: str
    topic: str
    count: int
    approved: int
    mean_score: float | None


class Annotations:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def add(self, run_id: str, position: int, attempt: int, judgement: Judgement) -> Annotation:
        """Replaces what that author said of that answer on that topic."""
        said = {name: getattr(judgement, name) for name in Judgement.model_fields}
        row = {**said, "position": position, "attempt": attempt, "created_at": now()}
        with self._engine.begin() as connection:
            replace_row(connection, annotations, {"run_id": run_id, **row})
        return Annotation.model_construct(**row)

    def of(
        self, run_id: str, positions: Collection[int]
    ) -> defaultdict[tuple[int, int], list[Annotation]]:
        """By position and attempt."""
        query = select(annotations).filter_by(run_id=run_id).order_by(annotations.c.created_at)
        found = defaultdict(list)
        with self._engine.connect() as connection:
            for row in connection.execute(query.where(annotations.c.position.in_(positions))):
                found[row.position, row.attempt].append(Annotation(**row._asdict()))
        return found

    def totals(self, run_id: str) -> list[AnnotationTotal]:
        who = annotations.c["source", "author", "topic"]
        query = select(
            *who,
            func.count().label("count"),
            func.count(case((annotations.c.approved, 1))).label("approved"),
            func.avg(annotations.c.score).label("mean_score"),
        )
        query = query.where(annotations.c.run_id == run_id).group_by(*who).order_by(*who)
        with self._engine.connect() as connection:
            return [AnnotationTotal(**row._asdict()) for row in connection.execute(query)]
