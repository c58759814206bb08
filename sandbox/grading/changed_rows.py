"""Judges one INSERT, UPDATE or DELETE by the rows that it changes, without reading the others."""

from dataclasses import replace

from dialects.results import Result, RowChanges, Table
from dialects.values import Row
from sandbox.copies.database import Database
from sandbox.grading.compare import changes
from sandbox.grading.compare.cells import Tolerance
from sandbox.grading.compare.judgement import Judgement
from sandbox.grading.compare.results import with_widths
from sandbox.grading.task import Task


def by_changed_rows(task: Task, database: Database) -> Judgement | None:
    """None if only the whole databases can tell. Raises `ScriptFailed`."""
    sides = database.changed_rows(task.gold_script(), task.pred_script())
    gold = next(sides, None)
    if not (gold and _is_visible(gold, task, database)):
        return None
    if (pred := next(sides)) is None:
        return None
    for table in database.catalog.tables:
        if table.name in gold or table.name in pred:
            found = _difference(task, database, table, gold, pred)
            if found:
                return None if database.variation(task.gold_sql) else found
    return changes.same_state()


def _is_visible(gold: RowChanges, task: Task, database: Database) -> bool:
    """Whether it changes some table, and none by so little that the tolerance hides it."""
    changed = [
        [with_widths(each, database.dialect).rows for each in (added, removed)]
        for added, removed in gold.values()
        if sorted(map(repr, added.rows)) != sorted(map(repr, removed.rows))
    ]
    tolerance = Tolerance.of(task.options)
    return bool(changed) and all(changes.row_difference("", a, b, tolerance) for a, b in changed)


def _difference(
    task: Task, database: Database, table: Table, gold: RowChanges, pred: RowChanges
) -> Judgement | None:
    def rows(side: RowChanges) -> list[list[Row]]:
        results = side.get(table.name, (Result(), Result()))
        return [with_widths(each, database.dialect).rows for each in results]

    (gold_added, gold_removed), (added, removed) = rows(gold), rows(pred)
    # A row that one side removes is one that the other still has.
    sides = gold_added + removed, added + gold_removed
    found = changes.row_difference(table.name, *sides, Tolerance.of(task.options))
    if found is None:
        return None
    count = task.gold_script()._replace(items=(f"SELECT COUNT(*) FROM {table.reference}",))
    [(before,)] = database.run(count).checked().result.rows
    gold_rows = before + len(gold_added) - len(gold_removed)
    return replace(found, gold_rows=gold_rows, pred_rows=before + len(added) - len(removed))
