"""Reads a gold's text as the dates and times that its engine has no type for."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, time
from functools import partial
from typing import Any

from dialects.results import Result, converted


def dates_from_text(gold: Result, pred: Result) -> Result:
    """In the columns where the prediction has such values."""
    if not (gold.rows and pred.rows):
        return gold
    readers: dict[int, Callable[[Any], Any]] = {}
    for position in range(min(len(gold.rows[0]), len(pred.rows[0]))):
        like = next((row[position] for row in pred.rows if row[position] is not None), None)
        if isinstance(like, date | time):
            readers[position] = partial(read_time, like)
    return replace(gold, rows=converted(gold.rows, readers))


def read_time(like: date | time, cell: Any) -> Any:
    """Text that is not such a value, or says more than one can hold, stays text."""
    with suppress(TypeError, ValueError):
        if isinstance(like, time):
            return time.fromisoformat(cell) if ":" in cell else cell
        moment = datetime.fromisoformat(cell) if cell[4:5] == "-" else None
        if moment and isinstance(like, datetime):
            # SQLite's times are in UTC unless they say otherwise.
            is_bare = like.tzinfo and not moment.tzinfo
            return datetime.fromisoformat(f"{moment.isoformat()}Z") if is_bare else moment
        if moment and moment.timetz() == time():
            return moment.date()
    return cell
