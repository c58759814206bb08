"""What the profiles that compare an answer with the gold have in common."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace

from dialects.base import Mode
from dialects.errors import SqlError
from dialects.values import Row
from sandbox.copies.database import Database
from sandbox.copies.outcome import Outcome, ScriptFailed
from sandbox.grading.compare.judgement import Judgement, no_result
from sandbox.grading.compare.texts import dates_from_text
from sandbox.grading.profile import Profile
from sandbox.grading.strict import judge_strictly
from sandbox.grading.task import Task
from sandbox.grading.verdict import Opinion, Verdict
from sandbox.testcases.quirks import Quirks


def against_any_gold(
    task: Task, database: Database, judge: Callable[[Task, Database], Verdict]
) -> Verdict:
    """The gold, and then its curated corrections."""
    verdict = judge(task, database)
    if verdict.status == "passed":
        verdict.match_source = "gold"
    elif verdict.status in ("failed", "gold_error", "gold_timeout"):
        for sql in task.platinum_sql:
            other = judge(task.model_copy(update={"gold_sql": (sql,)}), database)
            if other.status == "passed":
                message = "The result matches a curated correction of the gold."
                overlap = {name: 1.0 for name in other.metrics if name == "row_f1"}
                metrics = verdict.metrics | overlap
                return replace(other, message=message, match_source="platinum", metrics=metrics)
            if verdict.score is None and other.score is not None:
                verdict = other
    return verdict


class ComparingProfile(Profile):
    """A benchmark whose evaluator sends each side to a cursor, and compares the rows."""

    @abstractmethod
    def compare(self, gold: Sequence[Row], pred: Sequence[Row]) -> Judgement:
        """The rows are as the benchmark's driver gives them."""

    def check_gold(self, rows: Sequence[Row]) -> None:
        """Raises `SqlError` if no answer could match them."""

    def add_metrics(self, verdict: Verdict, task: Task, database: Database) -> None:
        """Called for each verdict that has a score."""

    def judge(self, task: Task, database: Database) -> Verdict:
        return against_any_gold(task, database, self._with_second_opinion)

    def judge_officially(self, task: Task, database: Database) -> Judgement:
        """May raise `ScriptFailed`."""
        gold = database.for_gold.run(task.gold_script(Mode.CURSOR)).checked()
        gold_rows = _fetched(database.for_gold, gold)
        with database.notes.running("gold"):
            self.check_gold(gold_rows)
        pred = database.run(task.pred_script(Mode.CURSOR)).checked()
        if not gold_rows:
            database.notes.warn("empty_gold")
        if pred.result.columns is None and Quirks.of(task.dialect).fetch_needs_a_result:
            return no_result(gold_rows)
        if pred.result is gold.result:
            return self.compare(gold_rows, gold_rows)
        if database.dialect.has_time_types and not database.for_gold.dialect.has_time_types:
            gold_rows = dates_from_text(replace(gold.result, rows=gold_rows), pred.result).rows
        return self.compare(gold_rows, _fetched(database, pred))

    def _with_second_opinion(self, task: Task, database: Database) -> Verdict:
        try:
            verdict = self.judge_officially(task, database).verdict(database.dialect)
        except ScriptFailed as failure:
            verdict = Verdict.of_error(failure.error)
        if verdict.score is not None:
            self.add_metrics(verdict, task, database)
        # What timed out is not run again, to time out again.
        second = verdict if verdict.status.endswith("timeout") else judge_strictly(task, database)
        verdict.strict = Opinion(second.status, second.reason)
        if "row_f1" in second.metrics and verdict.score is not None:
            verdict.metrics["row_f1"] = second.metrics["row_f1"]
        if verdict.status == "passed" and second.status == "failed":
            lowered = second.message[0].lower() + second.message[1:]
            verdict.message = f"It passes under {self.name}, but not under strict: {lowered}"
            verdict.diff = second.diff
        return verdict


def _fetched(database: Database, outcome: Outcome) -> list[Row]:
    """As the benchmark's driver would have fetched them."""
    with database.notes.running(outcome.script.phase):
        if outcome.result.columns is None and Quirks.of(database.dialect.name).fetch_needs_a_result:
            raise SqlError("not_comparable", "it gives no result set")
        return database.dialect.benchmark_rows(outcome.result)
