"""Uploaded sources. The layout is a stored format: every later release must open it.

Each is the one file `<dialect>/<db_id>`, so one rename replaces it. It holds the bytes that were
sent, and they say what it is. A lone table is kept in a zip, which remembers its name.
"""

import re
import shutil
import tempfile
from pathlib import Path

import dialects
from sandbox.pool.sources.formats import entries
from sandbox.pool.sources.source import Source

_DB_ID = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,62}")
_STAGING = ".staging"


class InvalidUpload(Exception):
    """The message names the cause."""


class Uploads:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, dialect: str, db_id: str) -> Source | None:
        if dialect not in dialects.NAMES or not _DB_ID.fullmatch(db_id):
            return None
        path = self._folder / dialect / db_id
        return Source(dialect, db_id, path, uploaded=True) if path.is_file() else None

    def all(self) -> list[Source]:
        names = [(d, file.name) for d in dialects.NAMES for file in entries(self._folder / d)[1]]
        return [source for name in names if (source := self.get(*name))]

    def stage(self, dialect: str, db_id: str, filename: str | None, file: Path) -> Source:
        if not _DB_ID.fullmatch(db_id):
            raise InvalidUpload("A db_id is 1 to 63 letters, digits, underscores and hyphens.")
        (self._folder / _STAGING).mkdir(parents=True, exist_ok=True)
        path = Path(tempfile.mkdtemp(dir=self._folder / _STAGING)) / db_id
        shutil.copyfile(file, path)
        return Source(dialect, db_id, path, uploaded=True)

    def publish(self, source: Source) -> Source:
        path = self._folder / source.dialect / source.db_id
        path.parent.mkdir(exist_ok=True)
        source.path.replace(path)
        self.discard(source)
        return Source(source.dialect, source.db_id, path, uploaded=True)

    def discard(self, source: Source) -> None:
        if source.path.parent.parent == self._folder / _STAGING:
            shutil.rmtree(source.path.parent, ignore_errors=True)

    def remove(self, dialect: str, db_id: str) -> bool:
        if source := self.get(dialect, db_id):
            source.path.unlink(missing_ok=True)
        return source is not None
