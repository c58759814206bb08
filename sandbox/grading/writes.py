"""Judges a write by what it leaves in the database."""

import time
from collections.abc import Sequence

from dialects.analysis import Query, Variation
from dialects.errors import SqlError
from dialects.results import Result, Table
from dialects.values import Row
from sandbox.copies.database import Database
from sandbox.copies.outcome import Changes, Outcome, ScriptFailed
from sandbox.grading.compare import changes
from sandbox.grading.compare.cells import Tolerance
from sandbox.grading.compare.judgement import Judgement
from sandbox.grading.compare.results import with_widths
from sandbox.grading.compare.varying import GoldRuns
from sandbox.grading.schema.judge import SchemaJudge, Sides
from sandbox.grading.schema.probing import Prober, Role, Seen
from sandbox.grading.task import Task
from sandbox.grading.verdict import DIFFERS_BETWEEN_RUNS

_EXACT = Tolerance(0, 0)
_RUNS_BY_CHANCE = 4
_RUNS_OF_A_CHOICE = 10
_GOLDS_SHARE_OF_TIME = 1 / 3
_NOTHING_TO_COMPARE = SqlError(
    "not_comparable",
    "it gives no result and changes neither rows nor the schema, so only test cases can judge it",
)
_ON_ANOTHER_ENGINE = SqlError("not_comparable", "a gold on another engine may only read")
_VARIES = SqlError("not_comparable", f"which rows it leaves {DIFFERS_BETWEEN_RUNS}")


def check_gold(gold: Outcome, database: Database) -> None:
    """Raises `ScriptFailed` if there is nothing to compare an answer with."""
    made = gold.changes
    has_effect = made and (made.tables or made.before != made.after)
    if has_effect and database.for_gold is not database:
        raise ScriptFailed.of("gold", None, _ON_ANOTHER_ENGINE)
    if gold.result.columns is None and not has_effect:
        raise ScriptFailed.of("gold", None, _NOTHING_TO_COMPARE)
    if made and _may_choose_rows_by_chance(gold, database):
        for _ in range(_RUNS_OF_A_CHOICE):
            if _checksums(database.run(gold.script, anew=True).checked()) != _checksums(gold):
                raise ScriptFailed.of("gold", None, _VARIES)


def _may_choose_rows_by_chance(gold: Outcome, database: Database) -> bool:
    """Then no cell can be told apart as the one that chance fills."""
    items, volatility = gold.script.items, database.volatility
    if database.for_gold is not database or Variation.CHANCE not in volatility.of(items):
        return False
    queries = (Query.of(sql, database.dialect) for sql in database.statements(items))
    clauses = [f"SELECT {sql}" for query in queries for sql in query.clauses_that_choose_rows()]
    return Variation.CHANCE in volatility.of(clauses)


def _checksums(outcome: Outcome) -> dict[str, str]:
    tables = outcome.changes.tables if outcome.changes else {}
    return {name: rows.checksum for name, rows in tables.items()}


def difference(task: Task, database: Database, gold: Outcome, pred: Outcome) -> Judgement | None:
    """None if the prediction leaves the database as the gold does."""
    if database.for_gold is not database:  # The gold changes nothing, wherever it runs.
        gold = Outcome(gold.script._replace(items=()))
    if not (either := gold.changes or pred.changes):
        return None
    wanted, left = (each.changes or Changes(either.before, either.before) for each in (gold, pred))
    schema = None
    if wanted.after != left.after:
        sides = _sides(task, database, gold, pred)
        names = task.options.names
        schema = SchemaJudge(either.before, wanted.after, left.after, sides, names=names)
        if found := schema.by_catalog():
            return found
    key = database.dialect.table_key
    golds, preds = (
        {key(name): rows.checksum for name, rows in each.tables.items()} for each in (wanted, left)
    )
    tables = [t for t in wanted.after.tables if golds.get(key(t.name)) != preds.get(key(t.name))]
    found = _row_difference(task, database, gold, pred, tables) if tables else None
    return found or (schema.by_probes() if schema else None)


def _sides(task: Task, database: Database, gold: Outcome, pred: Outcome) -> Sides:
    def run(role: Role, scripts: Sequence[Sequence[str]]) -> list[Seen]:
        """The answer has ample time for the probes that the gold got through."""
        if role == "gold":
            seen = database.try_out(gold, scripts, task.timeout_s * _GOLDS_SHARE_OF_TIME)
        else:
            seen = database.try_out(pred, scripts, task.timeout_s)
        return [
            [with_widths(r, database.dialect) for r in each] if isinstance(each, list) else each
            for each in seen
        ]

    made = gold.changes
    return Sides(
        database.dialect,
        database.statements(gold.script.items),
        database.statements(pred.script.items),
        bool(made and any(table.name in made.tables for table in made.before.tables)),
        Prober(run, Tolerance.of(task.options)),
        lambda sql: database.volatility.of([sql]),
        database.notes.warn,
        database.setup.now,
    )


def _row_difference(
    task: Task, database: Database, gold: Outcome, pred: Outcome, tables: list[Table]
) -> Judgement | None:
    """Checksums say which tables may differ, and only those are compared."""
    given, golds = (_rows_after(database, each, tables) for each in (pred, gold))
    if large := [table.name for table in tables if None in (given[table], golds[table])]:
        return changes.state(
            large[0], f"The table {large[0]} has other rows, and too many to show."
        )
    found = _first_difference(task, golds, given)
    if found and database.variation(gold.script.items) & (Variation.CLOCK | Variation.CHANCE):
        found = _allowing_for_variation(task, database, gold, pred, tables)
    return found or _hidden_difference(task, database, gold, pred, golds, given)


def _hidden_difference(
    task: Task,
    database: Database,
    gold: Outcome,
    pred: Outcome,
    golds: dict[Table, list[Row] | None],
    given: dict[Table, list[Row] | None],
) -> Judgement | None:
    """If the gold changes a table by less than the tolerance, doing nothing would pass."""
    made, tolerance = gold.changes, Tolerance.of(task.options)
    if not (made and tolerance.is_default):
        return None
    old = [table for table in made.before.tables if table in golds and table.name in made.tables]
    if old and not (pred.changes and pred.changes.tables):
        return changes.state(old[0].name, f"The gold changes {old[0].name}; the answer does not.")

    def differ(table: Table, rows: list[Row] | None, by: Tolerance) -> Judgement | None:
        return changes.row_difference(table.name, golds[table] or [], rows or [], by)

    inexact = [table for table in old if differ(table, given[table], _EXACT)]
    before = _rows_after(database, Outcome(gold.script._replace(items=())), inexact)
    slight = [table for table in inexact if not differ(table, before[table], tolerance)]
    return differ(slight[0], given[slight[0]], _EXACT) if slight else None


def _allowing_for_variation(
    task: Task, database: Database, gold: Outcome, pred: Outcome, tables: list[Table]
) -> Judgement | None:
    """The answer runs between two runs of the gold, which show the cells that vary."""

    def again(outcome: Outcome) -> dict[Table, list[Row] | None]:
        if outcome.script.items:
            outcome = database.run(outcome.script, anew=True).checked()
        return _rows_after(database, outcome, tables)

    variation = database.variation(gold.script.items)
    by_clock, by_chance = Variation.CLOCK in variation, Variation.CHANCE in variation
    started = time.monotonic()
    runs, given = [again(gold)], again(pred)
    runs += [again(gold) for _ in range(_RUNS_BY_CHANCE if by_chance else 1)]
    seconds = time.monotonic() - started
    old = [each for each in gold.changes.before.tables if each in tables] if gold.changes else []
    before = _rows_after(database, Outcome(gold.script._replace(items=())), old)
    expected: dict[Table, list[Row] | None] = {}
    for table in tables:
        seen = [run[table] or [] for run in runs]
        if any(rows != seen[0] for rows in seen):
            database.notes.warn("unstable_columns")
        gold_runs = GoldRuns(seen, before.get(table) or [], by_clock, by_chance, seconds)
        expected[table] = gold_runs.closest_to(given[table] or [])
        if expected[table] is None:
            raise ScriptFailed.of("gold", None, _VARIES)
    return _first_difference(task, expected, given)


def _first_difference(
    task: Task, golds: dict[Table, list[Row] | None], given: dict[Table, list[Row] | None]
) -> Judgement | None:
    tolerance = Tolerance.of(task.options)
    found = (
        changes.row_difference(table.name, rows or [], given[table] or [], tolerance)
        for table, rows in golds.items()
    )
    return next(filter(None, found), None)


def _rows_after(
    database: Database, outcome: Outcome, tables: list[Table]
) -> dict[Table, list[Row] | None]:
    """None for a table that is too large to read."""

    def rows_of(result: Result) -> list[Row] | None:
        return None if result.truncated else with_widths(result, database.dialect).rows

    key = database.dialect.table_key
    own = {key(each.name): each for each in outcome.changes.after.tables} if outcome.changes else {}
    results = database.rows_after(outcome, [own.get(key(each.name), each) for each in tables])
    return dict(zip(tables, map(rows_of, results), strict=True))
