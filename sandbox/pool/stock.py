"""Makes, resets and drops an engine's copies, and keeps spare ones ready."""

from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from dialects.base import Access, Copy
from dialects.errors import ConnectionLost, EngineUnavailable, NoRoom
from sandbox.pool.budget import CopyBudget
from sandbox.pool.leases import BuiltTemplate
from sandbox.pool.running_engine import RunningEngine


class Stock:
    def __init__(self, running: RunningEngine, budget: CopyBudget) -> None:
        self._running = running
        self._engine = running.engine
        self._budget = budget

    async def clone(
        self, built: BuiltTemplate, access: Access, *, for_drivers: bool = False
    ) -> Copy | None:
        """None if the budget or the engine has no room for it."""

        def clone() -> Copy:
            if for_drivers and access is Access.PRIVATE:
                copy = self._engine.clone_for_drivers(built.template)
            else:
                copy = self._engine.clone(built.template, access)
            if access not in built.copy_bytes and not self._is_free(access):
                with suppress(ConnectionLost, EngineUnavailable):
                    built.copy_bytes[access] = self._engine.size_of(copy) or 0
            return copy

        def drop_late(copy: Copy) -> None:
            self._running.in_background(self._drop_patiently(copy))

        if not self._budget.fits(built, access):
            return None
        self._budget.count(built, access, 1)
        try:
            if self._is_free(access):
                return clone()
            return await self._running.call(clone, if_late=drop_late)
        except NoRoom:
            self._budget.count(built, access, -1)
            return None
        except BaseException:
            self._budget.count(built, access, -1)
            self._running.announce()
            raise

    def clone_ahead(self, built: BuiltTemplate) -> None:
        workers = self._running.host.settings.workers
        ready = len(built.spares) + built.coming - built.waiting
        # Of thousands of databases that serve one task each, none will want a spare.
        wanted = min(built.users - built.is_transient, workers)
        has_room = self._budget.fits(built, Access.PRIVATE, more=workers + 1)
        if not self._engine.recycles and ready < wanted and has_room:
            self._add_spare(built, self.clone(built, Access.PRIVATE))

    def recycle(self, built: BuiltTemplate, used: Copy, usage: Any) -> None:
        """A reset that is stuck has its copy's connections ended, and then the copy is given up."""

        async def renew() -> Copy | None:
            copy, unblock = None, partial(self._engine.kill, used)
            try:
                copy = await self._running.call(self._engine.recycle, used, usage, unblock=unblock)
            except (ConnectionLost, EngineUnavailable):
                await self._drop_patiently(used)
            finally:
                self._budget.count(built, used.access, 0 if copy else -1)
            return copy

        self._add_spare(built, renew())

    def drop(self, built: BuiltTemplate, copy: Copy) -> None:
        async def drop() -> None:
            try:
                await self._drop_patiently(copy)
            finally:
                self._budget.count(built, copy.access, -1)

        if self._is_free(copy.access):
            self._budget.count(built, copy.access, -1)
            self._running.announce()
        else:
            self._running.in_background(drop())

    def keep_reader(self, built: BuiltTemplate, copy: Copy) -> None:
        self._budget.count(built, copy.access, -1)
        self._running.in_background(self._running.call(self._engine.keep_reader, copy))

    def drop_spares(self, built: BuiltTemplate) -> None:
        while built.spares:
            self.drop(built, built.spares.pop())

    def _is_free(self, access: Access) -> bool:
        return access is Access.READER and self._engine.readers_are_free

    def _add_spare(self, built: BuiltTemplate, making: Coroutine[Any, Any, Copy | None]) -> None:
        running, generation = self._running, self._running.generation

        async def add() -> None:
            try:
                copy = await making
            finally:
                built.coming -= 1
            if copy and generation == running.generation and not running.closing:
                built.spares.append(copy)
            elif copy:
                self.drop(built, copy)

        built.coming += 1
        running.in_background(add())

    async def _drop_patiently(self, copy: Copy) -> None:
        unblock = partial(self._engine.kill, copy)
        for tries_left in (3, 2, 1, 0):
            try:
                await self._running.call(self._engine.drop, copy, unblock=unblock)
            except ConnectionLost:
                if self._running.closing or not tries_left:  # the next start reaps it
                    raise
                await self._running.revive()
            else:
                return
