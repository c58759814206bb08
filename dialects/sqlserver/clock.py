"""Pins SQL Server's clock, by editing the SQL that is sent. Its servers keep UTC."""

from collections.abc import Iterator
from datetime import datetime

from dialects import clock
from dialects.clock import Edit
from dialects.functions import names
from dialects.sqlserver.script import SYNTAX
from dialects.words import Word

_BEFORE_CODE = names("exec execute sp_executesql")
_TYPES = {
    ("current_timestamp", ""): "datetime",
    ("getdate", "()"): "datetime",
    ("getutcdate", "()"): "datetime",
    ("sysdatetime", "()"): "datetime2",
    ("sysutcdatetime", "()"): "datetime2",
    ("sysdatetimeoffset", "()"): "datetimeoffset",
}
_NAMES = frozenset(name for name, _ in _TYPES)


def pinned(sql: str, now: datetime) -> str:
    return clock.pinned(sql, now, SYNTAX, _edits, _BEFORE_CODE)


def _edits(sql: str, words: list[Word], now: datetime) -> Iterator[Edit]:
    for call in clock.calls(sql, words, _NAMES):
        if kind := _TYPES.get((call.name, call.brackets)):
            digits = "milliseconds" if kind == "datetime" else "microseconds"
            moment = now.replace(tzinfo=None).isoformat(timespec=digits)
            yield Edit(call.start, call.end, f"CAST('{moment}' AS {kind})")
