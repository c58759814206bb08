"""A benchmark's task before it has an answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sandbox.benchmarks import names
from sandbox.files.record import Record
from sandbox.grading.task import Task


@dataclass(kw_only=True)
class Entry:
    position: int
    """Its place in the file, from 0. Unique, which an id need not be."""
    fields: dict[str, Any]
    """A task's fields under the API's names, with `id`, `dialect`, `db_id` and `profile`."""
    question: str | None = None
    evidence: str | None = None
    difficulty: str | None = None
    hints: dict[str, Any] = field(default_factory=dict)
    record: dict[str, Any] = field(default_factory=dict)
    """As the file had it, with its solution."""
    public_solution: bool = False
    """Whether its gold and tests are known to come from the task file, and so may be shared."""

    @property
    def id(self) -> str | int | float:
        identifier: str | int | float = self.fields["id"]
        return identifier

    @property
    def has_own_id(self) -> bool:
        """Otherwise its position stands in for one."""
        return Record("", self.record).get(*names.ID) is not None

    @property
    def dialect(self) -> str:
        return str(self.fields["dialect"])

    @property
    def db_id(self) -> str:
        return str(self.fields["db_id"])

    @property
    def category(self) -> str | None:
        return self.fields.get("category")

    @property
    def gold_sql(self) -> list[str]:
        return list(self.fields.get("gold_sql", ()))

    @property
    def has_solution(self) -> bool:
        has_tests = self.fields.get("test_cases") or self.fields.get("checks")
        return bool(self.gold_sql or has_tests or self.fields.get("gold_result") is not None)

    def task(self, pred_sql: Sequence[str] = (), **changes: Any) -> Task:
        """Raises InvalidTask."""
        return Task.parse({**self.fields, **changes, "pred_sql": list(pred_sql)})


@dataclass(frozen=True)
class Answer:
    position: int
    attempt: int
    """Which of the task's answers this is, from 0."""
    sql: list[str] | None
    """None when the predictions have none for this task."""
