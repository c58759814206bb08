"""`--fail-under` and `--baseline`: whether a run is good enough, and which tasks say not."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from rich.console import Console

from sandbox.cli.common import BadInput
from sandbox.files.record import counted
from sandbox.files.records import InputFile
from sandbox.runs.baseline import Baseline
from sandbox.runs.errors import NotFound
from sandbox.runs.sharing import Sharing
from sandbox.runs.store import Item, Run, Store
from sandbox.runs.store.verdicts import NOT_PASSED
from sandbox.runs.summary import Summary
from sandbox.task_sets.task_set import TaskSet

_TASKS_SHOWN = 50


@dataclass(frozen=True)
class Failure:
    id: str | int | float
    position: int
    question: str | None
    status: str
    message: str


@dataclass(frozen=True)
class Breach:
    rule: str
    message: str
    tasks: list[Failure]


@dataclass(frozen=True)
class Gate:
    fail_under: float | None = None
    baseline: str = ""
    must_pass: set[int] = field(default_factory=set)
    """The positions of the tasks that passed in the baseline."""

    @classmethod
    def of(
        cls, fail_under: float | None, baseline: str | None, store: Store, task_set: TaskSet
    ) -> Self:
        """Reads the baseline before grading, so that a bad one costs no work."""
        if fail_under is not None and not 0 <= fail_under <= 100:
            raise BadInput("--fail-under: give a percentage, from 0 to 100.")
        if fail_under and fail_under < 1:
            task_set.notes.append(f"--fail-under is a percentage: the line is {fail_under:g}%.")
        if baseline is None:
            return cls(fail_under)
        earlier = _open_baseline(baseline, store)
        must_pass, absent = earlier.passes(task_set.of_file())
        if absent:
            tasks = counted(absent, "task")
            task_set.notes.append(f"Not among these tasks: {tasks} that passed in {earlier.name}.")
        return cls(fail_under, earlier.name, must_pass)

    def breaches(
        self, store: Store, run: Run, summary: Summary, with_solutions: bool
    ) -> Iterator[Breach]:
        score = summary.total.accuracy.percent if summary.total else 0
        too_low = self.fail_under is not None and score < self.fail_under
        if not (too_low or self.must_pass):
            return
        sharing = Sharing(store, run)  # A CI log is read by many.
        failures: dict[int, Failure] = {}
        for item in store.verdicts.each(run.id, NOT_PASSED):
            failure = _failure(item if with_solutions else sharing.item(item))
            failures.setdefault(failure.position, failure)
        if too_low:
            message = f"The score, {score:.2f}, is under {self.fail_under:g}."
            yield Breach("fail_under", message, list(failures.values()))
        if broken := [each for each in failures.values() if each.position in self.must_pass]:
            message = f"Passed in {self.baseline}, but not now: {counted(len(broken), 'task')}."
            yield Breach("baseline", message, broken)


def show_breach(breach: Breach, console: Console) -> None:
    console.print(f"\n{breach.message}", style="bold red", soft_wrap=True)
    for task in breach.tasks[:_TASKS_SHOWN]:
        title = " ".join(f"{task.id} ({task.status}) {task.question or ''}".split())
        console.print(f"  {title}\n    {' '.join(task.message.split())}", soft_wrap=True)
    if (more := len(breach.tasks) - _TASKS_SHOWN) > 0:
        console.print(f"  and {more:,} more, which --json lists")


def _open_baseline(name: str, store: Store) -> Baseline:
    if Path(name).exists():
        return Baseline.from_file(InputFile.at(Path(name)))
    try:
        return Baseline.from_run(store, store.runs.get(name))
    except NotFound:
        raise BadInput(f"--baseline: {name} is neither a file nor a stored run.") from None


def _failure(item: Item) -> Failure:
    entry, verdict = item.entry, item.verdict or {}
    return Failure(entry.id, entry.position, entry.question, verdict["status"], verdict["message"])
