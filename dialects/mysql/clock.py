"""Pins MySQL's clock. It has a setting for that, which every function but SYSDATE follows."""

from collections.abc import Iterator
from datetime import UTC, datetime

from dialects import clock
from dialects.clock import Edit
from dialects.functions import names
from dialects.mysql.script import SYNTAX
from dialects.words import Word

RANGE = datetime.fromtimestamp(1, UTC), datetime.fromtimestamp(2**31 - 1, UTC)


def setting(now: datetime) -> str:
    return f"SET timestamp = {now.timestamp():.6f}"


def pinned(sql: str, now: datetime) -> str:
    return clock.pinned(sql, now, SYNTAX, _edits, frozenset())


def _edits(sql: str, words: list[Word], now: datetime) -> Iterator[Edit]:
    for call in clock.calls(sql, words, names("sysdate")):
        if call.brackets:
            yield Edit(call.start, call.end, f"NOW{call.brackets}")
