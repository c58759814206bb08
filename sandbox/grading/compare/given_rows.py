"""A gold that is given as rows of JSON, which has no decimals or times."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from dialects.base import Dialect
from dialects.values import Json, Row, to_json
from sandbox.grading.compare.judgement import Judgement
from sandbox.grading.compare.texts import read_time

_NUMBER = re.compile(
    r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,3})?|inf|infinity|nan)", re.I | re.A
)
_LONGEST_NUMBER = 1000
_BOOLEANS = {"true": True, "false": False}


def compare_given(
    given: Sequence[Row],
    pred: Sequence[Row],
    compare: Callable[[list[Row]], Judgement],
    *,
    by_position: bool,
) -> Judgement:
    """Calls `compare` with the rows in the answer's types. What is missing is shown as given."""
    rows = typed_like(given, pred, by_position=by_position)
    found = compare(rows)
    as_given = dict(zip(map(id, rows), given, strict=True)) if found.missing else {}
    return replace(found, missing=[as_given.get(id(row), row) for row in found.missing])


def typed_like(given: Sequence[Row], pred: Sequence[Row], *, by_position: bool) -> list[Row]:
    """Unless `by_position`, each column takes the types of the answer's column that fits best."""
    if not (given and pred):
        return list(given)
    offered = [_Column(cells) for cells in zip(*pred, strict=True)]
    typed: list[Sequence[Any]] = []
    for position, cells in enumerate(zip(*given, strict=True)):
        own = offered[position : position + 1]
        columns = own if by_position else [*own, *offered]
        best = max(columns, key=lambda column: column.fit(cells)) if columns[1:] else None
        typed.append([*map((best or columns[0]).read, cells)] if columns else cells)
    return list(zip(*typed, strict=True))


class _Column:
    """One of the answer's."""

    def __init__(self, cells: Sequence[Any]) -> None:
        self._by_spelling = {_spelling(cell): cell for cell in cells}
        self._examples = {type(cell): cell for cell in cells if cell is not None}
        self._by_spelling |= {cell: cell for cell in cells if isinstance(cell, str)}

    def read(self, cell: Any) -> Any:
        if cell is None:
            return None
        if (spelling := _spelling(cell)) in self._by_spelling:
            return self._by_spelling[spelling]
        readings = (_read_as(like, cell) for like in self._examples.values())
        return next((each for each in readings if each is not cell), cell)

    def fit(self, cells: Sequence[Any]) -> tuple[int, int]:
        """How many of them it holds, and how many it has the type of."""
        read = list(map(self.read, cells))
        held = sum(_spelling(cell) in self._by_spelling for cell in read)
        return held, sum(type(cell) in self._examples or type(cell) is Decimal for cell in read)


def _spelling(cell: Any) -> object:
    """As the API writes it."""
    if isinstance(cell, str):
        return cell
    written = to_json(cell, Dialect.float_names)
    return written if isinstance(written, str) else (repr(written),)


def _read_as(like: Any, cell: Any) -> Any:
    """The same object, if it is no value of that type."""
    if isinstance(like, Json):
        return Json(cell if isinstance(cell, str) and _is_json(cell) else json.dumps(cell))
    if isinstance(like, list) and isinstance(cell, list):
        return list(map(_Column(like).read, cell))
    if not isinstance(cell, str):
        return cell
    if isinstance(like, bool):
        return _BOOLEANS.get(cell.lower(), cell)
    if isinstance(like, int | float | Decimal):
        if len(cell) > _LONGEST_NUMBER or not _NUMBER.fullmatch(cell):
            return cell
        return float(cell) if isinstance(like, float) else Decimal(cell)
    if isinstance(like, UUID):
        with suppress(ValueError):
            return UUID(cell)
    return read_time(like, cell) if isinstance(like, date | time) else cell


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True
