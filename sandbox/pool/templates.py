"""One engine's templates: builds them, and removes those that are outdated or long unused."""

import asyncio
import logging
import time
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from typing import TypeVar

from cachetools import LRUCache

from dialects.base import Template
from dialects.errors import ConnectionLost, EngineUnavailable, LoadError, NoRoom
from sandbox.pool.building import Build, Source, count_rows
from sandbox.pool.engine_pool import EnginePool
from sandbox.pool.leases import BuiltTemplate
from sandbox.pool.records import BuildRecord, Records
from sandbox.pool.sharing import Failures, Turns
from sandbox.pool.supervision import supervise
from sandbox.settings import MIB
from sandbox.sources.inline import InlineSource
from sandbox.sources.progress import Report

T = TypeVar("T")

_log = logging.getLogger(__name__)

_TRANSIENT_BYTES = 64 * MIB
_LEAST_BYTES = _TRANSIENT_BYTES // 1024
_ON_DISK_BYTES = _TRANSIENT_BYTES // 32
"""What a transient template counts for if it is not in memory."""


class _Transient(LRUCache[Hashable, BuiltTemplate]):
    """Those in memory and those from `db_sql`. The one that was used longest ago is retired."""

    def __init__(self, retire: Callable[[BuiltTemplate], None]) -> None:
        super().__init__(_TRANSIENT_BYTES)
        self._retire = retire

    @staticmethod
    def getsizeof(value: BuiltTemplate) -> int:
        return max(value.bytes_in_memory, _LEAST_BYTES) if value.bytes_in_memory else _ON_DISK_BYTES

    def popitem(self) -> tuple[Hashable, BuiltTemplate]:
        key, built = super().popitem()
        self._retire(built)
        return key, built


class Templates:
    def __init__(self, engine_pool: EnginePool) -> None:
        self.engine_pool = engine_pool
        self._running = engine_pool.running
        self._engine = engine_pool.engine
        self._settings = engine_pool.host.settings
        self._records = Records(engine_pool.host.folder)
        self._built: dict[str, BuiltTemplate] = {}
        self._transient = _Transient(lambda built: self._retire(built.template))
        self._failures = Failures()
        self._turns = Turns()
        self._retiring: set[asyncio.Task[None]] = set()

    def recent(self, key: Hashable) -> BuiltTemplate | None:
        """A transient template, by its `Template` or its `InlineSource`. This counts as a use."""
        built = self._transient.get(key)
        return built if built and built.is_usable else None

    async def get(
        self, template: Template, source: Source, report: Report | None = None
    ) -> BuiltTemplate:
        """Builds it unless the engine has it whole. Raises `LoadError` or `Overloaded`."""
        key = source if isinstance(source, InlineSource) else template
        async with self._turns[template.key]:
            built = self._built.get(template.key)
            if built is None or built.is_stale:  # A crash may have cost the engine its last build.
                self._failures.repeat(key)
                build = Build(template, source, self._settings.home / "scratch", report)
                started, generation = time.monotonic(), self._running.generation
                try:
                    offers_reader, size = await self._insist(build, lambda: self._ensure(build))
                except LoadError as error:
                    self._failures.remember(key, error, started)
                    raise
                built = built or BuiltTemplate(self.engine_pool, template, source, generation)
                built.generation, built.offers_reader = generation, offers_reader
                built.bytes_in_memory, self._built[template.key] = size, built
            built.retired, built.source = False, source
            self._running.announce()
            if built.is_transient:
                if (earlier := self._transient.get(key)) and earlier is not built:
                    self._retire(earlier.template)
                self._transient[key] = built
            return built

    async def record_of(self, built: BuiltTemplate) -> BuildRecord:
        """The rows of a template that is in memory are counted only when somebody asks."""
        built.users += 1
        try:
            async with self._turns[built.template.key]:
                build = Build(built.template, built.source, self._settings.home / "scratch")
                return await self._insist(build, lambda: self._record(built.template))
        finally:
            built.leave()

    def retire_others(self, db_id: str, keep: Template | None) -> None:
        """Tasks that have begun on them still finish."""
        for template in self._records.templates_of(db_id):
            if template != keep:
                if self._engine.bytes_in_memory(template):
                    self._records.remove(template)
                self._retire(template)

    async def close(self) -> None:
        for built in self._transient.values():
            if not built.bytes_in_memory:
                self._retire(built.template)
        await self.engine_pool.close(self._retiring)

    def _ensure(self, build: Build) -> tuple[bool, int]:
        """Whether the template has readers, and its size if it is in memory. Blocks."""
        engine, template = self._engine, build.template
        is_inline = isinstance(build.source, InlineSource)
        earlier = self._records.get(template)
        if earlier and earlier.engine != engine.version:
            if engine.has(template):
                engine.remove(template)  # Only the version that built it may open it.
            self._records.remove(template)
        is_new = is_inline and template.key not in self._built
        if (is_new or not engine.has(template)) and not build.run_in_memory(engine):
            self._records.remove(template)
            build.run(engine)
            for note in build.notes:
                _log.warning("%s in %s: %s", template.db_id, template.dialect, note)
        if not (size := engine.bytes_in_memory(template)) and not is_inline:
            self._record(template, build.notes)
        return engine.offers_reader(template), size

    def _record(self, template: Template, notes: Sequence[str] = ()) -> BuildRecord:
        if (record := self._records.get(template)) is None:
            names = template.dialect, template.db_id, template.digest, template.key
            counts = count_rows(self._engine, self.engine_pool.host, template)
            record = BuildRecord(*names, self._engine.version, counts, list(notes))
            self._records.put(record)
        return record

    async def _insist(self, build: Build, work: Callable[[], T]) -> T:
        """Tries again after a restart of the engine, or once it has been given room."""
        deadline, failed_before = time.monotonic() + self._settings.max_task_s, False

        def remove_late(_: object) -> None:
            if isinstance(build.source, InlineSource):
                self._retire(build.template)

        while True:
            try:
                return await supervise(self._running, build, work, undo=remove_late)
            except NoRoom:
                await self.engine_pool.give_way(deadline)
            except ConnectionLost as error:
                if failed_before:
                    cause = f"the engine failed twice: {error}"
                    raise LoadError(build.source.name, None, cause) from None
                failed_before = True
                await self._running.revive()

    def _retire(self, template: Template) -> None:
        if built := self._built.get(template.key):
            built.retired = True
        task = asyncio.create_task(self._remove(template))
        self._retiring.add(task)
        task.add_done_callback(self._retiring.remove)

    async def _remove(self, template: Template) -> None:
        built = self._built.get(template.key)
        if built and not await self.engine_pool.empty(built):
            return
        async with self._turns[template.key]:
            built = self._built.get(template.key)
            if built and not (built.retired and not built.users):
                return
            self._built.pop(template.key, None)
            if built and built.bytes_in_memory:
                self._engine.remove(template)
                return
            with suppress(ConnectionLost, EngineUnavailable):  # its record says to try again
                await self._running.call(self._engine.remove, template)
                self._records.remove(template)
