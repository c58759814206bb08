"""Kinds of file. A name says whether a file is a source; its first bytes say how to read it."""

import os
import re
from collections.abc import Iterator
from enum import Enum
from pathlib import Path


class Format(Enum):
    """Each value is the endings that such files have, the usual one first."""

    SCRIPT = (".sql", ".ddl")
    CSV = (".csv", ".tsv")
    PARQUET = (".parquet",)
    SQLITE = (".sqlite", ".sqlite3", ".db")
    DUCKDB = (".duckdb", ".ddb")
    PG_ARCHIVE = (".dump", ".pgdump", ".backup")
    BACKUP = (".bak",)
    ZIP = (".zip",)
    TAR = (".tar", ".tgz")
    GZIP = (".gz",)


TABLES = frozenset({Format.CSV, Format.PARQUET})
DATABASES = frozenset({Format.SQLITE, Format.DUCKDB, Format.PG_ARCHIVE, Format.BACKUP})
SQLITE = "sqlite"
"""The dialect whose databases can be copied into the others."""
DESCRIPTIONS = "database_description"
ARCHIVE_CONTENTS = "toc.dat"
"""Lists the other files of pg_dump's directory and tar formats."""
HEAD_BYTES = 4096

_BY_SUFFIX = {suffix: format_ for format_ in Format for suffix in format_.value}
_SIGNATURES = (
    (0, b"SQLite format 3\0", Format.SQLITE),
    (0, b"\x1f\x8b", Format.GZIP),
    (0, b"PK\3\4", Format.ZIP),
    (0, b"PK\5\6", Format.ZIP),
    (0, b"PGDMP\1", Format.PG_ARCHIVE),
    (0, b"PAR1\x15", Format.PARQUET),
    (0, b"TAPE\0", Format.BACKUP),
    (0, b"MSSQLBAK", Format.BACKUP),
    (257, b"ustar\0", Format.TAR),
    (257, b"ustar  \0", Format.TAR),
    (8, b"DUCK", Format.DUCKDB),
)
_ARCHIVE_MEMBER = re.compile(r"(toc\.dat|(blob_)?\d+\.dat|blobs(_\d+)?\.toc)(\.gz|\.lz4|\.zst)?")
_CLUTTER = frozenset({DESCRIPTIONS, "__MACOSX", "__pycache__", "node_modules"})


def split_name(name: str) -> tuple[str, Format | None]:
    """A file's stem and the format that its ending claims, looking through `.gz`."""
    stem, _, ending = name.rpartition(".")
    format_ = _BY_SUFFIX.get("." + ending.lower()) if stem else None
    if format_ is None:
        return name, None
    if format_ in (Format.GZIP, Format.ZIP):
        stem, inner = split_name(stem)
        if inner and format_ is Format.GZIP:
            return stem, inner
    return stem, format_


def by_signature(head: bytes) -> Format | None:
    """None for text, and for binary files that we do not know."""
    for offset, signature, format_ in _SIGNATURES:
        # DuckDB's four letters could be a script's too, but no script has NUL bytes beside them.
        if head.startswith(signature, offset) and (format_ is not Format.DUCKDB or 0 in head[:20]):
            return format_
    return None


def head_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name in _CLUTTER


def is_archive_member(name: str) -> bool:
    return bool(_ARCHIVE_MEMBER.fullmatch(name))


def entries(folder: Path) -> tuple[list[Path], list[Path]]:
    """A folder's subfolders and regular files, by name. An unreadable folder has none."""
    try:
        with os.scandir(folder) as listing:
            found = sorted((e for e in listing if not is_clutter(e.name)), key=lambda e: e.name)
    except OSError:
        return [], []
    # Unlike an entry's own methods, these do not raise for a link that cannot be followed.
    return (
        [Path(entry) for entry in found if os.path.isdir(entry)],  # noqa: PTH112
        [Path(entry) for entry in found if os.path.isfile(entry)],  # noqa: PTH113
    )


def source_files(folder: Path, depth: int = 4) -> Iterator[Path]:
    """The files below a folder that are named like sources."""
    folders, files = entries(folder)
    if folder / ARCHIVE_CONTENTS in files:
        yield from (file for file in files if is_archive_member(file.name))
        return
    yield from (file for file in files if split_name(file.name)[1])
    if depth:
        for child in folders:
            yield from source_files(child, depth - 1)


def beside(database: Path, ending: str) -> Path:
    """Where SQLite keeps one of a file's logs: beside the file itself, and not a link to it."""
    return Path(f"{os.path.realpath(database) if database.is_symlink() else database}{ending}")


def write_ahead_log(database: Path) -> Path | None:
    """The log beside a SQLite file, if it may hold rows that the file itself does not."""
    try:
        log = beside(database, "-wal")
        return log if log.stat().st_size else None
    except OSError:
        return None
