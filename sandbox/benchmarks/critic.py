"""BIRD-CRITIC."""

from collections.abc import Iterator
from typing import Any

from sandbox.benchmarks.base import Answered, Format, json_lines
from sandbox.copies.database import Database
from sandbox.files.record import Record
from sandbox.grading.by_tests import judge_by_tests
from sandbox.grading.profile import Profile
from sandbox.grading.task import Task
from sandbox.grading.verdict import Verdict


class Critic(Format):
    name = "critic"
    precedence = 50
    title = "BIRD-CRITIC"
    profile = "critic"
    dialect = "postgresql"
    without_solutions = (
        "BIRD-CRITIC's authors send sol_sql and test_cases by e-mail, as "
        "https://github.com/bird-bench/BIRD-CRITIC-1 describes; pass their file with --solutions"
    )

    def recognises(self, record: Record) -> bool:
        return record.has("instance_id") and record.has("issue_sql", "error_sql")

    def own_fields(self, record: Record, dialect: str) -> dict[str, Any]:
        return {}

    def prediction_files(self, answered: Answered) -> Iterator[tuple[str, str]]:
        records = (
            {"instance_id": entry.id, "pred_sqls": answer.sql or []} for entry, answer in answered
        )
        yield "predictions.jsonl", json_lines(records)


def status_record(
    record: dict[str, Any], sql: list[str] | None, passed: bool, message: str
) -> dict[str, Any]:
    """A line of the `_output_with_status.jsonl` file that the official evaluator writes."""
    return {
        **record,
        "pred_sqls": sql or [],
        "status": "success" if passed else "failed",
        "error_message": None if passed else message,
    }


class CriticProfile(Profile):
    name = "critic"
    compares = False
    takes_tests = is_default_for_tests = True

    def judge(self, task: Task, database: Database) -> Verdict:
        return judge_by_tests(task, database, self.quirks(task.dialect))


FORMAT, PROFILE = Critic(), CriticProfile()
