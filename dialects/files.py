"""What the embedded engines share: a template is a file, and a private copy is a copy of it.

Each file has a folder to itself, because a session can reach all that is beside its file.
"""

import fcntl
import os
import shutil
import sys
from abc import abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import ClassVar, TypeVar

from dialects.base import PASSING, Access, Copy, Engine, Loader, Mode, Session, Template
from dialects.errors import ConnectionLost, EngineUnavailable, LoadError, SqlError
from dialects.host import Host
from dialects.results import EVERYTHING, NOTHING, Result
from dialects.scanning import Statement
from dialects.scripts import Script
from dialects.values import Row

T = TypeVar("T")

LARGEST_IMAGE = 2**20
"""Of a database that is kept in memory."""

_FICLONE = 0x40049409
_BATCH_BYTES = 2**20
_FIRST_BATCH = 8
_SNAPSHOT_TRIES = 5


class FileSession(Session):
    """A session that can also fill a template, a batch at a call."""

    @abstractmethod
    def load(self, file: str, statements: Sequence[Statement], *, last: bool) -> None:
        """Run part of a script. Raises `LoadError`, also if the `last` leaves a transaction."""

    @abstractmethod
    def insert(self, table: str, columns: Sequence[str], rows: Sequence[Row]) -> None: ...

    @abstractmethod
    def verify(self) -> None:
        """Raises `SqlError` if the file is damaged."""

    @abstractmethod
    def seal(self) -> None:
        """Leave the whole database in its one file."""

    def image(self) -> bytes | None:
        """A database in memory as a file would hold it; None if it is past `LARGEST_IMAGE`."""
        return None


def load_statements(session: Session, file: str, statements: Iterable[Statement]) -> None:
    for line, sql in statements:
        try:
            session.run(sql, NOTHING, Mode.STATEMENT)
        except SqlError as error:
            raise LoadError(file, line, error.message) from None


class FileLoader(Loader):
    """Nothing of a source is run or opened here: the host's confined session does that."""

    side_files: ClassVar[tuple[str, ...]]
    """Endings of the logs that belong to a database file."""

    def __init__(self, host: Host, copy: Copy) -> None:
        self._host = host
        self._copy = copy
        self._session: FileSession | None = None
        self._abandoned = False

    @abstractmethod
    def statements(self, script: Script) -> Iterator[tuple[str, Statement]]:
        """Each with the file that it is in."""

    def run_script(self, file: str, lines: Iterable[str]) -> None:
        place: tuple[str, int | None] = file, None
        batches = (
            (name, batch)
            for name, run in groupby(self.statements(Script.of(file, lines)), itemgetter(0))
            for batch in _batches(map(itemgetter(1), run), lambda each: len(each.sql))
        )
        try:
            with closing(_read_ahead(batches)) as ready:
                for name, batch in ready:
                    place = name, batch[0].line
                    self._connected().load(name, batch, last=False)
            self._connected().load(file, (), last=True)
        except (SqlError, ConnectionLost) as error:
            raise LoadError(*place, f"the engine gave up from here on: {error}") from None

    def restore(self, file: str, path: Path) -> None:
        target = self._copy.path
        assert target is not None
        if self._session is not None:
            raise LoadError(file, None, "a database file cannot be added to another source")
        try:
            if not path.stat().st_size:
                raise LoadError(file, None, "the file is empty")
            copy_file(path, target)
            for ending in self.side_files:
                with suppress(FileNotFoundError):
                    copy_file(Path(f"{path.resolve()}{ending}"), Path(f"{target}{ending}"))
            self._connected().verify()
        except OSError as error:
            raise LoadError(file, None, error.strerror or str(error)) from None
        except (SqlError, ConnectionLost) as error:
            raise LoadError(file, None, str(error).replace(str(target), file)) from None

    def execute(self, sql: str) -> Result:
        return self._connected().run(sql, EVERYTHING, Mode.STATEMENT)

    def insert(self, table: str, columns: Sequence[str], rows: Iterable[Row]) -> None:
        remaining, count = iter(rows), _FIRST_BATCH
        while batch := list(islice(remaining, count)):
            self._connected().insert(table, columns, batch)
            sample = batch[:: len(batch) // 16 + 1]
            row_bytes = max(sum(map(sys.getsizeof, row)) for row in sample)
            count = min(count * 8, 8 * _BATCH_BYTES // (row_bytes + 64) + 1)

    def seal(self) -> None:
        self._connected().seal()

    def abandon(self) -> None:
        self._abandoned = True
        if self._session is not None:
            self._session.abandon()

    def close(self) -> None:
        if self._session is not None:
            self._session.close()

    def _connected(self) -> FileSession:
        if self._session is None:
            session = self._host.connect(self._copy)
            assert isinstance(session, FileSession)
            self._session = session
        if self._abandoned:
            raise ConnectionLost("the build was stopped")
        return self._session


class FileEngine(Engine):
    """A reader is the template's own file, opened read-only, so it costs no copy."""

    method = "file copy"
    readers_are_free = True
    file_name: ClassVar[str]
    loader: ClassVar[type[FileLoader]]

    def __init__(self, host: Host) -> None:
        self._host = host
        self._details = {"memory_mb": host.options.memory_mb}
        self._templates = host.folder / "templates"
        self._copies = host.folder / "copies"
        self._set_aside: set[str] = set()
        shutil.rmtree(self._copies, ignore_errors=True)
        for snapshot in self._templates.glob(f"{PASSING}*"):
            shutil.rmtree(snapshot, ignore_errors=True)
        for folder in (self._templates, self._copies):
            folder.mkdir(mode=0o700, exist_ok=True)

    def has(self, template: Template) -> bool:
        return self._file_of(template).exists()

    @contextmanager
    def build(self, template: Template) -> Iterator[Loader]:
        with self._new_folder() as folder:
            file = folder / self.file_name
            details = {**self._details, "loading": True}
            draft = Copy(template, folder.name, Access.PRIVATE, path=file, details=details)
            loader = self.loader(self._host, draft)
            try:
                yield loader
                loader.seal()
            finally:
                loader.close()
            file.chmod(0o400)
            if not template.key.startswith(PASSING):
                with file.open("rb") as written:
                    os.fsync(written)
            self.remove(template)
            folder.rename(self._file_of(template).parent)

    def snapshot(self, copy: Copy, template: Template) -> None:
        assert copy.path is not None
        for _ in range(_SNAPSHOT_TRIES):  # A caller's own driver may be writing to it.
            before = self._stamps(copy.path)
            with self._duplicate(copy.path, template, copy_file) as folder:
                if self._stamps(copy.path) == before:
                    folder.rename(self._file_of(template).parent)
                    return
            shutil.rmtree(folder)
        raise SqlError("other", "its file is still being written to")

    def set_aside(self, copy: Copy, template: Template) -> None:
        assert copy.path is not None
        with self._duplicate(copy.path, template, _link_file) as folder:
            folder.rename(self._file_of(template).parent)
        self._set_aside.add(template.key)

    def remove(self, template: Template) -> None:
        self._set_aside.discard(template.key)
        shutil.rmtree(self._file_of(template).parent, ignore_errors=True)

    def clone(self, template: Template, access: Access) -> Copy:
        source = self._file_of(template)
        if access is Access.READER:
            return Copy(template, self._new_name(), access, path=source, details=self._details)
        duplicate = _link_file if template.key in self._set_aside else copy_file
        with self._duplicate(source, template, duplicate) as folder:
            file = folder / self.file_name
            return Copy(template, folder.name, access, path=file, details=self._details)

    def drop(self, copy: Copy) -> None:
        folder = self._copies / copy.name
        for file in folder.glob("*"):  # A process may still have it open, and so keep its space.
            if not file.name.endswith("-shm"):  # That one is mapped, so its process would crash.
                with suppress(OSError):
                    if file.stat().st_nlink == 1:  # or it has been set aside
                        os.truncate(file, 0)
        shutil.rmtree(folder, ignore_errors=True)

    def size_of(self, copy: Copy) -> int | None:
        with suppress(FileNotFoundError):
            return (self._copies / copy.name / self.file_name).stat().st_size
        return None

    def _stamps(self, file: Path) -> dict[str, tuple[int, int]]:
        stamps = {}
        for ending in ("", *self.loader.side_files):
            with suppress(FileNotFoundError):
                status = Path(f"{file}{ending}").stat()
                stamps[ending] = status.st_size, status.st_mtime_ns
        return stamps

    def _new_name(self) -> str:
        return os.urandom(8).hex()

    def _file_of(self, template: Template) -> Path:
        return self._templates / template.key / self.file_name

    @contextmanager
    def _duplicate(
        self, source: Path, template: Template, duplicate: Callable[[Path, Path], None]
    ) -> Iterator[Path]:
        """A new folder that holds the file and its logs."""
        with self._copying(template) as folder:
            for ending in ("", *self.loader.side_files):
                if not ending or source.with_name(source.name + ending).exists():
                    duplicate(Path(f"{source}{ending}"), folder / f"{self.file_name}{ending}")
            yield folder

    @contextmanager
    def _copying(self, template: Template) -> Iterator[Path]:
        try:
            with self._new_folder() as folder:
                yield folder
        except OSError as error:
            raise EngineUnavailable(f"Cannot copy {template.db_id}: {error}.") from None

    @contextmanager
    def _new_folder(self) -> Iterator[Path]:
        folder = self._copies / self._new_name()
        folder.mkdir()
        try:
            yield folder
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise


def copy_file(source: Path, target: Path) -> None:
    """Shares the blocks where the file system can, as Btrfs and XFS do."""
    if sys.platform == "linux":
        with source.open("rb") as old, target.open("wb") as new, suppress(OSError):
            fcntl.ioctl(new, _FICLONE, old.fileno())
            return
    shutil.copyfile(source, target)


def _link_file(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source)
    except OSError:  # Some file systems have no links.
        copy_file(source, target)


def _read_ahead(items: Iterator[T]) -> Generator[T, None, None]:
    """A long script is split in a thread, while the engine runs the batch before."""
    yield from islice(items, 1)
    if (item := next(items, None)) is None:
        return
    with ThreadPoolExecutor(1) as reader:
        while item is not None:
            coming = reader.submit(next, items, None)
            yield item
            item = coming.result()


def _batches(items: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    batch, size = [], 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
