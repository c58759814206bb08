"""The protocol gives the prediction and the gold one connection. These checks undo the harm."""

from collections.abc import Sequence

from dialects.analysis import Query
from dialects.base import Mode
from dialects.errors import SqlError
from dialects.results import Result
from sandbox.copies.database import Database
from sandbox.copies.outcome import Error, ScriptFailed
from sandbox.grading.compare.results import same_rows
from sandbox.grading.protocol.helpers import GoldReading, Helpers
from sandbox.grading.protocol.trial import Trial, run_trial
from sandbox.grading.task import Task
from sandbox.testcases.helpers import run_items
from sandbox.testcases.quirks import Quirks


def was_tampered_with(trial: Trial, task: Task, database: Database, quirks: Quirks) -> bool:
    """Whether the gold gave the tests a result that is the prediction's doing.

    It is if the gold gives another on an untouched copy, and another again when it is itself the
    prediction: a test may change the data too.
    """
    if task.pred_sql == task.gold_sql:
        return False
    suspects = [each for each in trial.readings if _is_altered(each, task, database, quirks)]
    if not suspects or _writes_where_the_gold_does(task, database, quirks, suspects):
        return False
    try:
        as_gold = task.model_copy(update={"pred_sql": task.gold_sql})
        innocent = run_trial(as_gold, database, quirks).readings
    except ScriptFailed:
        innocent = []
    return not all(any(_same(each.result, other.result) for other in innocent) for each in suspects)


def gold_fault(task: Task, database: Database, quirks: Quirks) -> Error | None:
    """How the gold fails on a copy that the prediction never touched, if it does."""
    with database.connect(task.gold_sql) as copy:
        helpers = Helpers(task, copy, quirks)
        found = run_items(task.gold_sql, lambda sql: helpers.query(sql, as_gold=True), quirks)
    return ScriptFailed.of("gold", *found.errors[0]).error if found.errors else None


def _is_altered(reading: GoldReading, task: Task, database: Database, quirks: Quirks) -> bool:
    def untouched() -> Result | None:
        with database.connect(reading.items) as copy:
            helpers = Helpers(task, copy, quirks)
            try:
                return [helpers.result_of(sql, as_gold=True) for sql in reading.items][-1]
            except SqlError:
                return None

    first = untouched()
    if first is None or _same(first, reading.result):
        return False
    return not database.variation(reading.items) or _same(first, untouched())


def _writes_where_the_gold_does(
    task: Task, database: Database, quirks: Quirks, readings: Sequence[GoldReading]
) -> bool:
    """Then changing what the gold reads is the task itself, and the tests are the judge of it."""
    mode = Mode.STATEMENT if quirks.honest else Mode.ITEM
    gold = database.run(task.gold_script(mode)).changes
    if not (gold and gold.tables):
        return False
    answer = database.run(task.pred_script(mode))
    last = Query.of(database.statements(task.pred_sql)[-1], database.dialect)
    if last.is_constant and any(_same(answer.result, each.result) for each in readings):
        return False  # It has made the gold agree with a result that it wrote out.
    pred = answer.changes
    old = {table.name for table in gold.before.tables}
    return not pred or old.intersection(pred.tables) <= gold.tables.keys()


def _same(first: Result | None, second: Result | None) -> bool:
    """Which rows come before a cap depends on the plan, so two capped results prove nothing."""
    if not (first and second) or first.truncated != second.truncated:
        return first is second
    return first.truncated or same_rows(first.rows, second.rows)
