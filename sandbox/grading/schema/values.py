"""Values to probe with: everyday ones of each type, and those around the constants in some SQL."""

import json
import random
import re
from calendar import monthrange
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import pairwise, product
from math import floor, prod
from operator import add, mul, sub, truediv
from typing import Any

from dialects.base import Dialect
from dialects.functions import names
from dialects.results import TableColumn
from dialects.scanning import Syntax
from dialects.tokens import pieces
from dialects.values import to_json

NULL = "NULL"
NUMERIC = ("integer", "decimal")

_MOST_CONSTANTS = 40
_MOST_KEYS = 5
_MOST_EDGES = 6
_MOST_AMOUNTS = 3
_MOST_SOLVED = 8
_LARGEST_SOLVED = 10**6
_LONGEST_TEXT = 300
_NUMBER = re.compile(r"-?\d{1,18}(\.\d{1,18})?")
_SPAN = re.compile(r"[-+]?(\d{1,4}) ([a-z]+)")
_HOURS = re.compile(r"(\d\d):(\d\d):(\d\d)")
_MONTH = re.compile(r"(\d{4})(?:-(0[1-9]|1[0-2]))?-?%?")
_UNDONE_BY: dict[str, Callable[[Decimal, Decimal], Decimal]] = {
    "*": truediv,
    "/": mul,
    "+": sub,
    "-": add,
}
_NEUTRALS = {"*": "1", "/": "1", "+": "0", "-": "0"}
_JOINTS = names("and or where on having when then else if from select set group order")
_FAMILIES = {
    "array": r"\[\]$",
    "text": r"char|text|clob|^enum|^set\(|string|^name",
    "interval": r"interval",
    "integer": r"^u?(tiny|small|medium|big|huge)?int|^year|^bit",
    "decimal": r"numeric|decimal|number|real|double|float|money",
    "boolean": r"bool",
    "timestamp": r"timestamp|datetime",
    "date": r"^date",
    "time": r"^time",
    "uuid": r"uuid",
    "json": r"json",
    "any": r"^(any|blob|)$",
}
_EVERYDAY: dict[str, Sequence[Any]] = {
    "integer": (1, 2, 0, 3, -1, 7, 10, 25, -12, 100),
    "decimal": tuple(map(Decimal, "1 2.5 0 0.01 -1 10 12.34 0.456 -7.75 100".split())),
    "text": ("ab", "", "Ann Lee", "XYZ", " a b ", "123", "a1", "ann@example.com", "a@b", " "),
    "boolean": (True, False),
    "time": ("09:30:00", "00:00:00", "12:00:00", "17:45:30", "23:59:59"),
    "interval": ("1 day", "0 seconds", "90 minutes", "-1 day", "14 months"),
    "uuid": tuple(f"00000000-0000-4000-8000-00000000000{n}" for n in range(1, 7)),
    "json": ('{"a": 1}', "{}", "[]", "[1, 2]", '"a"', "1", "null"),
    "array": ("{1}", "{}", "{1,2,3}", "{3,1,1}", "{a,b}", "{NULL}"),
}
_MOMENTS = ("2024-02-29 12:00", "2023-12-31 23:59:59", "2024-01-01", "1999-07-04 08:15")
_ATOM = re.compile(r"(\[\^?\]?(?:\[:\w+:\]|[^\]])*\]|\\.|[^()^$])([*+?]|\{\d+(?:,\d*)?\})?")
_CLASSES = {"\\d": "1", "\\w": "a", "\\s": " ", "\\S": "a", ".": "a"}


def family_of(type_name: str) -> str:
    lowered = type_name.lower()
    return next((name for name, sign in _FAMILIES.items() if re.search(sign, lowered)), "other")


def literal(value: Any) -> str | None:
    """None for what cannot be written alike on every engine."""
    if value is None:
        return NULL
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float | Decimal):
        return format(Decimal(str(value)), "f") if Decimal(value).is_finite() else None
    if isinstance(value, bytes | list | dict):
        return None
    text = str(value) if isinstance(value, datetime) else str(to_json(value, Dialect.float_names))
    is_plain = text.isprintable() and "\\" not in text and len(text) <= 4 * _LONGEST_TEXT
    return "'" + text.replace("'", "''") + "'" if is_plain else None


class Constants:
    """The numbers and strings in some SQL. The earlier texts' come first."""

    def __init__(self, texts: Iterable[str], syntax: Syntax, now: datetime | None = None) -> None:
        """`now` is the time of a pinned clock, which may stand in the SQL as a number."""
        self._today = datetime.combine(now.date() if now else date.today(), time())
        pinned = now and Decimal(f"{now.timestamp():.6f}")
        numbers, strings = [], []
        steps: list[tuple[str, Decimal]] = []
        for text in texts:
            previous = ""
            for piece in pieces(text, syntax):
                if piece.kind in ("number", "string") and _NUMBER.fullmatch(piece.value):
                    if (number := Decimal(piece.value)) == pinned:
                        continue
                    numbers += [number, -number] if previous == "-" else [number]
                    operator = "*" if text[piece.end : piece.end + 2].strip() == "*" else previous
                    steps += [(operator, number)] * (operator in _UNDONE_BY and number != 0)
                if piece.kind == "string" or (piece.kind == "name" and text[piece.start] == '"'):
                    strings.append(piece.value[:_LONGEST_TEXT])
                    if span := _SPAN.fullmatch(piece.value):
                        numbers.append(Decimal(span[1]))
                previous = piece.value if piece.value != "(" else previous
        self._numbers = list(dict.fromkeys(numbers))[:_MOST_CONSTANTS]
        self._strings = list(dict.fromkeys(strings))[:_MOST_CONSTANTS]
        self._solved = _solutions(self._numbers, list(dict.fromkeys(steps))[:_MOST_SOLVED])

    def values(self, type_name: str) -> list[str]:
        """As literals: first those around the constants, then the everyday ones."""
        family = family_of(type_name)
        kinds = ("integer", "text") if family in ("any", "other") else (family,)
        near = [value for kind in kinds for value in self._near(kind)]
        everyday = [value for kind in kinds for value in _EVERYDAY.get(kind, ())]
        return list(dict.fromkeys(filter(None, map(literal, [*near, *everyday]))))

    def edges(self, type_name: str) -> list[str]:
        """As literals, the few that are nearest to the constants."""
        return list(dict.fromkeys(filter(None, map(literal, self._near(family_of(type_name))))))[
            :_MOST_EDGES
        ]

    def amounts(self) -> list[Decimal]:
        """The first few that could be a rise, a fall or a factor."""
        return [each for each in self._numbers if each > 0 and each != 1][:_MOST_AMOUNTS]

    def counts(self, most: int) -> list[int]:
        """Those that could be a number of rows or elements, beyond the everyday ones."""
        return [int(each) for each in self._numbers if 1 < each <= most and each % 1 == 0]

    def _near(self, family: str) -> Iterator[Any]:
        if family == "integer":
            yield from (floor(number) + step for step in (0, 1, -1) for number in self._numbers)
            yield from (floor(number) + step for step in (0, 1, -1) for number in self._solved)
        elif family == "decimal":
            steps = map(Decimal, ("0", "0.01", "-0.01", "1", "-1", "0.0001", "-0.0001"))
            yield from (number + step for step in steps for number in self._numbers)
            yield from self._solved
        elif family == "text":
            yield from self._texts()
        elif family == "date":
            yield from (moment.date() for moment in self._moments())
        elif family == "timestamp":
            yield from self._moments()
        elif family == "json":
            yield from self._documents()
        elif family == "array":
            yield from self._strings
            sizes = (count + step for count in self.counts(_LONGEST_TEXT) for step in (0, 1, -1))
            yield from ("{" + ",".join("1" * size) + "}" for size in sizes)
        elif family != "boolean":
            yield from self._strings

    def _documents(self) -> Iterator[str]:
        """With each key alone, with all of them, and with all but one."""
        keys = list(dict.fromkeys(re.findall(r"\w+", " ".join(self._strings))))[:_MOST_KEYS]
        groups = [*([key] for key in keys), keys, *(set(keys) - {key} for key in keys)]
        values = [1, "a", *self._strings[:_MOST_KEYS], *self.counts(10**9)[:2]]
        for value in values:
            yield from (json.dumps(dict.fromkeys(sorted(group), value)) for group in groups)

    def _texts(self) -> Iterator[str]:
        yield from self._strings
        examples = [example for text in self._strings for example in _examples(text)]
        yield from examples
        for number in self._numbers:
            if 0 < number <= _LONGEST_TEXT:
                yield from (("abcdefg" * 50)[: int(number) + step] for step in (0, 1, -1))
                yield from ("a".center(int(number) + 1), "1" * int(number))
        for text in (*examples, *self._strings):
            yield from (text.swapcase(), text + "x", "x" + text, text[:-1], text[1:])
            yield text + text[-1:]

    def _moments(self) -> Iterator[datetime]:
        day, today = timedelta(1), self._today
        edges = [today]
        for text in self._strings:
            with suppress(ValueError):
                edges.append(datetime.fromisoformat(text).replace(tzinfo=None))
            with suppress(ValueError):
                edges += _moments_in(text, today)
        for number in (int(each) for each in self._numbers if 0 < each < 4000):
            edges += [today - number * day, today + number * day]
            if 1900 < number < 2200:
                edges += [datetime(number, 1, 1), datetime(number + 1, 1, 1)]
            elif number < 150:
                edges.append(today.replace(year=today.year - number, day=min(today.day, 28)))
        for step in (0 * day, day, -day, -timedelta(seconds=1), day / 2):
            yield from (edge + step for edge in edges if 1 < edge.year < 9999)
        yield from map(datetime.fromisoformat, _MOMENTS)
        yield from (datetime(2024, 3, 4, 10) + n * day for n in range(7))


def _solutions(numbers: Sequence[Decimal], steps: Sequence[tuple[str, Decimal]]) -> list[Decimal]:
    """Where arithmetic reaches a constant: 45 for `n * 2 < 90`."""
    found = (
        _UNDONE_BY[operator](number, operand)
        for operator, operand in steps
        for number in numbers
        if number and abs(number) != operand
    )
    modest = (round(each, 4) for each in found if abs(each) < _LARGEST_SOLVED)
    return [each for each in dict.fromkeys(modest) if each not in numbers][:_MOST_SOLVED]


def _moments_in(text: str, today: datetime) -> Iterator[datetime]:
    """The ends of a year or a month, or of a span of time from today."""
    if found := _MONTH.fullmatch(text):
        start = datetime(int(found[1]), int(found[2] or 1), 1)
        yield from (start, _months_after(start, 1 if found[2] else 12))
    elif found := _HOURS.fullmatch(text):
        yield today + timedelta(hours=int(found[1]), minutes=int(found[2]), seconds=int(found[3]))
    elif (found := _SPAN.fullmatch(text)) and found[2].startswith("mon"):
        yield from (_months_after(today, sign * int(found[1])) for sign in (-1, 1))


def _months_after(start: datetime, months: int) -> datetime:
    year, month = divmod(start.year * 12 + start.month - 1 + months, 12)
    return datetime(year, month + 1, min(start.day, monthrange(year, month + 1)[1]))


def type_in_use(column: TableColumn, texts: Sequence[str], held: Sequence[str] = ()) -> str:
    """A text column may stand for dates or JSON, as the literals it holds or the SQL on it show."""
    if family_of(column.type) not in ("text", "any"):
        return column.type
    for name, form in (("date", ""), ("timestamp", r" \d\d:\d\d:\d\d")):
        if held and all(re.fullmatch(rf"'\d{{4}}-\d\d-\d\d{form}'", each) for each in held):
            return name
    sql, own = " ".join(texts), rf"""(\w+\.)?["`]?\b{re.escape(column.name)}\b["`]?"""
    if re.search(rf"\bjson\w*\(\s*{own}|{own}\s*->", sql, re.I):
        return "json"
    readers = r"\b((date|datetime|julianday|unixepoch)\(|strftime\('[^']*',)"
    return "date" if not held and re.search(rf"{readers}\s*{own}", sql, re.I) else column.type


def conditions_in(sql: str, syntax: Syntax) -> Iterator[str]:
    """Its parts between ANDs, ORs and clauses, in which a column stands beside its constants."""
    start, in_between = 0, False
    for piece in pieces(sql, syntax):
        if piece.word in _JOINTS and not in_between:
            yield sql[start : piece.start]
            start = piece.end
        in_between = piece.word == "between" or (in_between and piece.word != "and")
    yield sql[start:]


def neutrals_in(sql: str, syntax: Syntax) -> list[str]:
    """For each operator between two terms, the operand that changes nothing: 1 for a product."""
    return [
        _NEUTRALS[piece.value]
        for before, piece in pairwise(pieces(sql, syntax))
        if piece.kind == "sign"
        and piece.value in _NEUTRALS
        and (before.kind != "sign" or before.value == ")")
    ]


def combinations(pools: Sequence[Sequence[str]], most: int) -> list[tuple[str, ...]]:
    """All of them if they are few; else a seeded sample that has each value, and equal values."""
    if prod(map(len, pools)) <= most:
        return list(product(*pools))
    chance, longest = random.Random(0), max(map(len, pools))
    found = [tuple(pool[n % len(pool)] for pool in pools) for n in range(longest)]
    found += [tuple(map(chance.choice, pools)) for _ in range(most)]
    return list(dict.fromkeys(found))[: max(most, longest)]


def nearest_first(pools: Sequence[Sequence[str]], most: int) -> list[tuple[str, ...]]:
    """Combinations, beginning with those of each pool's earliest values."""
    found: dict[tuple[str, ...], None] = {}
    for depth in range(1, max(map(len, pools)) + 1):
        found |= dict.fromkeys(combinations([pool[:depth] for pool in pools], most))
    return list(found)[:most]


def _examples(pattern: str) -> Iterator[str]:
    """Texts that are likely to match it, read as a LIKE pattern and as a regular expression."""
    if re.search(r"[%_]", pattern):
        yield from (pattern.replace("%", filler).replace("_", "c") for filler in ("ab", ""))
    if re.search(r"[\^$\[*+]", pattern):
        for option in pattern.replace("\\\\", "\\").split("|")[:4]:
            yield "".join(_one(atom) * _times(count) for atom, count in _ATOM.findall(option))


def _one(atom: str) -> str:
    if not atom.startswith("["):
        return _CLASSES.get(atom, atom[-1])
    if atom.startswith("[^"):
        return next((each for each in "k7-" if each not in atom), "k")
    named = {"[[:d": "1", "[[:u": "A", "[[:s": " ", "[[:a": "a", "[[:l": "a"}
    return named.get(atom[:4]) or _CLASSES.get(atom[1:3], atom[1:2])


def _times(count: str) -> int:
    return min(int(count[1:-1].partition(",")[0]), _LONGEST_TEXT) if count[:1] == "{" else 1
