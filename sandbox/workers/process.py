"""A worker, as the front process sees it."""

import asyncio
import logging
import os
import pickle
import signal
import socket
import struct
from collections.abc import Hashable
from contextlib import suppress
from typing import Any, cast

from dialects.base import Access, Template
from dialects.errors import ConnectionLost, EngineUnavailable, LoadError
from sandbox.pool.errors import Overloaded
from sandbox.pool.leases import Borrower, BuiltTemplate, Lease
from sandbox.settings import Settings
from sandbox.workers.messages import Job, Message, SandboxFault
from sandbox.workers.shared_golds import SharedGolds
from sandbox.workers.spawning import WorkerParent

_LENGTH = struct.Struct("!Q")

_log = logging.getLogger(__name__)


class WorkerDied(Exception):
    """It was killed, or crashed."""


class Worker(asyncio.Protocol):
    def __init__(self, parent: WorkerParent, settings: Settings, golds: SharedGolds) -> None:
        """`golds` holds the results that all workers share."""
        self.borrower = Borrower()
        self.alive = True
        self._golds = golds
        self._family: Hashable | None = None
        self._shared_setup_s = 0.0
        self._shared_setup_began: float | None = None
        self._loop = asyncio.get_running_loop()
        self._received = bytearray()
        self._transport: asyncio.Transport | None = None
        self._reply: asyncio.Future[tuple[Message, Any]] | None = None
        self._lending: asyncio.Task[None] | None = None
        self._pid: int | None = None
        """From when it is ready until it is seen to have ended."""
        self._ended = asyncio.Event()
        self._started = self._loop.create_task(self._start(parent.fork(), settings))

    def has_copy(self, built: BuiltTemplate) -> bool:
        return any(lease.built is built for lease in self.borrower.leases.values())

    def prepared_for(self, family: Hashable | None) -> Lease | None:
        leases = () if family is None else self.borrower.leases.values()
        return next((lease for lease in leases if lease.family == family), None)

    def shared_setup_s(self) -> float:
        """What the present job has spent so far on work that its family shares."""
        began = self._shared_setup_began
        return self._shared_setup_s + (0 if began is None else self._loop.time() - began)

    async def ready(self) -> None:
        """Raises `WorkerDied`."""
        if not self._started.done():
            await asyncio.shield(self._started)
        if not self.alive:
            raise WorkerDied("the worker had ended")

    def run(
        self, job: Job, built_templates: tuple[BuiltTemplate, ...]
    ) -> asyncio.Future[tuple[Message, Any]]:
        """The worker's last word on the job, or `WorkerDied`."""
        self.borrower.working_on = built_templates
        self.borrower.overgrowth = None
        self._family = job.family
        self._reply = self._loop.create_future()
        has_golds = any(map(self._golds.may_have, built_templates))
        self._send((tuple(job), self.borrower.take_recalled(), has_golds))
        if not self.alive:
            self._reply.set_exception(WorkerDied("the worker had ended"))
        return self._reply

    def kill(self) -> None:
        self.alive = False
        if self._pid:
            with suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)
        elif self._transport:  # It has no job yet, and ends when it finds the socket closed.
            self._transport.abort()

    async def close(self) -> None:
        self.kill()
        await asyncio.wait([self._started, *filter(None, [self._lending])])
        await self._ended.wait()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        received = self._received
        received += data
        while len(received) >= _LENGTH.size:
            end = _LENGTH.size + _LENGTH.unpack_from(received)[0]
            if len(received) < end:
                return
            kind, *content = pickle.loads(received[_LENGTH.size : end])
            del received[:end]
            self._hear(Message(kind), content)

    def connection_lost(self, exc: Exception | None) -> None:
        if exc and not isinstance(exc, ConnectionError):  # It is we who failed, so it still runs.
            self.kill()
        self.alive, self._pid = False, None
        self._ended.set()
        self._return_everything()
        if self._reply and not self._reply.done():
            self._reply.set_exception(WorkerDied("the worker ended"))

    async def _start(self, endpoint: socket.socket, settings: Settings) -> None:
        self._reply = self._loop.create_future()
        await self._loop.create_unix_connection(lambda: self, sock=endpoint)
        if not self.alive:
            self.kill()
        self._send(settings.without_secrets())
        with suppress(WorkerDied):
            await self._reply

    def _send(self, content: Any) -> None:
        if self._transport and self.alive:
            message = pickle.dumps(content, pickle.HIGHEST_PROTOCOL)
            self._transport.write(_LENGTH.pack(len(message)) + message)

    def _hear(self, kind: Message, content: list[Any]) -> None:
        if kind is Message.READY:
            self._pid = content[0]
        if kind is Message.BORROW:
            self._lending = self._loop.create_task(self._lend(*content))
        elif kind is Message.WHY_LOST:
            self._send(self.borrower.overgrowth)
            self.borrower.overgrowth = None
        elif kind is Message.RECALL:
            self._send(self._golds.get(self._built(content[0]), content[1]))
        elif kind is Message.SHARE:
            self._golds.put(self._built(content[0]), *content[1:])
        elif kind is Message.SHARED_SETUP:
            self._shared_setup_s = self.shared_setup_s()
            self._shared_setup_began = self._loop.time() if content[0] else None
        elif kind is Message.OFFER:
            if lease := self.borrower.leases.get(content[0]):
                lease.family = self._family
        elif kind is Message.GIVE_BACK or kind is Message.KILL:
            name, *usage = content
            if lease := self.borrower.leases.get(name):
                engine_pool = lease.built.engine_pool
                engine_pool.kill(lease) if kind is Message.KILL else engine_pool.take_back(
                    lease, *usage
                )
        elif self._reply and not self._reply.done():
            self._end_job()
            self._reply.set_result((kind, content[0] if content else None))

    def _end_job(self) -> None:
        if prepared := self.prepared_for(self._family):
            prepared.shared_setup_s = max(prepared.shared_setup_s, self._shared_setup_s)
        self._shared_setup_s, self.borrower.working_on = 0, ()
        for lease in list(self.borrower.leases.values()):
            lease.built.engine_pool.job_ended(lease)

    def _built(self, template: Template) -> BuiltTemplate:
        return next(built for built in self.borrower.working_on if built.template == template)

    async def _lend(self, template: Template, access: Access) -> None:
        built = self._built(template)
        try:
            copy = await built.engine_pool.lend(self.borrower, built, access)
        except (ConnectionLost, EngineUnavailable, LoadError, Overloaded) as error:
            self._send((error, []))
        except Exception as error:
            _log.exception("Cannot lend a copy of %s", template.db_id)
            self._send(
                (SandboxFault(f"Cannot make a copy: {type(error).__name__}: {error!s:.300}"), [])
            )
        else:
            self._send((copy, self.borrower.take_recalled()))
            if not self.alive:
                self._return_everything()

    def _return_everything(self) -> None:
        for lease in list(self.borrower.leases.values()):
            lease.built.engine_pool.take_back(lease)
