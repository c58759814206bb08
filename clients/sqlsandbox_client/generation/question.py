"""What a method is told. It has no field for a gold or a test, so neither can reach a model."""

from dataclasses import dataclass, field
from typing import Any

from sqlsandbox_client.shapes import Json

HINTS_BY_SETTING = (
    (),
    ("tables", "column_mapping", "join_keys"),
    ("tables", "column_mapping", "join_keys", "domain_knowledge", "sub_questions"),
)


@dataclass(frozen=True)
class Question:
    position: int
    id: str | int | float
    dialect: str
    db_id: str
    text: str
    evidence: str = ""
    issue_sql: tuple[str, ...] = ()
    preprocess_sql: tuple[str, ...] = ()
    hints: dict[str, Any] = field(default_factory=dict)
    now: str | None = None

    @classmethod
    def of(cls, task: Json, *, evidence: bool, hint_setting: int) -> "Question":
        given = task["hints"] or {}
        return cls(
            task["position"],
            task["id"],
            task["dialect"],
            task["db_id"],
            task["question"] or "",
            (task["evidence"] or "") if evidence else "",
            tuple(task["issue_sql"]),
            tuple(task["preprocess_sql"]),
            {name: given[name] for name in HINTS_BY_SETTING[hint_setting] if given.get(name)},
            task.get("now"),
        )

    @property
    def place(self) -> Json:
        place = {
            "dialect": self.dialect,
            "db_id": self.db_id,
            "preprocess_sql": self.preprocess_sql,
        }
        return {**place, "now": self.now} if self.now else place
