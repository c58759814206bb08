"""The workers that hold sandboxes' connections. When they run out, idle sandboxes rest."""

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, Protocol

from sandbox.pool.errors import Overloaded
from sandbox.workers.grader import Grader
from sandbox.workers.process import Worker

_IDLE_WORKERS = 2
_REVIEW_EVERY_S = 2


class Holder(Protocol):
    """A sandbox, as its worker's owner sees it."""

    turn: asyncio.Lock
    last_used: float
    is_a_file: bool
    """Then it takes more processes than one on a server, and less time to wake."""

    @property
    def has_worker(self) -> bool: ...

    @property
    def may_rest(self) -> bool: ...

    @property
    def is_resting(self) -> bool: ...

    async def rest(self) -> None:
        """Afterwards `may_rest` is false, whether it rests or not."""


class SandboxWorkers:
    """First come, first served. A worker costs far more to start than to pass on."""

    def __init__(self, grader: Grader, holders: Callable[[], Sequence[Holder]]) -> None:
        self.taken = 0
        self._grader = grader
        self._holders = holders
        self._settings = grader.settings
        self._loop = asyncio.get_running_loop()
        self._idle: list[Worker] = []
        self._waiting: deque[asyncio.Future[Worker]] = deque()
        self._asked: set[Holder] = set()
        self._chores: set[asyncio.Task[None]] = set()
        self._timer: asyncio.TimerHandle | None = None

    async def take(self) -> Worker:
        seat: asyncio.Future[Worker] = self._loop.create_future()
        self._waiting.append(seat)
        self._share_out()
        try:
            async with asyncio.timeout(self._settings.max_task_s):
                worker = await seat
        except BaseException as failure:
            if seat.done() and not (seat.cancelled() or seat.exception()):
                self.give_back(seat.result())
            if isinstance(failure, TimeoutError):
                raise Overloaded("All the workers for sandboxes are busy.") from None
            raise
        self._loop.call_soon(self._share_out)  # By then its taker can be asked for it.
        return worker

    def give_back(self, worker: Worker) -> None:
        self.taken -= 1
        if worker.borrower.leases:
            self._in_background(worker.close())
        else:
            self._idle.append(worker)
        self._loop.call_soon(self._share_out)

    async def close(self) -> None:
        while self._chores:
            await asyncio.wait(self._chores)
        if self._timer:
            self._timer.cancel()
        idle, self._idle = self._idle, []
        await asyncio.gather(*(worker.close() for worker in idle))

    def _share_out(self) -> None:
        """Seat those who wait, and ask as many to rest as stand in the way of the others."""
        holders, most = self._holders(), self._settings.max_held_sandboxes
        holding = [each for each in holders if each.has_worker and each not in self._asked]
        able = [each for each in holding if each.may_rest]
        staying, limit = len(holding) - len(able), most
        if any(each.is_resting or (each.is_a_file and len(holders) > most) for each in holders):
            # They take turns anyway, so more than keep the cores busy would only take memory.
            limit = min(most, staying + 2 * self._settings.workers)
        waiting = self._waiting = deque(seat for seat in self._waiting if not seat.done())
        while waiting and self.taken < limit:
            waiting.popleft().set_result(self._next_worker())
        while waiting and staying >= most:
            waiting.popleft().set_exception(
                Overloaded(
                    f"{staying} sandboxes need their connection, for a transaction, a temporary"
                    " object, a setting or a `dsn`; finish or delete some."
                )
            )
        able.sort(key=lambda each: (each.turn.locked(), each.last_used))
        coming = sum(each.has_worker for each in self._asked)
        for holder in able[: max(self.taken + len(waiting) - limit - coming, 0)]:
            self._asked.add(holder)
            self._in_background(self._lay_to_rest(holder))
        if not self._timer and (self.taken or len(self._idle) > _IDLE_WORKERS):
            self._timer = self._loop.call_later(_REVIEW_EVERY_S, self._review, set(self._idle))

    def _next_worker(self) -> Worker:
        self.taken += 1
        self._idle = [worker for worker in self._idle if worker.alive]
        worker = self._idle.pop() if self._idle else self._grader.scheduler.new_worker()
        worker.borrower.pinned = True
        return worker

    async def _lay_to_rest(self, holder: Holder) -> None:
        try:
            async with holder.turn:
                if holder.may_rest:
                    await holder.rest()
        finally:
            self._asked.remove(holder)
            self._share_out()

    def _review(self, were_idle: set[Worker]) -> None:
        """End the workers that have been idle for long. Some sandboxes may be free to rest now."""
        self._timer = None
        for worker in were_idle.intersection(self._idle[:-_IDLE_WORKERS]):
            self._idle.remove(worker)
            self._in_background(worker.close())
        self._share_out()

    def _in_background(self, chore: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(chore)
        self._chores.add(task)
        task.add_done_callback(self._chores.remove)
