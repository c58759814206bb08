"""Sorts PostgreSQL's errors into kinds, by SQLSTATE."""

from psycopg.pq import DiagnosticField
from psycopg.pq.abc import PGresult

from dialects.errors import ErrorKind, SqlError

_UNDEFINED = ("42P01", "42P02", "42703", "42704", "42883", "3D000", "3F000", "26000", "34000")
_KIND_BY_CODE: dict[str, ErrorKind] = {
    **dict.fromkeys(_UNDEFINED, "undefined_object"),
    **dict.fromkeys(("42601", "42602", "42702", "42803", "42P10", "42P20"), "syntax"),
    **dict.fromkeys(("42804", "42846"), "data"),
    "42501": "permission",
    "57014": "timeout",
}
_KIND_BY_CLASS: dict[str, ErrorKind] = {
    "21": "data",
    "22": "data",
    "23": "constraint",
    "28": "permission",
    "44": "constraint",
    "53": "limit",
    "54": "limit",
}
_PARTS = (
    ("", DiagnosticField.MESSAGE_PRIMARY),
    ("DETAIL:  ", DiagnosticField.MESSAGE_DETAIL),
    ("HINT:  ", DiagnosticField.MESSAGE_HINT),
    ("CONTEXT:  ", DiagnosticField.CONTEXT),
)
_LONGEST_PART = 4000


class NeedsSimpleProtocol(SqlError):
    """The extended protocol refused the text, and ran none of it."""


def translate(result: PGresult) -> SqlError:
    def field(name: DiagnosticField) -> str:
        return (result.error_field(name) or b"")[:_LONGEST_PART].decode(errors="replace")

    code = field(DiagnosticField.SQLSTATE)
    message = "\n".join(label + text for label, name in _PARTS if (text := field(name)))
    if not code:  # libpq's own
        message = message or result.error_message.decode(errors="replace").strip()
        return SqlError("limit" if "memory" in message else "other", message)
    kind = _KIND_BY_CODE.get(code) or _KIND_BY_CLASS.get(code[:2], "other")
    if "invalid memory alloc request" in message:
        kind = "limit"
    source = field(DiagnosticField.SOURCE_FUNCTION)
    refused = source in ("exec_parse_message", "exec_bind_message") or code == "42P18"
    return (NeedsSimpleProtocol if refused else SqlError)(kind, message, code)
