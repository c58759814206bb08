"""Copies a SQLite database's tables, keys and indexes into another engine."""

import graphlib
import logging
from collections.abc import Iterator
from dataclasses import replace

import dialects
from dialects.base import Dialect, Loader, Mode, Session
from dialects.errors import ConnectionLost, LoadError, SqlError
from dialects.results import EVERYTHING, Fetch, ForeignKey, Table, converted
from dialects.values import Row
from sandbox.sources.formats import SQLITE
from sandbox.sources.progress import Progress, Report
from sandbox.sources.tables.sqlite_columns import CONVERTERS, survey
from sandbox.sources.tables.target import Design, Target

_PAGE = Fetch(20_000, 16 * 2**20)

_quote = dialects.get(SQLITE).quote
_log = logging.getLogger(__name__)


def copy_database(
    name: str, session: Session, dialect: Dialect, loader: Loader, report: Report
) -> None:
    origin, target = _Origin(session, dialect), Target(dialect, loader)
    designs = origin.designs()
    counts = {design.name: origin.count(design.name) for design in designs}
    progress = Progress(report, sum(counts.values()))
    for design in designs:
        try:
            target.create(design)
            columns = [field.name for field in design.fields]
            target.fill(design.name, columns, origin.rows(design, progress))
        except SqlError as error:
            raise LoadError(name, None, f"table {design.name}: {error.message}") from None
        if (copied := target.count(design.name)) != counts[design.name]:
            cause = f"table {design.name} has {counts[design.name]:,} rows, but {copied:,} arrived"
            raise LoadError(name, None, cause)
        target.add_indexes(design)
    for design in designs:
        target.add_foreign_keys(design)
    progress.finish()


class _Origin:
    def __init__(self, session: Session, dialect: Dialect) -> None:
        self._session = session
        self._storage = dialect.storage
        self._tables = {table.name: table for table in session.catalog().tables}

    def count(self, table: str, where: str = "1") -> int:
        return int(self._query(f"SELECT COUNT(*) FROM {_quote(table)} own WHERE {where}")[0][0])

    def designs(self) -> list[Design]:
        """Parents first, as far as that is possible."""
        designs = {name: self._design(table) for name, table in self._tables.items()}
        for design in designs.values():
            keys = (
                self._resolved(key, design, designs)
                for key in self._tables[design.name].foreign_keys
            )
            design.foreign_keys = list(dict.fromkeys(filter(None, keys)))
        if self._storage.adds_keys:
            return list(designs.values())
        while True:
            parents = {name: {key.table for key in d.foreign_keys} for name, d in designs.items()}
            try:
                return [
                    designs[name] for name in graphlib.TopologicalSorter(parents).static_order()
                ]
            except graphlib.CycleError as cycle:
                parent, child = cycle.args[1][:2]
                _log.warning("Left out the key from %s to %s: it closes a cycle", child, parent)
                designs[child].foreign_keys = [
                    k for k in designs[child].foreign_keys if k.table != parent
                ]

    def rows(self, design: Design, progress: Progress) -> Iterator[Row]:
        table = self._tables[design.name]
        columns = ", ".join(_quote(field.name) for field in design.fields)
        converters = {
            n: CONVERTERS[f.kind] for n, f in enumerate(design.fields) if f.kind in CONVERTERS
        }
        has_rowid = not self._query(f"PRAGMA table_list({_quote(table.name)})")[0][4]
        has_rowid = has_rowid and all(field.name.lower() != "_rowid_" for field in design.fields)
        done, after = 0, ""
        while True:
            if has_rowid:
                sql = f"SELECT {columns}, _rowid_ FROM {table.reference} {after} ORDER BY _rowid_"
            else:
                sql = f"SELECT {columns}, 0 FROM {table.reference} LIMIT -1 OFFSET {done}"
            page = self._session.run(sql, _PAGE, Mode.STATEMENT)
            if page.truncated and not page.rows:  # one row is larger than a page
                page = self._session.run(sql, EVERYTHING._replace(max_rows=1), Mode.STATEMENT)
            yield from converted([row[:-1] for row in page.rows], converters)
            progress.advance(len(page.rows))
            if not page.truncated:
                return
            done, after = done + len(page.rows), f"WHERE _rowid_ > {page.rows[-1][-1]}"

    def _query(self, sql: str) -> list[Row]:
        try:
            return self._session.run(sql, EVERYTHING, Mode.STATEMENT).rows
        except ConnectionLost as error:  # SQLite's, which a second try would not mend
            raise SqlError("other", str(error)) from None

    def _design(self, table: Table) -> Design:
        fields = [
            survey(self._query, table.reference, _quote(column.name), column, self._storage)
            for column in table.columns
        ]
        design = Design(table.name, fields, table.primary_key)
        nulls = " OR ".join(f"{_quote(name)} IS NULL" for name in table.primary_key)
        if nulls and self.count(table.name, nulls):  # which only SQLite allows
            design.primary_key = ()
        for _, name, unique, origin, partial in self._query(
            f"PRAGMA index_list({_quote(table.name)})"
        ):
            columns = tuple(row[2] for row in self._query(f"PRAGMA index_info({_quote(name)})"))
            if None in columns or partial:
                _log.warning("Left out the index %s: it is partial, or on an expression", name)
            elif origin != "pk" or not design.primary_key:
                design.indexes.append((name.removeprefix("sqlite_"), columns, bool(unique)))
        for field in fields if self._storage.exact_collation else ():
            if field.kind == "text" and field.name in design.keyed:
                column = _quote(field.name)
                counts = f"COUNT(DISTINCT {column}) - COUNT(DISTINCT lower({column}))"
                field.case_matters = bool(
                    self._query(f"SELECT {counts} FROM {table.reference}")[0][0]
                )
        return design

    def _resolved(
        self, key: ForeignKey, own: Design, designs: dict[str, Design]
    ) -> ForeignKey | None:
        """SQLite ignores case in these names, and does not check that they exist."""
        parent = next((d for name, d in designs.items() if name.lower() == key.table.lower()), None)
        by_name = {field.name.lower(): field for field in parent.fields} if parent else {}
        referred = [
            by_name[name.lower()] for name in key.referred_columns if name.lower() in by_name
        ]
        if parent is None or len(referred) != len(key.columns):
            _log.warning(
                "Left out the key from %s to %s: there is no such key", own.name, key.table
            )
            return None
        key = replace(key, table=parent.name, referred_columns=tuple(f.name for f in referred))
        fields = [next(field for field in own.fields if field.name == name) for name in key.columns]
        for field, theirs in zip(fields, referred, strict=True):
            field.case_matters |= theirs.case_matters
        if not self._storage.adds_keys:
            same_kinds = [field.kind for field in fields] == [field.kind for field in referred]
            if not (
                same_kinds and key.referred_columns == parent.primary_key and self._holds(own, key)
            ):
                _log.warning(
                    "Left out the key from %s to %s: it does not hold", own.name, key.table
                )
                return None
        return key

    def _holds(self, own: Design, key: ForeignKey) -> bool:
        columns, referred = (
            ", ".join(map(_quote, names)) for names in (key.columns, key.referred_columns)
        )
        return not self.count(
            own.name, f"({columns}) NOT IN (SELECT {referred} FROM {_quote(key.table)})"
        )
