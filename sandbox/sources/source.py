"""One database's files."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import dialects
from dialects.base import Loader
from dialects.errors import LoadError
from dialects.files import LARGEST_IMAGE
from sandbox.sources.descriptions import read_descriptions
from sandbox.sources.formats import SQLITE, beside, source_files, write_ahead_log

_DIGEST_LENGTH = 64


@dataclass(frozen=True, slots=True)
class DatabaseSource:
    dialect: str
    db_id: str
    path: Path
    """A file, or a folder of them."""
    derived: bool = False
    """Copied across from SQLite."""
    uploaded: bool = False
    shared_name: str | None = None
    """Where one dump serves many `db_id`s, what its publishers call the database."""
    script_dialect: str | None = None
    """The dialect that its scripts are written in, if not its own."""
    description_folder: Path | None = None

    @property
    def shares_template(self) -> bool:
        return self.shared_name is not None

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def is_small(self) -> bool:
        """Whether it is one small file in the engine's own format, which needs no build."""
        if self.uploaded or self.path.suffix not in dialects.get(self.dialect).native_suffixes:
            return False
        try:
            size = self.path.stat().st_size
        except OSError:
            return False
        # A log beside it may hold rows, or undo some.
        logs = (beside(self.path, ending) for ending in ("-wal", "-journal"))
        return size <= LARGEST_IMAGE and not any(map(os.path.exists, logs))

    @property
    def files(self) -> tuple[Path, ...]:
        """As they are now."""
        if self.path.is_dir():
            return tuple(source_files(self.path))
        log = write_ahead_log(self.path)
        return (self.path, log) if log else (self.path,)

    def stamp(self) -> Hashable:
        """Changes when a file is edited, added or removed."""
        return tuple(map(_stamp, self.files))

    def digest(self, cache_folder: Path) -> str:
        """Of a lone file, its SHA-256; of several, that of their names and digests."""
        files = self.files
        if files == (self.path,):
            return _remembered_digest(self.path, cache_folder)
        total = hashlib.sha256()
        for file in files:
            name = file.relative_to(self.path).as_posix() if self.path in file.parents else ""
            total.update(os.fsencode(f"{name}\0{_remembered_digest(file, cache_folder)}\0"))
        return total.hexdigest()

    def descriptions(self) -> dict[str, dict[str, str]]:
        """What each column means, by lower-cased table and column."""
        return read_descriptions(self.description_folder) if self.description_folder else {}

    def load(self, loader: Loader, progress: Callable[[int, int], None], scratch: Path) -> None:
        """Fill a template. `progress` gets bytes or rows, done and in all. Raises `LoadError`."""
        from sandbox.sources.loading import load  # Most runs find their templates built.

        before = self.stamp()
        load(
            self.db_id,
            self.path,
            dialects.get(self.dialect),
            loader,
            progress,
            scratch,
            written_for_sqlite=self.script_dialect == SQLITE,
        )
        if self.stamp() != before:
            raise LoadError(self.path.name, None, "it changed while it was loading; try again")

    def load_small(self, loader: Loader) -> None:
        before = _stamp(self.path)
        loader.restore(self.name, self.path)
        if _stamp(self.path) != before:
            raise LoadError(self.name, None, "it changed while it was loading")


def _stamp(file: Path) -> Hashable:
    try:
        status = file.stat()
    except OSError:
        return str(file)
    return str(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def _remembered_digest(file: Path, cache_folder: Path) -> str:
    with suppress(OSError):
        if file.stat().st_size <= LARGEST_IMAGE:  # Reading it costs less than a note.
            return hashlib.sha256(file.read_bytes()).hexdigest()
    stamp = ascii(_stamp(file))
    note = cache_folder / hashlib.sha256(os.fsencode(file)).hexdigest()
    with suppress(OSError, ValueError):
        digest, _, noted_stamp = note.read_text().partition(" ")
        if noted_stamp == stamp and len(digest) == _DIGEST_LENGTH:
            return digest
    try:
        with file.open("rb") as content:
            digest = hashlib.file_digest(content, "sha256").hexdigest()
    except OSError as error:
        raise LoadError(file.name, None, f"cannot read it: {error.strerror}") from None
    with suppress(OSError):  # Without the note, the next start only takes longer.
        cache_folder.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=cache_folder, delete=False) as draft:
            draft.write(f"{digest} {stamp}")
        Path(draft.name).replace(note)
    return digest
