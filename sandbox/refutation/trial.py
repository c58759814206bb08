"""Runs both sides on instances, and decides whether a difference proves anything."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from dialects.base import Mode, TypedRows, Undone
from dialects.errors import SqlError
from dialects.results import NOTHING, Column, Fetch, Result
from dialects.values import Row
from sandbox.copies.connection import Connection
from sandbox.grading.compare import results
from sandbox.grading.compare.ordering import Ordering, ordering_between
from sandbox.grading.task import Options
from sandbox.refutation import edits
from sandbox.refutation.deadline import Deadline
from sandbox.refutation.loading import Loader
from sandbox.refutation.rules import Instance, Rules
from sandbox.refutation.statements import Side

_FETCH = Fetch(5000, 2**18)
_RELATIVE, _ABSOLUTE = 1e-6, 1e-9
_ORDERS_A_BATCH = 4
_FAULTS_OF_DATA = ("data", "constraint", "other")

Seen = list[TypedRows]
"""A query's one result, or the watched tables after a write."""


class Pair(NamedTuple):
    """What the two sides gave on one instance."""

    gold: Seen | None
    """None if the gold failed."""
    pred: Seen | SqlError | None
    loaded: bool = True


@dataclass(frozen=True)
class Watched:
    """What is compared after writes."""

    tables: Sequence[str] = ()
    queries: Sequence[str] = ()
    """One for each table."""
    has_counters: bool = False
    """Whether a key may come from a sequence, which a rollback does not reset."""


class Trial:
    """On one private copy, whose tables are empty before and after each instance."""

    def __init__(
        self,
        sides: tuple[Side, Side],
        options: Options,
        watched: Watched,
        rules: Rules,
        loader: Loader,
        connection: Connection,
        deadline: Deadline,
    ) -> None:
        self.obstacle: str | None = None
        """Why the answer could not be judged on an instance where it is unlike the gold."""
        self._ran_as_written = False
        self._gold, self._pred = sides
        self._watched, self._rules, self._loader = watched, rules, loader
        self._connection, self._deadline = connection, deadline
        relative, absolute = options.rel_tol or 0, options.abs_tol or 0
        loose = {"rel_tol": max(relative, _RELATIVE), "abs_tol": max(absolute, _ABSOLUTE)}
        self._options = (Options(order=False) if self._gold.writes else options).model_copy(
            update=loose
        )
        self._order_counts = self._options.order is not False and self._gold.is_sorted
        self._broken_ties: dict[tuple[str, int], tuple[list[str], list[str]] | None] = {}

    def run(self, loads: Sequence[list[str]], golds: Sequence[Seen | None] = ()) -> list[Pair]:
        """`golds` has what the gold is known to give on each, or None."""
        return self._run(loads, self._gold.statements, self._pred.statements, golds)

    def differ(self, pair: Pair) -> bool:
        """At first sight."""
        gold, pred, _ = pair
        if gold is None or pred is None or gold == pred:
            return False
        if isinstance(pred, SqlError):
            may_be_a_counter = self._watched.has_counters and pred.kind == "constraint"
            if may_be_a_counter or self.is_blank(gold):
                return False
            if pred.kind not in _FAULTS_OF_DATA:
                self.obstacle = f"the answer cannot be tried on an instance: {pred!s:.300}"
            return pred.kind in _FAULTS_OF_DATA
        if self.is_blank(gold) and self.is_blank(pred):
            return False
        if not self._gold.writes and len(gold[0][1]) == len(pred[0][1]) == 1:
            gold, pred = _null_as_zero(gold), _null_as_zero(pred)  # A sum of no rows is NULL.
        order = Ordering(gold[0][1]) if self._order_counts else None
        return self.first_difference(gold, pred, order) is not None

    def is_blank(self, seen: Seen) -> bool:
        """No row, or one of only NULL and 0."""
        rows = seen[0][1]
        if self._gold.writes or (len(rows) > 1 and self._options.duplicates):
            return False
        return all(cell is None or cell == 0 for row in rows for cell in row)

    def first_difference(self, gold: Seen, pred: Seen, order: Ordering | None = None) -> int | None:
        for n, (left, right) in enumerate(zip(gold, pred, strict=True)):
            if left[1] != right[1] and not self._match(left, right, order):
                return n
        return None

    def proves(self, instance: Instance, pair: Pair) -> bool:
        """Whether the difference stays, however ties fall and rows are stored."""
        self._ran_as_written = False
        stays = self._stays(instance, pair)
        if stays and self._ran_as_written:
            self.obstacle = "the answer differs on an instance, and its ties cannot be found out"
        return stays and not self._ran_as_written

    def _stays(self, instance: Instance, pair: Pair) -> bool:
        gold, pred, _ = pair
        assert gold is not None and pred is not None
        load = self._loader.statements(instance)
        sides = self._gold, self._pred
        again = self._with_ties_broken(load, pair, *sides)
        if not (again and self._holds_still(pair, again)):
            return False
        rewritten = tuple(side.without_open_choices for side in sides)
        if rewritten != sides and not self._alike(
            again, self._with_ties_broken(load, pair, *rewritten)
        ):
            return False
        checked = self._gold.with_scalars_checked
        if checked and self._run([load], checked, self._pred.statements)[0].gold is None:
            return False
        for more in self._in_other_orders(instance):
            if not self._holds_still(pair, [*again[:2], *more]):
                return False
            again += more
        if isinstance(pred, SqlError):
            return True
        up, down = (each.gold[0][1] if each.gold else [] for each in again[:2])
        order = ordering_between(up, down) if self._order_counts else None
        answers = [each.pred for each in (pair, *again) if isinstance(each.pred, list)]
        order = None if order and order.is_open else order
        return all(self.first_difference(gold, each, order) is not None for each in answers)

    def read_back(self, instance: Instance, queries: Sequence[str]) -> list[list[Row]] | None:
        """The rows as the engine stores them. None if it refuses them."""
        [(seen, error)] = self._undo([[*self._loader.statements(instance), *queries]])
        return None if error else [each[1] for each in seen[-len(queries) :] if each]

    def _with_ties_broken(self, load: list[str], pair: Pair, gold: Side, pred: Side) -> list[Pair]:
        """Upwards and downwards. Nothing if the gold cannot be sorted further."""
        assert pair.gold is not None
        gold_ways = self._ways(gold, pair.gold)
        pred_ways = self._ways(pred, pair.pred if isinstance(pair.pred, list) else pair.gold)
        if not gold_ways:
            return []
        if pred_ways:
            found = [self._run([load], *way)[0] for way in zip(gold_ways, pred_ways, strict=True)]
            if all(type(each.pred) is type(pair.pred) for each in found):
                return found
        self._ran_as_written = True
        return [self._run([load], way, self._pred.statements)[0] for way in gold_ways]

    def _alike(self, some: Sequence[Pair], others: Sequence[Pair]) -> bool:
        """Each side gives the same in both, and in the same order if that counts."""

        def same(one: Seen | SqlError | None, other: Seen | SqlError | None) -> bool:
            if not (isinstance(one, list) and isinstance(other, list)):
                return type(one) is type(other)
            order = Ordering(one[0][1]) if self._order_counts else None
            return self.first_difference(one, other, order) is None

        return bool(others) and all(
            same(one.gold, other.gold) and same(one.pred, other.pred)
            for one, other in zip(some, others, strict=True)
        )

    def _holds_still(self, pair: Pair, again: Sequence[Pair]) -> bool:
        gold, pred, _ = pair
        assert gold is not None and pred is not None
        if any(e.gold is None or self.first_difference(gold, e.gold) is not None for e in again):
            return False
        if isinstance(pred, SqlError):
            return all(isinstance(e.pred, SqlError) and e.pred.code == pred.code for e in again)
        answers = [each.pred for each in again if isinstance(each.pred, list)]
        if len(answers) < len(again):
            return False
        if all(self.first_difference(pred, each) is None for each in answers):
            return True
        rows = gold[0][1]
        fewest = len(rows) if self._options.duplicates else len(set(map(repr, rows)))
        is_short = all(len(each[0][1]) == len(pred[0][1]) < fewest for each in answers)
        return is_short and not self._gold.writes

    def _in_other_orders(self, instance: Instance) -> Iterator[list[Pair]]:
        yield self._backwards(instance)
        if self._gold.may_follow_storage or self._pred.may_follow_storage:
            named = self._gold.compared | self._pred.compared
            others = edits.stored_otherwise(instance, self._rules, named)
            while batch := list(islice(others, _ORDERS_A_BATCH)):
                yield self.run([self._loader.statements(each, as_ordered=True) for each in batch])

    def _backwards(self, instance: Instance) -> list[Pair]:
        """Loaded from the end, and scanned from the end."""
        backwards = {name: rows[::-1] for name, rows in instance.items()}
        found = self.run([self._loader.statements(backwards)])
        if switch := self._gold.dialect.writer.scan_backwards:
            self._connection.run(switch[0], NOTHING, Mode.STATEMENT, self._deadline.seconds_left())
            found += self.run([self._loader.statements(instance)])
            self._connection.run(switch[1], NOTHING, Mode.STATEMENT, self._deadline.seconds_left())
        return found

    def _ways(self, side: Side, seen: Seen) -> tuple[list[str], list[str]] | None:
        key = side.title, len(seen[0][0])
        if key not in self._broken_ties:
            self._broken_ties[key] = side.with_ties_broken(key[1])
        return self._broken_ties[key]

    def _match(self, gold: TypedRows, pred: TypedRows, order: Ordering | None) -> bool:
        left, right = (self._comparable(*each) for each in (gold, pred))
        if order:
            order = Ordering(self._comparable(gold[0], order.rows).rows, order.edges)
        return results.compare(left, right, self._options, lambda: order).passed

    def _comparable(self, types: Sequence[str], rows: Sequence[Row]) -> Result:
        """The benchmarks' drivers take TRUE for 1."""
        plain = [tuple(int(c) if type(c) is bool else c for c in row) for row in rows]
        result = Result(tuple(Column("", name) for name in types), plain)
        return results.with_widths(result, self._gold.dialect)

    def _run(
        self,
        loads: Sequence[list[str]],
        gold: Sequence[str],
        pred: Sequence[str],
        golds: Sequence[Seen | None] = (),
    ) -> list[Pair]:
        known, looks = golds or [None] * len(loads), self._watched.queries
        scripts: list[list[str]] = []
        for load, seen in zip(loads, known, strict=True):
            if seen is None and looks:
                scripts.append([*load, *gold, *looks])
            scripts.append([*load, *(() if seen or looks else gold), *pred, *looks])
        undone, found = iter(self._undo(scripts)), []
        for load, seen in zip(loads, known, strict=True):
            gave, error = next(undone)
            loaded = len(gave) >= len(load)
            if seen is None and looks:
                seen = None if error else _results(gave[-len(looks) :])
                gave, error = next(undone)
            elif seen is None and len(gave) > len(load):
                seen = _results(gave[len(load) : len(load) + 1])
            answer = error or _results(gave[-(len(looks) or 1) :])
            found.append(Pair(seen if len(gave) >= len(load) else None, answer, loaded))
        return found

    def _undo(self, scripts: Sequence[Sequence[str]]) -> list[Undone]:
        try:
            return self._connection.run_and_undo(scripts, _FETCH, self._deadline.seconds_left())
        except SqlError as error:
            if error.kind == "timeout":
                raise self._deadline.passed() from None
            raise


def _null_as_zero(seen: Seen) -> Seen:
    [(types, [row])] = seen
    return [(types, [tuple(0 if cell is None else cell for cell in row)])]


def _results(gave: Sequence[TypedRows | None]) -> Seen | None:
    return None if None in gave else [each for each in gave if each]
