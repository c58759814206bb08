"""One sandbox, in the front process. Its calls take turns."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, Protocol, TypeVar

from pydantic import Field

from dialects.errors import ConnectionLost, SqlError
from sandbox.copies.database import Database
from sandbox.grading.task import ExecuteRequest, InvalidTask, PlanRequest, Request, Seconds
from sandbox.grading.verdict import Verdict
from sandbox.pool.leases import BuiltTemplate
from sandbox.sandboxes import calls
from sandbox.sandboxes.present_state import grade_present_state
from sandbox.task_sets import intake
from sandbox.workers.execution import Execution, Plans
from sandbox.workers.grader import Grader
from sandbox.workers.limits import check_limits
from sandbox.workers.messages import Job, Message, SandboxFault
from sandbox.workers.process import Worker, WorkerDied

R = TypeVar("R", bound=Request)
T = TypeVar("T")

_LONGEST_LIFE_S = 7 * 24 * 3600
_STATEMENTS_REMEMBERED = 200


class SandboxRequest(Request):
    ttl_s: Seconds = Field(900, le=_LONGEST_LIFE_S, description="How long it lives, from now.")


class NoSuchSandbox(Exception):
    """Or no such checkpoint. The message says what became of it."""


class WrongMoment(Exception):
    """The sandbox's state does not allow that."""


class Keeper(Protocol):
    """The registry, as a sandbox sees it."""

    def take_worker(self) -> Worker:
        """Raises `Overloaded`."""

    def return_worker(self, worker: Worker) -> None: ...

    def end(self, sandbox_id: str, why: str) -> object: ...


class Sandbox:
    """It holds no copy, worker or connection until it first does more than read."""

    def __init__(
        self,
        sandbox_id: str,
        request: SandboxRequest,
        built: BuiltTemplate,
        grader: Grader,
        keeper: Keeper,
    ) -> None:
        self.id = sandbox_id
        self.request = request
        self.expires_at = datetime.now(UTC) + timedelta(seconds=request.ttl_s)
        self.turn = asyncio.Lock()
        self._grader = grader
        self._keeper = keeper
        self._origin = self._shelf = built
        self._worker: Worker | None = None
        self._writes: tuple[str, ...] = ()
        self._checkpoints: dict[str, tuple[BuiltTemplate | None, tuple[str, ...]]] = {}
        built.users += 1

    @property
    def checkpoints(self) -> list[str]:
        return list(self._checkpoints)

    def with_own_fields(self, body: dict[str, Any]) -> dict[str, Any]:
        own = self.request
        fixed = {"dialect": own.dialect, "db_id": own.db_id, "privileged": own.privileged}
        return {"timeout_s": own.timeout_s, **body, **fixed, "db_sql": own.db_sql}

    async def set_up(self) -> None:
        if self.request.preprocess_sql or self.request.privileged:
            await self._hold(self._origin, self.request)

    async def run(self, request: ExecuteRequest | PlanRequest) -> Execution | Plans:
        check_limits(request, self._grader.settings)
        if self._worker is None:
            if answer := await self._grader.submit(calls.try_reading, request, on=[self._origin]):
                return answer
            await self._hold(self._origin, self.request)
        answer = await self._call(calls.run, request)
        if answer.status == "ok" and isinstance(request, ExecuteRequest):
            looks_like_read = self._origin.engine_pool.dialect.looks_like_read
            writes = [sql for sql in request.sql if not looks_like_read(sql)]
            self._writes = (*self._writes, *writes)[-_STATEMENTS_REMEMBERED:]
        return answer

    async def checkpoint(self, name: str) -> list[str]:
        """Returns what the session lost for it."""
        limit = self._grader.settings.max_checkpoints
        if name not in self._checkpoints and len(self._checkpoints) >= limit:
            raise WrongMoment(f"The sandbox has {limit} checkpoints; use one of their names again.")
        snapshot, lost = await self._snapshot() if self._worker else (None, [])
        replaced, _ = self._checkpoints.get(name, (None, ()))
        self._checkpoints[name] = snapshot, self._writes
        if replaced:
            replaced.engine_pool.forget(replaced)
        return lost

    async def restore(self, name: str) -> None:
        if name not in self._checkpoints:
            known = ", ".join(self._checkpoints) or "none"
            raise NoSuchSandbox(f"There is no checkpoint {name!r}; the sandbox has: {known}.")
        snapshot, self._writes = self._checkpoints[name]
        if snapshot is None:
            await self._let_go()
        else:
            await self._hold(snapshot, self.request.model_copy(update={"preprocess_sql": ()}))

    async def grade(self, body: dict[str, Any]) -> Verdict:
        """An answer is graded on a pristine copy. Without one, the present state is the answer."""
        record = {"preprocess_sql": self.request.preprocess_sql, **self.with_own_fields(body)}
        if "pred_sql" in record or "pred_sqls" in record:
            return await self._grader.grade(intake.either(record), on=[self._origin])
        task = intake.unanswered(record, need_gold=not intake.has_tests(record))
        task = task.model_copy(update={"pred_sql": self._writes, "gold_dialect": None})
        snapshot, lost = await self._snapshot() if self._worker else (None, [])
        try:
            templates = [snapshot or self._origin, self._origin]
            verdict = await self._grader.grade(task, on=templates, by=grade_present_state)
        finally:
            if snapshot:
                snapshot.engine_pool.forget(snapshot)
        verdict.warnings += ["session_reset"] * bool(lost)
        return verdict

    async def close(self) -> None:
        if self.turn.locked() and self._worker:
            self._worker.kill()  # which ends the statement that it is running
        async with self.turn:
            with suppress(NoSuchSandbox, SandboxFault):
                await self._let_go()
            engine_pool = self._origin.engine_pool
            for snapshot, _ in self._checkpoints.values():
                if snapshot:
                    engine_pool.forget(snapshot)
            self._origin.leave()

    async def _hold(self, built: BuiltTemplate, request: Request) -> None:
        self._worker = self._worker or self._keeper.take_worker()
        self._shelf = built
        try:
            error = await self._call(calls.hold, request)
        except BaseException:
            if built.is_snapshot:
                self._keeper.end(self.id, "lost its copy in a restore that failed")
            else:
                await self._let_go()
            raise
        if error:
            raise InvalidTask(f"preprocess_sql: statement {error.statement}: {error.message}")

    async def _let_go(self) -> None:
        if worker := self._worker:
            try:
                if worker.alive:
                    await self._call(calls.let_go, self.request)
            finally:
                self._worker, self._shelf = None, self._origin
                self._keeper.return_worker(worker)

    async def _snapshot(self) -> tuple[BuiltTemplate, list[str]]:
        assert self._worker is not None
        if self.request.privileged:
            raise WrongMoment(
                "A privileged sandbox has a server of its own, which has no snapshots."
            )
        if await self._call(calls.is_in_transaction, self.request):
            raise WrongMoment("The sandbox is inside a transaction; COMMIT or ROLLBACK first.")
        [lease] = self._worker.borrower.leases.values()
        lost = list(calls.SESSION) if lease.engine.snapshot_disconnects else []
        if lost:
            await self._call(calls.disconnect, self.request)
        try:
            return await lease.built.engine_pool.snapshot(lease), lost
        except SqlError as error:
            raise WrongMoment(f"The copy cannot be saved as it is: {error.message}") from None
        except ConnectionLost as error:
            raise SandboxFault(f"The copy could not be saved: {error}") from None

    async def _call(self, function: Callable[[R, Database], T], request: R) -> T:
        built, worker = self._shelf, self._worker
        job = Job(function, request, ((built.template, False),), last=True)
        try:
            kind, outcome, _ = await self._grader.scheduler.run(
                job, (built,), alone=False, bulk=False, on=worker
            )
        except WorkerDied:
            raise self._lost("its worker ended") from None
        if kind is Message.BLAMED or isinstance(outcome, ConnectionLost):
            if await built.engine_pool.running.revive() or self._is_stale():
                raise self._lost("its engine restarted")
            if kind is Message.FAILED:
                raise SandboxFault(f"The sandbox cannot reach its copy: {outcome}")
        if kind is Message.FAILED:
            raise outcome
        answer: T = outcome
        return answer

    def _is_stale(self) -> bool:
        leases = self._worker.borrower.leases.values() if self._worker else ()
        return any(lease.is_stale for lease in leases)

    def _lost(self, cause: str) -> NoSuchSandbox:
        self._keeper.end(self.id, f"was lost when {cause}")
        return NoSuchSandbox(f"The sandbox {self.id} was lost when {cause}.")
