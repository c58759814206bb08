"""From a database's name or script to its template. Used from the event loop alone."""

import asyncio
import logging
import time
from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path

import dialects
from dialects.base import Template
from dialects.errors import ConnectionLost, EngineUnavailable
from sandbox.home import make_private
from sandbox.pool.building import template_of
from sandbox.pool.engine_pool import EnginePool
from sandbox.pool.leases import BuiltTemplate
from sandbox.pool.listing import TemplateInfo
from sandbox.pool.records import records_under
from sandbox.pool.sharing import Failures, SharedWork, Turns
from sandbox.pool.templates import Templates
from sandbox.settings import Settings
from sandbox.sources import DatabaseSource, SourceIndex, UnknownDatabase
from sandbox.sources.inline import InlineSource
from sandbox.sources.progress import Report

_RECHECK_S = 1
"""How long a source may be taken for unchanged."""
_TIDY_EVERY_S = 1

_log = logging.getLogger(__name__)


@dataclass
class _Known:
    built: BuiltTemplate
    stamp: Hashable
    checked: float


class Pool:
    """Engines start, and templates are built, on first use. A build ends with its last waiter."""

    def __init__(self, settings: Settings) -> None:
        make_private(settings.home)
        self.sources = SourceIndex(settings.data, settings.home / "uploads")
        self.engine_pools: dict[str, EnginePool] = {}
        self._settings = settings
        self._templates: dict[str, Templates] = {}
        self._starting: dict[str, asyncio.Task[Templates]] = {}
        self._known: dict[tuple[str, str], _Known] = {}
        self._suites: dict[str, tuple[float, list[str]]] = {}
        self._shared = SharedWork()
        self._failures = Failures()
        self._turns = Turns()
        self._tidying: list[asyncio.Task[None]] = []

    async def template(
        self, dialect: str, db_id: str, report: Report | None = None
    ) -> BuiltTemplate:
        """Raises `UnknownDatabase`, `EngineUnavailable` or `LoadError`."""
        while True:
            known = self._known.get((dialect, db_id))
            if known and time.monotonic() - known.checked < _RECHECK_S and known.built.is_usable:
                built = known.built
            else:
                finding = lambda: self._find(dialect, db_id, report)  # noqa: E731
                built = await self._shared.once((dialect, db_id), finding)
            if not built.retired:
                if built.is_transient:
                    self._templates[dialect].recent(built.template)
                return built

    async def test_suite(self, db_id: str) -> list[str]:
        """The `db_id`s of the other databases in its folder."""
        checked, found = self._suites.get(db_id, (-_RECHECK_S, []))
        if time.monotonic() - checked >= _RECHECK_S:
            found = await asyncio.to_thread(self.sources.test_suite, db_id)
            self._suites[db_id] = time.monotonic(), found
        return found

    async def inline_template(self, source: InlineSource) -> BuiltTemplate:
        """Raises `EngineUnavailable` or `LoadError`."""
        templates = await self._started(source.dialect)
        while (built := templates.recent(source)) is None:
            building = lambda: templates.get(source.new_template(), source)  # noqa: E731
            if not (built := await self._shared.once(source, building)).retired:
                break
        return built

    async def repair(self, built: BuiltTemplate) -> None:
        """After a restart of its engine, build it again if it is no longer there."""
        if built.is_stale and not (built.retired or built.is_snapshot):
            await self._templates[built.template.dialect].get(built.template, built.source)

    async def describe(self, built: BuiltTemplate) -> TemplateInfo:
        """With its row counts."""
        assert isinstance(built.source, DatabaseSource)
        record = await self._templates[built.template.dialect].record_of(built)
        return TemplateInfo.of(built.source, record)

    def pin(self, source: DatabaseSource) -> None:
        """Use this source from now on, wherever it lies."""
        self.sources.pinned[source.dialect, source.db_id] = source
        if known := self._known.get((source.dialect, source.db_id)):
            known.checked = -_RECHECK_S

    async def upload(
        self, dialect: str, db_id: str, filename: str | None, file: Path
    ) -> BuiltTemplate:
        """Build first, so that a bad upload leaves the earlier template as it was."""
        staging = asyncio.ensure_future(
            asyncio.to_thread(self.sources.stage, dialect, db_id, filename, file)
        )
        try:
            staged = await asyncio.shield(staging)
            templates = await self._started(dialect)
            template = await asyncio.to_thread(template_of, staged, self._settings.home)
            async with self._turns[dialect, db_id]:
                built = await templates.get(template, staged)
                # With no await from here on, the sender cannot leave between the two.
                built.source = self.sources.publish(staged)
                self._adopt(dialect, db_id, built, built.source.stamp())
                return built
        finally:
            staging.add_done_callback(
                lambda done: None if done.exception() else self.sources.discard(done.result())
            )

    async def remove(self, dialect: str, db_id: str) -> None:
        """Delete the upload and the built template. Tasks that have begun still finish."""
        async with self._turns[dialect, db_id]:
            recorded = {(each.dialect, each.db_id) for each in records_under(self._settings.home)}
            if not self.sources.remove(dialect, db_id) and (dialect, db_id) not in recorded:
                source = await asyncio.to_thread(self.sources.find, dialect, db_id)
                db_id = source.shared_name or db_id
            self._known.pop((dialect, db_id), None)
            if (dialect, db_id) in recorded:
                (await self._started(dialect)).retire_others(db_id, keep=None)

    async def settle(self, *, drop_idle: bool) -> None:
        """Wait for the copies that are being made or dropped."""
        for engine_pool in list(self.engine_pools.values()):
            await engine_pool.settle(drop_idle=drop_idle)

    def wind_down(self) -> None:
        """Copies that come back from now on are not made ready for another task."""
        for engine_pool in self.engine_pools.values():
            engine_pool.running.closing = True

    async def close(self) -> None:
        await self._shared.close()
        await asyncio.gather(*self._starting.values(), return_exceptions=True)
        for task in self._tidying:
            task.cancel()
        await asyncio.gather(*(templates.close() for templates in self._templates.values()))

    async def _started(self, dialect: str) -> Templates:
        """A start goes on if its callers leave."""
        if dialect not in self._templates and dialect not in self._starting:
            self._failures.repeat(dialect)
            task = self._starting[dialect] = asyncio.create_task(self._start(dialect))
            task.add_done_callback(lambda task: task.cancelled() or task.exception())
        return self._templates.get(dialect) or await asyncio.shield(self._starting[dialect])

    async def _start(self, dialect: str) -> Templates:
        def start() -> Templates:
            return Templates(EnginePool.start(dialects.get(dialect), self._settings))

        try:
            templates = self._templates[dialect] = await asyncio.to_thread(start)
        except (EngineUnavailable, ConnectionLost) as error:
            failure = EngineUnavailable(str(error))
            self._failures.remember(dialect, failure, time.monotonic())
            raise failure from None
        finally:
            del self._starting[dialect]
        started = self.engine_pools[dialect] = templates.engine_pool
        self._tidying.append(asyncio.create_task(_tidy(started)))
        version, runtime = started.engine.version, started.host.runtime
        _log.info("%s on the %s runtime: %s", version, runtime, started.place)
        return templates

    async def _find(self, dialect: str, db_id: str, report: Report | None) -> BuiltTemplate:
        def look(known: _Known | None) -> tuple[DatabaseSource, Hashable, Template]:
            source = self.sources.find(dialect, db_id)
            stamp = source.stamp()
            if known and known.stamp == stamp:
                return source, stamp, known.built.template
            return source, stamp, template_of(source, self._settings.home)

        known, turn = self._known.get((dialect, db_id)), self._turns[dialect, db_id]
        if known and known.built.is_usable and turn.locked():
            return known.built  # An upload is being tried; until then, this one holds.
        try:
            if not known and turn.locked():  # A name that is only being uploaded is unknown.
                await asyncio.to_thread(self.sources.find, dialect, db_id)
            async with turn:
                known = self._known.get((dialect, db_id))
                source, stamp, template = await asyncio.to_thread(look, known)
                built = await (await self._started(dialect)).get(template, source, report)
                self._adopt(dialect, db_id, built, stamp)
                return built
        except UnknownDatabase:
            self._known.pop((dialect, db_id), None)
            raise

    def _adopt(self, dialect: str, db_id: str, built: BuiltTemplate, stamp: Hashable) -> None:
        earlier = self._known.get((dialect, db_id))
        self._known[dialect, db_id] = _Known(built, stamp, time.monotonic())
        if earlier is None or earlier.built is not built:
            self._templates[dialect].retire_others(built.template.db_id, keep=built.template)


async def _tidy(engine_pool: EnginePool) -> None:
    while True:
        await asyncio.sleep(_TIDY_EVERY_S)
        engine_pool.drop_stale_copies()
        await engine_pool.measure_copies()
