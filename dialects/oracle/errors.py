"""Sorts Oracle's errors into kinds, by ORA number."""

from dialects.errors import ConnectionLost, ErrorKind, SqlError

_NUMBERS: dict[ErrorKind, tuple[int, ...]] = {
    "syntax": (900, 903, 905, 906, 907, 911, 917, 918, 920, 921, 923, 928, 933, 934, 936, 937, 979,
        1756, 3047, 3048, 3049, 6550),
    "undefined_object": (904, 942, 1418, 2289, 4043, 4080),
    "permission": (1031, 1749, 1950, 24247, 27486, 41900),
    "constraint": (1, 1400, 1407, 2290, 2291, 2292, 2449),
    "data": (932, 1426, 1427, 1438, 1476, 1722, 1830, 1839, 1841, 1843, 1858, 1861, 6502, 12899),
    "timeout": (1013,),
    "limit": (1489, 1536, 1652, 1653, 4030, 4031, 4036, 12954),
}  # fmt: skip
_KINDS = {f"ORA-{number:05}": kind for kind, numbers in _NUMBERS.items() for number in numbers}
_SESSION_ENDED = ("ORA-00028", "ORA-00031", "ORA-01012", "ORA-03113", "DPY-1001", "DPY-4011")
_UNREADABLE = ("DPY-3007", "DPY-3022")


def translate(error: Exception) -> SqlError | ConnectionLost:
    detail = error.args[0] if error.args else None
    code = getattr(detail, "full_code", "")
    message = str(error).partition("\nHelp: ")[0]
    if (
        code in _SESSION_ENDED
        or getattr(detail, "is_session_dead", False)
        or isinstance(error, OSError)
    ):
        return ConnectionLost(message)
    unreadable = code in _UNREADABLE or isinstance(error, ValueError | OverflowError)
    return SqlError("data" if unreadable else _KINDS.get(code, "other"), message, code or None)
