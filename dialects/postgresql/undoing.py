"""Finds the rows that a transaction changed, by the marks that it left on them, and undoes it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from dialects.results import EVERYTHING, Fetch, Result, RowChanges, Table
from dialects.values import Row

Inspect = Callable[[str, Fetch], Result]

# The planner reads sizes, and a rollback restores neither them nor a sequence.
_LAYOUT = """SELECT current_setting('track_counts')::bool,
    (SELECT array_agg(pg_relation_size(oid) ORDER BY oid)::text FROM pg_class
     WHERE oid >= 16384 AND relkind IN ('r', 'i', 'm')),
    (SELECT array_agg(pg_sequence_last_value(oid) ORDER BY oid)::text FROM pg_class
     WHERE relkind = 'S')"""
_WRITTEN = """SELECT 'ONLY ' || oid::regclass::text, written, added, relispartition FROM pg_class,
        LATERAL (SELECT pg_stat_get_xact_tuples_inserted(oid) i,
            pg_stat_get_xact_tuples_updated(oid) u, pg_stat_get_xact_tuples_deleted(oid) d) counts,
        LATERAL (SELECT i + u + d written, i - d added) totals
    WHERE relkind IN ('r', 'm') AND written > 0"""


class Write:
    """Made as a transaction begins."""

    def __init__(self, inspect: Inspect) -> None:
        self._inspect = inspect
        self._layout = self._rows(_LAYOUT)
        self._counted_before = set(self._rows(_WRITTEN))

    def changes(
        self, tables: Sequence[Table], fetch: Fetch, roll_back: Callable[[], object]
    ) -> RowChanges | None:
        by_reference = {table.reference: table for table in tables}
        written = set(self._rows(_WRITTEN)) - self._counted_before
        if any(name not in by_reference or is_part for name, _, _, is_part in written):
            return None
        marked = {name: self._marked(name, fetch) for name, *_ in written}
        roll_back()
        [(counts, _, sequences)], [(_, _, earlier)] = self._rows(_LAYOUT), self._layout
        if not counts or sequences != earlier:
            return None
        found = {}
        for name, _, growth, _ in written:
            during, after = marked[name], self._marked(name, fetch)
            kept = {place for place, is_new, *_ in during.rows if not is_new}
            added = [row[2:] for row in during.rows if row[1]]
            removed = [row[2:] for row in after.rows if row[0] not in kept and not row[1]]
            if during.truncated or after.truncated or len(added) - len(removed) != growth:
                return None
            shape = Result((during.columns or ())[2:])
            found[by_reference[name].name] = (
                replace(shape, rows=added),
                replace(shape, rows=removed),
            )
        return found

    def left_no_trace(self) -> bool:
        return self._rows(_LAYOUT) == self._layout

    def _marked(self, table: str, fetch: Fetch) -> Result:
        """The rows that this transaction made, and those that any has deleted or locked."""
        is_new = "age(t.xmin) <= 0"
        sql = f"SELECT t.ctid::text, {is_new}, t.* FROM {table} t WHERE {is_new} OR t.xmax <> 0"
        return self._inspect(sql, fetch)

    def _rows(self, sql: str) -> list[Row]:
        return self._inspect(sql, EVERYTHING).rows
