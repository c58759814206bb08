"""The protocol gives the prediction and the gold one connection. These checks undo the harm."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from dialects.base import Mode
from dialects.errors import SqlError
from dialects.results import Result
from sandbox.copies.connection import Connection
from sandbox.grading.attempt import Attempt, ScriptFailed
from sandbox.grading.compare.cells import Tolerance
from sandbox.grading.compare.strict import same_rows
from sandbox.grading.protocol.official import OfficialHelpers
from sandbox.grading.stage import Stage, on_a_stage
from sandbox.grading.task import Task
from sandbox.testcases.helpers import run_items
from sandbox.testcases.quirks import Quirks

T = TypeVar("T")


class GoldWrites(Exception):
    """It looked like a read, and running it has spoilt the copy: start again without doing so."""


@dataclass(frozen=True)
class Sighting:
    """What the gold gave just after the prediction; None if it failed there."""

    result: Result | None


def preprocess(task: Task, attempt: Attempt, quirks: Quirks, connection: Connection) -> None:
    def run(sql: str) -> None:
        try:
            with attempt.running("preprocess"):
                connection.run(sql, attempt.no_rows, Mode.ITEM, task.timeout_s)
        except ScriptFailed as failure:
            raise SqlError(failure.error.kind, failure.error.message) from None

    if run_items(task.preprocess_sql, run, quirks).errors:
        attempt.warn("preprocess_failed")


class GoldChecks:
    def __init__(self, task: Task, attempt: Attempt, quirks: Quirks) -> None:
        self._task = task
        self._attempt = attempt
        self._quirks = quirks

    def sight(self, stage: Stage) -> Sighting | None:
        """Call it just after the prediction. None if tampering is ruled out."""
        statements = self._attempt.units(self._task.gold_sql, Mode.STATEMENT)
        only_reads = statements and all(map(self._attempt.dialect.looks_like_read, statements))
        try:
            if not (only_reads and stage.changed()):
                return None
            before = stage.connection.change_token()
            result = self._read(stage)
            if result is not None and stage.connection.change_token() != before:
                raise GoldWrites
        except SqlError:
            return Sighting(None)
        return Sighting(result)

    def was_tampered_with(self, sighting: Sighting) -> bool:
        def read_if_harmless(stage: Stage) -> Result | None:
            result = self._read(stage)
            return None if stage.changed() else result

        def differ(first: Result | None, second: Result | None) -> bool:
            return not (first and second and same_rows(first.rows, second.rows, Tolerance()))

        untouched = self._untouched(read_if_harmless, remember=True)
        if untouched is None or not differ(untouched, sighting.result):
            return False
        return not differ(untouched, self._untouched(read_if_harmless, remember=False))

    def own_fault(self) -> ScriptFailed | None:
        """How the gold fails on a copy that the prediction never touched, if it does."""

        def run(stage: Stage) -> ScriptFailed | None:
            helpers = OfficialHelpers(self._task, stage, self._quirks)
            found = run_items(
                self._task.gold_sql, lambda sql: helpers.query(sql, as_gold=True), self._quirks
            )
            return ScriptFailed.of("gold", *found.errors[0]) if found.errors else None

        return self._untouched(run, remember=True)

    def _read(self, stage: Stage) -> Result | None:
        statements = self._attempt.units(self._task.gold_sql, Mode.STATEMENT)
        try:
            return stage.run_script(statements, "gold", self._task.gold_timeout)
        except ScriptFailed:
            return None

    def _untouched(self, work: Callable[[Stage], T], *, remember: bool) -> T:
        task, attempt = self._task, self._attempt
        attempt.lender.renew_time()
        set_up = partial(preprocess, task, attempt, self._quirks)
        return on_a_stage(attempt, Mode.ITEM, task.gold_sql, work, remember=remember, set_up=set_up)
