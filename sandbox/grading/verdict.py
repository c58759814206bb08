"""What callers get back. Every value in these is ready for JSON."""

from dataclasses import dataclass, field
from typing import Any, Literal

from dialects.results import PlanNode
from sandbox.copies.outcome import Error, Phase

Status = Literal[
    "passed",
    "failed",
    "pred_error",
    "pred_timeout",
    "gold_error",
    "gold_timeout",
    "setup_error",
    "invalid_task",
    "sandbox_error",
]

WARNINGS = {
    "empty_gold": "The gold has no rows, as many wrong answers do.",
    "ties_unknown": "The gold's order or ties are not all known, so a right answer may fail.",
    "not_probed": "No probe could exercise the gold's object, so only its own SQL would pass.",
    "unstable_columns": "The gold fills some cells from the clock or by chance.",
    "preprocess_failed": "The task's preprocess_sql failed, and grading went on without it.",
    "cleanup_failed": "The task's clean_up_sql failed.",
    "needs_privilege": "A statement was refused; the task may need `privileged`.",
    "rows_capped": "A result was cut at 10,000 rows, as the official evaluator cuts it.",
    "no_tests": "The task has no test to run, so `strict` judged it.",
    "fewer_timings": "R-VES ran out of time, and rests on fewer timings.",
    "not_timed": "R-VES could not time the answer.",
    "external_data_ignored": "The task has external_data, which is never used.",
    "no_prediction": "The predictions have no answer to the task, which scores 0.",
    "fenced_answer": "The answer did not run, and has a Markdown fence: send its SQL alone.",
    "session_reset": "Grading cost the sandbox its temporary objects and settings.",
}
"""What each code in a verdict's `warnings` means."""

DIFFERS_BETWEEN_RUNS = "differs from one run to the next"
LONGEST_CELL_SHOWN = 1000

_CULPRITS: dict[Phase, tuple[str, Status, Status]] = {
    "preprocess": ("The task's preprocess_sql", "setup_error", "setup_error"),
    "gold": ("The gold SQL", "gold_error", "gold_timeout"),
    "pred": ("The prediction", "pred_error", "pred_timeout"),
}
_SCORES: dict[Status, float] = {
    "passed": 1.0,
    "failed": 0.0,
    "pred_error": 0.0,
    "pred_timeout": 0.0,
}


@dataclass
class ObjectDiff:
    """An object of the schema that the two sides leave differently."""

    kind: str
    name: str
    attribute: str | None
    """Null if only one side has the object."""
    gold: str | None
    pred: str | None


@dataclass
class Diff:
    """How many rows each side has, and the first few that only one of them has."""

    gold_rows: int
    pred_rows: int
    missing: list[list[Any]] = field(default_factory=list)
    extra: list[list[Any]] = field(default_factory=list)
    table: str | None = None
    """The table that the rows are from, when the two sides leave different data behind."""
    object: ObjectDiff | None = None


@dataclass
class Opinion:
    status: Status
    reason: str | None = None


@dataclass
class TestOutcome:
    __test__ = False  # not for pytest to collect

    name: str
    status: Literal["passed", "failed", "error", "timeout"]
    message: str | None = None
    output: str = ""


@dataclass
class ComparedPlan:
    """One that a test's helper costed."""

    side: Literal["old", "new"]
    cost: float | None
    root: PlanNode


@dataclass
class Provenance:
    engine: str
    template: str
    grader: str


@dataclass
class InstanceTable:
    columns: list[str]
    rows: list[list[Any]]


@dataclass
class Refutation:
    """The search for a small database on which a passing answer and the gold differ."""

    status: Literal["refuted", "survived", "skipped"]
    instances: int = 0
    """How many databases were tried."""
    reason: str | None = None
    """Why it was skipped."""
    blocked_by_answer: bool = False
    """It was skipped, though the gold in the answer's place can be searched."""
    tables: dict[str, InstanceTable] | None = None
    """Parents first. All other tables are empty."""
    gold_result: list[list[Any]] | None = None
    pred_result: list[list[Any]] | None = None
    """Null if the answer fails on it."""
    pred_error: str | None = None
    table: str | None = None
    """For writes, the table whose rows afterwards are the two results."""
    sql: str | None = None
    """Fills an empty copy of the schema with `tables`."""


@dataclass(kw_only=True)
class Verdict:
    """`score` is null when the fault is not the prediction's. `message` is one sentence."""

    id: str | int | float | None = None
    status: Status
    score: float | None = field(init=False)
    profile: str | None = None
    reason: str | None = None
    message: str
    match_source: Literal["gold", "platinum"] | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    strict: Opinion | None = None
    diff: Diff | None = None
    tests: list[TestOutcome] = field(default_factory=list)
    plans: list[ComparedPlan] = field(default_factory=list)
    refutation: Refutation | None = None
    error: Error | None = None
    warnings: list[str] = field(default_factory=list)
    provenance: Provenance | None = None
    timings_ms: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.score = _SCORES.get(self.status)

    @classmethod
    def of_error(cls, error: Error) -> "Verdict":
        who, on_error, on_timeout = _CULPRITS[error.phase]
        cause = error.message.strip().partition("\n")[0].rstrip(".")
        status = on_timeout if error.kind == "timeout" else on_error
        return cls(status=status, message=f"{who} failed: {cause:.300}.", error=error)
