"""Judges what a sandbox holds now. The job's first template is a snapshot of it."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from dialects.base import Mode
from dialects.errors import SqlError
from dialects.results import Result
from sandbox.grading.attempt import Attempt, ScriptFailed
from sandbox.grading.by_comparison import verdict_of
from sandbox.grading.by_tests import run_tests_alone
from sandbox.grading.compare.judgement import Judgement
from sandbox.grading.grade import completed
from sandbox.grading.sides import Role, Side, Sides
from sandbox.grading.stage import Stage, on_a_stage
from sandbox.grading.state import State
from sandbox.grading.task import Task
from sandbox.grading.verdict import Verdict
from sandbox.grading.writes import Writes

T = TypeVar("T")

_ONLY_READS = SqlError("not_comparable", "it only reads, so it needs a pred_sql to compare with")


class _AgainstASnapshot(Sides):
    def __init__(self, task: Task, original: Attempt, snapshot: Attempt) -> None:
        super().__init__(task, original, Mode.STATEMENT)
        self._snapshot = snapshot

    def on_stage(self, role: Role, work: Callable[[Stage], T]) -> T:
        if role == "gold":
            return super().on_stage(role, work)
        return on_a_stage(self._snapshot, self.mode, (), work, remember=False)

    def play(self, stage: Stage, role: Role, *, with_state: bool = True) -> Side:
        if role == "gold":
            return super().play(stage, role, with_state=with_state)
        with self._snapshot.running("pred"):
            state = (
                State.of(stage.connection, self.task.timeout_s, whole=True) if with_state else None
            )
        return Side(Result(), True, state)


def grade_present_state(task: Task, attempt: Attempt) -> Verdict:
    set_up_already = task.model_copy(update={"preprocess_sql": ()})
    snapshot = replace(attempt, request=set_up_already, gold_lender=None)
    try:
        if task.test_cases:
            verdict = run_tests_alone(set_up_already, snapshot)
        else:
            verdict = _compare(task, replace(attempt.for_gold(), gold_lender=None), snapshot)
    except ScriptFailed as failure:
        verdict = failure.verdict()
    return completed(verdict, task, attempt)


def _compare(task: Task, original: Attempt, snapshot: Attempt) -> Verdict:
    sides = _AgainstASnapshot(task, original, snapshot)
    writes = Writes(sides)
    gold = sides.on_stage("gold", lambda stage: sides.play(stage, "gold"))
    if not gold.wrote:
        raise ScriptFailed.of("gold", None, _ONLY_READS)
    writes.check_gold(replace(gold, result=Result()))
    found = writes.difference(gold, sides.on_stage("pred", lambda stage: sides.play(stage, "pred")))
    return verdict_of(
        found or Judgement(True, None, "Every table is as the gold leaves it."), original
    )
