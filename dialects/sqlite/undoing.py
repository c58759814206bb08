"""Finds the rows that a transaction changed, by comparing them with the committed file.

Only the rows near those in its journal are compared, if SQLite's own count of changes then proves
that no other has changed. Otherwise all the rows of the written tables are.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from sqlite3 import SQLITE_DELETE, SQLITE_INSERT, SQLITE_UPDATE

from dialects.results import EVERYTHING, Fetch, Result, RowChanges, Table
from dialects.scanning import quote

Run = Callable[[str, Fetch], Result]

BEFORE = "sqlsandbox_before"
"""The same file, attached once more. It shows what is committed."""
MOST_PAGES = 200

_LOWEST, _HIGHEST = -(2**63), 2**63 - 1
_GROWTH_A_CHANGE = {SQLITE_INSERT: 1, SQLITE_UPDATE: 0, SQLITE_DELETE: -1}
_REPLACE = re.compile("replace", re.I)


@dataclass
class Write:
    """What the engine tells of one statement."""

    sql: str
    actions: Mapping[str, Collection[int]]
    """By table, all that it or its triggers may do."""
    count: int
    """Of the rows written, by triggers too; not of those that REPLACE removes."""
    ranges: Collection[tuple[int, int]] | None
    """The rowids near which to look first."""


def changes(run: Run, write: Write, tables: Sequence[Table], fetch: Fetch) -> RowChanges | None:
    plain = "SELECT name FROM main.pragma_table_list WHERE schema = 'main' AND type = 'table'"
    with_rowids = {name for (name,) in run(f"{plain} AND NOT wr", EVERYTHING).rows}
    by_name = {table.name: table for table in tables if table.name in with_rowids}
    counters = "SELECT * FROM {}.sqlite_sequence"
    if not by_name.keys() >= write.actions.keys() or (
        "sqlite_sequence" in with_rowids
        and run(counters.format("main"), fetch) != run(counters.format(BEFORE), fetch)
    ):
        return None
    written = [_Versions(run, by_name[name], fetch) for name in write.actions]
    if any("_rowid_" in map(str.lower, each.columns) for each in written):
        return None
    found = _nearby(run, write, written)
    if found is None:
        found = {each.name: each.all_changes() for each in written}
    if any(side.truncated for sides in found.values() for side in sides):
        return None
    return {
        name: (_without_rowids(new), _without_rowids(old)) for name, (new, old) in found.items()
    }


class _Versions:
    """One table, as the transaction sees it and as it is committed. Rows start with their rowid."""

    def __init__(self, run: Run, table: Table, fetch: Fetch) -> None:
        self.name = table.name
        self.columns = [column.name for column in table.columns]
        self._new, self._old = (f"{schema}.{quote(table.name)}" for schema in ("main", BEFORE))
        self._run = run
        self._fetch = fetch

    def all_changes(self) -> tuple[Result, Result]:
        added = self._rows_not_in(self._new, self._old)
        places = ", ".join(str(row[0]) for row in added.rows)
        same_places = f"SELECT _rowid_, * FROM {self._old} WHERE _rowid_ IN ({places})"
        removed = self._run(same_places, self._fetch)
        if not added.truncated and len(added.rows) - len(removed.rows) != self.growth():
            removed = self._rows_not_in(self._old, self._new)  # Some are gone.
        return added, removed

    def changes_near(self, ranges: Collection[tuple[int, int]]) -> tuple[Result, Result]:
        """Each range reaches to the committed rows beside it, since new rows may lie between."""
        below = f"SELECT max(_rowid_) FROM {self._old} a WHERE a._rowid_ < r.column1"
        above = f"SELECT min(_rowid_) FROM {self._old} a WHERE a._rowid_ > r.column2"
        sql = f"""SELECT coalesce(({below}), {_LOWEST}), coalesce(({above}), {_HIGHEST})
            FROM ({_values([*ranges, (_HIGHEST, _HIGHEST)])}) r ORDER BY 1"""
        apart: list[tuple[int, int]] = []
        for low, high in self._run(sql, EVERYTHING).rows:
            if apart and low <= apart[-1][1]:
                apart[-1] = apart[-1][0], max(high, apart[-1][1])
            else:
                apart.append((low, high))
        added = self._rows_not_in(self._new, self._old, apart)
        return added, self._rows_not_in(self._old, self._new, apart)

    def growth(self) -> int:
        sql = f"SELECT (SELECT count(*) FROM {self._new}) - (SELECT count(*) FROM {self._old})"
        return int(self._run(sql, EVERYTHING).rows[0][0])

    def _rows_not_in(
        self, table: str, other: str, ranges: Sequence[tuple[int, int]] = ((_LOWEST, _HIGHEST),)
    ) -> Result:
        names = "_rowid_", *self.columns
        ours, theirs = (
            ", ".join(f"+{side}.{quote(name)} COLLATE BINARY" for name in names) for side in "ab"
        )
        sql = f"""SELECT a._rowid_, a.* FROM ({_values(ranges)}) r
            CROSS JOIN {table} a NOT INDEXED ON a._rowid_ BETWEEN r.column1 AND r.column2
            LEFT JOIN {other} b ON b._rowid_ = a._rowid_ WHERE ({ours}) IS NOT ({theirs})"""
        return self._run(sql, self._fetch)


def _nearby(run: Run, write: Write, written: Sequence[_Versions]) -> RowChanges | None:
    """None unless they are sure to be all.

    A counted change adds at most one row, and without REPLACE removes at most one. So once the
    longer sides add up to the count, they are whole, and a table's growth vouches for its other.
    """
    if write.ranges is None:
        return None
    found = {each.name: each.changes_near(write.ranges) for each in written}
    sizes = {name: (len(added.rows), len(removed.rows)) for name, (added, removed) in found.items()}
    definitions = run("SELECT sql FROM main.sqlite_master WHERE sql LIKE '%replace%'", EVERYTHING)
    may_replace = bool(definitions.rows or _REPLACE.search(write.sql))
    counted = {
        name: added if may_replace else max(added, gone) for name, (added, gone) in sizes.items()
    }
    if sum(counted.values()) != write.count:
        return None
    for table in written:
        added, removed = sizes[table.name]
        action, *others = write.actions[table.name]
        is_known = not (others or may_replace)
        growth = _GROWTH_A_CHANGE[action] * counted[table.name] if is_known else table.growth()
        if added - removed != growth:
            return None
    return found


def _values(pairs: Sequence[tuple[int, int]]) -> str:
    return "VALUES " + ", ".join(f"({low}, {high})" for low, high in pairs)


def _without_rowids(result: Result) -> Result:
    return Result((result.columns or ())[1:], [row[1:] for row in result.rows])
