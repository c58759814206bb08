"""Runs one write in a transaction that is rolled back, so that its cost follows what it touches.

The copy then serves other such writes and nothing else. Each has a new session, and finds the
template's rows in the template's order.
"""

from collections.abc import Sequence
from contextlib import suppress

from dialects.base import Access, Template
from dialects.errors import SqlError
from dialects.results import Fetch, RowChanges, Table
from sandbox.copies.cache import Cache, Prepared
from sandbox.copies.notes import Notes
from sandbox.copies.outcome import Script, ScriptFailed, Setup
from sandbox.copies.task_copy import TaskCopy

_KIND = "rolled back"
_MOST_CHANGED = Fetch(20_000, 2**23)


def run_rolled_back(
    script: Script,
    template: Template,
    setup: Setup,
    tables: Sequence[Table],
    cache: Cache,
    notes: Notes,
) -> RowChanges | None:
    """None if it did more than change a few rows. Raises `ScriptFailed`."""
    prepared = cache.take_prepared(template, _KIND)
    connection = prepared.connection if prepared else cache.open(template, Access.PRIVATE)
    found, is_as_new = None, False
    try:
        with suppress(SqlError):  # Ours, not the script's: a run that commits will tell.
            connection.begin_write()
            try:
                copy = TaskCopy(connection, setup, cache, notes, None)
                result, _ = copy.run_script(script)
            except ScriptFailed:
                is_as_new = connection.undo_write()
                raise
            if result.columns is None:
                found = connection.changed_rows(tables, _MOST_CHANGED, script.timeout_s)
                is_as_new = found is not None and connection.undo_write()
    finally:
        if is_as_new:
            cache.keep_prepared(_KIND, Prepared(connection))
        else:
            cache.release(connection)
    return found
