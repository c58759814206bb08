"""Finds which of a prediction's columns could stand for the gold's."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

from dialects.values import Row

_MOST_STEPS = 2000
"""Columns that fit one by one and yet not together are rare; a search past this gives up."""


def pick(rows: Sequence[Row], positions: Sequence[int]) -> list[Row]:
    return [tuple(row[position] for position in positions) for row in rows]


def arrangements(
    gold: Sequence[Row], pred: Sequence[Row], same: Callable[[list[Row], list[Row]], bool]
) -> Iterator[list[Row]]:
    """The prediction's rows under each choice and order of columns that makes them the `same`."""
    if not (gold and pred):
        return
    width, steps = len(gold[0]), 0
    columns = list(zip(*pred, strict=True))

    @cache
    def fits(wanted: int, offered: int) -> bool:
        return same(pick(gold, [wanted]), pick(pred, [offered]))

    def extend(chosen: list[int]) -> Iterator[list[Row]]:
        nonlocal steps
        if len(chosen) == width:
            yield pick(pred, chosen)
            return
        tried: list[Row] = []
        for offered in sorted(range(len(columns)), key=lambda n: n != len(chosen)):
            if offered in chosen or columns[offered] in tried or not fits(len(chosen), offered):
                continue
            tried.append(columns[offered])
            steps += 1
            longer = [*chosen, offered]
            if steps > _MOST_STEPS + width:
                return
            if not chosen or same(pick(gold, range(len(longer))), pick(pred, longer)):
                yield from extend(longer)

    yield from extend([])
