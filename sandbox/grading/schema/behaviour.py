"""Probes a view by its rows, a routine by calling it, and a trigger by firing it."""

from collections.abc import Sequence
from contextlib import suppress

from dialects.errors import SqlError
from dialects.objects import CatalogObject
from dialects.results import Result, Table
from sandbox.grading.compare.changes import row_difference
from sandbox.grading.compare.ordering import Window, ordering_between
from sandbox.grading.schema.findings import Doubt, brief
from sandbox.grading.schema.probing import (
    OTHER_ORDER,
    Probe,
    Prober,
    Seen,
    Unprobeable,
    is_known,
    rows_seen,
)
from sandbox.grading.schema.schema import Schema, words_in
from sandbox.grading.schema.sorted_calls import in_the_golds_order
from sandbox.grading.schema.tied_views import (
    ROWS_PAST_A_CUT,
    beyond_ties,
    both_ways,
    query_of,
)
from sandbox.grading.schema.trial_writes import TrialWrites, interleaved
from sandbox.grading.schema.values import NULL, combinations

_WRITES = ("INSERT", "UPDATE", "DELETE")
_MOST_PROBES = 150
_FEWEST_PROBES = 12
_MOST_ROWS_READ = 200_000
_CALLS_AFTER_WRITES = 40


def probe_view(doubt: Doubt, gold: Schema, pred: Schema, prober: Prober) -> str | None:
    """On the rows that the tables have, and after each of many small writes to them."""
    [wanted], [given] = doubt.gold, doubt.pred
    as_it_is = Probe("on the present rows", wanted.usage[-1:], given.usage[-1:])
    view = gold.relation(wanted.name)
    if doubt.attribute == "rows" or view is None:
        return prober.disagreement([as_it_is], _any_is_known)
    tables, texts = _reached(doubt, gold, pred)
    trial = TrialWrites(gold, [*tables, view], texts, prober)
    refresh, begin = list(wanted.usage[:-1]), gold.dialect.begin
    is_plain = wanted.get("columns") == given.get("columns")
    read = trial.reading(view) if is_plain else wanted.usage[-1]
    seeds = trial.seeds()
    probes = [as_it_is, *seeds, Probe("on new rows", [begin, *refresh, read])]
    for sql in _writes_to(tables, trial, _affordable(trial, [view])):
        probes.append(Probe(_after(sql, gold), [begin, *gold.dialect.split(sql), *refresh, read]))
    found = prober.disagreement(probes, _gave_rows)
    if found and (lenient := _with_any_of_a_tie(probes, wanted, given, gold, prober)):
        with suppress(Unprobeable):
            found = prober.disagreement(lenient, _gave_rows)
    found = found and beyond_ties(found, probes, doubt, gold, prober)
    return found or _wrong_order(wanted, given, gold, seeds, prober)


def _with_any_of_a_tie(
    probes: Sequence[Probe],
    wanted: CatalogObject,
    given: CatalogObject,
    gold: Schema,
    prober: Prober,
) -> list[Probe]:
    """If the gold's view has a LIMIT, the same probes, allowing any of the rows that tie there."""
    query = query_of(wanted, gold)
    sorting = query.sorting
    if not (sorting and sorting.keys and sorting.kept) or sorting.offset is None:
        return []
    start = sorting.offset
    sorts = both_ways(
        query, len(wanted.items("columns")), start + sorting.kept + ROWS_PAST_A_CUT, 0
    )
    if not (sorts and _any_is_known(prober.run("gold", [sorts]))):
        return []

    def choose(golds: list[Result], preds: list[Result]) -> list[Result]:
        *earlier, own, up, down = golds
        order = ordering_between(up.rows, down.rows)
        window = order and Window(order, start, start + len(own.rows))
        if window and window.cuts_a_tie() and preds and len(preds[-1].rows) == len(own.rows):
            chosen = window.closest_to(preds[-1].rows, prober.tolerance, in_order=False)
            own = Result(own.columns, list(chosen.rows))
        return [*earlier, own]

    def lenient(probe: Probe) -> Probe:
        steps = probe.gold[:-1]
        golds, preds = [*steps, wanted.usage[-1], *sorts], [*steps, given.usage[-1]]
        return Probe(probe.label, golds, preds, choose=choose)

    return [lenient(each) if each.label else each for each in probes]


def _wrong_order(
    wanted: CatalogObject,
    given: CatalogObject,
    gold: Schema,
    seeds: Sequence[Probe],
    prober: Prober,
) -> str | None:
    """Rows that tie may swap. To find them, the gold's query is sorted further, both ways."""
    query = query_of(wanted, gold)
    sorting = query.sorting if wanted.kind == "view" else None
    if not (sorting and sorting.keys) or sorting.offset is None:
        return None
    sorts = both_ways(query, len(wanted.items("columns")), sorting.kept, sorting.offset)
    start = [each.gold for each in seeds]
    seen = prober.run("gold", [*start, *([sql] for sql in sorts)])[len(start) :]
    if len(seen) != 2 or not all(isinstance(each, list) and is_known(each) for each in seen):
        return None
    order = ordering_between(rows_seen(seen[:1]), rows_seen(seen[1:]))
    rows = rows_seen(prober.run("pred", [*start, given.usage])[len(start) :])
    if order is None or order.is_open or row_difference("", order.rows, rows, prober.tolerance):
        return None  # Its rows vary, or a LIMIT cuts through a tie.
    parts = (slice(*tie) for tie in order.ties())
    if any(row_difference("", order.rows[n], rows[n], prober.tolerance) for n in parts):
        return OTHER_ORDER
    return None


def probe_trigger(doubt: Doubt, gold: Schema, pred: Schema, prober: Prober) -> str | None:
    target = gold.relation(doubt.gold[0].parent)
    if target is None or doubt.gold[0].get("disabled"):
        raise Unprobeable
    tables, texts = _reached(doubt, gold, pred, target.name)
    others = [table for table in tables if table != target]
    trial = TrialWrites(gold, [target, *others], texts, prober)
    seeds, touched = trial.seeds(), trial.touched_rows(target)
    # A counter is not rolled back, so its values depend on the probes before.
    reads = [
        *touched,
        trial.reading(target),
        *(trial.reading(t, with_counted=False) for t in others),
    ]
    sources = [target.name] * (1 + len(touched)) + [table.name for table in others]
    events = sorted({event for each in doubt.gold for event in each.items("events")})
    begin = [gold.dialect.begin, *["SET CONSTRAINTS ALL IMMEDIATE"] * _is_deferred(doubt)]
    most = _affordable(trial, [target, *others])
    writes = interleaved(
        [trial.writes(target, events)[:most], trial.firings(target, events)[: most // 2]]
    )
    probes = [
        Probe(_after(sql, gold), [*begin, *gold.dialect.split(sql), *reads], None, sources)
        for sql in writes
    ]

    def has_an_effect(seen: list[Seen]) -> bool:
        drop = Probe("", [sql for each in doubt.gold for sql in each.usage])
        without = prober.on_gold([*seeds, drop, *probes])[len(seeds) + 1 :]
        pairs = zip(probes, seen[len(seeds) :], without, strict=False)
        return any(is_known(a) and is_known(b) and prober.difference(p, a, b) for p, a, b in pairs)

    return prober.disagreement([*seeds, *probes], has_an_effect)


def probe_routine(
    doubt: Doubt, gold: Schema, pred: Schema, prober: Prober, *, by_chance: bool
) -> str | None:
    types = doubt.gold[0].items("arguments")
    # A macro takes whatever its body can work with.
    guesses = ("integer", "text", "date") if "any" in types else ("",)
    tables, texts = _reached(doubt, gold, pred)
    trial = TrialWrites(gold, tables, texts, prober)
    seeds = trial.seeds()
    commits = "commit" in words_in(" ".join(texts))  # which no transaction can undo
    for guess in guesses:
        pools = []
        for name in (guess if name == "any" else name for name in types):
            values = gold.constants([*texts, *gold.labels(name)]).values(name)
            mixed = interleaved([trial.values_like(name), values])
            pools.append(list(dict.fromkeys([*mixed, NULL])))
        calls = _Calls(doubt, gold, trial, tables if _may_write(texts) else [], commits)
        rows = combinations(pools, _affordable(trial, calls.watched))
        probes = [calls.nothing, *map(calls.with_arguments, rows)]
        most = 0 if commits else min(_CALLS_AFTER_WRITES, _affordable(trial, tables))
        for n, sql in enumerate(_writes_to(tables, trial, most)):
            probes.append(calls.with_arguments(rows[n % min(len(rows), 3)], sql))
        try:
            found = prober.disagreement(
                [*seeds, *probes], lambda seen: _did_something(seen[len(seeds) :])
            )
        except Unprobeable:
            continue
        if by_chance or commits or _may_write(texts):
            return found
        if not (in_order := in_the_golds_order(probes, doubt.gold[0], gold, prober)):
            return found
        # That may excuse other rows of a tie, and may show a wrong order.
        with suppress(Unprobeable):
            again = prober.disagreement([*seeds, *in_order], _gave_rows)
            return again if found or (again and again.endswith(OTHER_ORDER)) else None
        return found
    raise Unprobeable


class _Calls:
    def __init__(
        self, doubt: Doubt, gold: Schema, trial: TrialWrites, watched: list[Table], commits: bool
    ) -> None:
        self.watched = watched
        self._doubt, self._gold = doubt, gold
        self._begin = [] if commits else [gold.dialect.begin]
        self._reads = [trial.reading(table, with_counted=False) for table in watched]
        self.nothing = Probe("", self._reads)

    def with_arguments(self, row: Sequence[str], write: str = "") -> Probe:
        def script(routine: CatalogObject) -> list[str]:
            call = [sql.format(*row) for sql in routine.usage]
            return [*self._begin, *self._gold.dialect.split(write), *call, *self._reads]

        label = f"for {self._doubt.gold[0].name}({brief(', '.join(row))})"
        label += f" {_after(write, self._gold)}" if write else ""
        sources = [table.name for table in self.watched]
        return Probe(label, script(self._doubt.gold[0]), script(self._doubt.pred[0]), sources)


def _did_something(seen: list[Seen]) -> bool:
    """Whether calls gave values, changed tables, or told some arguments from others."""
    if not seen or isinstance(start := seen[0], SqlError):
        return False
    done = [each for each in seen[1:] if isinstance(each, list) and is_known(each)]
    refusals = (each for each in seen[1:] if isinstance(each, SqlError))
    for results in done:
        given, tables = results[: len(results) - len(start)], results[len(results) - len(start) :]
        if any(cell not in (None, "") for each in given for row in each.rows for cell in row):
            return True
        if [each.rows for each in tables] != [each.rows for each in start]:
            return True
    return bool(done) and any(each.kind == "other" for each in refusals)


def _reached(doubt: Doubt, gold: Schema, pred: Schema, *more: str) -> tuple[list[Table], list[str]]:
    """The gold's tables that either side's SQL reaches, and that SQL."""
    tables, texts = gold.reached_from([*(each.text(doubt.attribute) for each in doubt.gold), *more])
    others, rest = pred.reached_from(each.text(doubt.attribute) for each in doubt.pred)
    tables += [table for each in others if (table := gold.relation(each.name))]
    return list(dict.fromkeys(tables)), texts + rest


def _writes_to(tables: Sequence[Table], trial: TrialWrites, most: int) -> list[str]:
    """Those to several tables at once come on top, and take no other's place."""
    single = interleaved([trial.writes(table, _WRITES, keep_keys=True) for table in tables])
    return interleaved([single[:most], trial.levellings(tables)[: most // 2]])


def _affordable(trial: TrialWrites, tables: Sequence[Table]) -> int:
    rows = 1 + sum(map(trial.size, tables))
    return max(_FEWEST_PROBES, min(_MOST_PROBES, _MOST_ROWS_READ // rows))


def _may_write(texts: Sequence[str]) -> bool:
    verbs = {"insert", "update", "delete", "merge", "replace", "truncate", "execute"}
    return not verbs.isdisjoint(words_in(" ".join(texts)))


def _is_deferred(doubt: Doubt) -> bool:
    return any(each.get("initially deferred") for each in doubt.gold)


def _gave_rows(seen: list[Seen]) -> bool:
    return bool(rows_seen(list(filter(is_known, seen))))


def _any_is_known(seen: list[Seen]) -> bool:
    return any(isinstance(each, list) and is_known(each) for each in seen)


def _after(sql: str, gold: Schema) -> str:
    marks = gold.dialect.quote("")
    return "after " + brief(sql.replace(marks[0], "").replace(marks[1], ""))
