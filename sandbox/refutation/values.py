"""Values for a column: the constants that it is compared with, their neighbours, and new ones."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cached_property
from math import floor
from typing import Any
from uuid import UUID

from sqlglot import exp

from dialects.values import Row
from sandbox.refutation.tables import MANY, SourceTable

_NUMBER = re.compile(r"-?\d{1,15}(\.\d{1,15})?")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d(?:([ T])\d\d:\d\d(:\d\d)?)?")
_START_OF_A_DATE = re.compile(r"(\d{4})(?:-(\d\d))?-?%?")
_SIZE = re.compile(r"\(\s*(\d+)\s*(?:,\s*(\d+))?")
_PATTERNS = (exp.Like, exp.ILike)
_FIRST_DAY = datetime(2024, 3, 1)
_DAY, _SECOND = timedelta(days=1), timedelta(seconds=1)


def invented_rows(table: SourceTable, given: Mapping[int, Sequence[Any]]) -> list[Row]:
    """For a table that has none. `given` has the values that some columns must take."""

    def cell(column: int, n: int) -> Any:
        if column in given:
            return given[column][n % len(given[column])]
        moment = _FIRST_DAY + n * _DAY
        by_family = {
            "integer": n + 1,
            "decimal": Decimal(n + 1),
            "boolean": n % 2 == 0,
            "timestamp": moment,
            "date": moment.date(),
            "time": time(9 + n),
            "uuid": UUID(int=n + 1),
            "text": "abc"[n],
            "any": "abc"[n],
        }
        return by_family.get(table.families[column])

    return [tuple(cell(column, n) for column in range(len(table.names))) for n in range(3)]


class Domain:
    """What a column may hold, by its declared type and by the form of what it holds now."""

    def __init__(self, table: SourceTable, column: int) -> None:
        self.own = table.values(column)
        self._family = table.families[column]
        self._present = [value for value in self.own if value is not None]
        self._example = self._present[0] if self._present else None
        size = _SIZE.search(table.table.columns[column].type)
        self._length = int(size[1]) if size else None
        self._scale = int(size[2] or 0) if size else None
        repeats = len(table.rows) >= max(MANY, 3 * len(self.own))
        self._is_list_of_codes = repeats and len(self.own) <= MANY

    def around(self, constant: str, comparison: exp.Expr, *, of_gold: bool) -> list[Any]:
        """The constant and its neighbours, as far as the column can hold them."""
        example = self._example
        if isinstance(example, bool) or self._family == "boolean":
            return [] if isinstance(example, str) else [True, False]
        if isinstance(example, date) or (isinstance(example, str) and _MOMENT.match(example)):
            return [self._in_own_form(moment) for moment in _moments(constant)]
        if isinstance(example, str) or (example is None and self._family == "text"):
            # An answer that allows for another spelling of a code is not wrong for that.
            is_open = of_gold or not self._is_list_of_codes
            found = list(self._texts(constant, comparison))
            if not of_gold or isinstance(comparison, _PATTERNS):
                found = [t for t in found if not self._is_in_another_case(t)]
            return [t for t in found if self._fits(t) and (is_open or t in self._present)]
        if self._family in ("integer", "decimal", "any") and _NUMBER.fullmatch(constant):
            return self._numbers(Decimal(constant))
        return []

    def new(self, like: Any, n: int) -> Any:
        """The nth of a series of values in the same form. It may be `like` itself."""
        match like:
            case bool() | None:
                return like
            case int() | float() | Decimal():
                return like + n
            case date():
                with suppress(OverflowError):
                    return like + n * _DAY
            case UUID():
                return UUID(int=like.int ^ n)
            case str() if _MOMENT.match(like):
                moments = _moments(like[:10])
                return (moments[0] + n * _DAY).date().isoformat() + like[10:] if moments else like
            case str():
                stem = like.rstrip("0123456789")
                digits = like[len(stem) :][:18]
                text = stem + str(int(digits or 0) + n).zfill(len(digits))
                return text if self._fits(text) else like
        return like

    def _is_in_another_case(self, text: str) -> bool:
        """Than the column has it in."""
        return str(text).casefold() in self._folded and text not in self._present

    @cached_property
    def _folded(self) -> set[str]:
        return {str(value).casefold() for value in self._present}

    def _fits(self, text: str) -> bool:
        return self._length is None or len(text) <= self._length

    def _texts(self, constant: str, comparison: exp.Expr) -> Iterator[str]:
        if not isinstance(comparison.this, exp.Column) and not isinstance(
            comparison.args.get("expression"), exp.Column
        ):  # Inside a function, the constant is no value of the column.
            yield from (t for t in self._present if str(t).lower() == constant.lower())
        elif isinstance(comparison, _PATTERNS):
            yield from (constant.replace("%", filler).replace("_", "x") for filler in ("", "x"))
        else:
            yield constant
            if self._present == [constant]:
                yield "x" * min(len(constant) + 1, self._length or 3)

    def _numbers(self, number: Decimal) -> list[Any]:
        kinds = set(map(type, self._present))
        if self._family == "integer" or self._scale == 0 or (self._family, kinds) == ("any", {int}):
            found: list[Any] = [floor(number) + step for step in (0, 1, -1)]
        else:
            unit = Decimal(1).scaleb(-min(2, self._scale or 2))
            near = [number + step for step in (0, 1, -1, unit, -unit)]
            near = [round(each, min(self._scale, 10)) for each in near] if self._scale else near
            found = near if Decimal in kinds else list(map(float, near))
        if self._family == "decimal" and self._length:
            found = [n for n in found if abs(n) < 10 ** (self._length - (self._scale or 0))]
        numbers = [each for each in self._present if isinstance(each, int | float | Decimal)]
        if len(self._present) == 2 and set(numbers) == {0, 1}:
            return [n for n in found if n in (0, 1)]
        has_negatives = number < 0 or any(each == each and each < 0 for each in numbers)
        return [n for n in found if n >= 0 or has_negatives]

    def _in_own_form(self, moment: datetime) -> Any:
        example = self._example
        if isinstance(example, datetime):
            return moment.replace(tzinfo=example.tzinfo)
        if isinstance(example, date):
            return moment.date()
        form = _MOMENT.match(str(example))
        assert form
        return moment.isoformat(form[1] or " ")[: form.end()] + str(example)[form.end() :]


def _moments(constant: str) -> list[datetime]:
    """A day or an instant and those next to it; or both ends of a year or a month."""
    with suppress(ValueError, OverflowError):
        if whole := _MOMENT.match(constant):
            moment = datetime.fromisoformat(whole[0])
            return [moment + step for step in (0 * _DAY, _DAY, -_DAY, _DAY / 2, -_SECOND, _SECOND)]
        if part := _START_OF_A_DATE.fullmatch(constant):
            start = datetime(int(part[1]), int(part[2] or 1), 1)
            end = (start + (32 if part[2] else 367) * _DAY).replace(day=1)
            return [start, start - _SECOND, start + (end - start) / 2, end - _DAY / 2, end]
    return []
