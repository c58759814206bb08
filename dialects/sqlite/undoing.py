"""Finds the rows that a transaction changed, by comparing them with the committed file."""

from collections.abc import Callable, Collection, Sequence

from dialects.results import EVERYTHING, Fetch, Result, RowChanges, Table
from dialects.scanning import quote

Run = Callable[[str, Fetch], Result]

BEFORE = "sqlsandbox_before"
"""The same file, attached once more. It shows what is committed."""


def changes(
    run: Run, written: Collection[str], tables: Sequence[Table], fetch: Fetch
) -> RowChanges | None:
    def value(sql: str) -> int:
        return int(run(sql, EVERYTHING).rows[0][0])

    plain = "SELECT name FROM main.pragma_table_list WHERE schema = 'main' AND type = 'table'"
    with_rowids = {name for (name,) in run(f"{plain} AND NOT wr", EVERYTHING).rows}
    by_name = {table.name: table for table in tables if table.name in with_rowids}
    counters = "SELECT * FROM {}.sqlite_sequence"
    if not by_name.keys() >= set(written) or (
        "sqlite_sequence" in with_rowids
        and run(counters.format("main"), fetch) != run(counters.format(BEFORE), fetch)
    ):
        return None
    found = {}
    for name in written:
        columns = [column.name for column in by_name[name].columns]
        if "_rowid_" in map(str.lower, columns):
            return None
        new, old = (f"{schema}.{quote(name)}" for schema in ("main", BEFORE))
        added = run(_rows_not_in(new, old, columns), fetch)
        places = ", ".join(str(row[0]) for row in added.rows)
        removed = run(f"SELECT _rowid_, * FROM {old} WHERE _rowid_ IN ({places})", fetch)
        growth = value(f"SELECT (SELECT count(*) FROM {new}) - (SELECT count(*) FROM {old})")
        if not added.truncated and len(added.rows) - len(removed.rows) != growth:  # Some are gone.
            removed = run(_rows_not_in(old, new, columns), fetch)
        if added.truncated or removed.truncated:
            return None
        found[name] = _without_rowids(added), _without_rowids(removed)
    return found


def _rows_not_in(table: str, other: str, columns: Sequence[str]) -> str:
    ours, theirs = (
        ", ".join(f"+{side}.{quote(name)} COLLATE BINARY" for name in ("_rowid_", *columns))
        for side in "ab"
    )
    return f"""SELECT a._rowid_, a.* FROM {table} a LEFT JOIN {other} b ON b._rowid_ = a._rowid_
        WHERE ({ours}) IS NOT ({theirs})"""


def _without_rowids(result: Result) -> Result:
    return Result((result.columns or ())[1:], [row[1:] for row in result.rows])
