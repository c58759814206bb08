"""The open sandboxes. Used from the event loop alone."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from cachetools import LRUCache

from sandbox.grading.task import InvalidTask
from sandbox.pool.errors import Overloaded
from sandbox.sandboxes.drivers import Endpoint
from sandbox.sandboxes.held_copy import CopyLost
from sandbox.sandboxes.sandbox import NoSuchSandbox, Sandbox, SandboxRequest
from sandbox.sandboxes.workers import SandboxWorkers
from sandbox.workers.grader import Grader
from sandbox.workers.limits import check_limits

T = TypeVar("T")

_ENDINGS_REMEMBERED = 10_000


class Sandboxes:
    def __init__(self, grader: Grader) -> None:
        self._grader = grader
        self._settings = grader.settings
        self._open: dict[str, tuple[Sandbox, asyncio.TimerHandle]] = {}
        self._endings: LRUCache[str, str] = LRUCache(_ENDINGS_REMEMBERED)
        self._chores: set[asyncio.Future[None]] = set()
        self._workers = SandboxWorkers(grader, lambda: [each for each, _ in self._open.values()])

    def __len__(self) -> int:
        return len(self._open)

    async def open(self, request: SandboxRequest, endpoint: Endpoint | None = None) -> Sandbox:
        check_limits(request, self._settings)
        built = await self._grader.template_for(request, request.dialect)
        if request.privileged and (why := built.engine_pool.host.why_no_throwaway()):
            raise InvalidTask(why)
        if len(self._open) >= self._settings.max_sandboxes:
            raise Overloaded(f"{len(self._open):,} sandboxes are open; delete some.")
        sandbox = Sandbox(
            secrets.token_hex(12), request, built, self._grader, self._workers, endpoint
        )
        timer = asyncio.get_running_loop().call_later(
            request.ttl_s, self.end, sandbox.id, "has expired"
        )
        self._open[sandbox.id] = sandbox, timer
        try:
            await self.use(sandbox.id, Sandbox.set_up)
        except BaseException:
            self.end(sandbox.id, "could not be set up")
            raise
        return sandbox

    def get(self, sandbox_id: str) -> Sandbox:
        if sandbox_id not in self._open:
            raise self._gone(sandbox_id)
        return self._open[sandbox_id][0]

    async def use(self, sandbox_id: str, call: Callable[[Sandbox], Awaitable[T]]) -> T:
        """A call goes on if its caller leaves, so that the sandbox is never half changed."""

        async def in_turn() -> T:
            async with self.get(sandbox_id).turn:
                sandbox = self.get(sandbox_id)
                try:
                    if sandbox.loss:
                        raise sandbox.loss
                    return await call(sandbox)
                except CopyLost as cause:
                    self.end(sandbox_id, f"was lost when {cause}")
                    raise self._gone(sandbox_id) from None
                finally:
                    sandbox.last_used = time.monotonic()

        with self._grader.admitting():
            task = asyncio.ensure_future(in_turn())
            task.add_done_callback(lambda task: task.cancelled() or task.exception())
            return await asyncio.shield(task)

    def end(self, sandbox_id: str, why: str) -> asyncio.Future[None] | None:
        if sandbox_id not in self._open:
            return None
        sandbox, timer = self._open.pop(sandbox_id)
        timer.cancel()
        self._endings[sandbox_id] = why
        return self._in_background(sandbox.close())

    async def delete(self, sandbox_id: str) -> None:
        if closing := self.end(self.get(sandbox_id).id, "was deleted"):
            await asyncio.shield(closing)

    async def aclose(self) -> None:
        for sandbox_id in list(self._open):
            self.end(sandbox_id, "ended with the service")
        while self._chores:
            await asyncio.wait(self._chores)
        await self._workers.close()

    def _gone(self, sandbox_id: str) -> NoSuchSandbox:
        why = self._endings.get(sandbox_id) or "does not exist, or has expired"
        return NoSuchSandbox(f"The sandbox {sandbox_id:.60} {why}. Open a new one.")

    def _in_background(self, chore: Awaitable[None]) -> asyncio.Future[None]:
        task = asyncio.ensure_future(chore)
        self._chores.add(task)
        task.add_done_callback(self._chores.remove)
        return task
