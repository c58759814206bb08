"""The service's answers are plain dictionaries. These name their main keys."""

from collections.abc import Sequence
from typing import Any, Literal, NotRequired, TypedDict

Json = dict[str, Any]
Sql = str | Sequence[str]


class Error(TypedDict):
    phase: str
    statement: int | None
    kind: str
    code: str | None
    message: str


class Column(TypedDict):
    name: str
    type: str


class Execution(TypedDict):
    status: Literal["ok", "error", "timeout"]
    columns: list[Column]
    rows: list[list[Any]]
    truncated: bool
    statements: list[Json]
    error: Error | None
    warnings: list[str]


class SandboxExecution(Execution):
    in_transaction: bool
    lost: list[str]


class Plans(TypedDict):
    status: Literal["ok", "error", "timeout"]
    total_cost: float | None
    plans: list[Json]
    error: Error | None
    warnings: list[str]


class Refutation(TypedDict):
    status: Literal["refuted", "survived", "skipped"]
    instances: int
    reason: NotRequired[str | None]
    blocked_by_answer: NotRequired[bool]
    tables: NotRequired[dict[str, Json] | None]
    gold_result: NotRequired[list[list[Any]] | None]
    pred_result: NotRequired[list[list[Any]] | None]
    pred_error: NotRequired[str | None]
    table: NotRequired[str | None]
    sql: NotRequired[str | None]


class Verdict(TypedDict):
    id: str | int | float | None
    status: str
    score: float | None
    profile: str | None
    reason: str | None
    message: str
    match_source: str | None
    metrics: dict[str, float]
    strict: Json | None
    diff: Json | None
    tests: list[Json]
    plans: list[Json]
    error: Error | None
    warnings: list[str]
    provenance: Json | None
    timings_ms: dict[str, float]
    refutation: NotRequired[Refutation | None]


class Group(TypedDict):
    candidates: list[int]
    preview: Json


class Vote(TypedDict):
    groups: list[Group]
    winner: int | None
    failed: list[int]
    error: Error | None
    warnings: list[str]


class Finding(TypedDict):
    code: str
    message: str
    survivor_sql: NotRequired[Sql | None]
    add_sql: NotRequired[list[str] | None]
    counterexample: NotRequired[Refutation | None]


class Validation(TypedDict):
    valid: bool
    findings: list[Finding]
