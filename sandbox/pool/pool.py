"""Starts engines and builds templates on first use. Used from the event loop alone."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import dialects
from dialects.base import Template
from dialects.errors import ConnectionLost, EngineUnavailable, LoadError, NoRoom
from sandbox.pool.building import build, count_rows, template_of
from sandbox.pool.engine_pool import EnginePool
from sandbox.pool.errors import Overloaded
from sandbox.pool.leases import BuiltTemplate
from sandbox.pool.records import BuildRecord, records_under
from sandbox.settings import Settings
from sandbox.sources import DatabaseSource, SourceIndex, UnknownDatabase
from sandbox.sources.progress import Report

T = TypeVar("T")

_RECHECK_S = 1
"""How long a source may be taken for unchanged."""
_FAILURE_MEMORY_S = 10
_TIDY_EVERY_S = 1

_log = logging.getLogger(__name__)


@dataclass
class _Known:
    built: BuiltTemplate
    stamp: Hashable
    checked: float


def _ignore(done: int, total: int) -> None:
    pass


class Pool:
    def __init__(self, settings: Settings) -> None:
        self.sources = SourceIndex(settings.data, settings.home / "uploads")
        self.engine_pools: dict[str, EnginePool] = {}
        self._settings = settings
        self._known: dict[tuple[str, str], _Known] = {}
        self._shared: dict[Hashable, asyncio.Task[Any]] = {}
        self._failures: dict[Hashable, tuple[float, Exception]] = {}
        self._turns: defaultdict[tuple[str, str], asyncio.Lock] = defaultdict(asyncio.Lock)
        self._retiring: set[asyncio.Task[None]] = set()
        self._closing = False
        self._tidying = asyncio.create_task(self._tidy())

    async def template(self, dialect: str, db_id: str, report: Report = _ignore) -> BuiltTemplate:
        """Raises `UnknownDatabase`, `EngineUnavailable` or `LoadError`."""
        while True:
            known = self._known.get((dialect, db_id))
            if known and time.monotonic() - known.checked < _RECHECK_S:
                return known.built
            built = await self._once((dialect, db_id), lambda: self._find(dialect, db_id, report))
            if not built.retired:
                return built

    def pin(self, source: DatabaseSource) -> None:
        """Use this source from now on, wherever it lies."""
        self.sources.pinned[source.dialect, source.db_id] = source
        if known := self._known.get((source.dialect, source.db_id)):
            known.checked = -_RECHECK_S

    async def engine_pool(self, dialect: str) -> EnginePool:
        return self.engine_pools.get(dialect) or await self._once(
            dialect, lambda: self._start(dialect)
        )

    async def upload(
        self, dialect: str, db_id: str, filename: str | None, file: Path
    ) -> BuiltTemplate:
        """Build first, so that a bad upload leaves the earlier template as it was."""

        async def replace() -> BuiltTemplate:
            staged = await asyncio.to_thread(self.sources.stage, dialect, db_id, filename, file)
            try:
                async with self._turns[dialect, db_id]:
                    built = await self._built_template(staged, _ignore)
                    built.source = await asyncio.to_thread(self.sources.publish, staged)
                    self._adopt(dialect, db_id, built, built.source.stamp())
                    return built
            finally:
                self.sources.discard(staged)

        return await self._once(object(), replace)

    async def remove(self, dialect: str, db_id: str) -> None:
        """Delete the upload and the built template. Tasks that have begun still finish."""
        async with self._turns[dialect, db_id]:
            recorded = {(each.dialect, each.db_id) for each in records_under(self._settings.home)}
            if not self.sources.remove(dialect, db_id) and (dialect, db_id) not in recorded:
                source = await asyncio.to_thread(self.sources.find, dialect, db_id)
                db_id = source.shared_name or db_id
            self._known.pop((dialect, db_id), None)
            if (dialect, db_id) in recorded:
                self._retire_all(await self.engine_pool(dialect), db_id, keep=None)

    async def settle(self, *, drop_idle: bool) -> None:
        """Wait for the copies that are being made or dropped."""
        for engine_pool in list(self.engine_pools.values()):
            await engine_pool.settle(drop_idle=drop_idle)

    async def close(self) -> None:
        self._closing = True
        self._tidying.cancel()
        await asyncio.gather(*self._shared.values(), return_exceptions=True)
        await asyncio.gather(*self._retiring, return_exceptions=True)
        await asyncio.gather(*(engine_pool.close() for engine_pool in self.engine_pools.values()))

    async def _once(self, key: Hashable, make: Callable[[], Awaitable[T]]) -> T:
        """All who ask meanwhile share the work, which goes on if they leave."""

        async def work() -> T:
            try:
                return await make()
            finally:
                del self._shared[key]

        if key not in self._shared:
            task = self._shared[key] = asyncio.create_task(work())
            task.add_done_callback(lambda task: task.cancelled() or task.exception())
        outcome: T = await asyncio.shield(self._shared[key])
        return outcome

    def _fail_as_before(self, key: Hashable) -> None:
        """So that a run does not repeat a failing start or load for each of its tasks."""
        until, error = self._failures.get(key, (0, None))
        if error and time.monotonic() < until:
            raise type(error)(*error.args)

    def _remember(self, key: Hashable, error: Exception, started: float) -> None:
        now = time.monotonic()
        self._failures[key] = now + max(_FAILURE_MEMORY_S, 10 * (now - started)), error

    async def _start(self, dialect: str) -> EnginePool:
        self._fail_as_before(dialect)
        try:
            engine_pool = await asyncio.to_thread(EnginePool, dialects.get(dialect), self._settings)
        except (EngineUnavailable, ConnectionLost) as error:
            failure = EngineUnavailable(str(error))
            self._remember(dialect, failure, time.monotonic())
            raise failure from None
        self.engine_pools[dialect] = engine_pool
        _log.info(
            "%s on the %s runtime: %s",
            engine_pool.engine.version,
            engine_pool.host.runtime,
            engine_pool.place,
        )
        return engine_pool

    async def _find(self, dialect: str, db_id: str, report: Report) -> BuiltTemplate:
        def look() -> tuple[DatabaseSource, Hashable]:
            source = self.sources.find(dialect, db_id)
            return source, source.stamp()

        known = self._known.get((dialect, db_id))
        if known and self._turns[dialect, db_id].locked():
            return known.built  # An upload is being tried; until then, this one holds.
        try:
            if not known:  # so that a name that does not exist leaves no lock behind
                await asyncio.to_thread(look)
            async with self._turns[dialect, db_id]:
                source, stamp = await asyncio.to_thread(look)
                known = self._known.get((dialect, db_id))
                fresh = known and known.stamp == stamp
                built = (
                    known.built if known and fresh else await self._built_template(source, report)
                )
                self._adopt(dialect, db_id, built, stamp, replacing=not fresh)
                return built
        except UnknownDatabase:
            self._known.pop((dialect, db_id), None)
            raise

    def _adopt(
        self,
        dialect: str,
        db_id: str,
        built: BuiltTemplate,
        stamp: Hashable,
        *,
        replacing: bool = True,
    ) -> None:
        self._known[dialect, db_id] = _Known(built, stamp, time.monotonic())
        if replacing:
            self._retire_all(built.engine_pool, built.template.db_id, keep=built.template.key)

    async def _built_template(self, source: DatabaseSource, report: Report) -> BuiltTemplate:
        engine_pool = await self.engine_pool(source.dialect)
        template = await asyncio.to_thread(template_of, source, self._settings.home)
        async with self._turns[f"{source.dialect} template", template.key]:
            if built := engine_pool.built_templates.get(template.key):
                built.retired, built.source = False, source
                engine_pool.announce()
                return built
            self._fail_as_before(template)
            started = time.monotonic()
            try:
                record = await self._built(engine_pool, template, source, report)
            except LoadError as error:
                self._remember(template, error, started)
                raise
            offers_reader = await engine_pool.in_thread(engine_pool.engine.offers_reader, template)
            built = BuiltTemplate(engine_pool, template, source, record, offers_reader)
            engine_pool.built_templates[template.key] = built
            return built

    async def _built(
        self, engine_pool: EnginePool, template: Template, source: DatabaseSource, report: Report
    ) -> BuildRecord:
        def report_or_stop(done: int, total: int) -> None:
            if self._closing:
                raise EngineUnavailable("The service is stopping.")
            report(done, total)

        def ensure() -> BuildRecord:
            engine, earlier = engine_pool.engine, engine_pool.records.get(template.key)
            if earlier and earlier.engine != engine.version and engine.has(template):
                engine.remove(template)  # Only the version that built it may open it.
            if not engine.has(template):
                engine_pool.records.remove(template.key)
                build(engine, template, source, report_or_stop, self._settings.home / "scratch")
            if (record := engine_pool.records.get(template.key)) is None:
                names = template.dialect, template.db_id, template.digest, template.key
                counts = count_rows(engine, engine_pool.host, template)
                record = BuildRecord(*names, engine.version, counts)
                engine_pool.records.put(record)
            return record

        try:
            try:
                return await engine_pool.in_thread(ensure)
            except ConnectionLost:
                await engine_pool.revive()
                return await engine_pool.in_thread(ensure)
        except ConnectionLost as error:
            raise LoadError(source.path.name, None, f"the engine failed twice: {error}") from None
        except NoRoom:
            raise Overloaded(
                f"{engine_pool.dialect.title} has no room for another database."
            ) from None

    def _retire_all(self, engine_pool: EnginePool, db_id: str, keep: str | None) -> None:
        for record in engine_pool.records.all():
            if record.db_id == db_id and record.key != keep:
                if built := engine_pool.built_templates.get(record.key):
                    built.retired = True
                task = asyncio.create_task(self._retire(engine_pool, record.template))
                self._retiring.add(task)
                task.add_done_callback(self._retiring.remove)
        self._known = {
            name: known for name, known in self._known.items() if not known.built.retired
        }

    async def _retire(self, engine_pool: EnginePool, template: Template) -> None:
        built = engine_pool.built_templates.get(template.key)
        if built and not await engine_pool.empty(built):
            return
        async with self._turns[f"{template.dialect} template", template.key]:
            built = engine_pool.built_templates.get(template.key)
            if built is None or (built.retired and not built.users):
                engine_pool.built_templates.pop(template.key, None)
                with suppress(ConnectionLost, EngineUnavailable):  # its record says to try again
                    await engine_pool.in_thread(engine_pool.engine.remove, template)
                    engine_pool.records.remove(template.key)

    async def _tidy(self) -> None:
        while True:
            await asyncio.sleep(_TIDY_EVERY_S)
            now = time.monotonic()
            self._failures = {key: each for key, each in self._failures.items() if each[0] > now}
            for engine_pool in list(self.engine_pools.values()):
                engine_pool.drop_stale_copies()
                await engine_pool.measure_copies()
