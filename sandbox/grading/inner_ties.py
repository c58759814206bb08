"""The other golds that a gold stands for, where a LIMIT inside it cuts through rows that tie.

Each is the gold with those ties broken one way. The engine runs it, so it is one that the gold
could have been.
"""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import combinations, count, groupby, islice, product

from dialects.analysis import Query, Variation
from dialects.cuts import Cut, cuts_in
from dialects.values import Row
from sandbox.copies.database import Database
from sandbox.copies.outcome import Script
from sandbox.grading.compare.ordering import Window
from sandbox.grading.ties import GoldOrder

_MOST_TRIED = 64
_MOST_LISTED = 5000
"""Many of the ways to choose among equal rows give the same rows."""

Statements = tuple[str, ...]


def other_choices(
    database: Database, gold: Script, hints: Callable[[], Iterable[Row]]
) -> Iterator[Statements]:
    """Those that keep rows with cells of the `hints` come first. Warns if some are left untried."""
    own = tuple(database.statements(gold.items))
    # Counted from the end, a cut keeps its number when those before it are rewritten.
    places = [
        (index, -from_end)
        for index, sql in enumerate(own)
        for from_end in range(len(cuts_in(Query.of(sql, database.dialect))), 0, -1)
    ]
    cells = cache(lambda: {str(cell) for row in hints() for cell in row})

    def likeness(row: Row) -> int:
        return sum(str(cell) in cells() for cell in row)

    turn, tried = count(), 0
    waiting = [(0, next(turn), 0, own)]
    while waiting and tried < _MOST_TRIED:
        rank, _, done, statements = heapq.heappop(waiting)
        if done == len(places):
            tried += 1
            if statements != own:
                yield statements
            continue
        index, number = places[done]
        cuts = cuts_in(Query.of(statements[index], database.dialect))
        earlier = gold._replace(items=statements[:index])
        ways = _ways(database, earlier, cuts[number], likeness) if -number <= len(cuts) else ()
        for place, sql in enumerate([*islice(ways, _MOST_TRIED + 1)] or [statements[index]]):
            edited = (*statements[:index], sql, *statements[index + 1 :])
            # The later turn goes first, so that one choice is finished before the next is begun.
            heapq.heappush(waiting, (rank + place, -next(turn), done + 1, edited))
    if waiting:
        database.notes.warn("ties_unknown")


def _ways(
    database: Database, earlier: Script, cut: Cut, likeness: Callable[[Row], int]
) -> Iterator[str]:
    """The statement, for each way to break the ties of one cut. None if it cuts no tie."""
    sql = cut.with_clause + cut.query.sql
    if Variation.CHANCE in database.volatility.of([sql]) and not _repeats(database, earlier, sql):
        return
    alone = database.run(earlier._replace(items=(*earlier.items, sql)))
    has_rows = not alone.error and alone.statement == len(earlier.items)
    query = Query.of(sql, database.dialect)
    window = GoldOrder(database, alone).window_of(query, alone.result) if has_rows else None
    if window is None:  # It needs the query around it.
        yield from upwards_and_downwards(cut)
    elif window.cuts_a_tie():
        columns = [column.name for column in alone.result.columns or ()]
        for offsets in choices(window, likeness):
            if rows_sql := rows_at(cut.query, window.keys, offsets):
                yield cut.keeping(rows_sql, columns)


def _repeats(database: Database, earlier: Script, sql: str) -> bool:
    script = earlier._replace(items=(*earlier.items, sql))
    first = database.run(script).result.rows
    return all(database.run(script, anew=True).result.rows == first for _ in range(3))


def upwards_and_downwards(cut: Cut) -> Iterator[str]:
    query, sorting = cut.query, cut.query.sorting
    if cut.is_of_a_write or not sorting or sorting.kept is None or sorting.offset is None:
        return
    yield cut.keeping(query.sql)
    for way in ("", query.dialect.reversed_sort):
        keys = [f"{n + 1} {way}" for n in range(query.width or 1)]
        if sql := query.sorted_further(keys, sorting.kept, sorting.offset):
            yield cut.keeping(sql)


def choices(window: Window, likeness: Callable[[Row], int]) -> Iterator[list[int]]:
    """The places of the rows that the cut may keep."""
    rows, each_tie = window.order.rows, []
    for low, high in window.order.ties():
        if (kept := min(high, window.end) - max(low, window.start)) > 0:
            best_first = sorted(range(low, high), key=lambda place: -likeness(rows[place]))
            ways: dict[tuple[str, ...], tuple[int, ...]] = {}
            for places in islice(combinations(best_first, kept), _MOST_LISTED // kept + 1):
                ways.setdefault(tuple(sorted(repr(rows[place]) for place in places)), places)
            each_tie.append(ways.values())
    for chosen in product(*each_tie):
        yield sorted(place for places in chosen for place in places)


def rows_at(query: Query, keys: Sequence[str], places: Sequence[int]) -> str | None:
    runs = [[*run] for _, run in groupby(enumerate(places), lambda pair: pair[1] - pair[0])]
    pieces = [query.sorted_further(keys, len(run), run[0][1]) for run in runs]
    if len(pieces) == 1 or None in pieces:
        return None if None in pieces else pieces[0]
    return " UNION ALL ".join(f"SELECT * FROM ({piece}) tied" for piece in pieces)
