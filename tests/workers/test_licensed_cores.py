"""SQLite plays an engine whose licence limits its cores, and the scheduler is a fake."""

import asyncio

import pytest

from dialects.files import FileEngine
from sandbox.grading.task import ExecuteRequest
from sandbox.settings import Settings
from sandbox.workers.grader import Grader
from sandbox.workers.messages import Message
from tests.support.service import DATA


@pytest.mark.parametrize(("cores", "at_once"), [(2, 2), (None, 5)])
def test_no_more_tasks_run_than_the_engine_has_cores(home, monkeypatch, cores, at_once):
    monkeypatch.setattr(FileEngine, "most_cores", cores)
    request = ExecuteRequest.parse({"db_id": "shop", "sql": "SELECT 1"})
    running, counts = [], []

    async def run(job, *_, **__):
        running.append(job)
        counts.append(len(running))
        await asyncio.sleep(0)
        running.pop()
        return Message.DONE, None, 0

    async def submit_five():
        async with Grader(Settings(home=home, data=(DATA,), workers=1)) as grader:
            built = await grader.template_for(request, "sqlite")
            grader.scheduler.run = run
            await asyncio.gather(*(grader.submit(print, request, on=[built]) for _ in range(5)))

    asyncio.run(submit_five())
    assert (len(counts), max(counts)) == (5, at_once)
