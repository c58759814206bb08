"""Tasks that are in flight together, and differ only in their ids, are graded once."""

import pickle
from collections.abc import Awaitable, Callable
from typing import Any

from sandbox.grading.task import Task
from sandbox.pool.sharing import SharedWork
from sandbox.workers.messages import Job, Message

Ended = tuple[Message, Any, float]
"""The worker's last word, the verdict, and when the job began."""


class Duplicates:
    def __init__(self) -> None:
        self._shared = SharedWork()

    async def run(self, job: Job, bulk: bool, grade: Callable[[], Awaitable[Ended]]) -> Ended:
        """If the first one turns out to vary, the others are graded after it."""
        task, is_first = job.request, False
        assert isinstance(task, Task)
        if task.runs_tests or task.needs_quiet or task.privileged:
            return await grade()

        async def first() -> tuple[Ended, bytes]:
            nonlocal is_first
            is_first = True
            ended = await grade()
            # Its own caller goes on to change the verdict.
            return ended, pickle.dumps(ended[1]) if self._shared.waiters(key) > 1 else b""

        key = job.templates, bulk, repr(vars(task) | {"id": None, "options": vars(task.options)})
        (kind, verdict, began), original = await self._shared.once(key, first)
        if is_first:
            return kind, verdict, began
        if kind is not Message.REPEATS:
            return await grade()
        verdict = pickle.loads(original) if original else verdict  # Or its own caller has left.
        verdict.id, verdict.timings_ms = task.id, {}
        return kind, verdict, began
