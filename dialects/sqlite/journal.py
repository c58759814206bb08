"""Reads from a transaction's rollback journal roughly which rows it has touched.

The journal holds each page as it was before its first change. It is only a hint: it does not say
whose a page is, and it lacks new pages.
"""

import struct
from collections.abc import Iterator
from pathlib import Path

_HEADER = struct.Struct("!20xII")
_NUMBER_BYTES = _CHECKSUM_BYTES = 4
_LEAF = struct.Struct("!BxxHxxx")
_TABLE_LEAF = 13


def touched_ranges(database: Path, most: int) -> set[tuple[int, int]] | None:
    """The first and last rowid of each table's page in it. None past `most` pages of any kind."""
    try:
        with Path(f"{database}-journal").open("rb") as journal:
            sector_bytes, page_bytes = _HEADER.unpack(journal.read(_HEADER.size))
            step = _NUMBER_BYTES + page_bytes + _CHECKSUM_BYTES
            journal.seek(sector_bytes)
            records = journal.read(most * step)
            if journal.read(1):
                return None
        starts = range(_NUMBER_BYTES, len(records), step)
        return {each for start in starts for each in _range(records[start : start + page_bytes])}
    except FileNotFoundError:  # No page has changed.
        return set()
    except (OSError, struct.error, IndexError):
        return None


def _range(page: bytes) -> Iterator[tuple[int, int]]:
    kind, count = _LEAF.unpack_from(page)
    if kind == _TABLE_LEAF and count:
        cells = struct.unpack_from(f"!{count}H", page, _LEAF.size)
        yield _rowid(page, cells[0]), _rowid(page, cells[-1])


def _rowid(page: bytes, cell: int) -> int:
    _, after_size = _varint(page, cell)
    rowid, _ = _varint(page, after_size)
    return rowid - 2**64 * (rowid >= 2**63)


def _varint(page: bytes, start: int) -> tuple[int, int]:
    """Its value, and where it ends."""
    value = 0
    for place in range(start, start + 8):
        value = value << 7 | page[place] & 0x7F
        if page[place] < 0x80:
            return value, place + 1
    return value << 8 | page[start + 8], start + 9
