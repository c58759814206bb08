"""When two cells are equal under the `strict` rules."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum, auto
from functools import partial
from itertools import tee
from operator import itemgetter, ne
from typing import Any

from dialects.values import Json, Row

Number = int | float | Decimal
NUMBERS = frozenset({int, float, Decimal})

_NESTED = frozenset({list, tuple, dict, Json})
_BINARY_FLOAT = 1e-6
_EXACT_TYPES = 1e-12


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
    relative: float | None = None
    absolute: float = 0

    def close(self, gold: Number, pred: Number) -> bool:
        if type(gold) is float or type(pred) is float:
            relative = _BINARY_FLOAT if self.relative is None else self.relative
            x, y = as_float(gold), as_float(pred)
            finite = math.isfinite(x) and math.isfinite(y)
            return finite and math.isclose(x, y, rel_tol=relative, abs_tol=self.absolute)
        a, b = Decimal(gold), Decimal(pred)
        if not (a.is_finite() and b.is_finite()) or (_is_integer(a) and _is_integer(b)):
            return False
        share = Decimal(repr(_EXACT_TYPES if self.relative is None else self.relative))
        return abs(a - b) <= max(share * max(abs(a), abs(b)), Decimal(repr(self.absolute)))

    def reach(self, value: float) -> float:
        """No number further from `value` than this is close to it."""
        relative = max(_BINARY_FLOAT if self.relative is None else self.relative, 1e-15)
        if relative >= 0.5:
            return math.inf
        return 1.001 * max(self.absolute, abs(value) * relative / (1 - relative))

    def equal_columns(self, gold: Row, pred: Row) -> bool:
        """As `equal`, and quicker for many cells of one type."""
        if gold == pred:
            return True
        if {*map(type, gold), *map(type, pred)} != {float}:
            return self.equal(gold, pred)
        relative = _BINARY_FLOAT if self.relative is None else self.relative
        return all(map(partial(math.isclose, rel_tol=relative, abs_tol=self.absolute), gold, pred))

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


def normalize(gold: Sequence[Row], pred: Sequence[Row]) -> Normalized:
    width = len(gold[0]) if gold else len(pred[0]) if pred else 0
    awkward, inexact = [], []
    for position in range(width):
        cell = itemgetter(position)
        kinds = {*map(type, map(cell, gold)), *map(type, map(cell, pred))}
        has_fractions = float in kinds or Decimal in kinds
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
    return Normalized(gold, pred, tuple(inexact))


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
