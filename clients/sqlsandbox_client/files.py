"""The few files that the commands read themselves. Benchmarks' files go to the service."""

import json
import re
from pathlib import Path
from typing import Any

from sqlsandbox_client.errors import UsageError

_NOT_BLANK = re.compile(r"\S")


def read_json(path: Path) -> Any:
    """One JSON value, or a list of the values in JSON lines."""
    raw = path.read_bytes()
    try:
        text = raw.decode(json.detect_encoding(raw))
    except UnicodeError:
        raise UsageError(f"{path}: the text is not UTF-8.") from None
    decoder, values, end = json.JSONDecoder(), [], 0
    try:
        while start := _NOT_BLANK.search(text, end):
            value, end = decoder.raw_decode(text, start.start())
            values.append(value)
    except json.JSONDecodeError as error:
        raise UsageError(f"{path}, line {error.lineno}: {error.msg}.") from None
    return values[0] if len(values) == 1 else values
