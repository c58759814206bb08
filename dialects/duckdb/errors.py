"""Sorts DuckDB's errors into kinds. Its codes are the names of its exception classes."""

import re

from dialects.errors import ConnectionLost, ErrorKind, SqlError

_KINDS: dict[str, ErrorKind] = {
    "Parser": "syntax",
    "Syntax": "syntax",
    "Catalog": "undefined_object",
    "Permission": "permission",
    "Constraint": "constraint",
    "Conversion": "data",
    "OutOfRange": "data",
    "TypeMismatch": "data",
    "Interrupt": "timeout",
    "OutOfMemory": "limit",
}
_BY_TEXT: tuple[tuple[ErrorKind, re.Pattern[str]], ...] = (
    ("other", re.compile("already exists")),
    ("permission", re.compile("configuration has been locked|disabled (by|through) config")),
    ("undefined_object", re.compile("not found|does not have a column|No function matches")),
    ("limit", re.compile("File too large|No space left|bad_alloc")),
)


def translate(error: Exception) -> SqlError | ConnectionLost:
    code, message = type(error).__name__.removesuffix("Exception"), str(error)
    if code in ("Fatal", "Internal") and "File too large" not in message:
        return ConnectionLost(message[:300])
    if isinstance(error, MemoryError):
        return SqlError("limit", "it needs more memory than the engine may use", "OutOfMemory")
    by_text = (kind for kind, text in _BY_TEXT if text.search(message.partition("\n")[0]))
    kind = _KINDS.get(code) if code != "Catalog" else None
    return SqlError(kind or next(by_text, _KINDS.get(code, "other")), message, code)
