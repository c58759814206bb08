"""What changed between two runs."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from sandbox.benchmarks.entry import Entry
from sandbox.files.record import as_text, counted
from sandbox.runs.statistics import paired_interval, sign_test
from sandbox.runs.store import Run, Store
from sandbox.runs.summary import label_order


@dataclass(frozen=True)
class Side:
    position: int
    score: float
    """The share of the task's answers that passed."""
    reason: str | None
    """Why one of them did not."""


@dataclass(frozen=True)
class Flip:
    id: str
    db_id: str
    question: str | None
    before: Side
    after: Side


@dataclass(frozen=True)
class Change:
    """Over one group of the tasks that both runs graded."""

    compared: int
    before_percent: float
    after_percent: float
    fixed_count: int
    broken_count: int


@dataclass(frozen=True)
class RunDiff(Change):
    """Over the tasks that both runs graded. The lists hold the first flips, in task order."""

    p_value: float
    """How likely so uneven a split of the flips is by chance."""
    low: float
    high: float
    """With `low`, the 95% interval of the change, in points."""
    by: dict[str, dict[str, Change]]
    fixed: list[Flip]
    broken: list[Flip]
    notes: list[str]
    """How the runs differ in more than their answers."""


class _Sums:
    def __init__(self) -> None:
        self.tasks = self.fixed = self.broken = 0
        self.before = self.after = self.squares = 0.0

    def add(self, before: float, after: float) -> None:
        self.tasks += 1
        self.fixed += after > before
        self.broken += after < before
        self.before += before
        self.after += after
        self.squares += (after - before) ** 2

    def change(self) -> Change:
        before, after = (100 * score / max(self.tasks, 1) for score in (self.before, self.after))
        return Change(self.tasks, before, after, self.fixed, self.broken)


def diff_runs(store: Store, before: Run, after: Run, limit: int = 1000) -> RunDiff:
    """Tasks are matched by identity, so the runs may be of different files, samples or dialects."""
    total, by_database, by_difficulty = (
        _Sums(),
        defaultdict[str, _Sums](_Sums),
        defaultdict[str, _Sums](_Sums),
    )
    fixed: list[Flip] = []
    broken: list[Flip] = []
    places = []
    for row in store.verdicts.side_by_side(before.id, after.id):
        was = Side(row.old_position, float(row.old_score), row.old_reason)
        now = Side(row.position, float(row.score), row.reason)
        places.append((was.position, now.position))
        for sums in (total, by_database[row.db_id], by_difficulty[row.difficulty or ""]):
            sums.add(was.score, now.score)
        flips = fixed if now.score > was.score else broken
        if now.score != was.score and len(flips) < limit:
            flips.append(Flip(row.key, row.db_id, row.question, was, now))
    low, high = paired_interval(total.after - total.before, total.squares, total.tasks)
    return RunDiff(
        **vars(total.change()),
        p_value=sign_test(total.fixed, total.broken),
        low=100 * low,
        high=100 * high,
        by={
            name: {label: groups[label].change() for label in sorted(groups, key=label_order)}
            for name, groups in (("difficulty", by_difficulty), ("db_id", by_database))
            if any(groups)
        },
        fixed=fixed,
        broken=broken,
        notes=[*_task_notes(store, before, after, places), *_setting_notes(before, after)],
    )


def _task_notes(
    store: Store, before: Run, after: Run, places: list[tuple[int, int]]
) -> Iterator[str]:
    if not len(places) == before.tasks == after.tasks:
        yield (
            f"The runs differ in tasks: {before.tasks - len(places):,} of the first's"
            f" {before.tasks:,} and {after.tasks - len(places):,} of the second's {after.tasks:,}"
            " are not graded in both, and are left out."
        )
    if before.task_set_id == after.task_set_id:
        return
    old, new = (
        {item.entry.position: _terms(item.entry) for item in store.verdicts.each(run.id)}
        for run in (before, after)
    )
    if changed := sum(old[was] != new[now] for was, now in places):
        yield (
            f"The runs differ in tasks: the gold, tests, set-up or dialect changed for"
            f" {counted(changed, 'task')}."
        )


def _terms(entry: Entry) -> int:
    """A hash of what a task is graded by."""
    terms = {name: v for name, v in entry.fields.items() if v and name not in ("id", "profile")}
    return hash(json.dumps(terms, sort_keys=True))


def _setting_notes(before: Run, after: Run) -> Iterator[str]:
    old, new = (
        {
            **run.options.model_dump(exclude={"sample", "seed", "strict", "r_ves"}),
            "profile": ", ".join(run.profiles),
            "answers a task": run.attempts,
        }
        for run in (before, after)
    )
    for name in old:
        if old[name] != new[name]:
            was, now = (as_text(side[name] or "not set") for side in (old, new))
            yield f"The runs differ in {name}: {was}, then {now}."
