"""Bytes to text."""

import codecs
import json
from pathlib import Path
from typing import TextIO

AS_WINDOWS = "sqlsandbox.windows"
"""For `errors`: what is not UTF-8 is Windows-1252, as spreadsheets and BIRD's files have it."""


def open_text(path: Path, errors: str = "strict", newline: str | None = None) -> TextIO:
    """UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""
    with path.open("rb") as file:
        encoding = json.detect_encoding(file.read(4))
    return path.open(encoding=encoding, errors=errors, newline=newline)


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeDecodeError) or error.encoding != "utf-8":
        raise error
    byte = error.object[error.start : error.start + 1]
    return byte.decode("cp1252", "ignore") or byte.decode("latin-1"), error.start + 1


codecs.register_error(AS_WINDOWS, _as_windows)
