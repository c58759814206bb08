"""Pins DuckDB's clock. A temporary macro hides a function, in views and defaults too."""

from datetime import datetime

_TYPES = {
    "now": "TIMESTAMPTZ",
    "get_current_timestamp": "TIMESTAMPTZ",
    "transaction_timestamp": "TIMESTAMPTZ",
    "get_current_time": "TIMETZ",
    "current_date": "DATE",
    "today": "DATE",
    "current_localtimestamp": "TIMESTAMP",
    "current_localtime": "TIMESTAMP::TIME",
}
_AGE = """age(since) AS system.main.age(today()::TIMESTAMP, since),
    (later, earlier) AS system.main.age(later, earlier)"""


def macros(now: datetime) -> str:
    pinned = [f"\"{name}\"() AS TIMESTAMPTZ '{now}'::{kind}" for name, kind in _TYPES.items()]
    return "; ".join(f"CREATE TEMPORARY MACRO {macro}" for macro in (*pinned, _AGE))
