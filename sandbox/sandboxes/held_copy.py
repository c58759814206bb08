"""A sandbox's own copy. It is on a worker's connection, or at rest as a snapshot."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, Protocol, TypeVar

from dialects.errors import ConnectionLost, EngineUnavailable, SqlError
from sandbox.grading.task import InvalidTask, Request
from sandbox.pool.leases import BuiltTemplate
from sandbox.sandboxes import calls
from sandbox.sandboxes.drivers import Drivers
from sandbox.workers.messages import Job, Message, SandboxFault
from sandbox.workers.process import Worker, WorkerDied
from sandbox.workers.scheduler import Scheduler

R = TypeVar("R", bound=Request)
T = TypeVar("T")


class CopyLost(Exception):
    """What was committed may be gone. The message completes "was lost when"."""


class WrongMoment(Exception):
    """The sandbox's state does not allow that."""


class Workers(Protocol):
    async def take(self) -> Worker:
        """Raises `Overloaded`."""

    def give_back(self, worker: Worker) -> None: ...


class HeldCopy:
    def __init__(
        self, request: Request, scheduler: Scheduler, workers: Workers, drivers: Drivers | None
    ) -> None:
        self.worker: Worker | None = None
        self._request = request
        self._plain_request = request.model_copy(update={"preprocess_sql": ()})
        self._scheduler = scheduler
        self._workers = workers
        self._drivers = drivers
        self._built: BuiltTemplate | None = None
        self._at_rest: tuple[BuiltTemplate, tuple[str, ...]] | None = None
        """A snapshot, and the statements that bring its connection back."""
        self._reconnects = False

    @property
    def exists(self) -> bool:
        return self.worker is not None or self.is_resting

    @property
    def is_resting(self) -> bool:
        return self._at_rest is not None

    async def hold(self, built: BuiltTemplate) -> None:
        """Start again from a snapshot, or from a template and the sandbox's set-up."""
        self.worker = self.worker or await self._workers.take()
        self.worker.borrower.for_drivers = self._drivers is not None
        if self._drivers:
            await self._drivers.shut_out()
        self._built, self._reconnects = built, built.is_snapshot
        request = self._plain_request if built.is_snapshot else self._request
        try:
            error = await self._call(calls.hold, request)
        except BaseException as failure:
            keeps_all = not built.is_snapshot or self.is_resting
            if not keeps_all and isinstance(failure, Exception):
                raise CopyLost("a restore failed") from failure
            await self._give_back_worker()
            raise
        self._forget_rest()
        if error:
            raise InvalidTask(f"preprocess_sql: statement {error.statement}: {error.message}")
        if self._drivers:
            await self.step_aside()
            [lease] = self.worker.borrower.leases.values()
            try:
                await self._drivers.admit(lease)
            except (ConnectionLost, EngineUnavailable) as failure:
                if built.is_snapshot:
                    raise CopyLost("a restore failed") from failure
                raise

    async def step_aside(self) -> None:
        """Close its own connection. The next call opens another."""
        await self._call(calls.step_aside, self._request)
        self._reconnects = True

    async def call(self, function: Callable[[R, Any], T], request: R) -> T:
        """Call a function of `calls` on its connection."""
        if self._at_rest:
            snapshot, statements = self._at_rest
            await self.hold(snapshot)
            resuming = self._request.model_copy(update={"preprocess_sql": statements})
            if not await self._call(calls.resume, resuming):
                raise CopyLost("its connection could not be opened again")
        return await self._call(function, request)

    async def snapshot(self, *, set_aside: bool = False) -> tuple[BuiltTemplate, list[str]]:
        """Also returns what the connection lost for it."""
        if self._request.privileged:
            raise WrongMoment(
                "A privileged sandbox has a server of its own, which has no snapshots."
            )
        if await self.call(calls.is_in_transaction, self._request):
            raise WrongMoment("The sandbox is inside a transaction; COMMIT or ROLLBACK first.")
        assert self.worker is not None
        [lease] = self.worker.borrower.leases.values()
        engine_pool = lease.built.engine_pool
        lost = list(calls.SESSION) if lease.engine.snapshot_disconnects else []
        if lost:
            await self._call(calls.disconnect, self._request)
            self._reconnects = True
        try:
            async with self._drivers.held_back() if self._drivers else nullcontext():
                snapshot = await engine_pool.snapshot(lease, set_aside=set_aside)
        except SqlError as error:
            raise WrongMoment(f"The copy cannot be saved as it is: {error.message}") from None
        except ConnectionLost as error:
            await self._check_engine()
            raise SandboxFault(f"The copy could not be saved: {error}") from None
        try:
            if lost:
                await self._check_engine()
        except BaseException:
            engine_pool.forget(snapshot)
            raise
        return snapshot, lost

    async def rest(self) -> bool:
        """Give up the worker, if all that the connection holds can be brought back later."""
        statements = await self._call(calls.session_state, self._request)
        if statements is not None:
            self._at_rest = (await self.snapshot(set_aside=True))[0], tuple(statements)
            await self._give_back_worker()
        return statements is not None

    async def let_go(self) -> None:
        self._forget_rest()
        await self._give_back_worker()

    def _forget_rest(self) -> None:
        if self._at_rest:
            snapshot, self._at_rest = self._at_rest[0], None
            snapshot.engine_pool.forget(snapshot)

    async def _give_back_worker(self) -> None:
        if worker := self.worker:
            self._reconnects = False
            try:
                if worker.alive:
                    await self._call(calls.let_go, self._request)
            except (CopyLost, SandboxFault):
                worker.kill()  # which gives its copy back too
            finally:
                self.worker = None
                self._workers.give_back(worker)

    async def _call(self, function: Callable[[R, Any], T], request: R) -> T:
        assert self._built is not None
        job = Job(function, request, ((self._built.template, False),), last=True)
        try:
            kind, outcome, _ = await self._scheduler.run(
                job, (self._built,), alone=False, bulk=False, on=self.worker
            )
        except WorkerDied:
            raise CopyLost("its worker ended") from None
        # Only a connection that has lived all along shows that the engine has, too.
        was_cut = kind is Message.BLAMED or isinstance(outcome, ConnectionLost)
        if was_cut or self._reconnects or _lost_by(outcome):
            await self._check_engine()
            self._reconnects = function is not calls.hold
            self._reconnects &= was_cut or function is not calls.run or bool(_lost_by(outcome))
        if isinstance(outcome, ConnectionLost):
            raise SandboxFault(f"The sandbox cannot reach its copy: {outcome}")
        if kind is Message.FAILED:
            raise outcome
        answer: T = outcome
        return answer

    async def _check_engine(self) -> None:
        assert self._built is not None
        assert self.worker is not None
        engine_pool = self._built.engine_pool
        if engine_pool.dialect.recipe is None:  # An embedded engine has nothing to restart.
            return
        await engine_pool.running.revive()
        leases = self.worker.borrower.leases.values()
        if any(each.is_stale for each in leases) or (
            self._built.is_snapshot and self._built.is_stale
        ):
            raise CopyLost("its engine restarted")


def _lost_by(outcome: object) -> list[str]:
    return outcome.lost if isinstance(outcome, calls.SandboxExecution) else []
