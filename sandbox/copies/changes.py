"""Reads what a copy holds, in a form that is small enough to keep after giving it back."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from dialects.results import Catalog, Fetch, Table
from sandbox.copies.connection import Connection
from sandbox.copies.outcome import Changes, TableRows

_READ_AT_ONCE = Fetch(20_000, 2**23)
"""A larger table is read only if a verdict needs its rows, on a further copy."""


class Contents(NamedTuple):
    catalog: Catalog
    checksums: dict[str, str]
    """A table that has none is as in the template."""


def read_contents(connection: Connection, *, whole: bool = False) -> Contents:
    """With `whole`, no table is taken to be as in the template."""
    changed = None if whole else connection.changed_tables()
    folded = None if changed is None else {name.lower() for name in changed}
    catalog = connection.catalog()
    tables = [each for each in catalog.tables if folded is None or each.name.lower() in folded]
    return Contents(catalog, {table.name: connection.checksum(table) for table in tables})


def read_small_tables(
    connection: Connection, after: Contents, before: Mapping[str, str]
) -> dict[str, TableRows]:
    """Those whose checksums are not as `before`."""
    found, (rows_left, bytes_left, _) = {}, _READ_AT_ONCE
    for table in after.catalog.tables:
        checksum = after.checksums.get(table.name)
        if checksum in (None, before.get(table.name)) or row_count(checksum or "") > rows_left:
            continue
        result = connection.read_table(table, Fetch(rows_left, bytes_left))
        if not result.truncated:
            found[table.name] = TableRows(checksum or "", result)
            rows_left -= len(result.rows)
    return found


def changes_between(
    before: Contents,
    after: Contents,
    read: Mapping[str, TableRows],
    in_template: Callable[[Table], str],
) -> Changes:
    old = {table.name: table for table in before.catalog.tables}
    tables = {
        name: read.get(name) or TableRows(checksum)
        for name, checksum in after.checksums.items()
        if name not in old or checksum != (before.checksums.get(name) or in_template(old[name]))
    }
    return Changes(before.catalog, after.catalog, tables)


def row_count(checksum: str) -> int:
    return int(checksum.partition(":")[0])
