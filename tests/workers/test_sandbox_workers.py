"""Many sandboxes share a few workers, whatever the order of their calls."""

import asyncio
import random
from itertools import count
from types import SimpleNamespace

import pytest

from sandbox.pool.errors import Overloaded
from sandbox.pool.leases import Borrower
from sandbox.sandboxes.workers import SandboxWorkers
from sandbox.settings import Settings


class Worker:
    alive = True

    def __init__(self):
        self.borrower = Borrower()

    async def close(self):
        self.alive = False


class Box:
    is_a_file = True

    def __init__(self, crowd):
        self.crowd, self.turn, self.last_used = crowd, asyncio.Lock(), 0
        self.worker, self.is_resting, self.stays = None, False, False

    has_worker = property(lambda self: self.worker is not None)
    may_rest = property(lambda self: self.has_worker and not self.stays)

    async def call(self, *, stays=False, lets_go=False):
        async with self.turn:
            self.worker = self.worker or await self.crowd.workers.take()
            self.is_resting = False
            await self.crowd.pause()
            self.stays, self.last_used = stays, next(self.crowd.clock)
            if lets_go:
                self.let_go()

    async def rest(self):
        await self.crowd.pause()
        self.is_resting = True
        self.let_go()

    def let_go(self):
        worker, self.worker = self.worker, None
        self.crowd.workers.give_back(worker)


class Crowd:
    def __init__(self, size, seed=0):
        self.started, self.clock, self.chance = 0, count(1), random.Random(seed)
        self.boxes = [Box(self) for _ in range(size)]
        settings = Settings(workers=1, max_held_sandboxes=8, max_task_s=60)
        grader = SimpleNamespace(settings=settings, scheduler=self)
        self.workers = SandboxWorkers(grader, lambda: self.boxes)

    def new_worker(self):
        self.started += 1
        return Worker()

    async def pause(self):
        for _ in range(self.chance.randrange(5)):
            await asyncio.sleep(0)


@pytest.mark.parametrize("seed", range(20))
def test_a_crowd_is_served_by_two_workers_a_core(seed):
    async def play():
        crowd = Crowd(12, seed)

        async def client():
            for _ in range(20):
                await crowd.chance.choice(crowd.boxes).call(lets_go=crowd.chance.random() < 0.3)

        await asyncio.gather(*(client() for _ in range(seed + 1)))
        return crowd.started

    assert asyncio.run(play()) == 2


def test_a_few_keep_their_own():
    async def play():
        crowd = Crowd(8)
        await asyncio.gather(*(box.call() for box in crowd.boxes * 2))
        return [box.has_worker for box in crowd.boxes]

    assert all(asyncio.run(play()))


def test_those_that_stay_take_no_turn_from_the_others_until_they_have_all():
    async def play():
        crowd = Crowd(12)
        await asyncio.gather(*(box.call(stays=True) for box in crowd.boxes[:7]))
        await asyncio.gather(*(box.call() for box in crowd.boxes[7:]))
        await crowd.boxes[7].call(stays=True)
        with pytest.raises(Overloaded, match="8 sandboxes need their connection"):
            await crowd.boxes[8].call()
        await crowd.boxes[0].call(stays=False)
        await crowd.boxes[8].call()

    asyncio.run(play())
