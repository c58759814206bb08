"""The worker's side of the pool: it asks the front process for copies, and times their use."""

import math
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from datetime import datetime
from typing import Any, Protocol

import dialects
from dialects.base import Access, Copy, Session, Template
from sandbox.copies.connection import Connection
from sandbox.copies.watchdog import Watchdog
from sandbox.pool.growth import Overgrowth
from sandbox.runtimes.embedded import connect_confined
from sandbox.settings import Settings


class FrontChannel(Protocol):
    """The front process, as a worker sees it."""

    def borrow(self, template: Template, access: Access) -> tuple[Copy, list[str]]:
        """A copy, and the names of any idle ones that were recalled to make room for it."""

    def give_back(self, copy: Copy, usage: Any) -> None: ...

    def kill(self, copy: Copy) -> None: ...

    def overgrowth(self) -> Overgrowth | None:
        """If that is why a connection was just lost."""

    def recall(self, template: Template, key: bytes) -> bytes | None:
        """A gold's result that any worker has shared."""

    def share(self, template: Template, key: bytes, result: bytes) -> None: ...

    def shared_setup(self) -> AbstractContextManager[None]:
        """Marks work that the task's other answers need too, and so may wait for."""

    def offer(self, copy_name: str) -> None:
        """Say that this copy is set up for the task's other answers."""


class Clock:
    """A job's time: a limit for each script, and one for the whole that is never renewed."""

    def __init__(self, limit_s: float, give_up_after_s: float = math.inf) -> None:
        self._limit_s = limit_s
        self._due = time.monotonic() + limit_s
        self._give_up_at = time.monotonic() + give_up_after_s

    def seconds_left(self) -> float:
        return min(self._due, self._give_up_at) - time.monotonic()

    def renew(self) -> None:
        self._due = time.monotonic() + self._limit_s

    def should_give_up(self) -> bool:
        return time.monotonic() >= self._give_up_at

    @contextmanager
    def paused(self) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        finally:
            waited = time.monotonic() - started
            self._due += waited
            self._give_up_at += waited


class Lender:
    """Opens and closes one worker's connections. A `connection.Holder`."""

    def __init__(self, front: FrontChannel, settings: Settings) -> None:
        self.front = front
        self.settings = settings
        self.clock = Clock(settings.max_task_s)
        self.ran_short = False
        self.watchdog = Watchdog()

    def open(
        self, template: Template, access: Access, now: datetime | None
    ) -> tuple[Connection, list[str]]:
        """Also gives the names of the copies that were recalled for it."""
        with self.clock.paused():
            copy, recalled = self.front.borrow(template, access)
            try:
                return Connection(replace(copy, now=now) if now else copy, self), recalled
            except BaseException:
                self.front.give_back(copy, None)
                raise

    def release(self, connection: Connection) -> None:
        copy = connection.copy
        self.front.give_back(replace(copy, now=None) if copy.now else copy, connection.close())

    def connect(self, copy: Copy) -> Session:
        dialect = dialects.get(copy.template.dialect)
        return dialect.connect(copy) if dialect.recipe else connect_confined(copy, self.settings)

    def kill(self, copy: Copy) -> None:
        self.front.kill(copy)

    def overgrowth(self) -> Overgrowth | None:
        return self.front.overgrowth()

    def seconds_left(self) -> float:
        return self.clock.seconds_left()
