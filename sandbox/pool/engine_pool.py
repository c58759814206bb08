"""One started engine, and the copies that it lends. Used from the event loop alone."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import Any, TypeVar

from dialects.base import Access, Copy, Dialect, Engine
from dialects.errors import ConnectionLost, EngineUnavailable, NoRoom
from sandbox.pool.budget import CopyBudget
from sandbox.pool.errors import Overloaded
from sandbox.pool.growth import overgrowth
from sandbox.pool.leases import Borrower, BuiltTemplate, Lease
from sandbox.pool.records import Records
from sandbox.pool.throwaway import end_throwaway, start_throwaway
from sandbox.runtimes.choose import choose
from sandbox.settings import Settings

T = TypeVar("T")

_SPARE_LIFE_S = 60
_PREPARED_LIFE_S = 600
_COPY_WORK_WAIT_S = 30
_THREADS = 64

_log = logging.getLogger(__name__)


class EnginePool:
    def __init__(self, dialect: Dialect, settings: Settings) -> None:
        """Starts the engine, and so blocks."""
        runtime, self.place = choose(dialect, settings, fetch=True)
        self.dialect = dialect
        self.host = runtime(dialect, settings)
        try:
            self.engine = dialect.start(self.host)
        except BaseException:
            self.host.close()
            raise
        self.records = Records(self.host.folder)
        self.built_templates: dict[str, BuiltTemplate] = {}
        self.budget = CopyBudget(self.host)
        self._settings = settings
        self._leases: set[Lease] = set()
        self._chores: set[asyncio.Task[None]] = set()
        self._lingering: set[asyncio.Task[None]] = set()
        """Those chores that may wait for as long as a sandbox lives."""
        self._threads = ThreadPoolExecutor(_THREADS, dialect.name)
        self._change = asyncio.Event()
        self.generation = 0
        self._reviving: asyncio.Task[bool] | None = None
        self._copy_work: set[asyncio.Future[Any]] = set()
        self._waiting = 0
        self._closing = False

    async def in_thread(self, work: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)

    async def lend(self, borrower: Borrower, built: BuiltTemplate, access: Access) -> Copy:
        if access is Access.SUPERUSER:
            host, engine, copy = await self.in_thread(start_throwaway, self.host, built)
            lease = Lease(built, copy, borrower, engine, self.generation, host)
        else:
            generation = self.generation
            copy = await self._obtain(borrower, built, access)
            lease = Lease(built, copy, borrower, self.engine, generation)
            if access is Access.PRIVATE and not built.is_snapshot:
                self._clone_ahead(built)
        self._leases.add(lease)
        borrower.leases[copy.name] = lease
        return copy

    def take_back(self, lease: Lease, usage: Any = None) -> None:
        self._leases.remove(lease)
        del lease.borrower.leases[lease.copy.name]
        self.budget.added.pop(lease, None)
        built = lease.built
        trusted = lease.generation == self.generation and not (built.retired or self._closing)
        if lease.throwaway:
            self._in_background(self.in_thread(end_throwaway, lease.throwaway, lease.engine))
        elif lease.copy.access is Access.PRIVATE and self.engine.recycles and trusted:
            built.coming += 1
            self._in_background(self._recycle(built, lease.copy, usage))
        else:
            self._in_background(self._drop(built, lease.copy))

    def recall(self, lease: Lease) -> None:
        lease.borrower.recalled.append(lease.copy.name)
        self.take_back(lease)

    def job_ended(self, lease: Lease) -> None:
        outdated = lease.built.retired or lease.generation != self.generation
        if (lease.wanted_back or outdated) and not lease.borrower.pinned:
            self.recall(lease)
        elif self._waiting:  # who may now have it dropped
            self.announce()

    def kill(self, lease: Lease) -> None:
        self._in_background(self.in_thread(lease.engine.kill, lease.copy))

    async def snapshot(self, lease: Lease) -> BuiltTemplate:
        """A template that holds the copy's committed data, until `forget`."""
        origin, template = lease.built, lease.built.template.passing()
        built = BuiltTemplate(self, template, origin.source, origin.record, False, is_snapshot=True)
        try:
            await self.in_thread(lease.engine.snapshot, lease.copy, template)
        except BaseException:
            self.forget(built)
            raise
        return built

    def forget(self, snapshot: BuiltTemplate) -> None:
        async def remove() -> None:
            await self.empty(snapshot)
            await self.in_thread(self.engine.remove, snapshot.template)

        snapshot.retired = True
        self._lingering.add(self._in_background(remove()))

    async def settle(self, *, drop_idle: bool) -> None:
        for _ in range(1 + drop_idle):  # What was being made in the first round is idle after it.
            if drop_idle:
                self._drop_idle(list(self.built_templates.values()))
            if chores := self._chores - self._lingering:
                await asyncio.wait(chores, timeout=_COPY_WORK_WAIT_S)

    def announce(self) -> None:
        """Wake all who wait for a copy, or for the last one to go."""
        self._change.set()
        self._change = asyncio.Event()

    async def revive(self) -> bool:
        """Whether the engine had been down. Many callers share one try."""
        if self._reviving is None or self._reviving.done():
            self._reviving = asyncio.create_task(self._revive())
        return await asyncio.shield(self._reviving)

    async def empty(self, built: BuiltTemplate) -> bool:
        """Wait until a retired built has no users and no copies. False if it came back in use."""
        while built.retired and (built.users or built.copies):
            if not built.users:
                self._drop_idle([built])
            await self._change.wait()
        return built.retired

    async def measure_copies(self) -> None:
        """Count what tasks have added, and end the statement of any that has added too much."""
        for lease in list(self._leases):
            is_busy = lease.built in lease.borrower.working_on
            if lease.copy.access is Access.READER or not (is_busy or lease.first_size is None):
                continue
            with suppress(ConnectionLost, EngineUnavailable):  # it may have been dropped meanwhile
                size = await self.in_thread(lease.engine.size_of, lease.copy)
                if size is not None and lease in self._leases:
                    self.budget.added[lease] = size - lease.built.copy_bytes.get(
                        lease.copy.access, size
                    )
                    self._stop_if_overgrown(lease, size)

    def drop_stale_copies(self) -> None:
        for built in self.built_templates.values():
            unused_s = time.monotonic() - built.last_used
            if unused_s > _SPARE_LIFE_S and not self.engine.recycles:
                self._drop_spares(built)
            for lease in self._idle_leases(built) if unused_s > _PREPARED_LIFE_S else ():
                if lease.copy.access is Access.PRIVATE:
                    self.recall(lease)

    async def close(self) -> None:
        self._closing = True
        for lease in list(self._leases):
            self.take_back(lease)
        for built in self.built_templates.values():
            self._drop_spares(built)
        while self._chores:
            await asyncio.wait(self._chores)
        with closing(self.host), suppress(ConnectionLost, EngineUnavailable):
            await self.in_thread(self.engine.close)
        self._threads.shutdown(wait=False)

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
            change = self._change
            private = access is Access.PRIVATE
            if private and built.spares:
                return built.spares.pop()
            expects_one = private and built.coming > built.waiting
            gives_way = not private and any(
                lease.wanted_back for lease in self._leases if lease.built is built
            )
            if not (expects_one or gives_way):
                if copy := await self._try_to_clone(built, access):
                    return copy
                if not change.is_set():
                    self._make_room(borrower, built, access)
            built.waiting += expects_one
            self._waiting += 1
            try:
                await asyncio.wait_for(change.wait(), deadline - time.monotonic())
            except TimeoutError:
                raise Overloaded(f"{self.dialect.title} has no room for another copy.") from None
            finally:
                built.waiting -= expects_one
                self._waiting -= 1

    async def _try_to_clone(self, built: BuiltTemplate, access: Access) -> Copy | None:
        def clone() -> Copy:
            copy = self.engine.clone(built.template, access)
            if access not in built.copy_bytes:
                with suppress(ConnectionLost, EngineUnavailable):
                    built.copy_bytes[access] = self.engine.size_of(copy) or 0
            return copy

        if not self.budget.fits(built, access):
            return None
        self.budget.count(built, access, 1)
        try:
            return await self._on_copies(clone)
        except NoRoom:
            self.budget.count(built, access, -1)
            return None
        except BaseException:
            self.budget.count(built, access, -1)
            self.announce()
            raise

    def _make_room(self, borrower: Borrower, wanted: BuiltTemplate, access: Access) -> None:
        """Drop one idle copy, unless a busy one will soon come back anyway."""
        engine_refused = self.budget.fits(wanted, access)
        lent = any(
            lease.copy.access is Access.PRIVATE and lease.built in lease.borrower.working_on
            for lease in self._leases
        )
        if self._chores - self._lingering or (lent and engine_refused):
            return
        # The longest unused goes first; but what stops an engine is a copy of the same database.
        db_id = wanted.template.db_id
        for built in sorted(
            self.built_templates.values(),
            key=lambda built: (engine_refused and built.template.db_id != db_id, built.last_used),
        ):
            if built.spares:
                self._in_background(self._drop(built, built.spares.pop()))
                return
            if idle := self._idle_leases(built, even_of=borrower):
                self.recall(idle[0])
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
                    self.announce()  # Its holder may be waiting too.
                return

    def _idle_leases(self, built: BuiltTemplate, even_of: Borrower | None = None) -> list[Lease]:
        return [
            lease
            for lease in self._leases
            if lease.built is built
            and not lease.borrower.pinned
            and (lease.borrower is even_of or built not in lease.borrower.working_on)
        ]

    def _drop_idle(self, built_templates: list[BuiltTemplate]) -> None:
        for built in built_templates:
            self._drop_spares(built)
            for lease in self._idle_leases(built):
                self.recall(lease)

    def _drop_spares(self, built: BuiltTemplate) -> None:
        while built.spares:
            self._in_background(self._drop(built, built.spares.pop()))

    def _clone_ahead(self, built: BuiltTemplate) -> None:
        ready = len(built.spares) + built.coming - built.waiting
        has_room = self.budget.fits(built, Access.PRIVATE, more=self._settings.workers + 1)
        if (
            not self.engine.recycles
            and ready < min(built.users, self._settings.workers)
            and has_room
        ):
            built.coming += 1
            self._in_background(self._stock(built, self._try_to_clone(built, Access.PRIVATE)))

    async def _recycle(self, built: BuiltTemplate, used: Copy, usage: Any) -> None:
        async def renew() -> Copy | None:
            copy = None
            try:
                copy = await self._on_copies(self.engine.recycle, used, usage)
            except (ConnectionLost, EngineUnavailable):
                await self._drop_patiently(used)
            finally:
                self.budget.count(built, used.access, 0 if copy else -1)
            return copy

        await self._stock(built, renew())

    async def _stock(self, built: BuiltTemplate, making: Coroutine[Any, Any, Copy | None]) -> None:
        generation = self.generation
        try:
            copy = await making
        finally:
            built.coming -= 1
        if copy and generation == self.generation and not self._closing:
            built.spares.append(copy)
        elif copy:
            await self._drop(built, copy)

    async def _drop(self, built: BuiltTemplate, copy: Copy) -> None:
        try:
            await self._drop_patiently(copy)
        finally:
            self.budget.count(built, copy.access, -1)

    async def _drop_patiently(self, copy: Copy) -> None:
        for tries_left in (3, 2, 1, 0):
            try:
                await self._on_copies(self.engine.drop, copy)
            except ConnectionLost:
                if self._closing or not tries_left:  # the next start reaps it
                    raise
                await self.revive()
            else:
                return

    async def _on_copies(self, work: Callable[..., T], *arguments: Any) -> T:
        """Never beside a revival: it would carry what it knew of the old server to the new."""
        while self._reviving and not self._reviving.done():
            await asyncio.wait([self._reviving])
        running = asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)
        self._copy_work.add(running)
        running.add_done_callback(self._copy_work.remove)
        return await running

    async def _revive(self) -> bool:
        if self._copy_work:
            await asyncio.wait(self._copy_work, timeout=_COPY_WORK_WAIT_S)
        was_down = True
        try:
            was_down = await self.in_thread(_revive_patiently, self.engine)
        finally:
            if was_down:
                self.generation += 1
                self._drop_idle(list(self.built_templates.values()))
        if was_down:
            _log.warning("%s was down, and is up again.", self.dialect.title)
        return was_down

    def _in_background(self, chore: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(chore)
        self._chores.add(task)
        task.add_done_callback(self._chore_ended)
        return task

    def _chore_ended(self, task: asyncio.Task[None]) -> None:
        self._chores.remove(task)
        self._lingering.discard(task)
        if not task.cancelled() and (error := task.exception()):
            expected = isinstance(error, ConnectionLost | EngineUnavailable)
            _log.warning("%s: %s", self.dialect.title, error, exc_info=None if expected else error)
        self.announce()


def _revive_patiently(engine: Engine) -> bool:
    """Whatever killed it may do so again while it starts."""
    with suppress(ConnectionLost, EngineUnavailable):
        return engine.revive()
    try:
        engine.revive()
    except ConnectionLost as error:
        raise EngineUnavailable(f"{engine.version} does not stay up: {error}") from None
    return True
