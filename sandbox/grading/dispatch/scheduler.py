"""Gives each job a worker, first come first served.

While every worker is held by a slow job, one extra worker tries the waiting requests on a short
leash, so that endless queries cannot starve quick ones. No more run at once than that, because
load must not turn a quick query into a timeout.
"""

import asyncio
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from sandbox.grading.dispatch.process import Worker
from sandbox.grading.jobs import Job, Say
from sandbox.pool.loans import Shelf
from sandbox.settings import Settings

_PATIENCE_S = 0.25
_LEASH_S = 0.5
_GRACE_AFTER_CANCEL_S = 0.5
_TIME_LIMITS_A_JOB = 10
"""A job renews its time limit for each check of the gold; one that outlasts them all is stuck."""


@dataclass(eq=False)
class _Ticket:
    shelf: Shelf
    alone: bool
    may_overtake: bool
    own_worker: Worker | None = None
    """A sandbox's, which only takes a turn here."""
    express: bool = False
    seat: "asyncio.Future[Worker]" = field(default_factory=asyncio.Future)


class Scheduler:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._loop = asyncio.get_running_loop()
        self._idle = [Worker(settings) for _ in range(min(settings.workers, 2))]
        self._busy: dict[Worker, _Ticket] = {}
        self._queue: deque[_Ticket] = deque()
        self._regular = 0
        self._express_taken = self._alone = False
        self._last_start = 0.0
        self._timer: asyncio.TimerHandle | None = None

    @property
    def waiting(self) -> int:
        return len(self._queue)

    @property
    def running(self) -> int:
        return len(self._busy)

    async def run(
        self,
        job: Job,
        shelves: tuple[Shelf, ...],
        *,
        alone: bool,
        bulk: bool,
        on: Worker | None = None,
    ) -> tuple[Say, Any, float]:
        """The worker's answer, and when the job began. Raises `WorkerDied`."""
        ticket = _Ticket(shelves[0], alone, not (alone or bulk or on), own_worker=on)
        self._queue.append(ticket)
        while True:
            worker = await self._seat(ticket)
            began = self._loop.time()
            leashed = job._replace(leash_s=_LEASH_S) if ticket.express else job
            kind, outcome = await self._run_on(worker, leashed, shelves, killable=on is None)
            if kind is not Say.TOO_SLOW:
                return kind, outcome, began
            ticket = _Ticket(shelves[0], alone, may_overtake=False)
            self._queue.appendleft(ticket)

    async def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        workers, self._idle = [*self._idle, *self._busy], []
        await asyncio.gather(*(worker.close() for worker in workers))

    async def _seat(self, ticket: _Ticket) -> Worker:
        self._dispatch()
        try:
            worker = await ticket.seat
            await worker.ready()
        except BaseException:
            if ticket.seat.done() and not ticket.seat.cancelled():
                self._vacate(ticket.seat.result())
            elif ticket in self._queue:
                self._queue.remove(ticket)
                self._dispatch()
            raise
        return worker

    async def _run_on(
        self, worker: Worker, job: Job, shelves: tuple[Shelf, ...], *, killable: bool
    ) -> tuple[Say, Any]:
        reply = worker.run(job, shelves)
        timer = self._loop.call_later(self._settings.max_task_s * _TIME_LIMITS_A_JOB, worker.kill)

        def ended(_: object) -> None:
            timer.cancel()
            reply.exception()
            self._vacate(worker)

        reply.add_done_callback(ended)
        try:
            return await asyncio.shield(reply)
        except asyncio.CancelledError:
            if killable and not reply.done():  # Most jobs end sooner than a new worker could start.
                timer.cancel()
                timer = self._loop.call_later(_GRACE_AFTER_CANCEL_S, worker.kill)
            raise

    def _vacate(self, worker: Worker) -> None:
        ticket = self._busy.pop(worker)
        if ticket.express:
            self._express_taken = False
        else:
            self._regular -= 1
            self._alone = False
        if worker.alive and not ticket.own_worker:
            self._idle.append(worker)
        self._dispatch()

    def _dispatch(self) -> None:
        queue = self._queue
        while queue and not self._alone and self._regular < self._settings.workers:
            if queue[0].alone and self._busy:
                break
            ticket = queue.popleft()
            if not ticket.seat.cancelled():
                self._regular += 1
                self._alone = ticket.alone
                self._last_start = self._loop.time()
                self._assign(ticket)
        if queue and self._regular and not (self._alone or self._express_taken):
            self._open_express_lane()

    def _open_express_lane(self) -> None:
        wait_s = self._last_start + _PATIENCE_S - self._loop.time()
        if wait_s > 0:
            self._timer = self._timer or self._loop.call_later(wait_s, self._lose_patience)
        elif ticket := next(
            (each for each in self._queue if each.may_overtake and not each.seat.cancelled()), None
        ):
            self._queue.remove(ticket)
            self._express_taken = ticket.express = True
            self._assign(ticket)

    def _lose_patience(self) -> None:
        self._timer = None
        self._dispatch()

    def _assign(self, ticket: _Ticket) -> None:
        self._idle = [worker for worker in self._idle if worker.alive]
        warm = (worker for worker in reversed(self._idle) if worker.has_reader(ticket.shelf))
        if ticket.own_worker:
            worker = ticket.own_worker
        elif self._idle:
            worker = next(warm, self._idle[-1])
            self._idle.remove(worker)
        else:
            worker = Worker(self._settings)
        self._busy[worker] = ticket
        ticket.seat.set_result(worker)
