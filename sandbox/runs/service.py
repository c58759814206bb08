"""Runs that a server grades in the background."""

import asyncio
import logging
from contextlib import ExitStack
from typing import TYPE_CHECKING

from sandbox.workers.grader import Grader

if TYPE_CHECKING:
    from sandbox.runs.store import Run, Store

_log = logging.getLogger(__name__)


class RunService:
    def __init__(self, grader: Grader) -> None:
        self._grader = grader
        self._store: Store | None = None
        self._opening = asyncio.Lock()
        self._grading: set[asyncio.Task[None]] = set()

    async def store(self) -> "Store":
        """Opened on first use, so that a service that only grades never touches it."""
        from sandbox.runs.store import Store

        async with self._opening:
            self._store = self._store or await asyncio.to_thread(Store, self._grader.settings)
        return self._store

    async def start(self, run_id: str) -> "Run":
        """Raises `Conflict` if it is being graded."""
        from sandbox.runs.runner import grade_run

        store, claim = await self.store(), ExitStack()
        token = await asyncio.to_thread(claim.enter_context, store.runs.claim(run_id))

        async def grade() -> None:
            try:
                run = await asyncio.to_thread(store.runs.get, run_id)
                await grade_run(store, self._grader, run, token)
            except Exception:
                _log.exception("Run %s was interrupted", run_id)
            finally:
                await asyncio.to_thread(claim.close)

        task = asyncio.create_task(grade())
        self._grading.add(task)
        task.add_done_callback(self._grading.remove)
        return await asyncio.to_thread(store.runs.get, run_id)

    async def aclose(self) -> None:
        for task in self._grading:
            task.cancel()
        await asyncio.gather(*self._grading, return_exceptions=True)
        if self._store:
            self._store.close()
