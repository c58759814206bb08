"""Compares what two sides leave in the database."""

from collections.abc import Sequence

from dialects.base import Dialect
from dialects.results import Catalog, Table
from dialects.values import Row
from sandbox.grading.compare.cells import Tolerance, normalize
from sandbox.grading.compare.judgement import Judgement, rows_differ
from sandbox.grading.compare.matching import pair_rows


def columns_by_table(catalog: Catalog, dialect: Dialect) -> dict[str, list[str]]:
    return {table.name: _columns_of(table, dialect) for table in catalog.tables}


def table_difference(
    before: Catalog, gold: Catalog, pred: Catalog, dialect: Dialect
) -> Judgement | None:
    """The gold's tables must be there with their columns, and those that it drops must not."""
    wanted, left = (columns_by_table(each, dialect) for each in (gold, pred))
    for table in before.tables:
        if table.name in left and table.name not in wanted:
            return state(
                table.name, f"The gold drops the table {table.name}, which is still there."
            )
    for name, columns in wanted.items():
        if name not in left:
            return state(name, f"The table {name} is missing afterwards.")
        if left[name] != columns:
            found, golds = ", ".join(left[name]), ", ".join(columns)
            return state(name, f"The table {name} has ({found:.200}), not ({golds:.200}).")
    return None


def row_difference(
    name: str, gold: Sequence[Row], pred: Sequence[Row], tolerance: Tolerance
) -> Judgement | None:
    if gold and pred and len(gold[0]) != len(pred[0]):
        return state(name, f"The table {name} has other columns when run again.")
    missing, extra = pair_rows(normalize(gold, pred), tolerance)
    if not (missing.rows or extra.rows):
        return None
    lacking, surplus = [gold[n] for n in missing.rows], [pred[n] for n in extra.rows]
    found = rows_differ(lacking, surplus, len(gold), len(pred))
    found.message = found.message.replace("The result", f"Afterwards the table {name}", 1)
    found.reason, found.table = "state", name
    return found


def state(table: str, message: str) -> Judgement:
    return Judgement(False, "state", message, table=table)


def _columns_of(table: Table, dialect: Dialect) -> list[str]:
    return [f"{each.name.lower()} {dialect.type_family(each.type)}" for each in table.columns]
