"""Holds the calls of a routine that sorts its rows to that order. Rows that tie may swap.

To find the ties, the gold's routine is made anew, sorted further one way and the other.
"""

import re

from dialects.analysis import Query
from dialects.objects import CatalogObject
from dialects.results import Result
from dialects.tokens import outer_pieces, text_of
from sandbox.grading.compare.cells import Tolerance
from sandbox.grading.compare.changes import row_difference
from sandbox.grading.compare.ordering import Window, ordering_between
from sandbox.grading.schema.probing import OtherOrder, Probe, Prober, is_known
from sandbox.grading.schema.schema import Schema
from sandbox.grading.schema.tied_views import both_ways

_ONE_QUERY = re.compile(r"(?is)\s*(?:begin\s+return\s+query\s)?([^;]*)(?:;\s*end)?[;\s]*")
_MOST_ROWS = 2000
_CALLS_TRIED = 3


def in_the_golds_order(
    calls: list[Probe], routine: CatalogObject, gold: Schema, prober: Prober
) -> list[Probe]:
    """There are none unless the routine's rows come from one query with an ORDER BY."""
    is_procedure = routine.get("form") == "procedure"
    if not (sql := _last_query(routine, gold) if is_procedure else _only_query(routine)):
        return []
    query = Query.of(sql, gold.dialect)
    sorting = query.sorting
    if (
        not (sorting and sorting.keys and sorting.offset == 0)
        or query.sql not in routine.definition
    ):
        return []
    samples = [each for each in calls if each.label][:_CALLS_TRIED]
    seen = prober.on_gold(samples)
    works = [pair for pair in zip(samples, seen, strict=False) if isinstance(pair[1], list)]
    if not works or not isinstance(results := works[0][1], list) or not results:
        return []
    sorts = both_ways(query, len(results[0].columns or ()), _MOST_ROWS, 0)
    anew = [sql.join(routine.definition.rsplit(query.sql, 1)) for sql in sorts]
    # Where a procedure gives rows, making one commits. So these get other names, and are made once.
    name = gold.dialect.quote(routine.name)
    aliases = [f"sqlsandbox_sorted_{n}" for n in range(len(anew) * is_procedure)]
    start = [
        Probe("", [f"DROP PROCEDURE IF EXISTS {alias}", definition.replace(name, alias, 1)])
        for alias, definition in zip(aliases, anew, strict=False)
    ]

    def choose(golds: list[Result], preds: list[Result]) -> list[Result]:
        """A call gives its rows, and then perhaps its OUT parameters."""
        each = len(golds) // 3
        return (
            [_closest(golds[::each], preds[:1], prober.tolerance), *golds[1:each]]
            if each
            else golds
        )

    def in_order(call: Probe) -> Probe:
        if is_procedure:
            steps = call.gold[-len(routine.usage) :]
            more = [sql.replace(name, alias, 1) for alias in aliases for sql in steps]
        else:
            more = [sql for definition in anew for sql in (definition, call.gold[-1])]
        return call._replace(gold=[*call.gold, *more], choose=choose)

    trial = prober.on_gold([*start, in_order(works[0][0])])[len(start) :] if anew else []
    if not any(isinstance(each, list) and is_known(each) for each in trial):
        return []
    return [*start, *(in_order(each) for each in calls if each.label)]


def _closest(golds: list[Result], preds: list[Result], tolerance: Tolerance) -> Result:
    own, up, down = golds
    order = ordering_between(up.rows, down.rows)
    if not (order and len(preds) == 1 and 0 < len(own.rows) == len(preds[0].rows)):
        return own
    if len(own.rows) > len(up.rows):
        return own
    given = preds[0].rows
    allowed = Window(order, 0, len(given)).closest_to(given, tolerance, in_order=True)
    parts = (slice(*tie) for tie in allowed.ties())
    if not any(row_difference("", allowed.rows[n], given[n], tolerance) for n in parts):
        return preds[0]
    if row_difference("", own.rows, given, tolerance):
        return own
    raise OtherOrder


def _only_query(function: CatalogObject) -> str:
    body = _ONE_QUERY.fullmatch(function.text("body"))
    gives_a_set = function.text("result").startswith(("SETOF", "TABLE"))
    return body[1].strip() if body and gives_a_set else ""


def _last_query(procedure: CatalogObject, gold: Schema) -> str:
    """The statement with which every call ends, if it gives rows."""
    parts = outer_pieces(procedure.definition, gold.dialect.syntax)
    words = [";" if piece[:2] == ("sign", ";") else piece.word for piece in parts]
    start, end = 0, len(words)
    if "begin" in words and words[-2:] == [";", "end"]:
        end -= 2
        start = max(n for n in range(end) if words[n] in (";", "begin")) + 1
    elif ";" not in words:
        start = next((n for n, word in enumerate(words) if word in ("select", "with")), 0)
    is_query = words[start : start + 1] in (["select"], ["with"]) and "into" not in words[start:end]
    is_last = "leave" not in words
    return text_of(procedure.definition, parts[start:end]) if is_query and is_last else ""
