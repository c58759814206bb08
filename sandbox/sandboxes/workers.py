"""The workers that hold sandboxes' connections. When they run out, idle sandboxes rest."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Protocol

from sandbox.pool.errors import Overloaded
from sandbox.workers.grader import Grader
from sandbox.workers.process import Worker

_IDLE_WORKERS = 2
_IDLE_S = 1


class Holder(Protocol):
    """A sandbox, as its worker's owner sees it."""

    turn: asyncio.Lock
    last_used: float

    @property
    def may_rest(self) -> bool: ...

    @property
    def is_resting(self) -> bool: ...

    async def rest(self) -> None:
        """Afterwards `may_rest` is false, whether it rests or not."""


class SandboxWorkers:
    def __init__(self, grader: Grader, holders: Callable[[], Iterable[Holder]]) -> None:
        self.taken = 0
        self._grader = grader
        self._holders = holders
        self._settings = settings = grader.settings
        self._enough = min(settings.max_held_sandboxes, 2 * settings.workers)
        """Once sandboxes must rest anyway, more workers than this would only take memory."""
        self._idle: list[Worker] = []
        self._takes: deque[float] = deque(maxlen=3)
        self._asked: set[Holder] = set()
        self._change = asyncio.Event()
        self._closing: set[asyncio.Task[None]] = set()
        self._shrinking: asyncio.Task[None] | None = None

    async def take(self) -> Worker:
        self._takes.append(time.monotonic())
        # One makes room. A second, if it lay unused while others woke, makes the workers fewer.
        for unused_since in (math.inf, self._takes[0]):
            if self._shrinking and self.taken >= self._enough:
                holder = self._longest_unused()
                if holder and not holder.turn.locked() and holder.last_used < unused_since:
                    await self._lay_to_rest(holder)
        try:
            async with asyncio.timeout(self._settings.max_task_s):
                while self.taken >= self._settings.max_held_sandboxes:
                    await self._free_one()
        except TimeoutError:
            raise Overloaded("All the workers for sandboxes are busy.") from None
        self.taken += 1
        self._idle = [worker for worker in self._idle if worker.alive]
        worker = self._idle.pop() if self._idle else self._grader.scheduler.new_worker()
        worker.borrower.pinned = True
        return worker

    def give_back(self, worker: Worker) -> None:
        self.taken -= 1
        self._idle.append(worker)
        # One that a sandbox was asked for is about to be taken.
        if worker.borrower.leases or len(self._idle) > _IDLE_WORKERS + len(self._asked):
            task = asyncio.create_task(self._idle.pop().close())
            self._closing.add(task)
            task.add_done_callback(self._closing.remove)
        self._announce()

    async def close(self) -> None:
        if self._shrinking:
            self._shrinking.cancel()
        await asyncio.gather(*self._closing, *(worker.close() for worker in self._idle))

    async def _free_one(self) -> None:
        if holder := self._longest_unused():
            self._shrinking = self._shrinking or asyncio.create_task(self._shrink())
            await self._lay_to_rest(holder)
        elif self._asked:
            await self._change.wait()
        else:
            raise Overloaded(
                f"{self.taken} sandboxes need their connection, for a transaction, a temporary"
                " object, a setting or a `dsn`; finish or delete some."
            )

    def _longest_unused(self) -> Holder | None:
        able = (each for each in self._holders() if each.may_rest and each not in self._asked)
        return min(able, key=lambda each: (each.turn.locked(), each.last_used), default=None)

    async def _lay_to_rest(self, holder: Holder) -> None:
        async def rest() -> None:
            try:
                async with holder.turn:
                    if holder.may_rest:
                        await holder.rest()
            finally:
                self._asked.remove(holder)
                self._announce()

        self._asked.add(holder)
        await asyncio.shield(rest())  # so that it is never left half at rest

    async def _shrink(self) -> None:
        while self._asked or any(each.is_resting for each in self._holders()):
            holder = self._longest_unused() if self.taken > self._enough else None
            if (
                holder
                and not holder.turn.locked()
                and holder.last_used + _IDLE_S < time.monotonic()
            ):
                await self._lay_to_rest(holder)
            else:
                await asyncio.sleep(_IDLE_S)
        self._shrinking = None

    def _announce(self) -> None:
        self._change.set()
        self._change = asyncio.Event()
