"""What there is to grade on: templates and engines, described without starting anything."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import dialects
from dialects.errors import EngineUnavailable, LoadError
from sandbox.pool.building import template_of
from sandbox.pool.engine_pool import EnginePool
from sandbox.pool.records import BuildRecord, records_under
from sandbox.runtimes.choose import choose
from sandbox.settings import Settings
from sandbox.sources import DatabaseSource, SourceIndex, UnknownDatabase


@dataclass
class TemplateInfo:
    dialect: str
    db_id: str
    source: str
    """Its file's or folder's name."""
    derived: bool
    uploaded: bool
    built: bool = False
    digest: str | None = None
    row_counts: dict[str, int | None] | None = None
    notes: list[str] | None = None
    """How it differs from its source."""

    @classmethod
    def of(cls, source: DatabaseSource, record: BuildRecord | None = None) -> "TemplateInfo":
        info = cls(source.dialect, source.db_id, source.path.name, source.derived, source.uploaded)
        if record is None:
            return info
        return replace(
            info,
            built=True,
            digest=f"sha256:{record.digest}",
            row_counts=record.row_counts,
            notes=record.notes,
        )


@dataclass
class EngineInfo:
    dialect: str
    status: Literal["running", "available", "missing"]
    detail: str
    """What it runs on or, if it is missing, how to get it."""
    runtime: str | None = None
    version: str | None = None
    method: str | None = None
    """How copies are made."""
    copies: int = 0


def list_templates(sources: SourceIndex, settings: Settings) -> list[TemplateInfo]:
    """A derived one is listed once it has been built."""
    records = {(record.dialect, record.key): record for record in records_under(settings.home)}
    built_names = {(record.dialect, record.db_id) for record in records.values()}
    found = {(source.dialect, source.db_id): source for source in sources.all()}
    for dialect, db_id in built_names - found.keys():
        with suppress(UnknownDatabase):
            found[dialect, db_id] = sources.find(dialect, db_id)

    def record_of(source: DatabaseSource) -> BuildRecord | None:
        if (source.dialect, source.shared_name or source.db_id) in built_names:
            with suppress(LoadError):
                return records.get((source.dialect, template_of(source, settings.home).key))
        return None

    return [TemplateInfo.of(source, record_of(source)) for _, source in sorted(found.items())]


def list_engines(settings: Settings, running: Mapping[str, EnginePool]) -> list[EngineInfo]:
    def describe(name: str) -> EngineInfo:
        if engine_pool := running.get(name):
            facts = (
                engine_pool.host.runtime,
                engine_pool.engine.version,
                engine_pool.engine.method,
                engine_pool.budget.copies,
            )
            return EngineInfo(name, "running", engine_pool.place, *facts)
        try:
            runtime, place = choose(dialects.get(name), settings)
        except EngineUnavailable as reason:
            return EngineInfo(name, "missing", str(reason))
        return EngineInfo(name, "available", place, runtime.runtime)

    return [describe(name) for name in dialects.NAMES]
