"""A run's scores, from one pass over its verdicts. Every score is a percentage."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sandbox.grading.profile import profile_named
from sandbox.grading.verdict import WARNINGS
from sandbox.runs.statistics import pass_at, wilson
from sandbox.runs.store import Run, Store
from sandbox.runs.store.annotations import AnnotationTotal
from sandbox.runs.store.runs import NOT_GRADED
from sandbox.runs.store.values import Row

GROUPINGS = ("difficulty", "category", "dialect", "db_id")

_EASY_TO_HARD = ("simple", "easy", "moderate", "medium", "challenging", "hard", "extra")
_USUAL_KS = (1, 2, 3, 4, 5, 8, 10, 16, 32, 64, 100, 128, 256, 512)
# A verdict that lacks one of these counts as 0. Any other metric is averaged where it is given.
_OVER_ALL_ANSWERS = ("soft_f1", "r_ves", "exact_match")
_SEARCHES = ("refuted", "survived", "skipped")
_SUBTASKS = tuple(
    f"{part}_{measure}"
    for part in ("table", "join_key", "column")
    for measure in ("precision", "recall", "f1")
)


@dataclass(frozen=True)
class Rate:
    """`low` and `high` bound the 95% Wilson interval, whose sample size is the number of tasks."""

    percent: float
    low: float
    high: float

    @classmethod
    def of(cls, passed: int, answers: int, tasks: int) -> "Rate":
        low, high = wilson(passed / answers, tasks)
        return cls(100 * passed / answers, 100 * low, 100 * high)


@dataclass(frozen=True)
class Searches:
    """What became of the search for a counterexample to each pass."""

    refuted: int
    survived: int
    skipped: int


@dataclass(frozen=True)
class Scores:
    tasks: int
    answers: int
    passed: int
    unscored: int
    """Null scores. They count as 0."""
    not_graded: int
    """The null scores that are no fault of the task, such as for want of an engine."""
    accuracy: Rate
    """The leaderboard's figure, so without alternative golds."""
    strict: Rate | None
    with_platinum: Rate | None
    without_empty_golds: Rate | None
    without_refuted: Rate | None
    """`accuracy`, with each refuted pass as a failure."""
    refutation: Searches | None
    metrics: dict[str, float]
    pass_at_k: dict[int, float]


@dataclass(frozen=True)
class WarningTotal:
    count: int
    meaning: str


@dataclass(frozen=True)
class Summary:
    """Of the answers that have a verdict so far. `total` is None until one has."""

    total: Scores | None
    by: dict[str, dict[str, Scores]]
    statuses: dict[str, int]
    reasons: dict[str, int]
    warnings: dict[str, WarningTotal]
    annotations: list[AnnotationTotal]
    engines: list[str]
    """With their versions."""


class _Counts:
    """Sums for one group of tasks."""

    def __init__(self) -> None:
        self.of: Counter[str] = Counter()
        self.sums: defaultdict[str, float] = defaultdict(float)
        self.tasks_by_passes: Counter[int] = Counter()

    def merge(self, other: "_Counts") -> None:
        self.of.update(other.of)
        self.tasks_by_passes.update(other.tasks_by_passes)
        for name, value in other.sums.items():
            self.sums[name] += value

    def add_task(self, rows: Sequence[Row], attempts: int) -> None:
        of = self.of
        # An answer that fails to run may leave the gold unread, but its siblings know.
        has_rows = not any(row.empty_gold for row in rows)
        passed = sum(row.status == "passed" and row.match_source != "platinum" for row in rows)
        of["tasks"] += 1
        of["answers"] += len(rows)
        of["passed"] += passed
        of["tasks with rows"] += has_rows
        of["answers with rows"] += has_rows * len(rows)
        of["passed with rows"] += has_rows * passed
        if len(rows) == attempts:
            self.tasks_by_passes[passed] += 1
        for row in rows:
            of["platinum"] += row.status == "passed" and row.match_source == "platinum"
            of["refuted passes"] += is_refuted(row) and row.match_source != "platinum"
            of["unscored"] += row.score is None
            of["not graded"] += row.status in NOT_GRADED
            of["opinions"] += row.strict_status is not None
            of["passes with no opinion"] += row.strict_status is None and row.status == "passed"
            of["strict"] += row.strict_status == "passed"
            for name, value in (row.metrics or {}).items():
                of[name] += 1
                self.sums[name] += math.sqrt(value) if name == "r_ves" else value


def is_refuted(row: Row) -> bool:
    """Of a row of a run's outline."""
    return "refuted" in (row.metrics or ())


def summarise(store: Store, run: Run) -> Summary:
    cells: defaultdict[tuple[str | None, ...], _Counts] = defaultdict(_Counts)
    statuses: Counter[str] = Counter()
    reasons: Counter[str] = Counter()
    graded = (row for row in store.verdicts.outline(run.id) if row.status)
    for _, group in itertools.groupby(graded, lambda row: row.position):
        rows = list(group)
        cells[tuple(getattr(rows[0], name) for name in GROUPINGS)].add_task(rows, run.attempts)
        for row in rows:
            statuses[row.status] += 1
            if row.reason:
                reasons[row.reason] += 1

    total = _Counts()
    groups: dict[str, defaultdict[str, _Counts]] = {
        name: defaultdict(_Counts) for name in GROUPINGS
    }
    for labels, counts in cells.items():
        total.merge(counts)
        for name, label in zip(GROUPINGS, labels, strict=True):
            groups[name][label or ""].merge(counts)
    by = {
        name: {label: _scores(found[label], total, run) for label in sorted(found, key=label_order)}
        for name, found in groups.items()
        if any(found)
    }
    return Summary(
        total=_scores(total, total, run) if cells else None,
        by=by,
        statuses=dict(statuses.most_common()),
        reasons=dict(reasons.most_common()),
        warnings={
            code: WarningTotal(count, WARNINGS.get(code, ""))
            for code, count in store.verdicts.warnings(run.id).most_common()
        },
        annotations=store.annotations.totals(run.id),
        engines=store.verdicts.engines(run.id),
    )


def headline_figures(run: Run, scores: Scores) -> dict[str, float]:
    """By the names that their benchmarks give them. The official one is first."""
    headline = min((profile_named(name).headline for name in run.profiles), default="Passed")
    figures = {headline: scores.accuracy.percent}
    titles = {"soft_f1": "Soft-F1", "r_ves": "R-VES"}
    for name, value in scores.metrics.items():
        figures[titles.get(name) or name.replace("_", " ").capitalize().replace("f1", "F1")] = value
    rates = {
        "Strict": scores.strict,
        "Without refuted": scores.without_refuted,
        "With platinum": scores.with_platinum,
        "Non-empty golds": scores.without_empty_golds,
    }
    figures |= {title: rate.percent for title, rate in rates.items() if rate}
    return figures | {f"pass@{k}": value for k, value in scores.pass_at_k.items() if k > 1}


def _scores(counts: _Counts, whole: _Counts, run: Run) -> Scores:
    """`whole` decides which scores there are, so that every group has the same ones."""
    of = counts.of

    def rate(passed: int) -> Rate:
        return Rate.of(passed, of["answers"], of["tasks"])

    with_rows = (of["passed with rows"], of["answers with rows"], of["tasks with rows"])
    has_strict = whole.of["opinions"] and not whole.of["passes with no opinion"]
    searched = run.options.refute or any(whole.of[name] for name in _SEARCHES)
    metrics = {
        name: counts.sums[name] / of["answers"] for name in _OVER_ALL_ANSWERS if whole.of[name]
    }
    metrics |= {name: counts.sums[name] / of[name] for name in _SUBTASKS if of[name]}
    return Scores(
        tasks=of["tasks"],
        answers=of["answers"],
        passed=of["passed"],
        unscored=of["unscored"],
        not_graded=of["not graded"],
        accuracy=rate(of["passed"]),
        strict=rate(of["strict"]) if has_strict else None,
        with_platinum=rate(of["passed"] + of["platinum"]) if run.has_platinum else None,
        without_empty_golds=Rate.of(*with_rows)
        if with_rows[2]
        and any(profile_named(name).reports_non_empty_golds for name in run.profiles)
        else None,
        without_refuted=rate(of["passed"] - of["refuted passes"]) if searched else None,
        refutation=Searches(*(of[name] for name in _SEARCHES)) if searched else None,
        metrics={name: 100 * value for name, value in metrics.items()},
        pass_at_k=_pass_at_k(counts.tasks_by_passes, run.attempts),
    )


def _pass_at_k(tasks_by_passes: Counter[int], attempts: int) -> dict[int, float]:
    tasks = tasks_by_passes.total()
    if attempts == 1 or not tasks:
        return {}
    return {
        k: 100
        * sum(n * pass_at(k, attempts, passed) for passed, n in tasks_by_passes.items())
        / tasks
        for k in (*(k for k in _USUAL_KS if k < attempts), attempts)
    }


def label_order(label: str) -> tuple[bool, int, str]:
    name = label.lower()
    return (
        not name,
        _EASY_TO_HARD.index(name) if name in _EASY_TO_HARD else len(_EASY_TO_HARD),
        name,
    )
