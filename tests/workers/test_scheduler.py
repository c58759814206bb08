"""The scheduler's decisions, with fake workers that answer when the test says so."""

import asyncio
import math
from types import SimpleNamespace

import pytest

from sandbox.settings import Settings
from sandbox.workers import scheduler
from sandbox.workers.messages import Job, Message
from sandbox.workers.process import WorkerDied
from tests.support.fake_engine import on_a_loop, until


class FakeWorker:
    def __init__(self, running):
        self.alive, self.built, self.family, self._running = True, None, None, running

    def has_copy(self, built):
        return built == self.built

    def prepared_for(self, family):
        return SimpleNamespace(shared_setup_s=1000) if family and family == self.family else None

    def shared_setup_s(self):
        return 1000

    async def ready(self):
        pass

    def run(self, job, built_templates):
        self.job, self.reply = job, asyncio.get_running_loop().create_future()
        self.built, self.family = built_templates[0], job.family
        self._running[job.request] = self
        return self.reply

    def kill(self):
        self.alive = False
        self._running.pop(self.job.request)
        self.reply.set_exception(WorkerDied())


class Rig(scheduler.Scheduler):
    def __init__(self, workers=2):
        self.on, self.tasks = {}, {}
        super().__init__(Settings(workers=workers))

    def new_worker(self):
        return FakeWorker(self.on)

    async def submit(self, *names, database="a", family=None, alone=False, bulk=True):
        for name in names:
            running = self.run(
                Job(None, name, (), family=family), (database,), alone=alone, bulk=bulk
            )
            self.tasks[name] = asyncio.create_task(running)
        await self.settle()

    async def answer(self, name, kind=Message.DONE):
        worker = self.on.pop(name)
        worker.reply.set_result((kind, name))
        await self.settle()
        return worker

    async def settle(self):
        for _ in range(10):
            await asyncio.sleep(0)


@on_a_loop
async def test_jobs_start_in_order_and_no_more_than_there_are_workers():
    rig = Rig()
    await rig.submit(*"1234")
    assert list(rig.on) == ["1", "2"]
    await rig.answer("2")
    assert list(rig.on) == ["1", "3"]
    assert rig.tasks["2"].result()[:2] == (Message.DONE, "2")


@on_a_loop
async def test_a_job_that_must_be_alone_waits_for_all_and_all_wait_for_it():
    rig = Rig()
    await rig.submit("before")
    await rig.submit("alone", alone=True)
    await rig.submit("after")
    for name in ("before", "alone", "after"):
        assert list(rig.on) == [name]
        await rig.answer(name)


@on_a_loop
async def test_a_job_goes_to_the_worker_that_has_its_database():
    rig = Rig()
    await rig.submit("1", database="a")
    await rig.submit("2", database="b")
    has_a, _ = await rig.answer("1"), await rig.answer("2")
    await rig.submit("3", database="a")
    assert rig.on["3"] is has_a


@on_a_loop
async def test_a_job_waits_for_the_worker_that_has_its_set_up():
    rig = Rig()
    await rig.submit("first", "second", family="set-up")
    await rig.submit("other")
    assert list(rig.on) == ["first", "other"]
    assert await rig.answer("first") is rig.on["second"]


@on_a_loop
async def test_a_request_overtakes_slow_jobs_and_queues_again_if_it_is_slow_too():
    rig = Rig(workers=1)
    await rig.submit("slow", "bulk")
    await rig.submit("request", bulk=False)
    await until(lambda: "request" in rig.on)
    assert rig.on["request"].job.give_up_after_s < math.inf
    await rig.answer("request", Message.TOO_SLOW)
    assert list(rig.on) == ["slow"]
    await rig.answer("slow")
    assert rig.on["request"].job.give_up_after_s == math.inf


@on_a_loop
async def test_a_cancelled_job_never_starts_or_has_its_worker_killed(monkeypatch):
    monkeypatch.setattr(scheduler, "_GRACE_AFTER_CANCEL_S", 0)
    rig = Rig(workers=1)
    await rig.submit("running", "queued", "next")
    worker = rig.on["running"]
    rig.tasks["queued"].cancel()
    rig.tasks["running"].cancel()
    await until(lambda: list(rig.on) == ["next"])
    assert (worker.alive, rig.on["next"].alive) == (False, True)


@on_a_loop
async def test_a_dead_worker_fails_only_its_own_job_and_its_followers_go_on():
    rig = Rig()
    await rig.submit("leader", "follower", family="set-up")
    rig.on["leader"].kill()
    with pytest.raises(WorkerDied):
        await rig.tasks["leader"]
    await rig.settle()
    assert rig.on["follower"].alive


@on_a_loop
async def test_bulk_jobs_on_one_database_keep_to_one_worker_while_others_wait(monkeypatch):
    monkeypatch.setattr(scheduler, "_QUICK_JOB_S", 1000)
    rig = Rig()
    await rig.submit("first", database="x")
    await rig.submit("second", database="y")
    for name in ("a1", "a2", "b1", "b2"):
        await rig.submit(name, database=name[0])
    await rig.submit("request", database="c", bulk=False)
    one, other = await rig.answer("first"), await rig.answer("second")
    assert rig.on == {"a1": one, "b1": other}
    await rig.answer("b1")
    assert rig.on == {"a1": one, "b2": other}
    await rig.answer("b2")  # Nothing behind the request passes it, and it passes nothing.
    assert rig.on == {"a1": one, "a2": other}
