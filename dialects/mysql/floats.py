"""Four-byte floats with all their digits."""

from array import array
from collections.abc import Container
from dataclasses import replace

from dialects.results import Result

_IN_FULL = "float(m,d)"
"""The type of a four-byte float that printing has not rounded."""


def with_whole_floats(result: Result, places: Container[int]) -> Result:
    """The columns at `places` are four-byte floats that were read as doubles."""
    columns = tuple(
        column._replace(type=_IN_FULL) if n in places else column
        for n, column in enumerate(result.columns or ())
    )
    rows = [
        tuple(cell and _shortest(cell) if n in places else cell for n, cell in enumerate(row))
        for row in result.rows
    ]
    return replace(result, columns=columns, rows=rows)


def _shortest(value: float) -> float:
    """0.1, and not 0.10000000149."""
    rounded = (float(f"{value:.{digits}g}") for digits in range(6, 10))
    return next((each for each in rounded if array("f", [each])[0] == value), value)
