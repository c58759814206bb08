"""A started engine, called from the event loop: its threads, its deadlines and its restarts."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import Any, TypeVar

from dialects.base import Engine
from dialects.errors import ConnectionLost, EngineUnavailable
from sandbox.pool.errors import Stuck
from sandbox.runtimes.base import RuntimeHost

T = TypeVar("T")

_PATIENCE_S = 30
"""For work that is only in the way."""
_RESTART_S = 900
_THREADS = 64

_log = logging.getLogger(__name__)


class RunningEngine:
    def __init__(self, host: RuntimeHost, engine: Engine) -> None:
        self.host = host
        self.engine = engine
        self.generation = 0
        """Grows at each restart. Nothing that was made in an earlier one is trusted."""
        self.closing = False
        self.change = asyncio.Event()
        """Set, and replaced, by `announce`."""
        self.after_restart: Callable[[], None] = lambda: None
        self.chores: set[asyncio.Task[None]] = set()
        self._title = host.dialect.title
        self._threads = ThreadPoolExecutor(_THREADS, host.dialect.name)
        self._calls: set[asyncio.Future[Any]] = set()
        self._reviving: asyncio.Task[bool] | None = None

    def in_thread(self, work: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
        """For work that has a deadline of its own."""
        running = asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)
        running.add_done_callback(lambda done: done.cancelled() or done.exception())
        return running

    async def call(
        self,
        work: Callable[..., T],
        *arguments: Any,
        unblock: Callable[[], object] | None = None,
        if_late: Callable[[T], object] | None = None,
    ) -> T:
        """One step on a copy. Raises `Stuck` after `max_copy_s`.

        `unblock` is called halfway there. `if_late` gets a result that nobody waits for any more.
        """
        # Never beside a revival: it would carry what it knew of the old server to the new.
        while self._reviving and not self._reviving.done():
            await asyncio.wait([self._reviving])
        running, limit_s = self.in_thread(work, *arguments), self.host.settings.max_copy_s
        self._calls.add(running)
        try:
            await asyncio.wait([running], timeout=limit_s / 2)
            if not running.done():
                if unblock:
                    self.in_thread(unblock)
                await asyncio.wait([running], timeout=limit_s / 2)
        finally:
            self._calls.remove(running)
            if if_late and not running.done():
                running.add_done_callback(lambda done: done.exception() or if_late(done.result()))
        if not running.done():
            raise Stuck(f"{self._title} has not answered in {limit_s:g} s.")
        return running.result()

    def announce(self) -> None:
        """Wake all who wait for a copy, or for the last one to go."""
        self.change.set()
        self.change = asyncio.Event()

    def in_background(self, chore: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(chore)
        self.chores.add(task)
        task.add_done_callback(self._chore_ended)

    async def finish_chores(self) -> None:
        if self.chores:
            await asyncio.wait(self.chores, timeout=_PATIENCE_S)

    async def revive(self) -> bool:
        """Whether the engine had been down. Many callers share one try."""
        if self._reviving is None or self._reviving.done():
            self._reviving = asyncio.create_task(self._revive())
        return await asyncio.shield(self._reviving)

    async def close(self) -> None:
        """What is not done in time is reaped at the next start."""
        with suppress(TimeoutError):
            async with asyncio.timeout(2 * _PATIENCE_S):
                while self.chores:
                    await asyncio.wait(self.chores)
        with closing(self.host), suppress(ConnectionLost, EngineUnavailable):
            await self.call(self.engine.close)
        self._threads.shutdown(wait=False)

    async def _revive(self) -> bool:
        if self._calls:
            await asyncio.wait(self._calls, timeout=_PATIENCE_S)
        was_down = True
        try:
            reviving = self.in_thread(_revive_patiently, self.engine)
            was_down = await asyncio.wait_for(reviving, _RESTART_S)
        except TimeoutError:
            raise Stuck(f"{self._title} has not restarted in {_RESTART_S} s.") from None
        finally:
            if was_down:
                self.generation += 1
                self.after_restart()
        if was_down:
            _log.warning("%s was down, and is up again.", self._title)
        return was_down

    def _chore_ended(self, task: asyncio.Task[None]) -> None:
        self.chores.remove(task)
        if not task.cancelled() and (error := task.exception()):
            expected = isinstance(error, ConnectionLost | EngineUnavailable)
            _log.warning("%s: %s", self._title, error, exc_info=None if expected else error)
        self.announce()


def _revive_patiently(engine: Engine) -> bool:
    """Whatever killed it may do so again while it starts."""
    with suppress(ConnectionLost, EngineUnavailable):
        return engine.revive()
    try:
        engine.revive()
    except ConnectionLost as error:
        raise EngineUnavailable(f"{engine.version} does not stay up: {error}") from None
    return True
