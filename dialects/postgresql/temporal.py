"""Reads times as PostgreSQL prints them, which DuckDB follows."""

import re
from collections.abc import Callable
from datetime import time
from decimal import Decimal
from typing import Any

from dialects.values import Interval, Spelled

_INTERVAL = re.compile(
    r"(?:([-+]?\d+) years? ?)?(?:([-+]?\d+) mon(?:th)?s? ?)?(?:([-+]?\d+) days? ?)?"
    r"(?:([-+]?)(\d+):(\d\d):([\d.]+))?"
)


def parse_interval(text: str) -> Interval:
    if not (parts := _INTERVAL.fullmatch(text)):
        raise ValueError(text)
    years, months, days, sign, hours, minutes, seconds = parts.groups("0")
    clock = (int(hours) * 60 + int(minutes)) * 60 * 10**6 + int(Decimal(seconds).scaleb(6))
    whole_days = int(days) * 86_400 * 10**6
    return Interval(int(years) * 12 + int(months), whole_days + (-clock if sign == "-" else clock))


def parse_time(text: str) -> time:
    if text.startswith("24"):  # which newer Pythons read as midnight
        raise ValueError(text)
    return time.fromisoformat(text)


def spelled_unless(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    def read(text: str) -> Any:
        try:
            return parse(text)
        except ValueError:
            return Spelled(text)

    return read
