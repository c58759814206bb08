"""Lets a view keep other rows of a tie than the gold's, at a LIMIT in a subquery or a CTE.

Where the two views differ, the engine runs the gold's query with that tie broken in other ways.
"""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import islice, tee

from dialects.analysis import Query
from dialects.cuts import Cut, cuts_in
from dialects.objects import CatalogObject
from dialects.results import Result
from dialects.values import Row
from sandbox.grading import inner_ties
from sandbox.grading.compare.changes import row_difference
from sandbox.grading.compare.ordering import Window, ordering_between
from sandbox.grading.schema.findings import Doubt
from sandbox.grading.schema.probing import Probe, Prober, Role, Seen, is_known
from sandbox.grading.schema.schema import Schema

ROWS_PAST_A_CUT = 1000

_WAYS_A_ROUND = (1, 7, 56)
"""The likeliest comes first, and is nearly always the answer's."""


def query_of(view: CatalogObject, gold: Schema) -> Query:
    return Query.of(view.text("query").strip().rstrip(";"), gold.dialect)


def both_ways(query: Query, width: int, count: int | None, offset: int) -> list[str]:
    """The query with its ties broken upwards and downwards, if it can be edited so."""
    downwards = [f"{key} {query.dialect.reversed_sort}" for key in _positions(width)]
    up, down = (query.sorted_further(by, count, offset) for by in (_positions(width), downwards))
    return [up, down] if up and down else []


def beyond_ties(
    found: str, probes: Sequence[Probe], doubt: Doubt, gold: Schema, prober: Prober
) -> str | None:
    """A difference that no tie explains. Each probe with a label ends by reading the view."""
    [wanted], [given] = doubt.gold, doubt.pred
    if not (cuts := cuts_in(query_of(wanted, gold))):
        return found
    golds = prober.on_gold(probes)
    preds = prober.run("pred", [probe.pred or probe.gold for probe in probes[: len(golds)]])
    if len(preds) < len(golds):
        return found
    differing = [
        (probe, how)
        for probe, one, other in zip(probes, golds, preds, strict=False)
        if is_known(one) and (how := prober.difference(probe, one, other))
    ]
    # The first probe is on the rows as they are, and the others have the seeds too.
    seeds = [probe for probe in probes if not probe.label]
    first = [each for each in differing if each[0] is probes[0]]
    later = differing[len(first) :]
    hints = [given.usage[-1], *map(_alone, cuts_in(query_of(given, gold)))]
    # One goes ahead of the rest, since it is enough to find out most wrong answers.
    for start, some in ((seeds[:0], first), (seeds, later[:1]), (seeds, later[1:])):
        ties = _Ties(start, [probe for probe, _ in some], prober)
        if some and (left := ties.unexplained(cuts, wanted.usage[-1], hints)):
            probe, how = some[left[0]]
            return f"{probe.label or 'on new rows'}, {how}"
    return None if differing else found


class _Ties:
    def __init__(self, seeds: Sequence[Probe], probes: Sequence[Probe], prober: Prober) -> None:
        self._seeds, self._probes, self._prober = seeds, probes, prober

    def unexplained(self, cuts: Sequence[Cut], read: str, hints: Sequence[str]) -> list[int]:
        """Places of probes. `hints` read the answer's view, then the rows that its cuts keep."""
        given = [self._after_each("pred", [[sql]] * len(self._probes)) for sql in hints]
        if failed := [n for n, each in enumerate(given[0]) if not each]:
            return failed
        rows = [
            [row for each in seen for r in each for row in r.rows]
            for seen in zip(*given, strict=True)
        ]
        ways = list(zip(*(self._ways(cut, rows) for cut in cuts), strict=True))
        tolerance, left = self._prober.tolerance, list(range(len(self._probes)))
        for count in _WAYS_A_ROUND:
            scripts = [
                [read, *(sql for each in ways[n] for sql in islice(each, count))] for n in left
            ]
            some = _Ties(self._seeds, [self._probes[n] for n in left], self._prober)
            left = [
                n
                for n, golds in zip(left, some._after_each("gold", scripts), strict=True)
                if all(row_difference("", e.rows, given[0][n][0].rows, tolerance) for e in golds)
            ]
            if not left:
                break
        return left

    def _ways(self, cut: Cut, hints: Sequence[Sequence[Row]]) -> list[Iterator[str]]:
        """For each probe, the view's query with the cut's ties broken in several ways."""
        query, count = Query.of(_alone(cut), cut.query.dialect), len(self._probes)
        [alone] = self._prober.run("gold", [[query.sql]]) or [[]]
        if not (isinstance(alone, list) and alone):  # It needs the query around it.
            return list(tee(inner_ties.upwards_and_downwards(cut), count))
        sorting, columns = query.sorting, [each.name for each in alone[0].columns or ()]
        if not (sorting and sorting.kept) or sorting.offset is None:
            return [iter(())] * count
        start, end = sorting.offset, sorting.offset + sorting.kept
        sorts = both_ways(query, len(columns), end + ROWS_PAST_A_CUT, 0)
        rows_at = cache(partial(inner_ties.rows_at, cut.query, _positions(len(columns))))

        def ways(seen: list[Result], rows: Sequence[Row]) -> Iterator[str]:
            order = ordering_between(seen[0].rows, seen[1].rows) if seen else None
            window = order and Window(order, start, min(end, len(order.rows)))
            if window and window.cuts_a_tie():
                likeness = partial(_likeness, {str(cell) for row in rows for cell in row})
                for places in inner_ties.choices(window, likeness):
                    if sql := rows_at(tuple(places)):
                        yield cut.keeping(sql, columns)

        return list(map(ways, self._after_each("gold", [sorts] * count), hints))

    def _after_each(self, role: Role, queries: Sequence[Sequence[str]]) -> list[list[Result]]:
        """What each probe's queries give after its writes. Nothing, if that is not known."""
        scripts = [[*p.gold[:-1], *more] for p, more in zip(self._probes, queries, strict=True)]
        seen: list[Seen] = self._prober.run(role, [*(each.gold for each in self._seeds), *scripts])
        seen = seen[len(self._seeds) :] + [[]] * len(scripts)
        return [
            each[len(each) - len(more) :] if isinstance(each, list) and is_known(each) else []
            for each, more in zip(seen, queries, strict=False)
        ]


def _alone(cut: Cut) -> str:
    return cut.with_clause + cut.query.sql


def _positions(width: int) -> list[str]:
    return [str(n + 1) for n in range(width)]


def _likeness(cells: set[str], row: Row) -> int:
    return sum(str(cell) in cells for cell in row)
