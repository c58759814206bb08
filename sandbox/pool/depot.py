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
from sandbox.pool.errors import Overloaded
from sandbox.pool.growth import overgrowth
from sandbox.pool.loans import Borrower, Loan, Shelf
from sandbox.pool.records import Records
from sandbox.pool.room import Room
from sandbox.pool.throwaway import end_throwaway, start_throwaway
from sandbox.runtimes.choose import choose
from sandbox.settings import Settings

T = TypeVar("T")

_SPARE_LIFE_S = 60
_PREPARED_LIFE_S = 600
_COPY_WORK_WAIT_S = 30
_THREADS = 64

_log = logging.getLogger(__name__)


class Depot:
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
        self.shelves: dict[str, Shelf] = {}
        self.room = Room(self.host)
        self._settings = settings
        self._loans: set[Loan] = set()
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

    async def lend(self, borrower: Borrower, shelf: Shelf, access: Access) -> Copy:
        if access is Access.SUPERUSER:
            host, engine, copy = await self.in_thread(start_throwaway, self.host, shelf)
            loan = Loan(shelf, copy, borrower, engine, self.generation, host)
        else:
            generation = self.generation
            copy = await self._obtain(borrower, shelf, access)
            loan = Loan(shelf, copy, borrower, self.engine, generation)
            if access is Access.PRIVATE and not shelf.is_snapshot:
                self._clone_ahead(shelf)
        self._loans.add(loan)
        borrower.loans[copy.name] = loan
        return copy

    def take_back(self, loan: Loan, usage: Any = None) -> None:
        self._loans.remove(loan)
        del loan.borrower.loans[loan.copy.name]
        self.room.added.pop(loan, None)
        shelf = loan.shelf
        trusted = loan.generation == self.generation and not (shelf.retired or self._closing)
        if loan.throwaway:
            self._in_background(self.in_thread(end_throwaway, loan.throwaway, loan.engine))
        elif loan.copy.access is Access.PRIVATE and self.engine.recycles and trusted:
            shelf.coming += 1
            self._in_background(self._recycle(shelf, loan.copy, usage))
        else:
            self._in_background(self._drop(shelf, loan.copy))

    def recall(self, loan: Loan) -> None:
        loan.borrower.recalled.append(loan.copy.name)
        self.take_back(loan)

    def job_ended(self, loan: Loan) -> None:
        outdated = loan.shelf.retired or loan.generation != self.generation
        if (loan.wanted_back or outdated) and not loan.borrower.pinned:
            self.recall(loan)
        elif self._waiting:  # who may now have it dropped
            self.announce()

    def kill(self, loan: Loan) -> None:
        self._in_background(self.in_thread(loan.engine.kill, loan.copy))

    async def snapshot(self, loan: Loan) -> Shelf:
        """A template that holds the copy's committed data, until `forget`."""
        origin, template = loan.shelf, loan.shelf.template.passing()
        shelf = Shelf(self, template, origin.source, origin.record, False, is_snapshot=True)
        try:
            await self.in_thread(loan.engine.snapshot, loan.copy, template)
        except BaseException:
            self.forget(shelf)
            raise
        return shelf

    def forget(self, snapshot: Shelf) -> None:
        async def remove() -> None:
            await self.empty(snapshot)
            await self.in_thread(self.engine.remove, snapshot.template)

        snapshot.retired = True
        self._lingering.add(self._in_background(remove()))

    async def settle(self, *, drop_idle: bool) -> None:
        for _ in range(1 + drop_idle):  # What was being made in the first round is idle after it.
            if drop_idle:
                self._drop_idle(list(self.shelves.values()))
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

    async def empty(self, shelf: Shelf) -> bool:
        """Wait until a retired shelf has no users and no copies. False if it came back in use."""
        while shelf.retired and (shelf.users or shelf.copies):
            if not shelf.users:
                self._drop_idle([shelf])
            await self._change.wait()
        return shelf.retired

    async def measure_copies(self) -> None:
        """Count what tasks have added, and end the statement of any that has added too much."""
        for loan in list(self._loans):
            is_busy = loan.shelf in loan.borrower.working_on
            if loan.copy.access is Access.READER or not (is_busy or loan.first_size is None):
                continue
            with suppress(ConnectionLost, EngineUnavailable):  # it may have been dropped meanwhile
                size = await self.in_thread(loan.engine.size_of, loan.copy)
                if size is not None and loan in self._loans:
                    self.room.added[loan] = size - loan.shelf.copy_bytes.get(loan.copy.access, size)
                    self._stop_if_overgrown(loan, size)

    def drop_stale_copies(self) -> None:
        for shelf in self.shelves.values():
            unused_s = time.monotonic() - shelf.last_used
            if unused_s > _SPARE_LIFE_S and not self.engine.recycles:
                self._drop_spares(shelf)
            for loan in self._idle_loans(shelf) if unused_s > _PREPARED_LIFE_S else ():
                if loan.copy.access is Access.PRIVATE:
                    self.recall(loan)

    async def close(self) -> None:
        self._closing = True
        for loan in list(self._loans):
            self.take_back(loan)
        for shelf in self.shelves.values():
            self._drop_spares(shelf)
        while self._chores:
            await asyncio.wait(self._chores)
        with closing(self.host), suppress(ConnectionLost, EngineUnavailable):
            await self.in_thread(self.engine.close)
        self._threads.shutdown(wait=False)

    def _stop_if_overgrown(self, loan: Loan, size: int) -> None:
        loan.first_size = loan.first_size or size
        disk = self.host.folder if self.host.runtime == "local" else None
        if found := overgrowth(size - loan.first_size, self._settings.max_copy_growth_bytes, disk):
            loan.borrower.overgrowth = found
            loan.first_size = size
            self.kill(loan)

    async def _obtain(self, borrower: Borrower, shelf: Shelf, access: Access) -> Copy:
        deadline = time.monotonic() + self._settings.max_task_s
        while True:
            for loan in [each for each in borrower.loans.values() if each.wanted_back]:
                loan.shelf.depot.recall(loan)  # Whoever borrows is using none of its copies.
            change = self._change
            private = access is Access.PRIVATE
            if private and shelf.spares:
                return shelf.spares.pop()
            expects_one = private and shelf.coming > shelf.waiting
            gives_way = not private and any(
                loan.wanted_back for loan in self._loans if loan.shelf is shelf
            )
            if not (expects_one or gives_way):
                if copy := await self._try_to_clone(shelf, access):
                    return copy
                if not change.is_set():
                    self._make_room(borrower, shelf, access)
            shelf.waiting += expects_one
            self._waiting += 1
            try:
                await asyncio.wait_for(change.wait(), deadline - time.monotonic())
            except TimeoutError:
                raise Overloaded(f"{self.dialect.title} has no room for another copy.") from None
            finally:
                shelf.waiting -= expects_one
                self._waiting -= 1

    async def _try_to_clone(self, shelf: Shelf, access: Access) -> Copy | None:
        def clone() -> Copy:
            copy = self.engine.clone(shelf.template, access)
            if access not in shelf.copy_bytes:
                with suppress(ConnectionLost, EngineUnavailable):
                    shelf.copy_bytes[access] = self.engine.size_of(copy) or 0
            return copy

        if not self.room.fits(shelf, access):
            return None
        self.room.count(shelf, access, 1)
        try:
            return await self._on_copies(clone)
        except NoRoom:
            self.room.count(shelf, access, -1)
            return None
        except BaseException:
            self.room.count(shelf, access, -1)
            self.announce()
            raise

    def _make_room(self, borrower: Borrower, wanted: Shelf, access: Access) -> None:
        """Drop one idle copy, unless a busy one will soon come back anyway."""
        engine_refused = self.room.fits(wanted, access)
        lent = any(
            loan.copy.access is Access.PRIVATE and loan.shelf in loan.borrower.working_on
            for loan in self._loans
        )
        if self._chores - self._lingering or (lent and engine_refused):
            return
        # The longest unused goes first; but what stops an engine is a copy of the same database.
        db_id = wanted.template.db_id
        for shelf in sorted(
            self.shelves.values(),
            key=lambda shelf: (engine_refused and shelf.template.db_id != db_id, shelf.last_used),
        ):
            if shelf.spares:
                self._in_background(self._drop(shelf, shelf.spares.pop()))
                return
            if idle := self._idle_loans(shelf, even_of=borrower):
                self.recall(idle[0])
                return
            busy = [
                loan for loan in self._loans if loan.shelf is shelf and not loan.borrower.pinned
            ]
            if busy and shelf.template.db_id == db_id:
                if not all(loan.wanted_back for loan in busy):
                    for loan in busy:
                        loan.wanted_back = True
                    self.announce()  # Its holder may be waiting too.
                return

    def _idle_loans(self, shelf: Shelf, even_of: Borrower | None = None) -> list[Loan]:
        return [
            loan
            for loan in self._loans
            if loan.shelf is shelf
            and not loan.borrower.pinned
            and (loan.borrower is even_of or shelf not in loan.borrower.working_on)
        ]

    def _drop_idle(self, shelves: list[Shelf]) -> None:
        for shelf in shelves:
            self._drop_spares(shelf)
            for loan in self._idle_loans(shelf):
                self.recall(loan)

    def _drop_spares(self, shelf: Shelf) -> None:
        while shelf.spares:
            self._in_background(self._drop(shelf, shelf.spares.pop()))

    def _clone_ahead(self, shelf: Shelf) -> None:
        ready = len(shelf.spares) + shelf.coming - shelf.waiting
        has_room = self.room.fits(shelf, Access.PRIVATE, more=self._settings.workers + 1)
        if (
            not self.engine.recycles
            and ready < min(shelf.users, self._settings.workers)
            and has_room
        ):
            shelf.coming += 1
            self._in_background(self._stock(shelf, self._try_to_clone(shelf, Access.PRIVATE)))

    async def _recycle(self, shelf: Shelf, used: Copy, usage: Any) -> None:
        async def renew() -> Copy | None:
            copy = None
            try:
                copy = await self._on_copies(self.engine.recycle, used, usage)
            except (ConnectionLost, EngineUnavailable):
                await self._drop_patiently(used)
            finally:
                self.room.count(shelf, used.access, 0 if copy else -1)
            return copy

        await self._stock(shelf, renew())

    async def _stock(self, shelf: Shelf, making: Coroutine[Any, Any, Copy | None]) -> None:
        generation = self.generation
        try:
            copy = await making
        finally:
            shelf.coming -= 1
        if copy and generation == self.generation and not self._closing:
            shelf.spares.append(copy)
        elif copy:
            await self._drop(shelf, copy)

    async def _drop(self, shelf: Shelf, copy: Copy) -> None:
        try:
            await self._drop_patiently(copy)
        finally:
            self.room.count(shelf, copy.access, -1)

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
                self._drop_idle(list(self.shelves.values()))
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
