"""Bytes to lines of text."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from dialects.errors import LoadError
from dialects.scanning import lines_of
from dialects.scripts import repaired

MAX_LINE_CHARACTERS = 64 * 2**20

_BLOCK = 2**16
_MARKED_ENCODINGS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SCRIPT_BLOCK = 2**20


def encoding_of(head: bytes) -> str | None:
    """None if a file that starts like this is not text."""
    for mark, encoding in _MARKED_ENCODINGS:
        if head.startswith(mark):
            return encoding
    if 0 not in head[:512]:
        return "utf-8-sig"
    if re.match(rb"(?:[\t-~]\0){4}", head):
        return "utf-16-le"
    return "utf-16-be" if re.match(rb"(?:\0[\t-~]){4}", head) else None


def read_lines(
    name: str, path: Path, advance: Callable[[int], None] | None = None
) -> Iterator[str]:
    """Lines with their ends. `advance` is told of each further stretch of bytes that was read."""
    for block in read_blocks(name, path, advance):
        yield from lines_of(block) if block.isascii() else map(repaired, lines_of(block))


def read_blocks(
    name: str, path: Path, advance: Callable[[int], None] | None = None, *, script: bool = False
) -> Iterator[str]:
    """Whole lines, with bytes that are not UTF-8 escaped. A `script` saved with CRLF gets LF."""
    with path.open("rb") as file:
        head = file.read(_BLOCK)
        file.seek(0)
        encoding = encoding_of(head)
        if encoding is None:
            cause = "it is not text, nor a kind of database that can be loaded"
            raise LoadError(name, None, f"{cause}; if it is compressed, use gzip or zip")
        first_line, line_feed, _ = head.decode(encoding, "replace").partition("\n")
        crlf = script and first_line.endswith("\r")
        errors = "surrogateescape" if encoding == "utf-8-sig" else "strict"
        newline = None if "\r" in first_line and not line_feed else "\n"
        text, position = io.TextIOWrapper(file, encoding, errors, newline), 0
        for block in _blocks(name, text, _SCRIPT_BLOCK if script else _BLOCK):
            yield block.replace("\r\n", "\n") if crlf else block
            if advance:
                advance(file.tell() - position)
                position = file.tell()


def _blocks(name: str, text: io.TextIOWrapper, size: int) -> Iterator[str]:
    line = 1
    try:
        while start := text.read(size):
            rest = text.readline(MAX_LINE_CHARACTERS)
            line += start.count("\n")
            if len(rest) == MAX_LINE_CHARACTERS:
                raise LoadError(name, line, f"a line is over {MAX_LINE_CHARACTERS:,} characters")
            line += 1
            yield start + rest
    except UnicodeError as error:
        raise LoadError(name, None, f"it is not valid {text.encoding.upper()}: {error}") from None
