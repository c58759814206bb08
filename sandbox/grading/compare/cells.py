"""When two cells are equal under the `strict` rules."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum, auto
from functools import partial
from itertools import tee
from operator import itemgetter, ne, sub
from typing import Any

from dialects.values import Json, Row
from sandbox.grading.task import Options


class FourBytes(float):
    """A float from a column that the engine holds in four bytes."""

    __slots__ = ()


class SixDigits(FourBytes):
    """One that the engine has also rounded to six digits, to print it."""

    __slots__ = ()


Number = int | float | Decimal
NARROW = frozenset({FourBytes, SixDigits})
NUMBERS = frozenset({int, float, Decimal, *NARROW})

_NESTED = frozenset({list, tuple, dict, Json})
_ROUNDING = 1e-12
_NOISE = 1e-6
"""What four-byte floats add, even to a sum that is given in eight."""
_PRINTING = 5e-6
"""The most that rounding to six digits changes."""
_VISIBLE = 1e-4
"""Numbers this far apart differ at any size, unless their type cannot tell them apart."""


class _Mark(Enum):
    """Stands for a value that Python's own equality gets wrong."""

    TRUE = auto()
    FALSE = auto()
    NAN = auto()
    LIST = auto()
    MAP = auto()


@dataclass(frozen=True, slots=True)
class _Document:
    """JSON, whose numbers are exact."""

    value: Any


@dataclass(frozen=True)
class Tolerance:
    """When two unequal numbers match. Either limit, if given, replaces the default rule."""

    relative: float | None = None
    absolute: float | None = None

    @classmethod
    def of(cls, options: Options) -> "Tolerance":
        return cls(options.rel_tol, options.abs_tol)

    @property
    def is_default(self) -> bool:
        return self.relative is None and self.absolute is None

    def close(self, gold: Number, pred: Number) -> bool:
        if isinstance(gold, float) or isinstance(pred, float):
            return self._close_floats(gold, pred)
        a, b = Decimal(gold), Decimal(pred)
        if not (a.is_finite() and b.is_finite()) or (_is_integer(a) and _is_integer(b)):
            return False
        gap, size = abs(a - b), max(abs(a), abs(b))
        if self.is_default:
            return gap <= Decimal(repr(_ROUNDING)) * size and gap < Decimal(repr(_VISIBLE))
        return gap <= max(
            Decimal(repr(self.relative or 0)) * size, Decimal(repr(self.absolute or 0))
        )

    def _close_floats(self, gold: Number, pred: Number) -> bool:
        x, y = as_float(gold), as_float(pred)
        if not (math.isfinite(x) and math.isfinite(y)):
            return False
        gap, size = abs(x - y), max(abs(x), abs(y))
        if not self.is_default:
            return gap <= max((self.relative or 0) * size, self.absolute or 0)
        if not (gold and pred):
            return gap < _ROUNDING and isinstance(gold or pred, float)
        if (type(gold) is SixDigits and _prints_as(y, x)) or (
            type(pred) is SixDigits and _prints_as(x, y)
        ):
            return True
        is_narrow = type(gold) in NARROW or type(pred) in NARROW
        return gap <= _ROUNDING * size or (gap <= _NOISE * size and (is_narrow or gap < _VISIBLE))

    def reach(self, value: float, *, narrow: bool = False) -> float:
        """No number further from `value` than this is close to it."""
        size = abs(value)
        if self.is_default:
            noise = _PRINTING * size if narrow else min(_NOISE * size, _VISIBLE)
            return 1.001 * max(_ROUNDING * size, noise, _ROUNDING)
        relative = max(self.relative or 0, 1e-15)
        if relative >= 0.5:
            return math.inf
        return 1.001 * max(self.absolute or 0, size * relative / (1 - relative))

    def equal_columns(self, gold: Row, pred: Row) -> bool:
        """As `equal`, and quicker for many cells of one type."""
        if gold == pred:
            return True
        if self.is_default and {*map(type, gold), *map(type, pred)} == {float}:
            if all(map(partial(math.isclose, rel_tol=_ROUNDING), gold, pred)):
                return True
            are_near = max(map(abs, map(sub, gold, pred))) < _VISIBLE
            if are_near and all(map(partial(math.isclose, rel_tol=_NOISE), gold, pred)):
                return True
        return self.equal(gold, pred)

    def equal(self, gold: Row, pred: Row) -> bool:
        """For rows from `normalize`."""
        for a, b in zip(gold, pred, strict=True):
            if a == b:
                continue
            if type(a) in NUMBERS and type(b) in NUMBERS:
                if not self.close(a, b):
                    return False
            elif not (type(a) is type(b) is tuple and len(a) == len(b) and self.equal(a, b)):
                return False
        return True


@dataclass(frozen=True)
class Normalized:
    """Rows that can be hashed, and that are equal if Python says so."""

    gold: Sequence[Row]
    pred: Sequence[Row]
    inexact: tuple[int, ...]
    """The columns in which rows may also be equal by tolerance."""
    narrow: bool = False
    """Whether some of them may hold four-byte floats."""


def normalize(gold: Sequence[Row], pred: Sequence[Row]) -> Normalized:
    width = len(gold[0]) if gold else len(pred[0]) if pred else 0
    awkward, inexact, narrow = [], [], False
    for position in range(width):
        cell = itemgetter(position)
        kinds = {*map(type, map(cell, gold)), *map(type, map(cell, pred))}
        has_fractions = not kinds.isdisjoint((float, Decimal, *NARROW))
        narrow = narrow or not kinds.isdisjoint(NARROW) or list in kinds
        if has_fractions or not kinds.isdisjoint((list, tuple, dict)):
            inexact.append(position)
        if (
            not kinds.isdisjoint(_NESTED)
            or (bool in kinds and not kinds.isdisjoint(NUMBERS))
            or (has_fractions and any(has_nan(map(cell, rows)) for rows in (gold, pred)))
        ):
            awkward.append(position)
    if awkward:
        gold, pred = ([_freeze_at(awkward, row) for row in rows] for rows in (gold, pred))
    return Normalized(gold, pred, tuple(inexact), narrow)


def frozen(row: Row) -> Row:
    """The row in a form that can be hashed."""
    return tuple(map(_freeze, row))


def as_four_bytes(cell: Any) -> Any:
    if isinstance(cell, list):
        return list(map(as_four_bytes, cell))
    return FourBytes(cell) if type(cell) is float else cell


def as_six_digits(cell: Any) -> Any:
    return SixDigits(cell) if type(cell) is float else cell


def _prints_as(value: float, printed: float) -> bool:
    return float(f"{value:.6g}") == printed


def numbers_in(cell: Any) -> Iterator[Number]:
    if type(cell) in NUMBERS:
        yield cell
    elif type(cell) is tuple:
        for item in cell:
            yield from numbers_in(item)


def as_float(number: Number) -> float:
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def has_nan(cells: Iterable[Any]) -> bool:
    return any(map(ne, *tee(cells)))


def _is_integer(number: Decimal) -> bool:
    """Written with no fraction, as the SUM of integers is."""
    exponent = number.as_tuple().exponent
    return isinstance(exponent, int) and exponent >= 0


def _freeze_at(positions: Sequence[int], row: Row) -> Row:
    cells = list(row)
    for position in positions:
        cells[position] = _freeze(cells[position])
    return tuple(cells)


def _freeze(cell: Any) -> Any:
    match cell:
        case bool():
            return _Mark.TRUE if cell else _Mark.FALSE
        case float() | Decimal():
            return _Mark.NAN if cell != cell else cell
        case list() | tuple():
            return (_Mark.LIST, *map(_freeze, cell))
        case dict():
            pairs = sorted(cell.items(), key=lambda pair: repr(pair[0]))
            return (_Mark.MAP, *((_freeze(key), _freeze(item)) for key, item in pairs))
        case Json():
            try:
                return _Document(_freeze(cell.parse()))
            except (ValueError, ArithmeticError, RecursionError):
                return _Document(cell.text)
    return cell
