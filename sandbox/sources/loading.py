"""Feeds a source's files to a loader."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import dialects
from dialects.base import Access, Dialect, Loader, Session, Template
from dialects.errors import LoadError, SqlError
from sandbox.runtimes.embedded import EmbeddedHost
from sandbox.settings import Settings
from sandbox.sources.formats import DATABASES, SQLITE, Format
from sandbox.sources.ordering import Step, in_order
from sandbox.sources.parts import Part, parts_of
from sandbox.sources.progress import Progress, Report
from sandbox.sources.scripts import Scripts

_TITLES = {
    Format.DUCKDB: "a DuckDB database",
    Format.PG_ARCHIVE: "a pg_dump archive",
    Format.BACKUP: "a SQL Server backup",
}


def load(
    db_id: str,
    path: Path,
    dialect: Dialect,
    loader: Loader,
    report: Report,
    scratch: Path,
    *,
    written_for_sqlite: bool,
) -> None:
    name = path.name
    scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=scratch) as folder, _blaming(name):
        parts = _chosen(name, parts_of(name, path, Path(folder)))
        formats = {part.format for part in parts}
        foreign_file = Format.SQLITE in formats and not _is_native(Format.SQLITE, dialect)
        if foreign_file or (written_for_sqlite and Format.SCRIPT in formats):
            # SQLAlchemy is imported only when there are tables to copy: it is large.
            from sandbox.sources.tables.from_sqlite import copy_database

            with _in_sqlite(db_id, parts, Path(folder), loader.note) as session:
                copy_database(name, session, dialect, loader, report)
        else:
            _load_parts(db_id, parts, dialect, loader, report)


def _chosen(name: str, parts: list[Part]) -> list[Part]:
    """A database file is whole, so what lies beside it is left out."""
    databases = [part for part in parts if part.format in DATABASES]
    databases = [part for part in databases if part.stem.endswith("_template")] or databases
    if len(databases) > 1:
        names = ", ".join(part.name for part in databases[:3])
        raise LoadError(name, None, f"it holds {len(databases)} databases, not one: {names}")
    return databases or parts


def _is_native(format_: Format, dialect: Dialect) -> bool:
    return format_.value[0] in dialect.native_suffixes


@contextmanager
def _in_sqlite(
    db_id: str, parts: Sequence[Part], folder: Path, note: Callable[[str], None]
) -> Iterator[Session]:
    """The source is untrusted, so it is opened as a template would be: in a confined process."""
    sqlite = dialects.get(SQLITE)
    template = Template(SQLITE, parts[0].stem, digest="0" * 64, key="0" * 16)
    host = EmbeddedHost(sqlite, Settings(home=folder))
    try:
        engine = sqlite.start(host)
        with engine.build(template) as loader:
            _load_parts(db_id, parts, sqlite, loader, lambda done, total: None)
        for text in loader.notes:
            note(text)
        session = host.connect(engine.clone(template, Access.READER))
        try:
            yield session
        finally:
            session.close()
    finally:
        host.close()


def _load_parts(
    db_id: str, parts: Sequence[Part], dialect: Dialect, loader: Loader, report: Report
) -> None:
    scripts = Scripts(db_id, parts, dialect.include_command)
    steps = in_order(scripts, dialect.syntax, loader.note)
    progress = Progress(report, sum(part.size for part in parts))
    for step in steps:
        with _blaming(step.part.name):
            _take(step, scripts, dialect, loader, progress)
    for part, postponed in steps:
        if postponed:
            loader.run_script(part.name, scripts.open(part, only=postponed))
    progress.finish()


def _take(
    step: Step, scripts: Scripts, dialect: Dialect, loader: Loader, progress: Progress
) -> None:
    part, postponed = step
    if part.format is Format.SCRIPT:
        loader.run_script(part.name, scripts.open(part, progress.advance, without=postponed))
    elif part.format not in DATABASES:
        from sandbox.sources.tables.from_files import load_table

        load_table(part, dialect, loader, progress)
    elif _is_native(part.format, dialect):
        loader.restore(part.name, part.path)
    else:
        cause = f"it is {_TITLES[part.format]}, which {dialect.title} cannot load"
        raise LoadError(part.name, None, cause)


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except SqlError as error:
        raise LoadError(name, None, error.message) from None
    except OSError as error:
        file = Path(error.filename).name if isinstance(error.filename, str) else name
        raise LoadError(file, None, error.strerror or str(error)) from None
