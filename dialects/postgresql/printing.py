"""Reads dates and intervals that a session has had printed in another style than the usual."""

import re
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from dialects.postgresql.temporal import parse_interval
from dialects.postgresql.values import PARSERS
from dialects.results import Result, converted
from dialects.values import Interval, Spelled

_MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"
_CLOCK = r"(?P<clock> \d\d:\d\d:[\d.]+)"
_ZONE = r"(?: (?!BC)(?P<zone>[A-Za-z]+|[-+][\d:]+))?"
_IN_DIGITS = re.compile(
    rf"(?<![\d-])(?P<first>\d\d)(?P<mark>[-./])(?P<second>\d\d)[-./](?P<year>\d{{4,}})"
    rf"(?:{_CLOCK}{_ZONE})?"
)
_IN_WORDS = re.compile(
    rf"[A-Z][a-z]{{2}} (?P<first>\w{{2,3}}) (?P<second>\w{{2,3}}){_CLOCK} (?P<year>\d{{4,}}){_ZONE}"
)
_POSIX_ZONE = re.compile(r"([A-Za-z]+)([-+]?)(\d+)(?::(\d+))?")
_STANDARD_INTERVAL = re.compile(
    r"(?:([-+]?)(\d+)-(\d+) ?)?(?:([-+]?)(\d+)(?: |$))?(?:([-+]?)(\d+:\d\d:[\d.]+))?"
)
_ISO_UNITS = {"Y": "year", "M": "mon", "D": "day", "TH": "hour", "TM": "min", "TS": "sec"}
_UNIT_SECONDS = {"day": 86_400, "hour": 3600, "min": 60, "sec": 1}
_DATED = ("date", "timestamp", "timestamptz")
_RANGES = tuple(
    kind + ending for kind in ("date", "ts", "tstz") for ending in ("range", "multirange")
)


class Styles(NamedTuple):
    """The settings, as the server reports them."""

    dates: str
    intervals: str
    zone: str


def restyle(result: Result, styles: Styles) -> None:
    """Cells that could not be read in the usual style were left `Spelled`."""
    converters = {
        position: partial(_restyled, kind, styles)
        for position, column in enumerate(result.columns or ())
        if (kind := column.type.removesuffix("[]")) in (*_DATED, *_RANGES, "interval")
    }
    result.rows = converted(result.rows, converters)


def _restyled(kind: str, styles: Styles, cell: Any) -> Any:
    if isinstance(cell, list):
        return [_restyled(kind, styles, item) for item in cell]
    if isinstance(cell, str):
        return _in_iso(cell, styles)
    if not isinstance(cell, Spelled):
        return cell
    if kind == "interval":
        return _interval(cell.text) or cell
    return PARSERS[kind](_in_iso(cell.text, styles))


def _in_iso(text: str, styles: Styles) -> str:
    def from_digits(found: re.Match[str]) -> str:
        day_first = found["mark"] == "." or "DMY" in styles.dates
        month, day = found.group("second", "first") if day_first else found.group("first", "second")
        return _moment(found, month, day, styles.zone)

    def from_words(found: re.Match[str]) -> str:
        day, month = sorted(found.group("first", "second"), key=len)
        return _moment(found, f"{_MONTHS.index(month) // 3 + 1:02}", day, styles.zone)

    return _IN_WORDS.sub(from_words, _IN_DIGITS.sub(from_digits, text))


def _moment(found: re.Match[str], month: str, day: str, zone: str) -> str:
    local = f"{found['year']}-{month}-{day}{found['clock'] or ''}"
    return local + (_offset(found["zone"], local, zone) if found["zone"] else "")


def _offset(abbreviation: str, local: str, zone: str) -> str:
    """An abbreviation means something only within its zone: there are three ISTs."""
    if abbreviation[0] in "+-":
        return abbreviation
    with suppress(KeyError, ValueError, OSError):
        for fold in (0, 1):
            moment = datetime.fromisoformat(local).replace(tzinfo=ZoneInfo(zone), fold=fold)
            if moment.tzname() == abbreviation:
                return moment.isoformat("T", "seconds")[19:].removesuffix(":00")
    if posix := _POSIX_ZONE.match(zone):
        name, sign, hours, minutes = posix.groups("0")
        east = (int(hours) * 60 + int(minutes)) * (1 if sign == "-" else -1)
        east += 60 * (abbreviation != name.upper())  # summer time
        return f"{'-' if east < 0 else '+'}{abs(east) // 60:02}:{abs(east) % 60:02}"
    return "+00" if abbreviation in ("UTC", "GMT") else f" {abbreviation}"


def _interval(text: str) -> Interval | None:
    if text.startswith("@"):
        parts = re.findall(r"(-?[\d.]+) (year|mon|day|hour|min|sec)", text)
        return _total(parts, -1 if text.endswith("ago") else 1)
    if text.startswith("P"):
        days, _, clock = text.partition("T")
        parts = [
            (amount, _ISO_UNITS[mark + unit])
            for mark, half in (("", days), ("T", clock))
            for amount, unit in re.findall(r"(-?[\d.]+)([A-Z])", half)
        ]
        return _total(parts, 1)
    if found := _STANDARD_INTERVAL.fullmatch(text):
        sign, years, months, day_sign, days, clock_sign, clock = found.groups("")
        usual = f"{sign}{years or 0} years {sign}{months or 0} mons {day_sign}{days or 0} days "
        return parse_interval(f"{usual}{clock_sign or day_sign}{clock or '0:00:00'}")
    return None


def _total(parts: list[tuple[str, str]], sign: int) -> Interval:
    months = microseconds = 0
    for amount, unit in parts:
        if unit == "sec":
            microseconds += round(float(amount) * 10**6)
        elif unit in _UNIT_SECONDS:
            microseconds += int(amount) * _UNIT_SECONDS[unit] * 10**6
        else:
            months += int(amount) * (12 if unit == "year" else 1)
    return Interval(sign * months, sign * microseconds)
