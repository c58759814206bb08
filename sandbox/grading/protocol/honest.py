"""The helpers under `strict`, which a prediction cannot fool."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from dialects.base import Mode
from dialects.errors import SqlError
from dialects.results import Plan, Result
from dialects.scanning import first_word
from sandbox.grading.attempt import Attempt, ScriptFailed
from sandbox.grading.by_comparison import compare_strictly
from sandbox.grading.compare import strict
from sandbox.grading.compare.judgement import Judgement
from sandbox.grading.outline import Outline
from sandbox.grading.protocol.official import OfficialHelpers
from sandbox.grading.stage import Stage, on_a_stage
from sandbox.grading.task import Task
from sandbox.grading.verdict import Verdict
from sandbox.testcases.quirks import Quirks

_PREPARES = frozenset({"ANALYZE", "ANALYSE", "SET", "RESET", "VACUUM", "BEGIN", "START", "COMMIT"})
_DEFINES = frozenset({"CREATE", "DROP", "ALTER"})
_DOES_THE_WORK = frozenset({"SELECT", "MATERIALIZED", "VALUES", "EXECUTE"})


@dataclass
class Groundwork:
    """What needs copies of its own, and so is found before the tests' copy is borrowed."""

    comparison: Verdict
    gold: Result
    plans: dict[tuple[str, ...], list[Plan]] = field(default_factory=dict)

    @classmethod
    def lay(cls, task: Task, attempt: Attempt) -> "Groundwork":
        """Raises `ScriptFailed` for a fault of the task."""
        if not task.gold_sql:
            return cls(Verdict(status="failed", message="The task has no gold."), Result())
        warnings = list(attempt.warnings)
        comparison, gold = compare_strictly(task, attempt)
        attempt.warnings[:] = warnings
        error = comparison.error
        if error and error.kind != "not_comparable":
            raise ScriptFailed(error)
        groundwork = cls(comparison, gold.result if gold else Result())
        for items in (task.issue_sql, task.pred_sql) if task.efficiency else ():
            attempt.lender.renew_time()
            plan = partial(_plans, items, timeout_s=task.timeout_s)
            groundwork.plans[items] = on_a_stage(attempt, Mode.STATEMENT, items, plan)
        attempt.lender.renew_time()
        return groundwork


class HonestHelpers(OfficialHelpers):
    def __init__(self, task: Task, stage: Stage, quirks: Quirks, groundwork: Groundwork) -> None:
        super().__init__(task, stage, quirks)
        self.pred = Result()
        self._groundwork = groundwork
        self._token_after_pred: object = None

    def note_prediction(self, result: Result) -> None:
        self.pred = result
        self._token_after_pred = self.stage.connection.change_token()

    def result_of(self, sql: str, *, as_gold: bool = False) -> Result:
        last = Result()
        for statement in self.attempt.dialect.split(sql):
            result = super().result_of(statement, as_gold=as_gold)
            last = last if result.columns is None else result
        return last

    def ex_base(self, first: list[str], second: list[str], ordered: bool, as_dict: bool) -> int:
        task, comparison = self.task, self._groundwork.comparison
        if (tuple(first), tuple(second)) == (task.pred_sql, task.gold_sql):
            found = Judgement(comparison.status == "passed", comparison.reason, comparison.message)
            if found.passed and ordered and not self._gold_sorts():
                found = self._judge(self._groundwork.gold, self.pred, ordered=True)
        else:
            try:
                pred, gold = self._last_result(first), self._last_result(second)
            except SqlError as error:
                return self._differ(
                    Judgement(False, None, f"Its SQL failed: {error.message:.200}.")
                )
            if gold.columns is None:
                return self._differ(Judgement(False, None, "Its second SQL gives no result."))
            found = self._judge(gold, pred, ordered=ordered)
        return 1 if found.passed else self._differ(found)

    def is_cheaper(self, old: list[str], new: list[str]) -> int:
        groundwork = self._groundwork
        if groundwork.gold.columns is not None and groundwork.comparison.status != "passed":
            return self._differ(Judgement(False, None, groundwork.comparison.message))
        # Costs from untouched copies hold only while no test has changed the data.
        as_it_was = self.stage.connection.change_token() == self._token_after_pred
        known = groundwork.plans if as_it_was else {}
        before, after = (
            known[items] if items in known else _plans(items, self.stage, self.task.timeout_s)
            for items in (tuple(old), tuple(new))
        )
        self.note_plans(before, after)
        costs = [[plan.cost for plan in plans] for plans in (before, after)]
        if not all(side and None not in side for side in costs):
            return 0
        return int(sum(filter(None, costs[1])) < sum(filter(None, costs[0])))

    def _gold_sorts(self) -> bool:
        dialect = self.attempt.dialect
        statements = self.attempt.units(self.task.gold_sql, Mode.STATEMENT)
        return any(Outline.of(sql, dialect.syntax).sort_keys for sql in statements)

    def _judge(self, gold: Result, pred: Result, *, ordered: bool) -> Judgement:
        ordering = strict.Ordering(gold.rows) if ordered else None
        return strict.compare(gold, pred, self.task.options, lambda: ordering)

    def _last_result(self, items: list[str]) -> Result:
        if tuple(items) == self.task.pred_sql:
            return self.pred
        if tuple(items) == self.task.gold_sql:
            return self._groundwork.gold
        results = [self.result_of(sql) for sql in items]
        return next((each for each in reversed(results) if each.columns is not None), Result())


def _plans(items: Sequence[str], stage: Stage, timeout_s: float) -> list[Plan]:
    """Empty if any of the work has no plan."""
    attempt, plans = stage.attempt, []
    try:
        for sql in attempt.units(items, Mode.STATEMENT):
            with attempt.running("pred"):
                if attempt.dialect.can_plan(sql):
                    plans.append(stage.connection.plan(sql, timeout_s, default_settings=True))
                elif _only_prepares(sql, attempt):
                    stage.connection.run(sql, attempt.no_rows, Mode.STATEMENT, timeout_s)
                else:
                    return []
    except ScriptFailed:
        return []
    return plans


def _only_prepares(sql: str, attempt: Attempt) -> bool:
    """As an index or a view does; unlike CREATE TABLE AS, which could hide the whole query."""
    word = first_word(sql, attempt.dialect.syntax)
    words = [piece.word for piece in Outline.of(sql, attempt.dialect.syntax).pieces]
    is_view = "VIEW" in words[:6] and "MATERIALIZED" not in words[:6]
    return word in _PREPARES | _DEFINES and (is_view or _DOES_THE_WORK.isdisjoint(words))
