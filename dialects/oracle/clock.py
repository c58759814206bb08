"""Pins Oracle's clock, by editing the SQL that is sent. FIXED_DATE would pin a whole server's."""

from collections.abc import Iterator
from datetime import datetime

from dialects import clock
from dialects.clock import Edit
from dialects.functions import names
from dialects.oracle.script import SYNTAX
from dialects.words import Word

_BEFORE_CODE = names("immediate")
_VALUES = {
    "sysdate": "CAST(TIMESTAMP '{second}' AS DATE)",
    "systimestamp": "(TIMESTAMP '{moment} +00:00')",
    "current_date": "CAST(TIMESTAMP '{second} +00:00' AT LOCAL AS DATE)",
    "current_timestamp": "(TIMESTAMP '{moment} +00:00' AT LOCAL)",
    "localtimestamp": "CAST(TIMESTAMP '{moment} +00:00' AT LOCAL AS TIMESTAMP)",
}


def pinned(sql: str, now: datetime) -> str:
    return clock.pinned(sql, now, SYNTAX, _edits, _BEFORE_CODE)


def _edits(sql: str, words: list[Word], now: datetime) -> Iterator[Edit]:
    moment = now.replace(tzinfo=None)
    for call in clock.calls(sql, words, frozenset(_VALUES)):
        text = _VALUES[call.name].format(moment=moment, second=moment.replace(microsecond=0))
        yield Edit(call.start, call.end, text)
