"""From a source to a template. All here blocks, but for `Build.stop`."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path

from dialects.base import Access, Engine, Loader, Mode, Session, Template
from dialects.errors import ConnectionLost, LoadError, NeedsPrivateCopy, SqlError, StartAgain
from dialects.host import Host
from dialects.results import EVERYTHING, Table
from sandbox.sources import DatabaseSource
from sandbox.sources.inline import InlineSource
from sandbox.sources.progress import Report

Source = DatabaseSource | InlineSource

_LOADERS = 4
"""Raised when a source would load differently, so that its template is built again."""


def template_of(source: DatabaseSource, home: Path) -> Template:
    digest = source.digest(home / "digests")
    name = source.shared_name or source.db_id
    made_of = f"{name}\0{digest}\0{source.derived}\0{_LOADERS}"
    key = hashlib.sha256(made_of.encode()).hexdigest()[:16]
    return Template(source.dialect, name, digest, key)


class Build:
    """The loading of one template, which another thread can stop."""

    def __init__(
        self, template: Template, source: Source, scratch: Path, report: Report | None = None
    ) -> None:
        self.template = template
        self.source = source
        self.loading_since: float | None = None
        self.notes: list[str] = []
        """How the template differs from its source."""
        self._scratch = scratch
        self._report = report
        self._loader: Loader | None = None
        self._stopped = False

    def run(self, engine: Engine) -> None:
        with self._loading(engine.build(self.template)) as loader:
            while True:
                with suppress(StartAgain):
                    self.source.load(loader, self._report_or_stop, self._scratch)
                    break
            self.notes = list(loader.notes)

    def run_in_memory(self, engine: Engine) -> bool:
        """Whether that worked. If not, `run` builds it, or says what is wrong with it."""
        if self.source.is_small and (building := engine.build_in_memory(self.template)):
            with suppress(LoadError, ConnectionLost):
                with self._loading(building) as loader:
                    self.source.load_small(loader)
                return True
        return False

    def stop(self) -> None:
        self._stopped = True
        if loader := self._loader:
            loader.abandon()

    @contextmanager
    def _loading(self, building: AbstractContextManager[Loader]) -> Iterator[Loader]:
        self._end_if_stopped()
        try:
            with building as loader:
                self._loader, self.loading_since = loader, time.monotonic()
                try:
                    self._end_if_stopped()
                    yield loader
                finally:
                    self._loader = self.loading_since = None
        except SqlError as error:
            raise LoadError(self.source.name, None, error.message) from None

    def _report_or_stop(self, done: int, total: int) -> None:
        self._end_if_stopped()
        if self._report:
            self._report(done, total)

    def _end_if_stopped(self) -> None:
        if self._stopped:
            raise LoadError(self.source.name, None, "the build was stopped")


def count_rows(engine: Engine, host: Host, template: Template) -> dict[str, int | None]:
    access = Access.READER if engine.offers_reader(template) else Access.PRIVATE
    copy = engine.clone(template, access)
    try:
        with closing(host.connect(copy)) as session:
            return {table.name: _count(session, table) for table in session.catalog().tables}
    except SqlError as error:
        raise ConnectionLost(f"cannot read the schema of {template.db_id}: {error}") from None
    finally:
        engine.drop(copy)


def _count(session: Session, table: Table) -> int | None:
    sql = f"SELECT COUNT(*) FROM {table.reference}"
    try:
        return int(session.run(sql, EVERYTHING, Mode.STATEMENT).rows[0][0])
    except (SqlError, NeedsPrivateCopy):
        return None
