"""Lets a caller's own drivers use a sandbox's copy, under the limits of a task."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import dataclass, replace

from dialects.base import Copy
from dialects.errors import ConnectionLost, EngineUnavailable
from sandbox.pool.errors import Overloaded
from sandbox.pool.leases import Lease
from sandbox.sandboxes.relay import Relay

MAX_CONNECTIONS = 12
"""Of one login, the sandbox's own included. The server has few, and all tasks share them."""

_LOOK_EVERY_S = 0.5
_GRACE_S = 2


@dataclass(frozen=True, slots=True)
class Endpoint:
    """Where a caller reached the service."""

    interface: str
    """This machine's address."""
    name: str
    """The caller's name for it."""


class Drivers:
    """Without an `endpoint`, callers are on this machine and get the engine's own address.

    `turn` is the sandbox's; `after_kill` is called with it held.
    """

    def __init__(
        self,
        endpoint: Endpoint | None,
        timeout_s: float,
        turn: asyncio.Lock,
        after_kill: Callable[[], Awaitable[None]],
    ) -> None:
        self.copy: Copy | None = None
        """As the caller reaches it."""
        self._endpoint = endpoint
        self._timeout_s = timeout_s
        self._turn = turn
        self._after_kill = after_kill
        self._relay: Relay | None = None
        self._admitted: tuple[Lease, asyncio.Task[None]] | None = None

    async def admit(self, lease: Lease) -> None:
        engine_pool, copy = lease.built.engine_pool, lease.copy
        lease.has_drivers = True
        if copy.address:
            await engine_pool.running.call(lease.engine.admit_drivers, copy, MAX_CONNECTIONS)
            self._admitted = lease, asyncio.create_task(self._limit_statements(lease))
            # The user's own server may trust whatever comes from this machine.
            if self._endpoint and engine_pool.host.starts_servers:
                self._relay = self._relay or _listen(self._endpoint.interface)
                await self._relay.lead_to(copy.address)
                port, name = self._relay.port, self._endpoint.name
                copy = replace(
                    copy, address=replace(copy.address, host=name, port=port, socket=None)
                )
        self.copy = copy

    def held_back(self) -> AbstractAsyncContextManager[None]:
        """New connections wait, so that a pool which reconnects does not spoil a snapshot."""
        return self._relay.gate if self._relay else nullcontext()

    async def shut_out(self) -> None:
        """The copy must be given back next."""
        if self._admitted:
            (lease, watch), self._admitted = self._admitted, None
            watch.cancel()
            with suppress(ConnectionLost, EngineUnavailable):  # Dropping the copy does it too.
                if lease.is_held:
                    await lease.built.engine_pool.running.call(lease.engine.shut_out, lease.copy)

    async def close(self) -> None:
        if self._relay:
            relay, self._relay = self._relay, None
            await relay.close()
        await self.shut_out()

    async def _limit_statements(self, lease: Lease) -> None:
        """A session can lift the engine's own time limit, so this one is kept from outside."""
        engine_pool, engine = lease.built.engine_pool, lease.engine
        call, longest_s = engine_pool.running.call, engine_pool.host.settings.max_task_s
        busy_since: dict[int, float] = {}
        while lease.is_held and not lease.is_stale:
            await asyncio.sleep(_LOOK_EVERY_S)
            if self._turn.locked():  # The sandbox's own statement may have another limit.
                continue
            with suppress(ConnectionLost, EngineUnavailable):
                ages, now = await call(engine.running_statements, lease.copy), time.monotonic()
                # A procedure's statements each start the engine's clock again.
                busy_since = {number: busy_since.get(number, now) for number in ages}
                for number, age_s in ages.items():
                    late_s = max(age_s - self._timeout_s, now - busy_since[number] - longest_s)
                    if late_s >= _GRACE_S:
                        await asyncio.shield(self._kill(lease))  # never left half done
                        break
                    if late_s >= 0 and not self._turn.locked():
                        await call(engine.cancel_statement, lease.copy, number)

    async def _kill(self, lease: Lease) -> None:
        async with self._turn:
            with suppress(ConnectionLost, EngineUnavailable):
                if lease.is_held:
                    await lease.built.engine_pool.running.call(lease.engine.kill, lease.copy)
                    await self._after_kill()


def _listen(interface: str) -> Relay:
    try:
        # A few more, so that it is the engine that tells a driver of the limit.
        return Relay(interface, MAX_CONNECTIONS + 4)
    except OSError as error:
        raise Overloaded(f"Cannot listen on {interface}: {error.strerror}.") from None
