"""The tests' helpers under `strict`, which a prediction cannot fool."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from dialects.analysis import Query, Volatility
from dialects.base import Mode
from dialects.errors import SqlError
from dialects.results import Plan, Result
from sandbox.copies.database import Database
from sandbox.copies.outcome import Outcome, ScriptFailed
from sandbox.copies.task_copy import TaskCopy, units_of
from sandbox.grading.compare import results
from sandbox.grading.compare.judgement import Judgement
from sandbox.grading.compare.ordering import Ordering
from sandbox.grading.protocol.helpers import Helpers
from sandbox.grading.strict import judge_strictly
from sandbox.grading.task import Task
from sandbox.grading.ties import GoldOrder
from sandbox.grading.verdict import Verdict
from sandbox.testcases.quirks import Quirks


@dataclass
class Evidence:
    """What needs copies of its own, and so is found before the tests have theirs."""

    pred: Outcome
    gold: Outcome
    comparison: Verdict
    order: GoldOrder
    volatility: Volatility
    plans: dict[tuple[str, ...], list[Plan]] = field(default_factory=dict)

    @classmethod
    def gather(cls, task: Task, database: Database) -> "Evidence":
        """Raises `ScriptFailed` if the set-up, the gold or the prediction fails."""
        gold = Outcome(task.gold_script())
        comparison = Verdict(status="failed", message="The task has no gold.")
        if task.gold_sql:
            with database.notes.apart(keeping=("needs_privilege", "cleanup_failed")):
                gold = database.run(gold.script).checked()
                comparison = judge_strictly(task, database)
        pred = database.run(task.pred_script()).checked()
        evidence = cls(pred, gold, comparison, GoldOrder(database, gold), database.volatility)
        for items in (task.issue_sql, task.pred_sql) if task.efficiency else ():
            with database.connect(items) as copy:
                evidence.plans[items] = _plans(items, copy, task.timeout_s)
        return evidence


class StrictHelpers(Helpers):
    def __init__(self, task: Task, copy: TaskCopy, quirks: Quirks, evidence: Evidence) -> None:
        super().__init__(task, copy, quirks)
        self.fault: Verdict | None = None
        self._evidence = evidence
        with copy.notes.running("pred"):
            self._token_after_pred = copy.connection.change_token()

    def ex_base(self, first: list[str], second: list[str], ordered: bool, as_dict: bool) -> int:
        task, evidence = self.task, self._evidence
        if self._is_the_tasks_pair(first, second) or self._is_the_tasks_pair(second, first):
            comparison = self._comparison()
            found = Judgement(comparison.status == "passed", comparison.reason, comparison.message)
            is_whole = self._statements(*first, *second) in (
                self._statements(*task.pred_sql, *task.gold_sql),
                self._statements(*task.gold_sql, *task.pred_sql),
            )
            found.passed |= comparison.reason == "state" and not is_whole
            has_result = evidence.gold.result.columns is not None
            if found.passed and ordered and has_result and not evidence.order.exact():
                found = self._judge(evidence.gold.result, evidence.pred.result, ordered=True)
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
        evidence = self._evidence
        if evidence.gold.result.columns is not None and self._comparison().status != "passed":
            return self._differ(Judgement(False, None, evidence.comparison.message))
        if hidden := self._routines_in(new) - self._routines_in([*old, *self.task.gold_sql]):
            message = f"A plan does not show the work that {min(hidden)}() does."
            return self._differ(Judgement(False, None, message))
        # Costs from untouched copies hold only while no test has changed the data.
        as_it_was = self.copy.connection.change_token() == self._token_after_pred
        known = evidence.plans if as_it_was else {}
        before, after = (
            known[items] if items in known else _plans(items, self.copy, self.task.timeout_s)
            for items in (tuple(old), tuple(new))
        )
        self.note_plans(before, after)
        costs = [[plan.cost for plan in plans] for plans in (before, after)]
        if not all(side and None not in side for side in costs):
            return self._differ(Judgement(False, None, "Some of the work has no cost in a plan."))
        return int(sum(filter(None, costs[1])) < sum(filter(None, costs[0])))

    def _is_the_tasks_pair(self, pred: Sequence[str], gold: Sequence[str]) -> bool:
        """Whether they are the answer and the gold, or the ends of them that give their results."""
        given = self._statements(*pred), self._statements(*gold)
        whole = self._statements(*self.task.pred_sql), self._statements(*self.task.gold_sql)
        runs = self._evidence.pred, self._evidence.gold
        return given == whole or all(
            run.result.columns is not None
            and part == own[len(own) - len(part) :]
            and len(own) - len(part) <= run.statement
            for part, own, run in zip(given, whole, runs, strict=True)
        )

    def _statements(self, *items: str) -> list[str]:
        return [sql.strip() for sql in units_of(self.copy.dialect, items)]

    def _comparison(self) -> Verdict:
        comparison = self._evidence.comparison
        self.fault = comparison if comparison.score is None else None
        return comparison

    def _routines_in(self, items: Sequence[str]) -> set[str]:
        statements = units_of(self.copy.dialect, items)
        return set().union(*map(self._evidence.volatility.routines_in, statements))

    def _judge(self, gold: Result, pred: Result, *, ordered: bool) -> Judgement:
        gold, pred = (results.with_widths(each, self.copy.dialect) for each in (gold, pred))
        ordering = Ordering(gold.rows) if ordered else None
        return results.compare(gold, pred, self.task.options, lambda: ordering)

    def _last_result(self, items: list[str]) -> Result:
        if tuple(items) == self.task.pred_sql:
            return self._evidence.pred.result
        if tuple(items) == self.task.gold_sql:
            return self._evidence.gold.result
        found = [self.result_of(sql) for sql in items]
        return next((each for each in reversed(found) if each.columns is not None), Result())


def _plans(items: Sequence[str], copy: TaskCopy, timeout_s: float) -> list[Plan]:
    """Empty if any of the work has no plan, as with CREATE TABLE AS or a new function."""
    plans = []
    try:
        for sql in units_of(copy.dialect, items):
            with copy.notes.running("pred"):
                if copy.dialect.can_plan(sql):
                    plans.append(copy.connection.plan(sql, timeout_s, default_settings=True))
                elif Query.of(sql, copy.dialect).only_prepares:
                    copy.connection.run(sql, copy.no_rows, Mode.STATEMENT, timeout_s)
                else:
                    return []
    except ScriptFailed:
        return []
    return plans
