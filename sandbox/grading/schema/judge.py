"""How the schema that an answer leaves differs from the gold's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from dialects.analysis import Variation
from dialects.base import Dialect
from dialects.objects import NEXT_VALUE
from dialects.results import Catalog
from sandbox.grading.compare.judgement import Judgement
from sandbox.grading.schema import behaviour, counters, expressions
from sandbox.grading.schema.comparison import Comparison, Naming
from sandbox.grading.schema.findings import Doubt, title, unlike
from sandbox.grading.schema.probing import Prober, Unprobeable
from sandbox.grading.schema.schema import VIEWS, Schema

_MOST_PROBED = 40


@dataclass(frozen=True)
class Sides:
    """What is known of the gold and the answer, beside their catalogs."""

    dialect: Dialect
    gold_sql: Sequence[str]
    pred_sql: Sequence[str]
    gold_writes_rows: bool
    prober: Prober
    variation: Callable[[str], Variation]
    warn: Callable[[str], None]
    now: datetime | None


class SchemaJudge:
    """`by_catalog` runs nothing, so it goes first. `by_probes` settles what it leaves in doubt."""

    def __init__(
        self, before: Catalog, gold: Catalog, pred: Catalog, sides: Sides, *, names: bool
    ) -> None:
        self._sides = sides
        self._before, self._gold, self._pred = (
            Schema(each, sides.dialect, sides.now) for each in (before, gold, pred)
        )
        # A gold may drop an index while it loads rows, and not care what the new one is called.
        renames = any("rename" in sql.lower() for sql in sides.gold_sql)
        self._naming = Naming(names, renames or not sides.gold_writes_rows)
        self._doubts: list[Doubt] = []

    def by_catalog(self) -> Judgement | None:
        for found in Comparison(self._before, self._gold, self._pred, self._naming):
            if isinstance(found, Judgement):
                return found
            self._doubts.append(found)
        return None

    def by_probes(self) -> Judgement | None:
        return next(filter(None, map(self._settle, self._doubts)), None)

    def _settle(self, doubt: Doubt) -> Judgement | None:
        wanted, given, sides = doubt.gold[0], doubt.pred[0], self._sides
        if doubt.attribute == NEXT_VALUE:
            scripts = sides.gold_sql, sides.pred_sql
            if counters.is_as_good(
                (wanted, given), scripts, self._before, self._gold, sides.prober
            ):
                return None
            return unlike(wanted, NEXT_VALUE, wanted.text(NEXT_VALUE), given.text(NEXT_VALUE))
        if self._is_left_undone(doubt):
            return doubt.finding(f"The gold changes {title(wanted)}; the answer does not.")
        subject = doubt.subject[0].upper() + doubt.subject[1:]
        try:
            found = self._probe(doubt) or self._ignored_clock(doubt)
        except Unprobeable:
            sides.warn("not_probed")
            cause = "is not written as the gold's is, and no probe could show that it does the same"
            return doubt.finding(f"{subject} {cause}.")
        return doubt.finding(f"{subject} is unlike the gold's: {found}.") if found else None

    def _probe(self, doubt: Doubt) -> str | None:
        kind, prober = doubt.gold[0].kind, self._sides.prober
        if kind == "event" or self._doubts.index(doubt) >= _MOST_PROBED:
            raise Unprobeable
        if kind in VIEWS:
            return behaviour.probe_view(doubt, self._gold, self._pred, prober)
        if kind == "routine":
            varies = self._sides.variation("SELECT " + doubt.gold[0].text("body"))
            by_chance = Variation.CHANCE in varies
            return behaviour.probe_routine(
                doubt, self._gold, self._pred, prober, by_chance=by_chance
            )
        if kind in ("trigger", "rule"):
            return behaviour.probe_trigger(doubt, self._gold, self._pred, prober)
        if doubt.attribute == "default":
            return expressions.probe_default(doubt, self._gold, prober)
        return expressions.probe_expression(doubt, self._gold, prober)

    def _is_left_undone(self, doubt: Doubt) -> bool:
        """If all that the gold does is to rewrite some SQL, leaving it as it was cannot be right,
        however alike the two behave."""
        old = self._before.members(self._pred.family(doubt.pred[0]))
        if self._sides.gold_writes_rows or not all(each in old for each in doubt.pred):
            return False
        undone = Comparison(self._before, self._gold, self._before, self._naming)
        return all(isinstance(found, Doubt) for found in undone)

    def _ignored_clock(self, doubt: Doubt) -> str | None:
        """Today's date, written out, agrees with every probe until tomorrow."""
        golds, preds = (
            self._sides.variation("SELECT " + " ".join(each.text(doubt.attribute) for each in side))
            for side in (doubt.gold, doubt.pred)
        )
        ignores = Variation.CLOCK in golds and not preds
        return "the gold's reads the clock and the answer's does not" if ignores else None
