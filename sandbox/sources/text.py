"""Bytes to lines of text."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from dialects.errors import LoadError
from dialects.scanning import lines_of

MAX_LINE_CHARACTERS = 64 * 2**20

_BLOCK = 2**16
_MARKED_ENCODINGS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_DECLARED_ENCODING = re.compile(
    rb"^(?:/\*!\d+ )?(?:SET\s+(?:NAMES|client_encoding)|\\encoding)\b", re.I | re.M
)
_RAW_BYTE = re.compile("[\udc80-\udcff]")
_WINDOWS_1252 = {
    0xDC00 + byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(128, 256)
}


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


def repaired(text: str) -> str:
    """Reads the bytes that were not UTF-8 as Windows-1252, which includes Latin-1's letters."""
    return text if text.isascii() or not _RAW_BYTE.search(text) else text.translate(_WINDOWS_1252)


def read_lines(
    name: str, path: Path, advance: Callable[[int], None] | None = None, *, script: bool = False
) -> Iterator[str]:
    """Lines with their ends. `advance` is told of each further stretch of bytes that was read.

    A `script` that was saved with CRLF gets LF, and keeps its bytes if it declares an encoding.
    """
    with path.open("rb") as file:
        head = file.read(_BLOCK)
        file.seek(0)
        encoding = encoding_of(head)
        if encoding is None:
            raise LoadError(name, None, "it is not text, nor a kind of database that can be loaded")
        keep_bytes = script and bool(_DECLARED_ENCODING.search(head.removeprefix(codecs.BOM_UTF8)))
        first_line, line_feed, _ = head.decode(encoding, "replace").partition("\n")
        crlf = script and first_line.endswith("\r")
        errors = "surrogateescape" if encoding == "utf-8-sig" else "strict"
        newline = None if "\r" in first_line and not line_feed else "\n"
        position = 0
        for block in _blocks(name, io.TextIOWrapper(file, encoding, errors, newline)):
            lines = lines_of(block.replace("\r\n", "\n") if crlf else block)
            if keep_bytes or block.isascii():
                yield from lines
            else:
                yield from (
                    line if script and "_binary" in line else repaired(line) for line in lines
                )
            if advance:
                advance(file.tell() - position)
                position = file.tell()


def _blocks(name: str, text: io.TextIOWrapper) -> Iterator[str]:
    """Whole lines, many at a time."""
    line = 1
    try:
        while start := text.read(_BLOCK):
            rest = text.readline(MAX_LINE_CHARACTERS)
            line += start.count("\n")
            if len(rest) == MAX_LINE_CHARACTERS:
                raise LoadError(name, line, f"a line is over {MAX_LINE_CHARACTERS:,} characters")
            line += 1
            yield start + rest
    except UnicodeError as error:
        raise LoadError(name, None, f"it is not valid {text.encoding.upper()}: {error}") from None
