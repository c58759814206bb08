"""Finds the rows that a transaction changed, by the marks that it left on them, and undoes it.

The engine counts each table's writes. So a large table is searched where its rows are likely to be,
and only until that many are found. If fewer are, it is scanned whole.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from typing import NamedTuple

from dialects.errors import ConnectionLost, SqlError
from dialects.results import EVERYTHING, Fetch, Result, RowChanges, Table
from dialects.scanning import quote
from dialects.values import Row

Inspect = Callable[[str, Fetch], Result]

_FEWEST_PAGES = 1000
"""A smaller table is scanned sooner than a second session is opened."""
_MOST_SOUGHT = 1000
_IS_NEW = "age(t.xmin) <= 0"
# The planner reads sizes, and a rollback restores neither them nor a sequence.
_LAYOUT = """SELECT current_setting('track_counts')::bool,
    (SELECT array_agg(pg_relation_size(oid) ORDER BY oid)::text FROM pg_class
     WHERE oid >= 16384 AND relkind IN ('r', 'i', 'm')),
    (SELECT array_agg(pg_sequence_last_value(oid) ORDER BY oid)::text FROM pg_class
     WHERE relkind = 'S')"""
_WRITTEN = """SELECT 'ONLY ' || oid::regclass::text, i + u, u + d, relispartition, relpages
    FROM pg_class, LATERAL (SELECT pg_stat_get_xact_tuples_inserted(oid) i,
        pg_stat_get_xact_tuples_updated(oid) u, pg_stat_get_xact_tuples_deleted(oid) d) counts
    WHERE relkind IN ('r', 'm') AND i + u + d > 0"""


class _Written(NamedTuple):
    table: str
    added: int
    """At most so many rows. Those that were removed again, or in a failed block, count too."""
    removed: int
    is_partition: bool
    pages: int
    """In the template."""


class Write:
    """Made as a transaction begins."""

    def __init__(
        self, inspect: Inspect, committed: Callable[[], AbstractContextManager[Inspect]]
    ) -> None:
        """`committed` opens another session, which does not see the transaction's work."""
        self._inspect = inspect
        self._committed = committed
        self._layout = self._rows(_LAYOUT)
        self._counted_before = set(self._rows(_WRITTEN))

    def changes(
        self, tables: Sequence[Table], fetch: Fetch, roll_back: Callable[[], object]
    ) -> RowChanges | None:
        by_reference = {table.reference: table for table in tables}
        written = [*map(_Written._make, set(self._rows(_WRITTEN)) - self._counted_before)]
        if any(each.table not in by_reference or each.is_partition for each in written):
            return None
        found, marked = {}, {}
        for each in written:
            if sides := self._sought(each, by_reference[each.table], fetch):
                found[by_reference[each.table].name] = sides
            else:
                marked[each] = self._marked(each.table, fetch)
        roll_back()
        [(counts, _, sequences)], [(_, _, earlier)] = self._rows(_LAYOUT), self._layout
        if not counts or sequences != earlier:
            return None
        for each, during in marked.items():
            after = self._marked(each.table, fetch)
            kept = {place for place, is_new, *_ in during.rows if not is_new}
            added = [row[2:] for row in during.rows if row[1]]
            removed = [row[2:] for row in after.rows if row[0] not in kept and not row[1]]
            growth = each.added - each.removed
            if during.truncated or after.truncated or len(added) - len(removed) != growth:
                return None
            shape = Result((during.columns or ())[2:])
            found[by_reference[each.table].name] = (
                replace(shape, rows=added),
                replace(shape, rows=removed),
            )
        return found

    def left_no_trace(self) -> bool:
        return self._rows(_LAYOUT) == self._layout

    def _sought(
        self, written: _Written, table: Table, fetch: Fetch
    ) -> tuple[Result, Result] | None:
        """None unless there are as many rows as were counted, which proves that they are all."""
        if written.pages < _FEWEST_PAGES or max(written.added, written.removed) > _MOST_SOUGHT:
            return None
        last_pages = f"t.ctid >= '({written.pages - 1},0)'"
        added = _search(self._inspect, table, _IS_NEW, [last_pages], written.added, fetch)
        if added is None:
            return None
        removed: Result | None = replace(added, rows=[])
        if written.removed:
            removed = self._removed(table, added, written.removed, fetch)
        return (_without_places(added), _without_places(removed)) if removed else None

    def _removed(self, table: Table, added: Result, count: int, fetch: Fetch) -> Result | None:
        [(own,)] = self._rows("SELECT txid_current() % 4294967296")
        hints, found = list(self._where_they_were(table, added)), None
        # The write may have locked the table, or the server may have no session to spare.
        with suppress(SqlError, ConnectionLost), self._committed() as inspect:
            found = _search(inspect, table, f"t.xmax = '{own}'", hints, count, fetch)
        # A row that is only locked has the same mark.
        if not found or self._rows(f"SELECT 1 FROM {table.reference} t WHERE {_among(found)}"):
            return None
        return found

    def _where_they_were(self, table: Table, added: Result) -> Iterator[str]:
        """An updated row most often keeps its key, and its page if that has room."""
        if not added.rows:
            return
        if key := [f"t.{quote(name)}" for name in table.primary_key]:
            values = ", ".join(f"quote_literal({column})" for column in key)
            rows = self._rows(f"SELECT {values} FROM {table.reference} t WHERE {_among(added)}")
            keys = ", ".join(f"({', '.join(row)})" for row in rows)
            yield f"({', '.join(key)}) IN ({keys})"
        pages = [_position(row)[0] for row in added.rows]
        yield f"t.ctid >= '({min(pages)},0)' AND t.ctid < '({max(pages) + 1},0)'"

    def _marked(self, table: str, fetch: Fetch) -> Result:
        """The rows that this transaction made, and those that any has deleted or locked."""
        sql = f"SELECT t.ctid::text, {_IS_NEW}, t.* FROM {table} t WHERE {_IS_NEW} OR t.xmax <> 0"
        return self._inspect(sql, fetch)

    def _rows(self, sql: str) -> list[Row]:
        return self._inspect(sql, EVERYTHING).rows


def _search(
    inspect: Inspect, table: Table, mark: str, hints: Sequence[str], count: int, fetch: Fetch
) -> Result | None:
    """`count` rows that have the mark, each after its place. None if there are fewer."""
    for hint in (*hints, "true"):
        rows = f"SELECT t.ctid::text, t.* FROM {table.reference} t WHERE {hint} AND {mark}"
        found = inspect(f"{rows} LIMIT {count}", fetch)
        if len(found.rows) == count:
            return found
    return None


def _among(found: Result) -> str:
    places = ", ".join(f"'{row[0]}'" for row in found.rows)
    return f"t.ctid IN ({places})"


def _position(row: Row) -> list[int]:
    return list(map(int, row[0].strip("()").split(",")))


def _without_places(found: Result) -> Result:
    rows = [row[1:] for row in sorted(found.rows, key=_position)]
    return Result((found.columns or ())[1:], rows)
