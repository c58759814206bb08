"""Compares the rows that two sides leave in a table."""

from collections.abc import Sequence

from dialects.values import Row
from sandbox.grading.compare.cells import Tolerance, normalize
from sandbox.grading.compare.judgement import Judgement, rows_differ
from sandbox.grading.compare.matching import pair_rows


def row_difference(
    name: str, gold: Sequence[Row], pred: Sequence[Row], tolerance: Tolerance
) -> Judgement | None:
    if gold and pred and len(gold[0]) != len(pred[0]):
        return state(name, f"The table {name} has other columns when run again.")
    missing, extra = pair_rows(normalize(gold, pred), tolerance)
    if not (missing.rows or extra.rows):
        return None
    # Where a changed row lies in its table is up to the engine.
    lacking, surplus = (
        sorted((rows[n] for n in unpaired.rows), key=repr)
        for rows, unpaired in ((gold, missing), (pred, extra))
    )
    found = rows_differ(lacking, surplus, len(gold), len(pred))
    found.message = found.message.replace("The result", f"Afterwards the table {name}", 1)
    found.reason, found.table = "state", name
    return found


def same_state() -> Judgement:
    return Judgement(True, None, "It leaves the database as the gold does.")


def state(table: str, message: str) -> Judgement:
    return Judgement(False, "state", message, table=table)
