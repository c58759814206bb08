"""Uploaded sources. The layout is a stored format: every later release must open it.

Each is the one file `<dialect>/<db_id>`, so one rename replaces it. It holds the bytes that were
sent, and they say what it is. A lone table is kept in a zip, which remembers its name. `.staging`
holds uploads that are being tried; a folder there that no process has locked is rubbish.
"""

import fcntl
import os
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PureWindowsPath

import dialects
from sandbox.sources.formats import (
    SQLITE,
    TABLES,
    Format,
    by_signature,
    entries,
    head_of,
    split_name,
)
from sandbox.sources.source import DatabaseSource

_DB_ID = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,62}")
_LONGEST_FILE_NAME = 200


class InvalidUpload(Exception):
    """The message names the cause."""


class Uploads:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._staging = folder / ".staging"
        self._locks: dict[Path, int] = {}
        with suppress(OSError), _locked(self._staging):
            self._reap()

    def get(self, dialect: str, db_id: str) -> DatabaseSource | None:
        if dialect not in dialects.NAMES or not _DB_ID.fullmatch(db_id):
            return None
        try:
            return _source(dialect, db_id, self._folder / dialect / db_id)
        except OSError:
            return None

    def all(self) -> list[DatabaseSource]:
        names = [(d, file.name) for d in dialects.NAMES for file in entries(self._folder / d)[1]]
        return [source for name in names if (source := self.get(*name))]

    def stage(self, dialect: str, db_id: str, filename: str | None, file: Path) -> DatabaseSource:
        if dialect not in dialects.NAMES:
            raise InvalidUpload(f"The dialect must be one of {', '.join(dialects.NAMES)}.")
        if not _DB_ID.fullmatch(db_id):
            raise InvalidUpload("A db_id is 1 to 63 letters, digits, underscores and hyphens.")
        if not file.stat().st_size:
            raise InvalidUpload("The upload is empty.")
        path = self._new_folder() / db_id
        try:
            _store(file, _table_file_name(db_id, filename, file), path)
            with path.open("rb") as content:
                os.fsync(content)
            return _source(dialect, db_id, path)
        except BaseException:
            self._delete(path.parent)
            raise

    def publish(self, source: DatabaseSource) -> DatabaseSource:
        path = self._folder / source.dialect / source.db_id
        path.parent.mkdir(exist_ok=True)
        published = _source(source.dialect, source.db_id, source.path, moving_to=path)
        source.path.replace(path)
        self.discard(source)
        return published

    def discard(self, source: DatabaseSource) -> None:
        self._delete(source.path.parent)

    def remove(self, dialect: str, db_id: str) -> bool:
        if source := self.get(dialect, db_id):
            source.path.unlink(missing_ok=True)
        return source is not None

    def _new_folder(self) -> Path:
        self._staging.mkdir(parents=True, exist_ok=True)
        with _locked(self._staging):  # so that nobody reaps a folder before its lock is taken
            self._reap()
            folder = Path(tempfile.mkdtemp(dir=self._staging))
            self._locks[folder] = os.open(folder, os.O_RDONLY)
            fcntl.flock(self._locks[folder], fcntl.LOCK_EX)
        return folder

    def _delete(self, folder: Path) -> None:
        if (lock := self._locks.pop(folder, None)) is not None:
            shutil.rmtree(folder, ignore_errors=True)
            os.close(lock)

    def _reap(self) -> None:
        for folder in entries(self._staging)[0]:
            with suppress(OSError), _locked(folder, fcntl.LOCK_NB):
                shutil.rmtree(folder)


@contextmanager
def _locked(folder: Path, flags: int = 0) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | flags)
        yield
    finally:
        os.close(descriptor)


def _source(dialect: str, db_id: str, path: Path, moving_to: Path | None = None) -> DatabaseSource:
    derived = by_signature(head_of(path)) is Format.SQLITE and dialect != SQLITE
    return DatabaseSource(dialect, db_id, moving_to or path, derived=derived, uploaded=True)


def _table_file_name(db_id: str, filename: str | None, file: Path) -> str | None:
    """What to call an upload that is one table; None for any other."""
    name = PureWindowsPath(filename or "").name.lstrip(".")
    found = by_signature(head_of(file))
    if split_name(name)[1] in TABLES and found in (None, Format.GZIP, Format.PARQUET):
        if not name.isprintable() or len(name.encode()) > _LONGEST_FILE_NAME:
            raise InvalidUpload(f"A table's file name must be plain text, and short: {name!r:.60}.")
        return name
    return f"{db_id}.parquet" if found is Format.PARQUET else None


def _store(file: Path, member: str | None, path: Path) -> None:
    if member is None:
        shutil.copyfile(file, path)
        return
    # ZipInfo's fixed date gives the same upload the same digest.
    with (
        file.open("rb") as content,
        zipfile.ZipFile(path, "w") as archive,
        archive.open(zipfile.ZipInfo(member), "w", force_zip64=True) as stored,
    ):
        shutil.copyfileobj(content, stored)
