"""A worker process: it runs one job at a time, and may be killed at any moment."""

import contextlib
import gc
import os
import pickle
import resource
import signal
import socket
import threading
import traceback
from collections.abc import Iterator
from typing import Any, cast

from dialects.base import Access, Copy, Template
from dialects.errors import ConnectionLost, EngineUnavailable, LoadError
from sandbox.confine.channel import Channel
from sandbox.confine.forkserver import CannotStart
from sandbox.confine.memory import KERNEL_LIMITS_MEMORY, watch_memory
from sandbox.copies import database as copies
from sandbox.copies.cache import Cache
from sandbox.copies.lender import Clock, Lender
from sandbox.copies.notes import Notes
from sandbox.copies.outcome import Setup
from sandbox.grading.task import InvalidTask
from sandbox.pool.errors import Overloaded
from sandbox.pool.growth import Overgrowth
from sandbox.settings import MIB, Settings
from sandbox.workers.messages import Job, Message, SandboxFault

_OBJECTS_A_COLLECTION = 50_000
_PASSED_ON = (ConnectionLost, EngineUnavailable, InvalidTask, LoadError, Overloaded, SandboxFault)


class _Front:
    """A `lender.FrontChannel`."""

    def __init__(self, channel: Channel) -> None:
        self.has_family = self.has_golds = False
        self._channel = channel
        self._sending = threading.Lock()  # the watchdog's thread sends too

    def say(self, kind: Message, *content: Any) -> None:
        message = pickle.dumps((kind.value, *content), pickle.HIGHEST_PROTOCOL)
        with self._sending:
            self._channel.send(message)

    def listen(self) -> Any:
        return pickle.loads(self._channel.receive())

    def borrow(self, template: Template, access: Access) -> tuple[Copy, list[str]]:
        self.say(Message.BORROW, template, access)
        copy, recalled = self.listen()
        if isinstance(copy, Exception):
            raise copy
        return copy, recalled

    def give_back(self, copy: Copy, usage: Any) -> None:
        self.say(Message.GIVE_BACK, copy.name, usage)

    def kill(self, copy: Copy) -> None:
        self.say(Message.KILL, copy.name)

    def overgrowth(self) -> Overgrowth | None:
        self.say(Message.WHY_LOST)
        return cast(Overgrowth | None, self.listen())

    def recall(self, template: Template, key: bytes) -> bytes | None:
        if not self.has_golds:
            return None
        self.say(Message.RECALL, template, key)
        return cast(bytes | None, self.listen())

    def share(self, template: Template, key: bytes, result: bytes) -> None:
        self.say(Message.SHARE, template, key, result)

    @contextlib.contextmanager
    def shared_setup(self) -> Iterator[None]:
        self._tell_family(Message.SHARED_SETUP, True)
        try:
            yield
        finally:
            self._tell_family(Message.SHARED_SETUP, False)

    def offer(self, copy_name: str) -> None:
        self._tell_family(Message.OFFER, copy_name)

    def _tell_family(self, kind: Message, content: Any) -> None:
        if self.has_family:
            self.say(kind, content)


def main(descriptor: int) -> None:
    threading.Thread(target=_end_with_front, daemon=True).start()
    front = _Front(Channel(socket.socket(fileno=descriptor)))
    with contextlib.suppress(EOFError):
        settings: Settings = front.listen()
        _limit_memory(settings)
        cache = Cache(Lender(front, settings))
        _collect_rarely()
        front.say(Message.READY, os.getpid())
        while True:
            job, recalled, front.has_golds = front.listen()
            cache.forget(recalled)
            front.say(*_run(Job(*job), front, cache))


def _run(job: Job, front: _Front, cache: Cache) -> tuple[Message, Any]:
    lender, request, notes = cache.lender, job.request, Notes(last_try=job.last)
    front.has_family, lender.ran_short = job.family is not None, False
    clock = lender.clock = Clock(lender.settings.max_task_s, job.give_up_after_s)
    if job.last:  # A copy that died while it was idle must not be blamed on this task.
        for template, _ in job.templates:
            cache.drop_copies(template)
    work = copies.Job(cache, notes, request.privileged)
    setup = Setup(request.preprocess_sql, request.clean_up_sql, request.timeout_s, now=request.now)
    databases = [copies.Database(work, *template, setup) for template in job.templates]
    database = databases[0]
    database.for_gold = databases[-1]
    try:
        outcome = work.do(lambda: job.function(request, database))
    except _PASSED_ON as error:
        no_room = isinstance(error, EngineUnavailable) and database.dialect.is_shortage(error)
        return (
            Message.RAN_SHORT if no_room and not job.last else Message.FAILED,
            error.with_traceback(None),
        )
    except CannotStart as error:
        return Message.FAILED, SandboxFault(f"Cannot run the tests: {error}.")
    except Exception as error:
        if clock.should_give_up():
            return Message.TOO_SLOW, None
        traceback.print_exc()
        return Message.FAILED, SandboxFault(f"The grader failed: {error!r:.300}")
    if clock.should_give_up():
        return Message.TOO_SLOW, None
    if lender.ran_short and not job.last:
        return Message.RAN_SHORT, None
    if notes.losses:
        return Message.BLAMED, outcome
    return Message.REPEATS if work.repeats else Message.DONE, outcome


def _limit_memory(settings: Settings) -> None:
    """A driver reads many rows before we can count them, and each may be a gigabyte."""
    inherited_by = [each.memory_mb * MIB for each in settings.engines.values()]
    limit = max(12 * settings.max_result_bytes, settings.max_test_bytes, *inherited_by) + 1024 * MIB
    if not KERNEL_LIMITS_MEMORY:
        watch_memory(os.getpid(), limit, lambda: os.kill(os.getpid(), signal.SIGKILL))
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(
            resource.RLIMIT_DATA, (limit, resource.getrlimit(resource.RLIMIT_DATA)[1])
        )


def _collect_rarely() -> None:
    """Each row is a tuple, so the usual threshold has a large result walked again and again."""
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    gc.enable()


def _end_with_front() -> None:
    os.read(0, 1)
    os._exit(1)
