"""Opinions on answers. They are kept beside the verdict, and never change a score."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from sandbox.runs.store.database import Database, markers
from sandbox.runs.store.values import now


class Judgement(BaseModel, defer_build=True):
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


class AnnotationTotal(BaseModel, defer_build=True):
    source: str
    author: str
    topic: str
    count: int
    approved: int
    mean_score: float | None


class Annotations:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, run_id: str, position: int, attempt: int, judgement: Judgement) -> Annotation:
        """Replaces what that author said of that answer on that topic."""
        said = {name: getattr(judgement, name) for name in Judgement.model_fields}
        row = {**said, "position": position, "attempt": attempt, "created_at": now()}
        key = "run_id, position, attempt, source, author, topic"
        with self._database.transaction() as transaction:
            transaction.upsert("annotations", {"run_id": run_id, **row}, key)
        return Annotation.model_construct(**row)

    def of(
        self, run_id: str, positions: Collection[int]
    ) -> defaultdict[tuple[int, int], list[Annotation]]:
        """By position and attempt."""
        query = (
            f"SELECT * FROM annotations WHERE run_id = ? AND position IN ({markers(positions)})"
            " ORDER BY created_at"
        )
        found = defaultdict(list)
        for row in self._database.rows(query, run_id, *positions):
            found[row.position, row.attempt].append(Annotation(**vars(row)))
        return found

    def totals(self, run_id: str) -> list[AnnotationTotal]:
        query = """
            SELECT source, author, topic, count(*) AS count, avg(score) AS mean_score,
                count(CASE WHEN approved THEN 1 END) AS approvals
            FROM annotations WHERE run_id = ?
            GROUP BY source, author, topic ORDER BY source, author, topic"""
        rows = self._database.rows(query, run_id)
        return [AnnotationTotal(**vars(row), approved=row.approvals) for row in rows]
