"""pg_dump's archives as scripts. pg_restore reads them from a pipe, and so can open no file."""

import re
import tarfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from dialects.errors import LoadError, ToolError
from dialects.host import Tools

_AS_SCRIPT = ("pg_restore", "--file=-", "--create", "--no-owner", "--no-tablespaces")
_CONTENTS = "toc.dat"
_COMPRESSION_AT = 11
_LISTED = re.compile(rb"^(\d+); \d+ \d+ (BLOBS)?", re.M)
_TOO_NEW = re.compile(r"unsupported version \((\d+\.\d+)\) in file header")
_FIRST_TO_WRITE = {"1.15": "16", "1.16": "17"}


def script_of(file: str, path: Path, tools: Tools | None) -> Iterator[str]:
    """In blocks of whole lines. `path` is a custom archive, or a folder of an archive's members."""
    if tools is None:
        cause = "an external server cannot read it; convert it with `pg_restore -f dump.sql`"
        raise LoadError(file, None, cause)
    try:
        archive = _as_tar(path, tools) if path.is_dir() else _content_of(path)
        yield from _whole_lines(tools.run(_AS_SCRIPT, archive))
    except ToolError as error:
        cause = " ".join(str(error).split())
        if found := _TOO_NEW.search(cause):
            release = _FIRST_TO_WRITE.get(found[1], "the release that made it")
            cause = (
                f"it is from a newer PostgreSQL than this one (archive format {found[1]}); set"
                f" SQLSANDBOX_POSTGRESQL_IMAGE or SQLSANDBOX_POSTGRESQL_BIN to {release} or later,"
                " or dump it again with --format=plain"
            )
        raise LoadError(file, None, cause) from None


def _as_tar(folder: Path, tools: Tools) -> Iterator[bytes]:
    """The directory format is the tar format unpacked, in which members have a fixed order."""
    contents = _uncompressed((folder / _CONTENTS).read_bytes())
    first = [*_member(_CONTENTS, len(contents), [contents])]
    end = bytes(2 * tarfile.BLOCKSIZE)
    members: dict[Path, None] = {}
    for number, blobs in _LISTED.findall(b"".join(tools.run(["pg_restore", "-l"], [*first, end]))):
        names = [f"{int(number)}.dat"]
        if blobs:
            lists = [*folder.glob("blobs.toc"), *folder.glob(f"blobs_{int(number)}.toc")]
            for listing in lists:
                oids = re.findall(rb"^\d+", listing.read_bytes(), re.M)
                names += [f"blob_{int(oid)}.dat" for oid in oids] + [listing.name]
        members |= dict.fromkeys(folder / name for name in names if (folder / name).exists())

    def blocks() -> Iterator[bytes]:
        yield from first
        for path in members:
            yield from _member(path.name, path.stat().st_size, _content_of(path))
        yield end

    return blocks()


def _uncompressed(contents: bytes) -> bytes:
    """The header says how the members were compressed: in a byte or, before 1.15, a number."""
    if len(contents) <= _COMPRESSION_AT:
        return contents
    size = 1 if contents[5:7] >= bytes((1, 15)) else 1 + contents[8]
    return contents[:_COMPRESSION_AT] + bytes(size) + contents[_COMPRESSION_AT + size :]


def _member(name: str, size: int, content: Iterable[bytes]) -> Iterator[bytes]:
    header = tarfile.TarInfo(name)
    header.size = size
    yield header.tobuf(tarfile.GNU_FORMAT)
    yield from content
    if padding := -size % tarfile.BLOCKSIZE:
        yield bytes(padding)


def _content_of(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(partial(file.read, 2**16), b"")


def _whole_lines(chunks: Iterable[bytes]) -> Iterator[str]:
    unfinished = bytearray()
    for chunk in chunks:
        lines, line_feed, rest = chunk.rpartition(b"\n")
        if line_feed:
            yield (unfinished + lines + line_feed).decode(errors="surrogateescape")
            unfinished.clear()
        unfinished += rest
    yield unfinished.decode(errors="surrogateescape")
