"""One sandbox, in the front process. Its calls take turns."""

import asyncio
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, Self

from pydantic import Field, model_validator

from dialects.base import Copy
from dialects.dsn import Dsn
from dialects.errors import EngineUnavailable
from sandbox.grading.task import ExecuteRequest, Flag, PlanRequest, Request, Seconds
from sandbox.grading.verdict import Verdict
from sandbox.pool.leases import BuiltTemplate
from sandbox.sandboxes import calls
from sandbox.sandboxes.drivers import Drivers, Endpoint
from sandbox.sandboxes.held_copy import CopyLost, HeldCopy, Workers, WrongMoment
from sandbox.sandboxes.present_state import grade_present_state
from sandbox.task_sets import intake
from sandbox.workers.execution import Execution, Plans
from sandbox.workers.grader import Grader
from sandbox.workers.limits import check_limits
from sandbox.workers.messages import SandboxFault

LONGEST_LIFE_S = 7 * 24 * 3600

_LONG_SCRIPT = 4096
_STATEMENTS_REMEMBERED = 200


class SandboxRequest(Request):
    ttl_s: Seconds = Field(900, le=LONGEST_LIFE_S, description="How long it lives, from now.")
    connect: Flag = Field(False, description="Also return a `dsn`, for your own driver.")

    @model_validator(mode="after")
    def _pins_every_session(self) -> Self:
        if self.connect and self.now:
            raise ValueError("now: it cannot pin your own driver's clock; give it or connect")
        return self


class NoSuchSandbox(Exception):
    """Or no such checkpoint. The message says what became of it."""


class Sandbox:
    """It holds no copy, worker or connection until it first does more than read.

    Its methods raise `CopyLost`, after which it must be closed.
    """

    def __init__(
        self,
        sandbox_id: str,
        request: SandboxRequest,
        built: BuiltTemplate,
        grader: Grader,
        workers: Workers,
        endpoint: Endpoint | None,
    ) -> None:
        self.id = sandbox_id
        self.request = request
        self.expires_at = datetime.now(UTC) + timedelta(seconds=request.ttl_s)
        self.turn = asyncio.Lock()
        self.last_used = time.monotonic()
        self.loss: CopyLost | None = None
        """If it was lost when it had no caller to tell, as while it was laid to rest."""
        self._grader = grader
        self._origin = built
        self._dialect = built.engine_pool.dialect
        self.is_a_file = self._dialect.recipe is None
        self._drivers = (
            Drivers(endpoint, request.timeout_s, self.turn, self._after_kill)
            if request.connect
            else None
        )
        self._copy = HeldCopy(request, grader.scheduler, workers, self._drivers)
        self._hides_state = self._needs_connection = self._is_going_to_rest = False
        self._writes: tuple[str, ...] = ()
        self._checkpoints: dict[str, tuple[BuiltTemplate | None, tuple[str, ...]]] = {}
        built.users += 1

    @property
    def has_worker(self) -> bool:
        return self._copy.worker is not None

    @property
    def may_rest(self) -> bool:
        stays = self._hides_state or self._needs_connection or self.request.privileged
        return self.has_worker and not (stays or self._drivers)

    @property
    def is_resting(self) -> bool:
        return self._copy.is_resting

    @property
    def checkpoints(self) -> list[str]:
        return list(self._checkpoints)

    @property
    def for_drivers(self) -> Copy | None:
        return self._drivers.copy if self._drivers else None

    @property
    def dsn(self) -> Dsn | None:
        return self._dialect.dsn(self.for_drivers) if self.for_drivers else None

    def with_own_fields(self, body: dict[str, Any]) -> dict[str, Any]:
        own = self.request
        fixed = {"dialect": own.dialect, "db_id": own.db_id, "privileged": own.privileged}
        return {"timeout_s": own.timeout_s, **body, **fixed, "db_sql": own.db_sql, "now": own.now}

    async def set_up(self) -> None:
        if self.request.preprocess_sql or self.request.privileged or self._drivers:
            await self._hold_origin()

    async def run(self, request: ExecuteRequest | PlanRequest) -> Execution | Plans:
        check_limits(request, self._grader.settings)
        if not self._copy.exists:
            if answer := await self._grader.submit(calls.try_reading, request, on=[self._origin]):
                return answer
            await self._hold_origin()
        await self._note(request.sql)
        answer = await self._copy.call(calls.run, request)
        if isinstance(answer, calls.SandboxExecution):
            self._needs_connection = answer.in_transaction
        if self._drivers and self._dialect.one_process_a_file and not self._needs_connection:
            await self._copy.step_aside()
        if answer.status == "ok" and isinstance(request, ExecuteRequest):
            writes = [sql for sql in request.sql if not self._dialect.looks_like_read(sql)]
            self._writes = (*self._writes, *writes)[-_STATEMENTS_REMEMBERED:]
        return answer

    async def checkpoint(self, name: str) -> list[str]:
        """Returns what the session lost for it."""
        limit = self._grader.settings.max_checkpoints
        if name not in self._checkpoints and len(self._checkpoints) >= limit:
            raise WrongMoment(f"The sandbox has {limit} checkpoints; use one of their names again.")
        snapshot, lost = await self._copy.snapshot() if self._copy.exists else (None, [])
        replaced, _ = self._checkpoints.get(name, (None, ()))
        self._checkpoints[name] = snapshot, self._writes
        if replaced:
            replaced.engine_pool.forget(replaced)
        return lost

    async def restore(self, name: str) -> None:
        if name not in self._checkpoints:
            known = ", ".join(self._checkpoints) or "none"
            raise NoSuchSandbox(f"There is no checkpoint {name!r}; the sandbox has: {known}.")
        snapshot, writes = self._checkpoints[name]
        await (self._copy.hold(snapshot) if snapshot else self._copy.let_go())
        self._writes = writes
        self._hides_state = self._needs_connection = False

    async def grade(self, body: dict[str, Any]) -> Verdict:
        """An answer is graded on a pristine copy. Without one, the present state is the answer."""
        record = {"preprocess_sql": self.request.preprocess_sql, **self.with_own_fields(body)}
        if "pred_sql" in record or "pred_sqls" in record:
            return await self._grader.grade(intake.either(record), on=[self._origin])
        task = intake.unanswered(record, need_gold=not intake.has_tests(record))
        task = task.model_copy(update={"pred_sql": self._writes, "gold_dialect": None})
        snapshot, lost = await self._copy.snapshot() if self._copy.exists else (None, [])
        try:
            templates = [snapshot or self._origin, self._origin]
            verdict = await self._grader.grade(task, on=templates, by=grade_present_state)
        finally:
            if snapshot:
                snapshot.engine_pool.forget(snapshot)
        verdict.warnings += ["session_reset"] * bool(lost)
        return verdict

    async def rest(self) -> None:
        """It is not asked again until it has run more SQL."""
        self._needs_connection = self._is_going_to_rest = True
        try:
            with suppress(WrongMoment, SandboxFault, EngineUnavailable):
                self._needs_connection = not await self._copy.rest()
        except CopyLost as loss:
            self.loss = loss
            await self._copy.let_go()
        finally:
            self._is_going_to_rest = False

    async def close(self) -> None:
        if self._drivers:
            await self._drivers.close()
        if self.turn.locked() and self._copy.worker and not self._is_going_to_rest:
            self._copy.worker.kill()  # which ends the statement that it is running
        async with self.turn:
            if self._drivers:  # The call that had the turn may have admitted them again.
                await self._drivers.close()
            await self._copy.let_go()
            for snapshot, _ in self._checkpoints.values():
                if snapshot:
                    snapshot.engine_pool.forget(snapshot)
            self._origin.leave()

    async def _after_kill(self) -> None:
        """Its own connection was ended along with the drivers'."""
        try:
            with suppress(SandboxFault):
                await self._copy.step_aside()
        except CopyLost as loss:
            self.loss = loss

    async def _hold_origin(self) -> None:
        await self._note(self.request.preprocess_sql)
        await self._copy.hold(self._origin)

    async def _note(self, scripts: tuple[str, ...]) -> None:
        def hides_state() -> bool:
            statements = (sql for script in scripts for sql in self._dialect.split(script))
            return any(map(self._dialect.may_hide_state, statements))

        if not self._hides_state:
            is_long = sum(map(len, scripts)) > _LONG_SCRIPT
            self._hides_state = await asyncio.to_thread(hides_state) if is_long else hides_state()
