"""What the profiles that compare an answer with the gold have in common."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace

from dialects.base import Mode
from dialects.errors import SqlError
from dialects.values import Row
from sandbox.copies.database import Database
from sandbox.copies.outcome import Outcome, ScriptFailed
from sandbox.grading.compare.given_rows import compare_given
from sandbox.grading.compare.judgement import Judgement, no_result
from sandbox.grading.compare.texts import dates_from_text
from sandbox.grading.golds import against_any_gold, against_each
from sandbox.grading.profile import Profile
from sandbox.grading.strict import judge_strictly
from sandbox.grading.task import Task
from sandbox.grading.verdict import Opinion, Verdict
from sandbox.testcases.quirks import Quirks


class OfficialProfile(Profile):
    """A benchmark's own comparison, with `strict` as the second opinion."""

    @abstractmethod
    def judge_officially(self, task: Task, database: Database) -> Judgement:
        """Against one gold. May raise `ScriptFailed`."""

    def each_gold(self, task: Task) -> Iterable[Task]:
        return task.each_gold()

    def add_metrics(self, verdict: Verdict, task: Task, database: Database) -> None:
        """Called for each verdict that has a score."""

    def judge(self, task: Task, database: Database) -> Verdict:
        return against_any_gold(task, database, self._with_second_opinion)

    def _official_verdict(self, task: Task, database: Database) -> Verdict:
        try:
            verdict = self.judge_officially(task, database).verdict(database.dialect)
        except ScriptFailed as failure:
            verdict = Verdict.of_error(failure.error)
        if verdict.score is not None:
            self.add_metrics(verdict, task, database)
        return verdict

    def _with_second_opinion(self, task: Task, database: Database) -> Verdict:
        second = verdict = against_each(self.each_gold(task), database, self._official_verdict)
        if not verdict.status.endswith("timeout"):  # It would only time out again.
            second = judge_strictly(self.without_notation(task), database)
        verdict.strict = Opinion(second.status, second.reason)
        if "row_f1" in second.metrics and verdict.score is not None:
            verdict.metrics["row_f1"] = second.metrics["row_f1"]
        if verdict.status == "passed" and second.status == "failed":
            lowered = second.message[0].lower() + second.message[1:]
            verdict.message = f"It passes under {self.name}, but not under strict: {lowered}"
            verdict.diff = second.diff
        return verdict


class ComparingProfile(OfficialProfile):
    """A benchmark whose evaluator sends each side to a cursor, and compares the rows."""

    @abstractmethod
    def compare(self, gold: Sequence[Row], pred: Sequence[Row]) -> Judgement:
        """The rows are as the benchmark's driver gives them."""

    def check_gold(self, rows: Sequence[Row]) -> None:
        """Raises `SqlError` if no answer could match them."""

    def judge_officially(self, task: Task, database: Database) -> Judgement:
        gold = None
        if task.gold_result is None:
            gold = database.for_gold.run(task.gold_script(Mode.CURSOR)).checked()
        gold_rows = fetched(database.for_gold, gold) if gold else task.gold_result or []
        with database.notes.running("gold"):
            self.check_gold(gold_rows)
        pred = database.run(task.pred_script(Mode.CURSOR)).checked()
        if not gold_rows:
            database.notes.warn("empty_gold")
        if pred.result.columns is None and Quirks.of(task.dialect).fetch_needs_a_result:
            return no_result(gold_rows)
        if gold is None:
            rows = fetched(database, pred)
            return compare_given(
                gold_rows, rows, lambda typed: self.compare(typed, rows), by_position=True
            )
        if pred.result is gold.result:
            return self.compare(gold_rows, gold_rows)
        if database.dialect.has_time_types and not database.for_gold.dialect.has_time_types:
            gold_rows = dates_from_text(replace(gold.result, rows=gold_rows), pred.result).rows
        return self.compare(gold_rows, fetched(database, pred))


def fetched(database: Database, outcome: Outcome) -> list[Row]:
    """As the benchmark's driver would have fetched them."""
    with database.notes.running(outcome.script.phase):
        if outcome.result.columns is None and Quirks.of(database.dialect.name).fetch_needs_a_result:
            raise SqlError("not_comparable", "it gives no result set")
        return database.dialect.benchmark_rows(outcome.result)
