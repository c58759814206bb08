"""Sorts SQL Server's errors into kinds. pyodbc has the number only inside the message."""

import re

from dialects.errors import ConnectionLost, ErrorKind, SqlError

_NUMBERS: dict[ErrorKind, tuple[int, ...]] = {
    "syntax": (102, 105, 111, 113, 130, 147, 156, 174, 209, 319, 1033, 4145, 8120),
    "undefined_object": (137, 195, 207, 208, 911, 1088, 2812, 3701, 4104, 4121, 4902),
    "permission": (229, 230, 262, 297, 300, 916, 2571, 4834, 6102, 15151, 15247, 15281),
    "constraint": (515, 547, 1505, 2601, 2627, 3726, 4712),
    "data": (220, 232, 241, 242, 245, 248, 512, 2628, 8114, 8115, 8134, 8152),
    "limit": (191, 217, 530, 701, 802, 1101, 1105, 7119, 8623, 9002),
}
_KINDS = {number: kind for kind, numbers in _NUMBERS.items() for number in numbers}
_SESSION_ENDED = (596, 6005, 20004, 20006, 20009, 20017, 20020, 20047)
_FIRST_RECORD = re.compile(r"(?:\[[^\]]*\] ?)*(.*?) \((-?\d+)\)(?: \(SQL\w+\)|; \[|$)", re.S)


def translate(error: Exception) -> SqlError | ConnectionLost:
    state, text = map(str, error.args) if len(error.args) == 2 else ("", str(error))
    found = _FIRST_RECORD.match(text)
    message, number = (found[1], int(found[2])) if found else (text, 0)
    # 08004 is a refusal, and the drivers give it to a statement that names the wrong database.
    link_failed = state.startswith("08") and state != "08004"
    if link_failed or number in _SESSION_ENDED or "connection has been closed" in text:
        return ConnectionLost(message)
    if state in ("HY008", "HYT00"):
        return SqlError("timeout", message, state)
    return SqlError(_KINDS.get(number, "other"), message, str(number) if number else state or None)
