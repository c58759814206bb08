"""Holds the calls of a function that sorts its rows to that order. Rows that tie may swap.

To find the ties, each probe makes the gold's function anew, sorted further one way and the other.
"""

import re

from dialects.analysis import Query
from dialects.objects import CatalogObject
from dialects.results import Result
from sandbox.grading.compare.changes import row_difference
from sandbox.grading.compare.ordering import Window, ordering_between
from sandbox.grading.schema.probing import OtherOrder, Probe, Prober, is_known
from sandbox.grading.schema.schema import Schema

_ONE_QUERY = re.compile(r"(?is)\s*(?:begin\s+return\s+query\s)?([^;]*)(?:;\s*end)?[;\s]*")
_MOST_ROWS = 2000
_CALLS_TRIED = 3


def in_the_golds_order(
    calls: list[Probe], routine: CatalogObject, gold: Schema, prober: Prober
) -> list[Probe]:
    """There are none unless the routine's body is one query with an ORDER BY."""
    body = _ONE_QUERY.fullmatch(routine.text("body"))
    if not (body and routine.text("result").startswith(("SETOF", "TABLE"))):
        return []
    query = Query.of(body[1].strip(), gold.dialect)
    sorting = query.sorting
    if (
        not (sorting and sorting.keys and sorting.offset == 0)
        or query.sql not in routine.definition
    ):
        return []
    samples = [each for each in calls if each.label][:_CALLS_TRIED]
    seen = prober.on_gold(samples)
    works = [pair for pair in zip(samples, seen, strict=False) if isinstance(pair[1], list)]
    if not works or not isinstance(results := works[0][1], list):
        return []
    upwards = [str(n + 1) for n in range(len(results[-1].columns or ()))]
    downwards = [f"{key} {gold.dialect.reversed_sort}" for key in upwards]
    sorts = [query.sorted_further(keys, _MOST_ROWS) for keys in (upwards, downwards)]
    anew = [routine.definition.replace(query.sql, sql) for sql in sorts if sql]

    def choose(golds: list[Result], preds: list[Result]) -> list[Result]:
        own, up, down = golds
        order = ordering_between(up.rows, down.rows)
        if not (order and len(preds) == 1 and 0 < len(own.rows) == len(preds[0].rows)):
            return [own]
        if len(own.rows) > len(up.rows):
            return [own]
        given = preds[0].rows
        allowed = Window(order, 0, len(given)).closest_to(given, prober.tolerance, in_order=True)
        parts = (slice(*tie) for tie in allowed.ties())
        if not any(row_difference("", allowed.rows[n], given[n], prober.tolerance) for n in parts):
            return preds
        if row_difference("", own.rows, given, prober.tolerance):
            return [own]
        raise OtherOrder

    def in_order(call: Probe) -> Probe:
        more = [sql for definition in anew for sql in (definition, call.gold[-1])]
        return call._replace(gold=[*call.gold, *more], choose=choose)

    trial = prober.on_gold([in_order(works[0][0])]) if len(anew) == 2 else []
    if not any(isinstance(each, list) and is_known(each) for each in trial):
        return []
    return [in_order(each) for each in calls if each.label]
