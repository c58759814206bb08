"""The one door to grading, for HTTP, the command line and runs alike."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from typing import Any, Generic, Self, TypeVar

from dialects.errors import ConnectionLost, EngineUnavailable, ErrorKind, LoadError
from sandbox import __version__
from sandbox.copies.database import Database
from sandbox.copies.outcome import Error
from sandbox.grading.grade import grade
from sandbox.grading.task import InvalidTask, Request, Task, TaskId
from sandbox.grading.verdict import Provenance, Refutation, Status, Verdict
from sandbox.pool.errors import BuildTooSlow, Overloaded
from sandbox.pool.leases import BuiltTemplate
from sandbox.pool.pool import Pool
from sandbox.refutation.refute import Found, can_be_searched, refute, why_not
from sandbox.settings import Settings
from sandbox.sources import UnknownDatabase
from sandbox.sources.inline import InlineSource
from sandbox.workers.duplicates import Duplicates
from sandbox.workers.families import family_of
from sandbox.workers.limits import check_limits
from sandbox.workers.messages import Job, Message, SandboxFault
from sandbox.workers.process import WorkerDied
from sandbox.workers.refutations import Refutations
from sandbox.workers.scheduler import Scheduler
from sandbox.workers.suites import goes_on_to_suite, verdict_on_suite

R = TypeVar("R", bound=Request)
T = TypeVar("T")

_TRIES = 4
_NOT_PASSED = "the answer did not pass"
_SHORTEST_SCRIPT_S = 5
"""The least time that `db_sql` gets, since all its statements share one limit."""
_LANES_A_WORKER = 8
_MOST_LANES_A_WORKER = 32
_REFUSALS: tuple[tuple[type[Exception], Status, str], ...] = (
    (InvalidTask, "invalid_task", "invalid_request"),
    (UnknownDatabase, "invalid_task", "unknown_database"),
    (LoadError, "invalid_task", "template_failed"),
    (EngineUnavailable, "sandbox_error", "engine_unavailable"),
    (Overloaded, "sandbox_error", "overloaded"),
    (SandboxFault, "sandbox_error", "fault"),
)
REFUSALS = tuple(kind for kind, _, _ in _REFUSALS)
"""All that a `Grader` raises."""


def refusal_verdict(error: Exception, task_id: TaskId, profile: str | None = None) -> Verdict:
    _, status, reason = next(each for each in _REFUSALS if isinstance(error, each[0]))
    return Verdict(id=task_id, status=status, profile=profile, reason=reason, message=str(error))


def _failed_script_verdict(error: LoadError, task: Task) -> Verdict:
    kind: ErrorKind = "timeout" if isinstance(error, BuildTooSlow) else "other"
    first_line = str(error).partition("\n")[0].rstrip(".")
    return Verdict(
        id=task.id,
        status="setup_error",
        profile=task.profile,
        message=f"The task's database cannot be built: {first_line:.300}.",
        error=Error("preprocess", None, kind, None, str(error)),
        refutation=Refutation("skipped", reason=_NOT_PASSED) if task.refute else None,
    )


@dataclass
class Done(Generic[T]):
    outcome: T
    provenance: Provenance
    waited_s: float


class Grader:
    """Use it as an asynchronous context manager."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.capacity = settings.workers
        """How many tasks run at once."""
        self.admitted = 0
        self.counts: Counter[tuple[str, str]] = Counter()
        """Verdicts, by dialect and status."""
        self.milliseconds: defaultdict[str, float] = defaultdict(float)
        self.retries = 0
        self._duplicates = Duplicates()
        self._refutations = Refutations()

    async def __aenter__(self) -> Self:
        self.pool = Pool(self.settings)
        self.scheduler = Scheduler(self.settings)
        return self

    async def __aexit__(self, *_: object) -> None:
        self.pool.wind_down()
        await self.scheduler.close()
        await self.pool.close()

    @contextmanager
    def admitting(self, tasks: int = 1) -> Iterator[None]:
        """Holds places in the queue. A batch that is larger than the queue may have all of it."""
        if self.admitted and self.admitted + tasks > self.settings.max_queue:
            raise Overloaded(f"The queue is full, with {self.admitted:,} tasks.")
        self.admitted += tasks
        try:
            yield
        finally:
            self.admitted -= tasks

    async def grade(
        self,
        task: Task,
        *,
        bulk: bool = False,
        on: Sequence[BuiltTemplate] = (),
        by: Callable[[Task, Database], Verdict] = grade,
    ) -> Verdict:
        """`on` names the templates, where they are not those that `db_id` means now."""
        started = time.monotonic()
        try:
            done = await self.run(by, task, bulk, on)
        except LoadError as error:
            if not task.db_sql:
                raise
            self.counts[task.dialect, "setup_error"] += 1
            return _failed_script_verdict(error, task)
        verdict = done.outcome
        verdict.provenance = done.provenance
        if by is grade and goes_on_to_suite(task, verdict):
            others = await self.pool.test_suite(task.db_id)
            verdict = await verdict_on_suite(task, verdict, others, partial(self._verdict, bulk))
        timings = {"wait": done.waited_s * 1000, **verdict.timings_ms}
        if task.refute:
            graded = time.monotonic()
            verdict.refutation = await self._refute(task, verdict, on, by is grade)
            timings["refute"] = (time.monotonic() - graded) * 1000
        timings["total"] = (time.monotonic() - started) * 1000
        verdict.timings_ms = {name: round(ms, 3) for name, ms in timings.items()}
        for phase, milliseconds in timings.items():
            self.milliseconds[phase] += milliseconds
        self.counts[task.dialect, verdict.status] += 1
        return verdict

    async def _verdict(self, bulk: bool, task: Task) -> Verdict:
        done = await self.run(grade, task, bulk, ())
        done.outcome.provenance = done.provenance
        return done.outcome

    async def grade_or_report(self, task: Task) -> Verdict:
        """For one task of many: a refusal becomes a verdict."""
        try:
            return await self.grade(task, bulk=True)
        except REFUSALS as error:
            verdict = refusal_verdict(error, task.id, task.profile)
            self.counts[task.dialect, verdict.status] += 1
            return verdict

    def lanes(self, answers_a_task: int) -> int:
        """How many of a batch or a run to queue at once. A family keeps only one worker busy."""
        a_worker = min(max(_LANES_A_WORKER, 2 * answers_a_task), _MOST_LANES_A_WORKER)
        return max(1, min(self.capacity * a_worker, self.settings.max_queue // 2))

    async def grade_all(self, tasks: Sequence[Task]) -> list[Verdict]:
        """Only a few are queued at a time, so that other callers get their turns between them."""
        verdicts: dict[int, Verdict] = {}
        remaining = enumerate(tasks)

        async def lane() -> None:
            for position, task in remaining:
                verdicts[position] = await self.grade_or_report(task)

        questions = Counter((task.db_id, task.preprocess_sql or task.gold_sql) for task in tasks)
        lanes = min(len(tasks), self.lanes(max(questions.values(), default=1)))
        async with asyncio.TaskGroup() as group:
            for _ in range(lanes):
                group.create_task(lane())
        return [verdicts[position] for position in range(len(tasks))]

    async def submit(
        self,
        function: Callable[[R, Database], T],
        request: R,
        *,
        bulk: bool = False,
        on: Sequence[BuiltTemplate] = (),
    ) -> T:
        """Call a module's function in a worker."""
        return (await self.run(function, request, bulk, on)).outcome

    async def run(
        self,
        function: Callable[[R, Database], T],
        request: R,
        bulk: bool,
        on: Sequence[BuiltTemplate],
    ) -> Done[T]:
        """All work goes through here."""
        check_limits(request, self.settings)
        queued = asyncio.get_running_loop().time()
        built_templates: list[BuiltTemplate] = []
        try:
            for given, dialect in zip_longest(on, request.dialects):
                built_templates.append(given or await self.template_for(request, dialect))
                built_templates[-1].users += 1
                built_templates[-1].last_used = time.monotonic()
            if request.privileged and (
                why := built_templates[0].engine_pool.host.why_no_throwaway()
            ):
                raise InvalidTask(why)
            templates = tuple((built.template, built.offers_reader) for built in built_templates)
            family = (
                family_of(request)
                if self.settings.cache_bytes and self.settings.shortcuts
                else None
            )
            job = Job(function, request, templates, family=family)
            see_through = partial(self._see_through, job, tuple(built_templates), bulk)
            if function is grade and self.settings.shortcuts:
                ended = await self._duplicates.run(job, bulk, see_through)
            else:
                ended = await see_through()
            _, outcome, began = ended
            made_by = (
                built_templates[0].engine_pool.engine.version,
                f"sha256:{built_templates[0].template.digest}",
            )
            return Done(outcome, Provenance(*made_by, __version__), max(began - queued, 0))
        finally:
            for built in built_templates:
                built.leave()

    async def template_for(self, request: Request, dialect: str) -> BuiltTemplate:
        self.scheduler.parent.prepare(dialect)
        if not request.db_sql:
            return await self.pool.template(dialect, request.db_id)
        limit_s = min(max(request.timeout_s, _SHORTEST_SCRIPT_S), self.settings.max_task_s)
        return await self.pool.inline_template(InlineSource(dialect, request.db_sql, limit_s))

    async def _refute(
        self, task: Task, verdict: Verdict, on: Sequence[BuiltTemplate], ran_pred: bool
    ) -> Refutation:
        """It is a job of its own, so that nothing which befalls it can change the verdict."""
        reason = why_not(task) if ran_pred else "a sandbox's state was graded, and no SQL"
        if reason or verdict.status != "passed":
            return Refutation("skipped", reason=reason or _NOT_PASSED)

        async def search(first: Sequence[int]) -> Found:
            return await self.submit(partial(refute, first=first), task, bulk=True, on=on)

        try:
            if self.settings.shortcuts and verdict.provenance:
                found = await self._refutations.of(task, verdict.provenance.template, search)
            else:
                found = (await search(())).refutation
        except REFUSALS as error:
            found = Refutation("skipped", reason=f"the search failed: {error!s:.300}")
            if not isinstance(error, SandboxFault):  # which an answer can cause, by a crash
                return found
        if found.status == "skipped":
            with suppress(*REFUSALS):
                found.blocked_by_answer = await self.submit(can_be_searched, task, bulk=True, on=on)
        return found

    async def _see_through(
        self, job: Job, built_templates: tuple[BuiltTemplate, ...], bulk: bool
    ) -> tuple[Message, Any, float]:
        """A job that loses its connection or its worker, or lacks room, is tried again, alone."""
        blamed_before = lacked_room = False
        cores = next(filter(None, (built.engine_pool.cores for built in built_templates)), None)
        for _ in range(_TRIES):
            alone = job.last or job.request.needs_quiet
            settle = partial(self.pool.settle, drop_idle=lacked_room) if alone else None
            generations = [built.engine_pool.running.generation for built in built_templates]
            try:
                async with cores or nullcontext():
                    kind, outcome, began = await self.scheduler.run(
                        job, built_templates, alone=alone, bulk=bulk, first=settle
                    )
            except WorkerDied as died:
                kind, outcome = Message.FAILED, died
            if kind in (Message.DONE, Message.REPEATS):
                return kind, outcome, began
            if kind is Message.FAILED and not isinstance(outcome, ConnectionLost | WorkerDied):
                raise outcome
            for built in built_templates:
                await built.engine_pool.running.revive()
                await self.pool.repair(built)
            # Another job may have been the one to find it down.
            was_down = generations != [
                built.engine_pool.running.generation for built in built_templates
            ]
            if kind is Message.BLAMED:
                # If the whole engine went down, something else may have killed it: look once more.
                if blamed_before or not was_down:
                    return kind, outcome, began
                blamed_before = True
            lacked_room |= kind is Message.RAN_SHORT
            self.retries += 1
            job = job._replace(last=True)
        raise SandboxFault(f"The task could not be run in {_TRIES} tries: {outcome!s:.300}.")
