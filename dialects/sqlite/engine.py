"""SQLite's templates and copies. A small template is kept in memory, as its file's bytes."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from dialects.base import Access, Copy, Loader, Template
from dialects.errors import LoadError
from dialects.files import LARGEST_IMAGE, FileEngine
from dialects.host import Host
from dialects.sqlite.loader import SQLiteLoader, require_whole

_VERSIONS = slice(18, 20)
_WITHOUT_WAL = b"\1\1"


class _ImageLoader(SQLiteLoader):
    image: bytes | None = None

    def restore(self, file: str, path: Path) -> None:
        try:
            image = path.read_bytes()
        except OSError as error:
            raise LoadError(file, None, error.strerror or str(error)) from None
        if not image.startswith(b"SQLite format 3\0"):
            raise LoadError(file, None, "it is not a SQLite file")
        require_whole(file, image, len(image))
        if image[_VERSIONS] == b"\2\2":  # A database in memory can have no write-ahead log.
            image = image[: _VERSIONS.start] + _WITHOUT_WAL + image[_VERSIONS.stop :]
        self._copy = replace(self._copy, image=image)
        self._connected().verify()
        self.image = image

    def seal(self) -> None:
        self.image = self.image or self._connected().image()


class SQLiteEngine(FileEngine):
    version = f"SQLite {sqlite3.sqlite_version}"
    file_name = "database.sqlite"
    loader = SQLiteLoader

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._images: dict[str, bytes] = {}

    @contextmanager
    def build_in_memory(self, template: Template) -> Iterator[Loader]:
        draft = Copy(template, "draft", Access.PRIVATE, image=b"", details=self._details)
        with closing(_ImageLoader(self._host, draft)) as loader:
            yield loader
            loader.seal()
        if not loader.image or len(loader.image) > LARGEST_IMAGE:
            raise LoadError(template.db_id, None, "it is too large to be kept in memory")
        self._images[template.key] = loader.image

    def bytes_in_memory(self, template: Template) -> int:
        return len(self._images.get(template.key, b""))

    def has(self, template: Template) -> bool:
        return template.key in self._images or super().has(template)

    def remove(self, template: Template) -> None:
        if self._images.pop(template.key, None) is None:
            super().remove(template)

    def clone(self, template: Template, access: Access) -> Copy:
        if (image := self._images.get(template.key)) is None:
            return super().clone(template, access)
        if access is Access.READER:
            return Copy(template, self._new_name(), access, image=image, details=self._details)
        with self._copying(template) as folder:
            file = folder / self.file_name
            file.write_bytes(image)
            return Copy(template, folder.name, access, path=file, details=self._details)
