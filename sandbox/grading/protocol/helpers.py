"""The tests' helpers that use the connection, as the official evaluators have them."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cached_property, partial
from itertools import chain
from typing import Any, NamedTuple, TypeVar

from dialects.base import Mode
from dialects.errors import ConnectionLost, SqlError
from dialects.results import Plan, Result
from dialects.values import Row
from sandbox.copies.task_copy import TaskCopy, too_large, units_of, whole_result
from sandbox.grading.compare.cells import has_nan
from sandbox.grading.compare.judgement import Judgement
from sandbox.grading.compare.sets import compare_sets
from sandbox.grading.task import Task
from sandbox.grading.verdict import ComparedPlan
from sandbox.testcases import helpers
from sandbox.testcases.names import text_helpers
from sandbox.testcases.quirks import Quirks
from sandbox.testcases.runner import HelperFault

T = TypeVar("T")

_PLANS_SHOWN = 5
_READINGS_KEPT = 16
_NEVER_NAN = {int, str, bool, type(None)}
_PLANNED = ("SELECT", "WITH", "INSERT", "UPDATE", "DELETE")


class GoldReading(NamedTuple):
    """What gold SQL gave on a copy that had been changed. None if it failed there."""

    items: tuple[str, ...]
    result: Result | None


class Helpers:
    """A `testcases.runner.Services`."""

    def __init__(self, task: Task, copy: TaskCopy, quirks: Quirks) -> None:
        self.deadline = math.inf
        self.gold_failed = self.was_capped = False
        self.mismatch: Judgement | None = None
        """What the last `ex_base` that gave 0 saw."""
        self.plans: list[ComparedPlan] = []
        self.readings: list[GoldReading] = []
        self.task = task
        self.copy = copy
        self.quirks = quirks
        self._whole = whole_result(copy.settings)

    def predict(self, sql: str) -> Any:
        return self.rows_of(self.result_of(sql))

    def query(self, sql: str, as_dict: bool = False, *, as_gold: bool = False) -> Any:
        gold = self.task.gold_sql
        as_gold = as_gold or (sql in gold and sql not in self.task.pred_sql)
        try:
            result = self.result_of(sql, as_gold=as_gold)
            self._note_reading(sql, result)
            return self.rows_of(result, as_dict)
        except SqlError:
            self.gold_failed |= as_gold or sql in gold
            raise

    def result_of(self, sql: str, *, as_gold: bool = False) -> Result:
        limit_s = self.task.gold_timeout if as_gold else self.task.timeout_s
        mode = Mode.STATEMENT if self.quirks.honest else Mode.ITEM
        last, cap = Result(), self.quirks.row_cap
        for unit in units_of(self.copy.dialect, [sql], mode):
            if cap:
                keep = as_gold or not self._gold_is_short
                run = partial(
                    self.copy.run_capped, unit, cap, mode, is_gold=as_gold, keep_rest=keep
                )
            else:
                run = partial(self.copy.run, unit, self._whole, mode, is_gold=as_gold)
            result = self.calling(run, limit_s)
            if result.truncated:
                if len(result.rows) != cap:
                    raise too_large(self.copy.settings)
                self.was_capped = True
                self.copy.notes.warn("rows_capped")
            last = last if result.columns is None else result
        return last

    def rows_of(self, result: Result, as_dict: bool = False) -> Any:
        if result.columns is None:
            return self.quirks.no_result
        rows = self.copy.dialect.benchmark_rows(result)
        if as_dict:
            names = [column.name for column in result.columns]
            return [dict(zip(names, row, strict=True)) for row in rows]
        return self.quirks.rows_type(rows)

    def cursor(self, sql: str, parameters: Any, autocommit: bool) -> Any:
        mode, fetch = Mode.STATEMENT if autocommit else Mode.CURSOR, self._whole
        run = self.copy.connection.run
        self.copy.stop_remembering()  # What a read gives will depend on the open transaction.
        try:
            result = self.calling(lambda seconds: run(sql, fetch, mode, seconds, parameters))
            if result.truncated:
                raise too_large(self.copy.settings)
        except SqlError:
            self.gold_failed |= sql in self.task.gold_sql
            raise
        self._note_reading(sql, result)
        columns = result.columns and [tuple(column) for column in result.columns]
        return columns, self.copy.dialect.benchmark_rows(result), result.row_count

    def end_transaction(self, commit: bool) -> None:
        self.calling(lambda seconds: self.copy.connection.end_transaction(seconds, commit=commit))

    def ex_base(self, first: list[str], second: list[str], ordered: bool, as_dict: bool) -> int:
        if not first or not second:
            return 0
        pred = helpers.run_items(first, lambda sql: self.query(sql, as_dict), self.quirks)
        gold = helpers.run_items(
            second, lambda sql: self.query(sql, as_dict, as_gold=True), self.quirks
        )
        errors = [*pred.errors, *gold.errors]
        if errors and not self.quirks.ex_base_ignores_errors:
            whose = "first" if pred.errors else "second"
            cause = errors[0][1].message.partition("\n")[0]
            return self._differ(Judgement(False, None, f"Its {whose} SQL failed: {cause:.200}."))
        if not pred.rows or not gold.rows:
            return self._differ(Judgement(False, None, "It never accepts an empty result."))
        try:
            return self._compare(gold.rows, pred.rows, ordered and self.quirks.rounds, as_dict)
        except (TypeError, ValueError, ArithmeticError) as error:
            raise HelperFault(error) from None

    def is_cheaper(self, old: list[str], new: list[str]) -> int:
        if not old or not new:
            return 0
        before, after = self._plans(old), self._plans(new)
        self.note_plans(before, after)
        return int(self._cost(after) < self._cost(before))

    def calling(self, call: Callable[[float], T], limit_s: float | None = None) -> T:
        """With the seconds that the statement, and the test around it, have left."""
        seconds = min(limit_s or self.task.timeout_s, self.deadline - time.monotonic())
        try:
            return call(max(seconds, 0.001))
        except (SqlError, ConnectionLost) as error:
            raise self.copy.notes.blame(error) from None

    @cached_property
    def _gold_is_short(self) -> bool:
        """Then an answer that reaches the cap will hardly pass, and its other rows go unused."""
        gold, cap = self.task.gold_sql, self.quirks.row_cap
        known = self.copy.known_gold(gold[-1], Mode.ITEM) if gold else None
        return bool(known and cap and len(known.rows) < cap)

    @cached_property
    def _gold_items(self) -> dict[str, int]:
        """Their places, by a text that the `remove_*` helpers leave the same."""
        return {_bare(sql): place for place, sql in enumerate(self.task.gold_sql)}

    def _note_reading(self, sql: str, result: Result) -> None:
        if (
            result.columns is None
            or len(self.readings) == _READINGS_KEPT
            or self.copy.is_pristine()
        ):
            return
        if (place := self._gold_items.get(_bare(sql))) is not None:
            reading = GoldReading((*self.task.gold_sql[:place], sql), result)
            self.readings += [reading] * (reading not in self.readings)

    def _compare(self, gold: Any, pred: Any, ordered: bool, as_dict: bool) -> int:
        if not (as_dict or self.quirks.rounds) and _plainly_the_same(gold, pred):
            return 1
        if as_dict:
            gold, pred = (
                [tuple(sorted(row.items())) for row in helpers.preprocess_results_dict(rows)]
                for rows in (gold, pred)
            )
        else:
            gold, pred = map(text_helpers(self.quirks)["preprocess_results"], (gold, pred))
        # Remembered rows share their objects, and a NaN equals only its own.
        same = pred == gold if ordered else set(pred) == set(gold)
        with_nan = same and has_nan(chain.from_iterable(gold))
        if same and not with_nan:
            return 1
        found = compare_sets(gold, pred)
        if found.passed:
            found.message = (
                "NaN equals nothing." if with_nan else "The order or the repeats differ."
            )
        return self._differ(found)

    def _differ(self, found: Judgement) -> int:
        self.mismatch = found
        return 0

    def note_plans(self, old: Sequence[Plan], new: Sequence[Plan]) -> None:
        self.plans = [ComparedPlan("old", plan.cost, plan.root) for plan in old[:_PLANS_SHOWN]]
        self.plans += [ComparedPlan("new", plan.cost, plan.root) for plan in new[:_PLANS_SHOWN]]

    def _plans(self, items: Sequence[str]) -> list[Plan]:
        found = []
        for sql in items:
            with suppress(SqlError):
                if sql.strip().upper().startswith(_PLANNED):
                    found += self._plan_item(sql)
                else:
                    self.result_of(sql)
        return found

    def _plan_item(self, sql: str) -> list[Plan]:
        connection, dialect = self.copy.connection, self.copy.dialect
        first, *rest = dialect.split(sql) or [sql]
        plan = self.calling(lambda seconds: connection.plan(first, seconds))
        if rest and dialect.runs_batches:  # They run, and the last one's rows are not a plan.
            self.result_of("\n;".join(rest))
        return [] if rest else [plan]

    def _cost(self, plans: Sequence[Plan]) -> float:
        dialect = self.copy.dialect
        if not dialect.has_plan_costs:
            return len(plans)
        return sum(dialect.benchmark_cost(plan) or 0 for plan in plans)


def _bare(sql: str) -> str:
    [text] = helpers.remove_round(helpers.remove_distinct_words(helpers.remove_comments([sql])))
    return "".join(text.split()).rstrip(";")


def _plainly_the_same(gold: Sequence[Row], pred: Sequence[Row]) -> bool:
    """The usual case, in which `preprocess_results` has nothing to change."""
    if gold != pred:
        return False
    kinds = set(map(type, chain.from_iterable(gold)))
    if kinds <= _NEVER_NAN:
        return True
    return kinds <= {*_NEVER_NAN, float, Decimal} and not has_nan(chain.from_iterable(gold))
