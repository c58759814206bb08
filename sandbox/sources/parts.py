"""A source as plain files of known formats. Archives are unpacked, within limits."""

import gzip
import lzma
import stat
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from dialects.errors import LoadError
from sandbox.sources.formats import (
    ARCHIVE_CONTENTS,
    Format,
    by_signature,
    head_of,
    is_archive_member,
    is_clutter,
    source_files,
    split_name,
)

MAX_FILES = 10_000
MAX_NESTING = 3
MAX_UNPACKED_BYTES = 64 * 2**30
MAX_GROWTH = 500
ALWAYS_ALLOWED_BYTES = 256 * 2**20

_MAY_BE_SCRIPTS = (None, Format.SCRIPT, Format.PG_ARCHIVE, Format.BACKUP)
_ARCHIVE_FAULTS = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,  # zipfile's word for a password or an unknown compression
    zlib.error,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
)


@dataclass(frozen=True, slots=True)
class Part:
    name: str
    """For messages: a member of an archive is `archive.zip/member.sql`."""
    path: Path
    """A file or, for an archive of pg_dump's that has many, a folder."""
    format: Format

    @property
    def stem(self) -> str:
        return split_name(PurePosixPath(self.name).name)[0]

    @property
    def size(self) -> int:
        return self.path.stat().st_size


def parts_of(name: str, path: Path, scratch: Path) -> list[Part]:
    if path.is_dir():
        files = {f"{name}/{file.relative_to(path)}": file for file in source_files(path)}
    else:
        files = {name: path}
    unpacker = _Unpacker(scratch, sum(file.stat().st_size for file in files.values()))
    parts = list(unpacker.parts_among(files, MAX_NESTING))
    if not parts:
        raise LoadError(name, None, "it holds no SQL script, database, CSV or Parquet file")
    return parts


def _format_of(name: str, path: Path) -> Format:
    head = head_of(path)
    claimed = split_name(PurePosixPath(name).name)[1]
    if found := by_signature(head):
        return found
    if claimed in _MAY_BE_SCRIPTS:
        return Format.SCRIPT
    if claimed is Format.CSV:
        return claimed
    cause = f"its content is not that of a {claimed.value[0]} file" if head else "the file is empty"
    raise LoadError(name, None, cause)


class _Unpacker:
    def __init__(self, scratch: Path, packed_bytes: int) -> None:
        self._scratch = scratch
        self._limit = min(max(packed_bytes * MAX_GROWTH, ALWAYS_ALLOWED_BYTES), MAX_UNPACKED_BYTES)
        self._bytes = self._files = 0

    def parts_among(self, files: dict[str, Path], depth: int) -> Iterator[Part]:
        for name, file in files.items():
            if file.name == ARCHIVE_CONTENTS:
                yield self._pg_archive(name.rpartition("/")[0] or name, file.parent, files.values())
            elif not is_archive_member(file.name):
                yield from self._parts(name, file, depth)

    def _pg_archive(self, name: str, home: Path, files: Iterable[Path]) -> Part:
        """A folder of its members, none of them compressed."""
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        for file in files:
            if file.parent != home or not is_archive_member(file.name):
                continue
            if file.suffix in (".lz4", ".zst"):
                cause = "only gzip can be unpacked; dump it with --compress=gzip"
                raise LoadError(f"{name}/{file.name}", None, cause)
            with _unpacking(f"{name}/{file.name}"):
                if file.suffix == ".gz":
                    with gzip.open(file) as content:
                        self._write(name, content, folder / file.stem)
                else:
                    (folder / file.name).symlink_to(file.absolute())
        return Part(name, folder, Format.PG_ARCHIVE)

    def _parts(self, name: str, path: Path, depth: int) -> Iterator[Part]:
        format_ = _format_of(name, path)
        unpack = {Format.GZIP: self._gzip, Format.ZIP: self._zip, Format.TAR: self._tar}
        if format_ not in unpack:
            yield Part(name, path, format_)
            return
        if not depth:
            raise LoadError(name, None, f"archives are nested more than {MAX_NESTING} deep")
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        with _unpacking(name):
            files = dict(sorted(unpack[format_](name, path, folder)))
        if format_ is not Format.GZIP:
            files = {inner: file for inner, file in files.items() if _is_source(file.name)}
        yield from self.parts_among(files, depth - 1)

    def _gzip(self, name: str, path: Path, folder: Path) -> Iterator[tuple[str, Path]]:
        with gzip.open(path) as content:
            self._write(name, content, folder / "content")
        yield name[:-3] if name.lower().endswith(".gz") else name, folder / "content"

    def _zip(self, name: str, path: Path, folder: Path) -> Iterator[tuple[str, Path]]:
        with zipfile.ZipFile(path) as archive:
            self._check_size(name, self._bytes + sum(m.file_size for m in archive.infolist()))
            for member in archive.infolist():
                target = self._place(name, member.filename, folder)
                if target and not member.is_dir():
                    if stat.S_ISLNK(member.external_attr >> 16):
                        raise _link_refused(name, member.filename)
                    with archive.open(member) as content:
                        self._write(name, content, target)
                    yield f"{name}/{target.relative_to(folder)}", target

    def _tar(self, name: str, path: Path, folder: Path) -> Iterator[tuple[str, Path]]:
        with tarfile.open(path, "r:") as archive:
            for member in archive:
                target = self._place(name, member.name, folder)
                if target and not member.isdir():
                    content = archive.extractfile(member) if member.isfile() else None
                    if content is None:
                        raise _link_refused(name, member.name)
                    self._write(name, content, target)
                    yield f"{name}/{target.relative_to(folder)}", target

    def _place(self, name: str, member: str, folder: Path) -> Path | None:
        """Where a member goes; None if it is of no use."""
        self._files += 1
        if self._files > MAX_FILES:
            raise LoadError(name, None, f"it holds more than {MAX_FILES:,} files")
        relative = PurePosixPath(member.replace("\\", "/"))
        if relative.is_absolute() or ".." in relative.parts:
            raise LoadError(name, None, f"the path {member!r:.200} leads out of the archive")
        useful = _is_source(relative.name.removesuffix("-wal").removesuffix(".wal"))
        return folder / relative if useful and not any(map(is_clutter, relative.parts)) else None

    def _write(self, name: str, content: IO[bytes] | gzip.GzipFile, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("xb") as file:
            while block := content.read(2**20):
                self._bytes += len(block)
                self._check_size(name, self._bytes)
                file.write(block)

    def _check_size(self, name: str, size: int) -> None:
        if size > self._limit:
            cause = f"it unpacks to more than {self._limit >> 20:,} MiB, the limit for its size"
            raise LoadError(name, None, f"{cause}; unpack it yourself")


def _is_source(file_name: str) -> bool:
    return bool(split_name(file_name)[1]) or is_archive_member(file_name)


@contextmanager
def _unpacking(name: str) -> Iterator[None]:
    try:
        yield
    except _ARCHIVE_FAULTS as error:
        cause = getattr(error, "strerror", None) or error
        raise LoadError(name, None, f"cannot unpack it: {cause}") from None


def _link_refused(name: str, member: str) -> LoadError:
    return LoadError(name, None, f"{member!r:.200} is a link or a device, not a file")
