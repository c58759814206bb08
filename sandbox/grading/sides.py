"""Runs the gold and the prediction so that neither sees anything that the other changed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeVar

from dialects.base import Mode
from dialects.errors import SqlError
from dialects.results import Result
from sandbox.grading.attempt import Attempt, ScriptFailed
from sandbox.grading.stage import Stage, on_a_stage
from sandbox.grading.state import State
from sandbox.grading.task import Task

T = TypeVar("T")
Role = Literal["gold", "pred"]


@dataclass(frozen=True)
class Side:
    result: Result
    wrote: bool
    """False only if it changed nothing."""
    state: State | None = None
    """What it left, if it wrote and was split into statements."""


class Sides:
    """The gold goes first, so that its faults never depend on the prediction."""

    def __init__(self, task: Task, attempt: Attempt, mode: Mode) -> None:
        self.task = task
        self.attempt = attempt
        self.mode = mode
        self.units = {
            "gold": attempt.for_gold().units(task.gold_sql, mode),
            "pred": attempt.units(task.pred_sql, mode),
        }
        self.gold: Side | None = None

    def run(self, check_gold: Callable[[Side], None]) -> tuple[Side, Side]:
        """Raises `ScriptFailed`, as `check_gold` may, which is called before a fault can be the
        prediction's and, unless the gold only read a result, while no copy is held."""
        attempt, units = self.attempt, self.units
        if not attempt.for_gold().has_sql(units["gold"]):
            raise ScriptFailed.of("gold", None, SqlError("no_sql", "there is no SQL in it"))
        after_gold = [*units["pred"], *self.task.clean_up_sql]

        def together(stage: Stage) -> Side | None:
            self.gold = self.gold or self.play(stage, "gold")
            if self.gold.wrote or self.gold.result.columns is None or attempt.gold_lender:
                return None
            check_gold(self.gold)
            return self._finish(stage)

        expected = units["gold"] if attempt.gold_lender else [*units["gold"], *after_gold]
        pred = on_a_stage(attempt.for_gold(), self.mode, expected, together)
        assert self.gold is not None
        if pred is None:
            check_gold(self.gold)
            pred = on_a_stage(attempt, self.mode, after_gold, self._finish)
        return self.gold, pred

    def on_stage(self, role: Role, work: Callable[[Stage], T]) -> T:
        """A copy on which that side can run again."""
        return on_a_stage(self.attempt, self.mode, self.units[role], work)

    def play(self, stage: Stage, role: Role, *, with_state: bool = True) -> Side:
        task, attempt = self.task, stage.attempt
        timeout_s = task.gold_timeout if role == "gold" else task.timeout_s
        result = stage.run_script(self.units[role], role, timeout_s)
        with attempt.running(role):
            wrote = stage.changed()
            if not (wrote and with_state and self.mode is Mode.STATEMENT):
                return Side(result, wrote)
            attempt.lender.renew_time()
            return Side(result, wrote, State.of(stage.connection, timeout_s))

    def _finish(self, stage: Stage) -> Side:
        try:
            if not self.attempt.has_sql(self.units["pred"]):
                raise ScriptFailed.of("pred", None, SqlError("no_sql", "there is no SQL in it"))
            side = self.play(stage, "pred")
        except ScriptFailed:
            stage.clean_up()
            raise
        stage.clean_up()
        return side
