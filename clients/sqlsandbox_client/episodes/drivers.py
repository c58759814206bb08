"""The two episode classes. Each drives a `Play`, and closes its sandbox however that ends."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self, TypeVar

from sqlsandbox_client.calls import Flow
from sqlsandbox_client.clients import AsyncClient, Client
from sqlsandbox_client.episodes.play import RULES, Play, Step
from sqlsandbox_client.errors import SandboxError
from sqlsandbox_client.rewards.scoring import shared_client

T = TypeVar("T")


class Episode:
    """One rollout at a time: `reset(task)`, and then `step(reply)` until it is done.

    `options` are `max_turns`, `max_rows`, `max_chars`, `weights`, and fields for every task.
    """

    def __init__(self, client: Client | None = None, **options: Any) -> None:
        self._play = Play(**options)
        self._transport = (client or shared_client())._transport

    def reset(self, task: Mapping[str, Any], *, rules: str = RULES) -> str:
        """Returns the first observation: the schema, the question and the rules."""
        return self._drive(self._play.reset(task, rules))

    def step(self, reply: str) -> Step:
        """Grades a reply that is in an `<answer>` tag or on the last turn, and runs any other."""
        return self._drive(self._play.step(reply))

    def run(self, sql: str) -> Step:
        """For a tool call: tries `sql`, which takes a turn."""
        return self._drive(self._play.run(sql))

    def submit(self, sql: str) -> Step:
        """For a tool call: grades `sql`, which ends the episode."""
        return self._drive(self._play.submit(sql))

    def close(self) -> None:
        self._transport.drive(self._play.close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _drive(self, flow: Flow[T]) -> T:
        try:
            return self._transport.drive(flow)
        except BaseException:
            with suppress(SandboxError):
                self.close()
            raise


class AsyncEpisode:
    """As `Episode`, with every method awaited.

    Without `client` it has a connection of its own, which is faster when hundreds run at once.
    """

    def __init__(self, client: AsyncClient | None = None, **options: Any) -> None:
        self._play = Play(**options)
        self._given = client
        self._own: AsyncClient | None = None

    async def reset(self, task: Mapping[str, Any], *, rules: str = RULES) -> str:
        return await self._drive(self._play.reset(task, rules))

    async def step(self, reply: str) -> Step:
        return await self._drive(self._play.step(reply))

    async def run(self, sql: str) -> Step:
        return await self._drive(self._play.run(sql))

    async def submit(self, sql: str) -> Step:
        return await self._drive(self._play.submit(sql))

    async def close(self) -> None:
        await asyncio.shield(self._close())

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _close(self) -> None:
        own, self._own = self._own, None
        try:
            if client := self._given or own:
                await client._transport.drive(self._play.close())
        finally:
            if own:
                await own.close()

    async def _drive(self, flow: Flow[T]) -> T:
        if (client := self._given or self._own) is None:
            client = self._own = AsyncClient()
        work = asyncio.ensure_future(client._transport.drive(flow))
        try:
            # A call is not given up half way, or a sandbox could open whose id nobody has.
            outcome = await asyncio.shield(work)
        except BaseException:
            with suppress(Exception):
                await work
            with suppress(SandboxError):
                await self.close()
            raise
        if isinstance(outcome, Step) and outcome.done:
            await self.close()
        return outcome
