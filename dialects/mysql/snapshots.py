"""Saves a database as a blueprint, and makes all or part of it again.

InnoDB tables travel as tablespace files where the server's files can be reached. All others, and
those that cannot be exported, travel as INSERT statements.
"""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from dialects.errors import ConnectionLost, SqlError, ToolError
from dialects.host import Tools
from dialects.mysql import catalog
from dialects.mysql.blueprint import Blueprint, StoredTable
from dialects.mysql.defining import define, define_broken_views, exact_ddl
from dialects.mysql.link import Link
from dialects.mysql.script import file_name, quote
from dialects.mysql.slots import Slot
from dialects.results import Table
from dialects.values import Row

_INSERT_BYTES = 2**19
_UNEXPORTABLE = re.compile(r"(?m)^  FULLTEXT KEY|PARTITION BY|^\) ENGINE=(?!InnoDB)|TABLESPACE `")
LOOSE_KEYS = "/*!80400 , restrict_fk_on_non_standard_key = OFF */"
"""Ends a SET. Before 8.4 a foreign key could refer to any indexed columns."""
_EXACTLY_AS_GIVEN = (
    "SET foreign_key_checks = 0, time_zone = '+00:00', autocommit = 1,"
    f" sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES' {LOOSE_KEYS}"
)
_STATISTICS = {
    "innodb_table_stats": "n_rows, clustered_index_size, sum_of_other_index_sizes",
    "innodb_index_stats": "index_name, stat_name, stat_value, sample_size, stat_description",
}


class Snapshot:
    """`folder` is on this machine; the tablespaces are in the servers' shared folder."""

    def __init__(self, slot: Slot, folder: Path, key: str) -> None:
        self._slot = slot
        self._folder = folder
        self._key = key

    def save(self, owner: Link, database: str, version: str, *, use_files: bool) -> Blueprint:
        owner.run(_EXACTLY_AS_GIVEN)
        found = catalog.read_catalog(owner)
        tables = []
        for number, table in enumerate(found.tables):
            ddl = exact_ddl(owner, table)
            exportable = use_files and not _UNEXPORTABLE.search(ddl)
            if tablespace := file_name(table.name) if exportable else None:
                self._forget_instant_changes(owner, database, table.name, tablespace)
            else:
                with self._rows_file(number).open("w") as file:
                    file.writelines(json.dumps(sql) + "\n" for sql in _inserts(owner, table))
            owner.run(f"ANALYZE TABLE {table.reference}")
            statistics = [self._statistics(name, database, table.name) for name in _STATISTICS]
            tables.append(StoredTable(table.name, ddl, tablespace, *statistics))
        self._export(database, [table for table in tables if table.tablespace])
        [(collation,)] = owner.rows("SELECT @@collation_database")
        return Blueprint(version, collation, tables, catalog.stored_definitions(owner), found)

    def restore(
        self,
        owner: Link,
        database: str,
        blueprint: Blueprint,
        names: Collection[str],
        *,
        objects: bool,
    ) -> None:
        """Make the named tables again and, with `objects`, everything that is not a table."""
        owner.run(f"{_EXACTLY_AS_GIVEN}, lock_wait_timeout = 10, innodb_lock_wait_timeout = 10")
        tables = [table for table in blueprint.tables if table.name in names]
        present = set(catalog.table_names(owner))
        if objects:
            for kind, name, _ in reversed(catalog.object_names(owner)):
                owner.run(f"DROP {kind} {quote(name)}")
        kept = {table.name for table in blueprint.tables} - set(names)
        if unwanted := present - kept:
            owner.run(f"DROP TABLE {', '.join(map(quote, unwanted))}")
        definitions = [d for d in blueprint.definitions if objects or d.table in names]
        if broken := [each for each in definitions if each.is_broken]:
            define_broken_views(owner, broken)
            owner.run(_EXACTLY_AS_GIVEN)
        for table in tables:
            owner.run(table.ddl)
        self._import(owner, database, [table for table in tables if table.tablespace])
        for number, table in enumerate(blueprint.tables):
            if table in tables and not table.tablespace:
                with self._rows_file(number).open() as file:
                    for line in file:
                        owner.run(json.loads(line))
        self._pin_statistics(database, tables)
        define(owner, [each for each in definitions if not each.is_broken])

    def has_files(self) -> bool:
        try:
            return b"yes" in self._sh('[ ! -d "$0" ] || echo yes')
        except ToolError as error:  # It can fail only where the server's container is ending.
            raise ConnectionLost(str(error)) from None

    def delete_files(self) -> None:
        self._sh('rm -rf "$0"')

    def _rows_file(self, number: int) -> Path:
        return self._folder / f"{number}.rows"

    @property
    def _tools(self) -> Tools:
        assert self._slot.server.tools is not None
        return self._slot.server.tools

    def _sh(self, script: str, *arguments: str) -> bytes:
        """`$0` is this template's folder."""
        folder = str(self._tools.shared / self._key)
        return b"".join(self._tools.run(["sh", "-ec", script, folder, *arguments]))

    def _forget_instant_changes(self, owner: Link, database: str, table: str, file: str) -> None:
        """A table that gained or lost a column in place no longer matches its own DDL."""
        versions = "SELECT total_row_versions FROM information_schema.innodb_tables WHERE name = %s"
        if self._slot.run(versions, f"{file_name(database)}/{file}") != [(0,)]:
            owner.run(f"ALTER TABLE {quote(table)} FORCE")

    def _export(self, database: str, tables: list[StoredTable]) -> None:
        if not tables:
            return
        with self._slot.admin() as link:
            link.run(f"FLUSH TABLES {_qualified(database, tables)} FOR EXPORT")
            script = 'rm -rf "$0"; mkdir "$0"; cd "$1"; shift; cp -- "$@" "$0"'
            self._sh(
                script,
                str(self._tools.data / (file_name(database) or database)),
                *_files_of(tables),
            )
            link.run("UNLOCK TABLES")

    def _import(self, owner: Link, database: str, tables: list[StoredTable]) -> None:
        if not tables:
            return
        for table in tables:
            owner.run(f"ALTER TABLE {quote(table.name)} DISCARD TABLESPACE")
        place = str(self._tools.data / (file_name(database) or database))
        self._sh('to=$1; shift; cd "$0"; cp -- "$@" "$to"', place, *_files_of(tables))
        for table in tables:
            owner.run(f"ALTER TABLE {quote(table.name)} IMPORT TABLESPACE")

    def _statistics(self, source: str, database: str, table: str) -> list[list[object]]:
        where = "database_name = %s AND table_name = %s"
        query = f"SELECT {_STATISTICS[source]} FROM mysql.{source} WHERE {where}"
        return list(map(list, self._slot.run(query, database, table)))

    def _pin_statistics(self, database: str, tables: list[StoredTable]) -> None:
        """InnoDB samples at random, so its own would give each copy other plan costs."""
        with self._slot.admin() as link, suppress(SqlError):  # a managed server may not allow it
            for target, columns in _STATISTICS.items():
                rows: list[Row] = [
                    (database, table.name, *row)
                    for table in tables
                    for row in (table.index_statistics if "index" in target else table.statistics)
                ]
                if rows:
                    into = f"mysql.{target} (database_name, table_name, {columns})"
                    link.rows(f"REPLACE INTO {into} VALUES {', '.join(['%s'] * len(rows))}", *rows)
            if tables:
                link.run(f"FLUSH TABLES {_qualified(database, tables)}")


def _qualified(database: str, tables: list[StoredTable]) -> str:
    return ", ".join(f"{quote(database)}.{quote(table.name)}" for table in tables)


def _files_of(tables: list[StoredTable]) -> list[str]:
    return [f"{table.tablespace}.{ending}" for table in tables for ending in ("ibd", "cfg")]


def _inserts(link: Link, table: Table) -> Iterator[str]:
    generated = link.rows(
        "SELECT column_name FROM information_schema.columns WHERE table_schema = DATABASE()"
        " AND table_name = %s AND generation_expression <> ''",
        table.name,
    )
    columns = [column for column in table.columns if (column.name,) not in generated]
    names = ", ".join(quote(column.name) for column in columns)
    start = f"INSERT INTO {table.reference} ({names}) VALUES "
    literals = ", ".join(map(catalog.literal_of, columns))
    batch, size = [], 0
    for (values,) in link.stream(f"SELECT CONCAT_WS(',', {literals}) FROM {table.reference}"):
        batch.append(f"({values})")
        if (size := size + len(values)) >= _INSERT_BYTES:
            yield start + ",".join(batch)
            batch, size = [], 0
    if batch:
        yield start + ",".join(batch)
