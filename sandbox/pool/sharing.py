"""Slow work that many callers want at once: it is done once, and a failure is not repeated."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from cachetools import TLRUCache

T = TypeVar("T")

_FAILURE_MEMORY_S = 10
_FAILURES_REMEMBERED = 4096


@dataclass
class _Work:
    task: asyncio.Task[Any]
    waiters: int = 0


class SharedWork:
    def __init__(self) -> None:
        self._open: dict[Hashable, _Work] = {}
        self._tasks: set[asyncio.Task[Any]] = set()

    async def once(self, key: Hashable, make: Callable[[], Awaitable[T]]) -> T:
        """All who ask meanwhile share the work. It is cancelled when the last of them leaves."""
        if (work := self._open.get(key)) is None or work.task.done():
            work = self._open[key] = _Work(asyncio.ensure_future(make()))
            self._tasks.add(work.task)
            work.task.add_done_callback(self._ended)
        work.waiters += 1
        try:
            outcome: T = await asyncio.shield(work.task)
        finally:
            work.waiters -= 1
            if not work.waiters:
                work.task.cancel()
                if self._open.get(key) is work:
                    del self._open[key]
        return outcome

    def waiters(self, key: Hashable) -> int:
        return self._open[key].waiters if key in self._open else 0

    async def close(self) -> None:
        for work in self._open.values():
            work.task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self._tasks.remove(task)
        if not task.cancelled():
            task.exception()


class Failures:
    """So that a run does not repeat a failing start or load for each of its tasks."""

    def __init__(self) -> None:
        self._recent: TLRUCache[Hashable, tuple[Exception, float]] = TLRUCache(
            _FAILURES_REMEMBERED, lambda key, failure, now: now + failure[1]
        )

    def repeat(self, key: Hashable) -> None:
        if failure := self._recent.get(key):
            raise type(failure[0])(*failure[0].args)

    def remember(self, key: Hashable, error: Exception, started: float) -> None:
        life_s = max(_FAILURE_MEMORY_S, 10 * (time.monotonic() - started))
        self._recent[key] = type(error)(*error.args), life_s


class Turns:
    """A lock for each key, for as long as somebody holds it or waits for it."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    def __getitem__(self, key: Hashable) -> asyncio.Lock:
        return self._locks.setdefault(key, asyncio.Lock())
