"""Gives each job a worker, first come first served.

While every worker is held by a slow job, one extra worker tries the waiting requests on a short
leash, so that endless queries cannot starve quick ones. No more run at once than that, because
load must not turn a quick query into a timeout.

A job whose set-up a busy worker has, or is making, steps aside and follows that worker. Among
bulk jobs, one on a database that no worker has just begun on goes first.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice, takewhile
from typing import Any

from cachetools import LRUCache

from sandbox.pool.leases import BuiltTemplate
from sandbox.settings import Settings
from sandbox.workers.families import is_worth_waiting
from sandbox.workers.messages import Job, Message
from sandbox.workers.process import Worker
from sandbox.workers.shared_golds import SharedGolds
from sandbox.workers.spawning import worker_parent

_PATIENCE_S = 0.25
_EXPRESS_LIMIT_S = 0.5
_GRACE_AFTER_CANCEL_S = 0.5
_TIME_LIMITS_A_JOB = 10
"""A job renews its time limit for each check of the gold; one that outlasts them all is stuck."""
_REVIEW_EVERY_S = 0.05
_QUICK_JOB_S = 0.05
_LOOKAHEAD_A_WORKER = 4
_UNSHARED_FOR_S = 10
_UNSHARED_REMEMBERED = 4096


@dataclass(eq=False)
class _Ticket:
    built: BuiltTemplate
    family: Hashable | None
    alone: bool
    may_overtake: bool
    own_worker: Worker | None = None
    """A sandbox's, which only takes a turn here."""
    may_be_passed: bool = False
    express: bool = False
    followed_since: float | None = None
    """It follows a worker at most once."""
    began: float = 0
    seat: "asyncio.Future[Worker]" = field(default_factory=asyncio.Future)


class Scheduler:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._loop = asyncio.get_running_loop()
        self.golds = SharedGolds(settings.cache_bytes)
        self.parent = worker_parent()
        self._idle = [self.new_worker() for _ in range(min(settings.workers, 2))]
        self._busy: dict[Worker, _Ticket] = {}
        self._queue: deque[_Ticket] = deque()
        self._followers: dict[Worker, deque[_Ticket]] = {}
        self._unshared_until: LRUCache[Hashable, float] = LRUCache(_UNSHARED_REMEMBERED)
        """Families whose last job left no copy to share."""
        self._regular = 0
        self._express_taken = self._alone = False
        self._last_start = 0.0
        self._timer: asyncio.TimerHandle | None = None

    @property
    def running(self) -> int:
        return len(self._busy)

    def new_worker(self) -> Worker:
        return Worker(self.parent, self._settings, self.golds)

    async def run(
        self,
        job: Job,
        built_templates: tuple[BuiltTemplate, ...],
        *,
        alone: bool,
        bulk: bool,
        on: Worker | None = None,
        first: Callable[[], Awaitable[None]] | None = None,
    ) -> tuple[Message, Any, float]:
        """The worker's answer, and when the job began. Raises `WorkerDied`.

        `first` is awaited once the job has its turn.
        """
        family = None if alone else job.family
        ticket = _Ticket(
            built_templates[0], family, alone, not (alone or bulk or on), own_worker=on
        )
        ticket.may_be_passed = bulk and not (alone or on or family)
        self._queue.append(ticket)
        while True:
            worker = await self._seat(ticket, first)
            limited = job._replace(give_up_after_s=_EXPRESS_LIMIT_S) if ticket.express else job
            kind, outcome = await self._run_on(
                worker, limited, built_templates, killable=on is None
            )
            if kind is not Message.TOO_SLOW:
                return kind, outcome, ticket.began
            ticket = _Ticket(built_templates[0], family, alone, may_overtake=False)
            self._queue.appendleft(ticket)

    async def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        workers, self._idle = [*self._idle, *self._busy], []
        await asyncio.gather(*(worker.close() for worker in workers))
        self.parent.close()
        self.golds.save()

    async def _seat(self, ticket: _Ticket, first: Callable[[], Awaitable[None]] | None) -> Worker:
        self._dispatch()
        try:
            worker = await ticket.seat
            await worker.ready()
            if first:
                await first()
        except BaseException:
            if ticket.seat.done() and not ticket.seat.cancelled():
                self._vacate(ticket.seat.result())
            elif ticket in self._queue:
                self._queue.remove(ticket)
                self._dispatch()
            raise
        ticket.began = self._loop.time()
        return worker

    async def _run_on(
        self,
        worker: Worker,
        job: Job,
        built_templates: tuple[BuiltTemplate, ...],
        *,
        killable: bool,
    ) -> tuple[Message, Any]:
        reply = worker.run(job, built_templates)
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
        if ticket.family is not None and not worker.prepared_for(ticket.family):
            until = self._loop.time() + _UNSHARED_FOR_S
            self._unshared_until[ticket.family] = until
        if worker.alive and not ticket.own_worker:
            self._idle.append(worker)
        if worker in self._followers:
            self._pass_on(worker)
        self._dispatch()

    def _pass_on(self, worker: Worker) -> None:
        """To its first follower. Those whose set-up it no longer has go back to the queue."""
        self._recall_followers(worker, keep=lambda each: bool(worker.prepared_for(each.family)))
        if followers := self._followers.get(worker):
            self._seat_regular(followers.popleft(), worker)

    def _recall_followers(self, worker: Worker, keep: Callable[[_Ticket], bool]) -> None:
        kept: deque[_Ticket] = deque()
        for ticket in reversed(self._followers.pop(worker)):
            if not ticket.seat.cancelled():
                (kept if worker.alive and keep(ticket) else self._queue).appendleft(ticket)
        if kept:
            self._followers[worker] = kept

    def _dispatch(self) -> None:
        queue = self._queue
        while queue and not self._alone and self._regular < self._settings.workers:
            if queue[0].alone and self._busy:
                break
            queue.remove(ticket := self._next_ticket())
            if ticket.seat.cancelled():
                continue
            if leader := self._leader_for(ticket):
                ticket.followed_since = self._loop.time()
                self._followers.setdefault(leader, deque()).append(ticket)
            else:
                self._seat_regular(ticket, self._worker_for(ticket))
        if queue and self._regular and not (self._alone or self._express_taken):
            self._open_express_lane()
        if self._followers:
            self._review_in(_REVIEW_EVERY_S)

    def _next_ticket(self) -> _Ticket:
        """Of many databases with a few tasks each, one worker then opens each."""
        now = self._loop.time()
        opened = {
            each.built for each in self._busy.values() if now - (each.began or now) < _QUICK_JOB_S
        }
        ahead = islice(self._queue, _LOOKAHEAD_A_WORKER * self._settings.workers)
        passable = takewhile(lambda each: each.may_be_passed, ahead)
        return next((each for each in passable if each.built not in opened), self._queue[0])

    def _leader_for(self, ticket: _Ticket) -> Worker | None:
        family = ticket.family
        if family is None or ticket.followed_since is not None:
            return None
        if any(worker.prepared_for(family) for worker in self._idle):
            return None
        is_unshared = (self._unshared_until.get(family) or 0) > self._loop.time()
        for worker, running in self._busy.items():
            has_it = worker.prepared_for(family) or (running.family == family and not is_unshared)
            if has_it and not running.express and self._may_follow(ticket, worker):
                return worker
        return None

    def _may_follow(self, ticket: _Ticket, worker: Worker) -> bool:
        now, running = self._loop.time(), self._busy[worker]
        laying_s = worker.shared_setup_s() if running.family == ticket.family else 0
        prepared = worker.prepared_for(ticket.family)
        return is_worth_waiting(
            waited_s=now - (ticket.followed_since or now),
            answering_s=now - (running.began or now) - laying_s,
            shared_setup_s=max(laying_s, prepared.shared_setup_s if prepared else 0),
        )

    def _open_express_lane(self) -> None:
        wait_s = self._last_start + _PATIENCE_S - self._loop.time()
        if wait_s > 0:
            self._review_in(wait_s)
        elif ticket := next(
            (each for each in self._queue if each.may_overtake and not each.seat.cancelled()), None
        ):
            self._queue.remove(ticket)
            self._express_taken = ticket.express = True
            self._assign(ticket, self._worker_for(ticket))

    def _review_in(self, seconds: float) -> None:
        self._timer = self._timer or self._loop.call_later(seconds, self._review)

    def _review(self) -> None:
        self._timer = None
        for worker in list(self._followers):
            self._recall_followers(worker, keep=partial(self._may_follow, worker=worker))
        self._dispatch()

    def _worker_for(self, ticket: _Ticket) -> Worker:
        if ticket.own_worker:
            return ticket.own_worker
        self._idle = [worker for worker in self._idle if worker.alive]
        if not self._idle:
            self._idle.append(self.new_worker())
        prepared = (each for each in self._idle if each.prepared_for(ticket.family))
        warm = (each for each in reversed(self._idle) if each.has_copy(ticket.built))
        return next(chain(prepared, warm), self._idle[-1])

    def _seat_regular(self, ticket: _Ticket, worker: Worker) -> None:
        self._regular += 1
        self._alone = ticket.alone
        self._last_start = self._loop.time()
        self._assign(ticket, worker)

    def _assign(self, ticket: _Ticket, worker: Worker) -> None:
        if not ticket.own_worker:
            self._idle.remove(worker)
        self._busy[worker] = ticket
        ticket.seat.set_result(worker)
