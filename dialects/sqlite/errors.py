"""Sorts SQLite's errors into kinds."""

import re

from dialects.errors import ErrorKind, SqlError

_KIND_BY_CODE: dict[str, ErrorKind] = {
    "AUTH": "permission",
    "PERM": "permission",
    "CONSTRAINT": "constraint",
    "CONSTRAINT_DATATYPE": "data",
    "MISMATCH": "data",
    "INTERRUPT": "timeout",
    "NOMEM": "limit",
    "FULL": "limit",
    "TOOBIG": "limit",
    "IOERR_WRITE": "limit",  # how a write past the file size limit fails
}

# Most faults share the code SQLITE_ERROR, and only their text tells them apart.
_KIND_BY_TEXT: tuple[tuple[ErrorKind, re.Pattern[str]], ...] = (
    (
        "undefined_object",
        re.compile(
            r"(error in \w+ .*: )?no such |unknown (database|column)|table .* has no column named"
            r"|wrong number of arguments to function|cannot join using column"
        ),
    ),
    (
        "syntax",
        re.compile(
            r"near .*: syntax error|incomplete input|unrecognized token|misuse of "
            r"|You can only execute one statement|ambiguous column name"
            r"|.* clause should come after|SELECTs to the left and right of"
            r"|sub-select returns|row value misused|table .* has \d+ (columns|values)"
            r"|\d+ values for \d+ columns|\w+ (ORDER|GROUP) BY term|aggregate functions are not"
            r"|Incorrect number of bindings",
            re.S,
        ),
    ),
    ("data", re.compile(r"integer overflow|malformed JSON|(bad )?JSON (path|cannot hold)")),
    (
        "limit",
        re.compile(r"too many |at most \d+ tables|parser stack overflow|Expression tree is too"),
    ),
)


def translate(error: Exception) -> SqlError:
    if isinstance(error, MemoryError):
        return SqlError("limit", "it needs more memory than the engine may use", "SQLITE_NOMEM")
    if isinstance(error, UnicodeError | OverflowError):
        return SqlError("data", str(error))
    message = str(error)
    code: str | None = getattr(error, "sqlite_errorname", None)
    extended = (code or "").removeprefix("SQLITE_")
    kind = _KIND_BY_CODE.get(extended) or _KIND_BY_CODE.get(extended.partition("_")[0])
    if kind is None:
        kind = next((kind for kind, text in _KIND_BY_TEXT if text.match(message)), "other")
    return SqlError(kind, message, code)
