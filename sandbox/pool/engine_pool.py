"""Lends one engine's copies, and takes them back to make room. Used from the event loop alone."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Self

from dialects.base import Access, Copy, Dialect, Engine
from dialects.errors import ConnectionLost, EngineUnavailable
from sandbox.pool.budget import CopyBudget
from sandbox.pool.errors import Overloaded
from sandbox.pool.growth import overgrowth
from sandbox.pool.leases import Borrower, BuiltTemplate, Lease
from sandbox.pool.running_engine import RunningEngine
from sandbox.pool.stock import Stock
from sandbox.pool.throwaway import end_throwaway, start_throwaway
from sandbox.runtimes.base import RuntimeHost
from sandbox.runtimes.choose import choose
from sandbox.settings import Settings

_SPARE_LIFE_S = 60
_PREPARED_LIFE_S = 600
_CLOSING_S = 30


class EnginePool:
    def __init__(self, host: RuntimeHost, engine: Engine, place: str) -> None:
        self.dialect = host.dialect
        self.host = host
        self.engine = engine
        self.place = place
        self.running = RunningEngine(host, engine)
        self.running.after_restart = lambda: self._drop_idle(self.budget.templates())
        self.budget = CopyBudget(host)
        self.cores = asyncio.Semaphore(engine.most_cores) if engine.most_cores else None
        """A task holds one, since sharing a core could turn a quick query into a timeout."""
        self._stock = Stock(self.running, self.budget)
        self._settings = host.settings
        self._leases: set[Lease] = set()
        self._forgetting: set[asyncio.Task[None]] = set()
        self._waiting = 0

    @classmethod
    def start(cls, dialect: Dialect, settings: Settings) -> Self:
        """Starts the engine, and so blocks."""
        runtime, place = choose(dialect, settings, fetch=True)
        host = runtime(dialect, settings)
        try:
            return cls(host, dialect.start(host), place)
        except BaseException:
            host.close()
            raise

    async def lend(self, borrower: Borrower, built: BuiltTemplate, access: Access) -> Copy:
        running, generation = self.running, self.running.generation
        if access is Access.SUPERUSER:
            host, engine, copy = await start_throwaway(running, built)
            lease = Lease(built, copy, borrower, engine, generation, host)
        else:
            copy = await self._obtain(borrower, built, access)
            lease = Lease(built, copy, borrower, self.engine, generation)
            if access is Access.PRIVATE and not built.is_snapshot:
                self._stock.clone_ahead(built)
        self._leases.add(lease)
        borrower.leases[copy.name] = lease
        return copy

    def take_back(self, lease: Lease, usage: Any = None) -> None:
        self._leases.remove(lease)
        del lease.borrower.leases[lease.copy.name]
        self.budget.added.pop(lease, None)
        running = self.running
        trusted = not (lease.is_stale or lease.built.retired or running.closing)
        if lease.throwaway:
            running.in_background(running.call(end_throwaway, lease.throwaway, lease.engine))
        elif lease.copy.access is Access.PRIVATE and self.engine.recycles and trusted:
            self._stock.recycle(lease.built, lease.copy, usage)
        elif running.closing and self._may_keep(lease):
            self._stock.keep_reader(lease.built, lease.copy)
        else:
            self._stock.drop(lease.built, lease.copy)

    def recall(self, lease: Lease) -> None:
        lease.borrower.recalled.append(lease.copy.name)
        self.take_back(lease)

    def job_ended(self, lease: Lease) -> None:
        outdated = lease.built.retired or lease.is_stale
        if (lease.wanted_back or outdated) and not lease.borrower.pinned:
            self.recall(lease)
        elif self._waiting:  # who may now have it dropped
            self.running.announce()

    def kill(self, lease: Lease) -> None:
        self.running.in_background(self.running.call(lease.engine.kill, lease.copy))

    async def snapshot(self, lease: Lease, *, set_aside: bool = False) -> BuiltTemplate:
        """A template that holds the copy's committed data, until `forget`."""
        origin, template = lease.built, lease.built.template.passing()
        built = BuiltTemplate(self, template, origin.source, lease.generation, is_snapshot=True)
        save = lease.engine.set_aside if set_aside else lease.engine.snapshot
        try:
            await self.running.call(save, lease.copy, template)
        except BaseException:
            self.forget(built)
            raise
        return built

    def forget(self, snapshot: BuiltTemplate) -> None:
        async def remove() -> None:
            await self.empty(snapshot)
            with suppress(ConnectionLost, EngineUnavailable):  # the next start reaps it
                await self.running.call(self.engine.remove, snapshot.template)

        snapshot.retired = True
        task = asyncio.create_task(remove())
        self._forgetting.add(task)
        task.add_done_callback(self._forgetting.remove)

    async def settle(self, *, drop_idle: bool) -> None:
        for _ in range(1 + drop_idle):  # What was being made in the first round is idle after it.
            if drop_idle:
                self._drop_idle(self.budget.templates())
            await self.running.finish_chores()

    async def empty(self, built: BuiltTemplate) -> bool:
        """Wait until a retired template has no users and no copies. False if it is back in use."""
        while built.retired and (built.users or built.copies):
            change = self.running.change
            if not built.users:
                self._drop_idle([built])
            await change.wait()
        return built.retired

    async def give_way(self, deadline: float) -> None:
        """For a build that the engine has no room for: drop an idle copy, or wait for a change."""
        change = self.running.change
        if not self.running.chores:
            any(self._drop_one(built) for built in self.budget.templates())
        await self._wait(change, deadline, "database")

    async def measure_copies(self) -> None:
        """Count what tasks have added, and end the statement of any that has added too much."""
        for lease in list(self._leases):
            is_busy = lease.has_drivers or lease.built in lease.borrower.working_on
            if lease.copy.access is Access.READER or not (is_busy or lease.first_size is None):
                continue
            with suppress(ConnectionLost, EngineUnavailable):  # it may have been dropped meanwhile
                size = await self.running.call(lease.engine.size_of, lease.copy)
                if size is not None and lease in self._leases:
                    as_new = lease.built.copy_bytes.get(lease.copy.access, size)
                    self.budget.added[lease] = size - as_new
                    self._stop_if_overgrown(lease, size)

    def drop_stale_copies(self) -> None:
        for built in self.budget.templates():
            unused_s = time.monotonic() - built.last_used
            if unused_s > _SPARE_LIFE_S and not self.engine.recycles:
                self._stock.drop_spares(built)
            for lease in self._idle_leases(built) if unused_s > _PREPARED_LIFE_S else ():
                if lease.copy.access is Access.PRIVATE:
                    self.recall(lease)

    async def close(self, removals: Iterable[asyncio.Task[None]] = ()) -> None:
        """`removals` are of templates, and wait for their copies to go."""
        self.running.closing = True
        for lease in list(self._leases):
            self.take_back(lease)
        for built in self.budget.templates():
            self._stock.drop_spares(built)
        if waited_for := {*self._forgetting, *removals}:
            await asyncio.wait(waited_for, timeout=_CLOSING_S)
        await self.running.close()

    def _may_keep(self, lease: Lease) -> bool:
        is_able = self.host.options.keeps_copies and lease.is_idle_reader
        return is_able and self.budget.may_keep(lease.built)

    def _stop_if_overgrown(self, lease: Lease, size: int) -> None:
        lease.first_size = lease.first_size or size
        disk = self.host.folder if self.host.runtime == "local" else None
        if found := overgrowth(size - lease.first_size, self._settings.max_copy_growth_bytes, disk):
            lease.borrower.overgrowth = found
            lease.first_size = size
            self.kill(lease)

    async def _obtain(self, borrower: Borrower, built: BuiltTemplate, access: Access) -> Copy:
        deadline = time.monotonic() + self._settings.max_task_s
        while True:
            for lease in [each for each in borrower.leases.values() if each.wanted_back]:
                lease.built.engine_pool.recall(lease)  # A borrower is using none of its copies.
            change = self.running.change
            private = access is Access.PRIVATE
            if private and built.spares:
                return built.spares.pop()
            expects_one = private and built.coming > built.waiting
            gives_way = not private and any(
                lease.wanted_back for lease in self._leases if lease.built is built
            )
            if not (expects_one or gives_way):
                if copy := await self._stock.clone(built, access, for_drivers=borrower.for_drivers):
                    return copy
                if not change.is_set():
                    self._make_room(borrower, built, access)
            built.waiting += expects_one
            try:
                await self._wait(change, deadline, "copy")
            finally:
                built.waiting -= expects_one

    async def _wait(self, change: asyncio.Event, deadline: float, wanted: str) -> None:
        self._waiting += 1
        try:
            await asyncio.wait_for(change.wait(), deadline - time.monotonic())
        except TimeoutError:
            raise Overloaded(f"{self.dialect.title} has no room for another {wanted}.") from None
        finally:
            self._waiting -= 1

    def _make_room(self, borrower: Borrower, wanted: BuiltTemplate, access: Access) -> None:
        """Drop one idle copy, unless a busy one will soon come back anyway."""
        engine_refused = self.budget.fits(wanted, access)
        lent = any(
            lease.copy.access is Access.PRIVATE and lease.built in lease.borrower.working_on
            for lease in self._leases
        )
        if self.running.chores or (lent and engine_refused):
            return
        # The longest unused goes first; but what stops an engine is a copy of the same database.
        db_id = wanted.template.db_id
        for built in sorted(
            self.budget.templates(),
            key=lambda built: engine_refused and built.template.db_id != db_id,
        ):
            if self._drop_one(built, even_of=borrower):
                return
            busy = [
                lease
                for lease in self._leases
                if lease.built is built and not lease.borrower.pinned
            ]
            if busy and built.template.db_id == db_id:
                if not all(lease.wanted_back for lease in busy):
                    for lease in busy:
                        lease.wanted_back = True
                    self.running.announce()  # Its holder may be waiting too.
                return

    def _drop_one(self, built: BuiltTemplate, even_of: Borrower | None = None) -> bool:
        if built.spares:
            self._stock.drop(built, built.spares.pop())
        elif idle := self._idle_leases(built, even_of):
            self.recall(idle[0])
        else:
            return False
        return True

    def _idle_leases(self, built: BuiltTemplate, even_of: Borrower | None = None) -> list[Lease]:
        return [
            lease
            for lease in self._leases
            if lease.built is built
            and not lease.borrower.pinned
            and (lease.borrower is even_of or built not in lease.borrower.working_on)
        ]

    def _drop_idle(self, built_templates: Iterable[BuiltTemplate]) -> None:
        for built in built_templates:
            self._stock.drop_spares(built)
            for lease in self._idle_leases(built):
                self.recall(lease)
