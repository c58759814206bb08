"""Grading a stored run: answers flow from the store, through the grader, and back."""

import asyncio
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from sandbox.benchmarks.formats import formats
from sandbox.grading.task import Task
from sandbox.grading.verdict import Opinion, Verdict
from sandbox.runs.options import RunOptions
from sandbox.runs.store import Item, Run, Store
from sandbox.runs.store.verdicts import Graded
from sandbox.task_sets.subtasks import subtask_scores
from sandbox.workers.grader import Grader

OUT_OF_REACH = "out_of_reach"
"""The reason of a task that no engine here can run, which is no fault of the input."""

_FENCE = re.compile(r"^[ \t]*```", re.MULTILINE)
_UNSAVED = 1000
_COMMIT_GAP_S = 0.1
_RENEWAL_GAP_S = 0.5


@dataclass(frozen=True)
class _Job:
    item: Item
    task: Task
    subtasks: dict[str, float]


class _Stopped(Exception):
    """The run was cancelled."""


async def grade_run(
    store: Store,
    grader: Grader,
    run: Run,
    token: str,
    on_saved: Callable[[list[Graded]], None] = lambda batch: None,
) -> None:
    """Grade the answers that have no verdict. `token` comes from `store.runs.claim`.

    However it ends, the verdicts that have arrived are saved.
    """
    # R-VES compares timings, which other tasks would disturb.
    lanes = 1 if run.options.r_ves else grader.lanes(run.attempts)
    jobs: asyncio.Queue[_Job | None] = asyncio.Queue(lanes)
    recorder = _Recorder(store, run.id, on_saved)
    out_of_reach = formats()[run.format].out_of_reach

    async def feed() -> None:
        pages = _jobs(store, run)
        while page := await asyncio.to_thread(next, pages, None):
            for job in page:
                await jobs.put(job)
        for _ in range(lanes):
            await jobs.put(None)

    async def lane() -> None:
        while job := await jobs.get():
            why_not = out_of_reach.get(job.task.category or "")
            graded = (
                _not_graded(job, why_not) if why_not else await _grade(grader, job, run.options)
            )
            await recorder.add(graded)

    async def renew() -> None:
        while await asyncio.to_thread(store.runs.renew, run.id, token):
            await asyncio.sleep(_RENEWAL_GAP_S)
        raise _Stopped

    try:
        async with asyncio.TaskGroup() as group:
            endless = [group.create_task(renew()), group.create_task(recorder.keep_saving())]
            group.create_task(feed())
            await asyncio.wait([group.create_task(lane()) for _ in range(lanes)])
            for task in endless:
                task.cancel()
    except ExceptionGroup as errors:
        if not isinstance(errors.exceptions[0], _Stopped):
            raise errors.exceptions[0] from None
    finally:
        await recorder.save()


def _jobs(store: Store, run: Run) -> Iterator[list[_Job]]:
    def job(item: Item) -> _Job:
        task = run.options.task(item.entry, item.pred_sql or ())
        return _Job(item, task, subtask_scores(task.pred_sql, task.dialect, item.entry.hints))

    return ([job(item) for item in page] for page in store.verdicts.pending(run.id))


def _not_graded(job: _Job, why: str) -> Graded:
    task = job.task
    verdict = Verdict(
        id=task.id, status="invalid_task", profile=task.profile, reason=OUT_OF_REACH, message=why
    )
    return Graded(job.item.entry.position, job.item.attempt, verdict)


async def _grade(grader: Grader, job: _Job, options: RunOptions) -> Graded:
    task = job.task
    verdict = await grader.grade_or_report(task)
    if options.strict and task.runs_tests and task.profile != "strict" and not verdict.strict:
        second = await grader.grade_or_report(task.model_copy(update={"profile": "strict"}))
        verdict.strict = Opinion(second.status, second.reason)
    verdict.metrics |= job.subtasks
    if job.item.pred_sql is None:
        verdict.warnings.append("no_prediction")
    elif verdict.status == "pred_error" and any(map(_FENCE.search, task.pred_sql)):
        verdict.warnings.append("fenced_answer")
    return Graded(job.item.entry.position, job.item.attempt, verdict)


class _Recorder:
    """Commits, in one transaction, whatever arrived during the last one."""

    def __init__(self, store: Store, run_id: str, on_saved: Callable[[list[Graded]], None]) -> None:
        self._store = store
        self._run_id = run_id
        self._on_saved = on_saved
        self._unsaved: list[Graded] = []
        self._arrived = asyncio.Event()
        self._turn = asyncio.Lock()

    async def add(self, graded: Graded) -> None:
        self._unsaved.append(graded)
        self._arrived.set()
        if len(self._unsaved) >= _UNSAVED:  # the store is slower than the grader
            await self.save()

    async def keep_saving(self) -> None:
        while await self._arrived.wait():
            self._arrived.clear()
            await self.save()
            await asyncio.sleep(_COMMIT_GAP_S)

    async def save(self) -> None:
        """A batch that is cut short stays here and is written again, which does no harm."""
        async with self._turn:
            if batch := self._unsaved[:]:
                await asyncio.to_thread(self._store.verdicts.record, self._run_id, batch)
                del self._unsaved[: len(batch)]
                self._on_saved(batch)
