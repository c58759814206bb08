"""The ways that people lay databases out in a folder."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import dialects
from sandbox.sources.formats import (
    DATABASES,
    DESCRIPTIONS,
    SQLITE,
    Format,
    entries,
    head_of,
    source_files,
    split_name,
)
from sandbox.sources.source import DatabaseSource


@dataclass(frozen=True, slots=True)
class _Shelf:
    """A folder in which each file or subfolder is one database."""

    dialect: str
    name_endings: tuple[str, ...] = ()
    """What follows the `db_id` in a name."""


@dataclass(frozen=True, slots=True)
class _SharedDump:
    """One dump with the tables of many databases."""

    database: str
    db_ids: tuple[str, ...]
    dialects: tuple[str, ...]


_SHELVES = {
    "postgre_table_dumps": _Shelf("postgresql", ("_template",)),
    "mysql_table_dumps": _Shelf("mysql", ("_template_dump", "_template", "_dump")),
    "mssql_table_dumps": _Shelf("sqlserver", ("_template",)),
}
_BIRD_DEV = (
    "california_schools",
    "card_games",
    "codebase_community",
    "debit_card_specializing",
    "european_football_2",
    "financial",
    "formula_1",
    "student_club",
    "superhero",
    "thrombosis_prediction",
    "toxicology",
)
_SHARED_DUMPS = {
    "bird_dev": _SharedDump("BIRD", _BIRD_DEV, ("postgresql", "mysql")),
    "oracle_table_dumps": _SharedDump("MASTER", _BIRD_DEV, ("oracle",)),
}
_LOOSE_FILES = {Format.SQLITE: SQLITE, Format.DUCKDB: "duckdb"}
"""Files that say which engine they are for, wherever they lie."""
_MAX_DEPTH = 3


class Survey:
    """All that lies under some folders. Of two sources for one database, the first wins."""

    def __init__(self, roots: list[Path]) -> None:
        self.description_folders: dict[str, Path] = {}
        self.sources: dict[tuple[str, str], DatabaseSource] = {}
        found = [source for root in roots for source in self._search(root, _MAX_DEPTH)]
        for source in sorted(found, key=lambda source: source.shares_template):
            self.sources.setdefault((source.dialect, source.db_id), source)

    def _search(self, folder: Path, depth: int) -> Iterator[DatabaseSource]:
        folders, files = entries(folder)
        self._note_descriptions(folder)
        shared = _SHARED_DUMPS.get(folder.name.lower())
        if shared and len(shared.dialects) == 1:
            yield from _shared_sources(folder, shared, shared.dialects[0])
        elif (own := _own_database(folder)) and (source := _loose_source(own)):
            yield source
            if depth == _MAX_DEPTH:
                yield from filter(None, map(_loose_source, files))
        elif built := _shelf_called(folder.name):
            yield from self._search_shelf(built, folders, files, depth)
        else:
            for file in files:
                yield from _sources_in_file(file, None)
            for child in folders if depth else ():
                yield from self._search(child, depth - 1)

    def _search_shelf(
        self, built: _Shelf, folders: list[Path], files: list[Path], depth: int
    ) -> Iterator[DatabaseSource]:
        for file in sorted(files, key=lambda file: split_name(file.name)[1] not in DATABASES):
            yield from _sources_in_file(file, built)
        for folder in folders:
            self._note_descriptions(folder)
            if own := _own_database(folder):
                yield _shelved_source(built, folder.name, own)
            elif depth and _holds_databases(folder):
                yield from self._search(folder, depth - 1)
            elif any(source_files(folder)):
                yield _shelved_source(built, folder.name, folder)

    def _note_descriptions(self, folder: Path) -> None:
        if entries(folder / DESCRIPTIONS)[1]:
            self.description_folders.setdefault(folder.name, folder / DESCRIPTIONS)


def _shelf_called(name: str) -> _Shelf | None:
    try:
        return _SHELVES.get(name.lower()) or _Shelf(dialects.canonical_name(name))
    except ValueError:
        return None


def _own_database(folder: Path) -> Path | None:
    """The file that a folder is named after. Evaluators write to the one without `_template`."""
    files = entries(folder)[1]
    for stem in (folder.name + "_template", folder.name):
        for file in files:
            file_stem, format_ = split_name(file.name)
            if file_stem == stem and format_ in DATABASES:
                return file
    return None


def _holds_databases(folder: Path) -> bool:
    children = entries(folder)[0]
    return folder.name.lower() in _SHELVES | _SHARED_DUMPS or any(map(_own_database, children))


def _sources_in_file(file: Path, built: _Shelf | None) -> Iterator[DatabaseSource]:
    stem, format_ = split_name(file.name)
    shared = _SHARED_DUMPS.get(stem.lower())
    if format_ and shared and (dialect := built.dialect if built else _writer_of(file, shared)):
        yield from _shared_sources(file, shared, dialect)
    elif format_ and built:
        yield _shelved_source(built, stem, file)
    elif source := _loose_source(file):
        yield source


def _shelved_source(built: _Shelf, name: str, path: Path) -> DatabaseSource:
    ending = next((ending for ending in built.name_endings if name.endswith(ending)), "")
    derived = built.dialect != SQLITE and _loose_dialect(path) == SQLITE
    return DatabaseSource(built.dialect, name.removesuffix(ending), path, derived=derived)


def _loose_source(file: Path) -> DatabaseSource | None:
    dialect = _loose_dialect(file)
    db_id = split_name(file.name)[0].removesuffix("_template")
    return DatabaseSource(dialect, db_id, file) if dialect else None


def _loose_dialect(file: Path) -> str | None:
    format_ = split_name(file.name)[1]
    return _LOOSE_FILES.get(format_) if format_ else None


def _shared_sources(path: Path, dump: _SharedDump, dialect: str) -> Iterator[DatabaseSource]:
    return (
        DatabaseSource(dialect, db_id, path, shared_name=dump.database) for db_id in dump.db_ids
    )


def _writer_of(file: Path, dump: _SharedDump) -> str | None:
    """The engine that the file's folder names, or else the banner that dump tools begin with."""
    try:
        banner = head_of(file)[:200].decode("latin-1")
    except OSError:
        banner = ""
    clues = (file.parent.name.lower(), banner.lower())
    named = (name for clue in clues for name in dump.dialects if name in clue)
    return next(named, dump.dialects[0] if len(dump.dialects) == 1 else None)
