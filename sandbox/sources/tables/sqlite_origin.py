"""Reads a SQLite database as designs and rows."""

import graphlib
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

import dialects
from dialects.base import Mode, Session
from dialects.errors import ConnectionLost, SqlError
from dialects.results import EVERYTHING, Fetch, Result, converted
from dialects.values import Row
from sandbox.files.record import counted
from sandbox.sources.formats import SQLITE
from sandbox.sources.tables import sqlite_ddl
from sandbox.sources.tables.design import Design, Field, Index, Reference
from sandbox.sources.tables.naming import same
from sandbox.sources.tables.sqlite_columns import Column, converter, has_nul
from sandbox.sources.tables.target import Target

_PAGE = Fetch(20_000, 16 * 2**20)
_HIDDEN = 1
_ROWIDS = ("_rowid_", "rowid", "oid")

quote = dialects.get(SQLITE).quote


class Origin:
    def __init__(self, session: Session, target: Target) -> None:
        self._session = session
        self._target = target
        self._storage = target.dialect.storage
        self._selects: dict[str, list[str]] = {}
        self._listed = {row[1]: row for row in self.query("PRAGMA main.table_list")}

    def run(self, sql: str, fetch: Fetch) -> Result:
        try:
            return self._session.run(sql, fetch, Mode.STATEMENT)
        except ConnectionLost as error:  # SQLite's, which a second try would not mend
            raise SqlError("other", str(error)) from None

    def query(self, sql: str) -> list[Row]:
        return self.run(sql, EVERYTHING).rows

    def objects(self, kind: str) -> dict[str, str]:
        """The CREATE statement of each table, view, index or trigger."""
        found = self.query(
            f"SELECT name, sql FROM sqlite_master WHERE type = '{kind}' AND sql NOT NULL"
            " AND substr(name, 1, 7) <> 'sqlite_' ORDER BY name"
        )
        return {row[0]: row[1] for row in found}

    def count(self, table: str) -> int:
        return int(self.query(f"SELECT COUNT(*) FROM {quote(table)}")[0][0])

    def designs(self) -> list[Design]:
        """Parents first, where the engine needs that."""
        designs, indexes = {}, self.objects("index")
        for name, ddl in self.objects("table").items():
            if self._listed[name][2] == "virtual":
                try:
                    self.count(name)
                except SqlError as error:
                    self._target.left_out(f"the virtual table {name}", error)
                    continue
                self._target.loader.note(f"{name}: a virtual table became an ordinary one.")
            if self._listed[name][2] != "shadow":
                designs[same(name)] = self._design(name, ddl, indexes)
        for design in designs.values():
            design.references = list(dict.fromkeys(self._references(design, designs)))
        if self._storage.exact_collation:
            self._mark_exact(designs)
        if not self._storage.adds_keys:
            return self._in_order(designs)
        # An engine names keys and counters after their table, and could take a name like t_id_seq.
        return sorted(designs.values(), key=lambda design: -len(design.name))

    def rows(self, design: Design) -> Iterator[list[Row]]:
        """A page at a time."""
        start = f"SELECT {', '.join(self._selects[design.name])}"
        table = quote(design.name)
        found = {n: converter(field, self._storage) for n, field in enumerate(design.fields)}
        converters = {n: convert for n, convert in found.items() if convert}
        taken = {same(field.name) for field in design.fields}
        rowids = () if self._listed[design.name][4] else _ROWIDS
        rowid = next((name for name in rowids if name not in taken), None)
        done, after = 0, ""
        while True:
            if rowid:
                sql = f"{start}, {rowid} FROM {table} {after} ORDER BY {rowid}"
            else:
                sql = f"{start}, 0 FROM {table} LIMIT -1 OFFSET {done}"
            page = self.run(sql, _PAGE)
            if page.truncated and not page.rows:  # one row is larger than a page
                page = self.run(sql, EVERYTHING._replace(max_rows=1))
            yield converted([row[:-1] for row in page.rows], converters)
            if not page.truncated:
                return
            done, after = done + len(page.rows), f"WHERE {rowid} > {page.rows[-1][-1]}"

    def _design(self, name: str, ddl: str, indexes: dict[str, str]) -> Design:
        table, note = quote(name), self._target.loader.note
        columns = [row for row in self.query(f"PRAGMA table_xinfo({table})") if row[6] != _HIDDEN]
        key = tuple(row[1] for row in sorted(columns, key=itemgetter(5)) if row[5])
        design = Design(name, [], key)
        key_has_index = self._read_indexes(design, indexes)
        identifying = {column for each in design.identifying for column in each}
        self._selects[name] = []
        for _, column, declared, required, default, _, _ in columns:
            found = Column(self.query, self._storage, table, column, quote(column), declared)
            field, select, notes = found.survey(
                required=bool(required) or column in key, identifies=column in identifying
            )
            field.default = None if default is None or default.upper() == "NULL" else default
            design.fields.append(field)
            self._selects[name].append(select)
            for text in notes:
                note(f"{name}.{column}: {text}.")
        if self._listed[name][2] != "virtual":
            self._read_clauses(design, ddl)
        if any(design[column].nullable for column in key):  # which only SQLite allows
            design.primary_key, design.unique_keys = (), [key, *design.unique_keys]
            note(f"{name}: the primary key holds NULL, so it is a unique key.")
        elif key and not key_has_index:
            design[key[0]].kind, design[key[0]].default = "integer", None
            design[key[0]].next_number = self._last_number(name, key[0]) + 1
        return design

    def _last_number(self, table: str, column: str) -> int:
        [(last,)] = self.query(f"SELECT max({quote(column)}) FROM {quote(table)}")
        counters = "SELECT name, CAST(seq AS INTEGER) FROM sqlite_sequence"
        used = self.query(counters) if "sqlite_sequence" in self._listed else []
        return int(max(0, last or 0, *(row[1] or 0 for row in used if row[0] == table)))

    def _read_clauses(self, design: Design, ddl: str) -> None:
        try:
            definitions = sqlite_ddl.definitions(ddl)
        except SqlError as error:
            self._target.left_out(f"any checks and formulas of {design.name}", error)
            return
        design.checks = [check for each in definitions for check in each.checks]
        for field, definition in zip(design.fields, definitions, strict=False):
            field.formula = definition.formula
            if definition.collation and "BINARY" not in definition.collation.upper():
                what = f"COLLATE {definition.collation} of {design.name}.{field.name}"
                self._target.left_out(what, "text is compared as this engine compares it")

    def _read_indexes(self, design: Design, statements: dict[str, str]) -> bool:
        """Returns whether the primary key has one. If not, it is the row's own number."""
        listed = self.query(f"PRAGMA index_list({quote(design.name)})")
        for _, name, unique, origin, partial in reversed(listed):
            terms = [row[2] for row in self.query(f"PRAGMA index_info({quote(name)})")]
            columns = tuple(dict.fromkeys(term for term in terms if term is not None))
            if origin == "u":
                design.unique_keys.append(columns)
            elif origin == "c":
                try:
                    plain = not partial and None not in terms
                    texts, where = ((), None) if plain else sqlite_ddl.index_parts(statements[name])
                except SqlError as error:
                    self._target.left_out(f"the index {name}", error)
                    continue
                texts = texts if None in terms else ()
                design.indexes.append(Index(name, columns, bool(unique), texts, where))
        return any(row[3] == "pk" for row in listed)

    def _references(self, own: Design, designs: dict[str, Design]) -> Iterator[Reference]:
        """SQLite ignores case in these names, and does not check that they exist."""
        listed = self.query(f"PRAGMA foreign_key_list({quote(own.name)})")
        for _, group in groupby(sorted(listed, key=lambda r: (-r[0], r[1])), key=itemgetter(0)):
            rows = list(group)
            _, _, table, _, _, on_update, on_delete, _ = rows[0]
            columns, referred = tuple(row[3] for row in rows), [row[4] for row in rows]
            parent = designs.get(same(table))
            if parent and None in referred:
                described = self.query(f"PRAGMA table_info({quote(parent.name)})")
                referred = [row[1] for row in sorted(described, key=itemgetter(5)) if row[5]]
            names = {same(field.name): field.name for field in parent.fields} if parent else {}
            found = tuple(names[same(n)] for n in referred if n is not None and same(n) in names)
            if parent is None or len(found) != len(columns):
                self._target.left_out(f"the key from {own.name} to {table}", "there is no such key")
                continue
            actions = (f"ON DELETE {on_delete}", f"ON UPDATE {on_update}")
            kept = tuple(action for action in actions if not action.endswith("NO ACTION"))
            for mine, theirs in zip(columns, found, strict=True):
                if not own[mine].length:
                    self._retype(own, own[mine], parent[theirs])
            yield Reference(columns, parent.name, found, kept)

    def _retype(self, design: Design, field: Field, referred: Field) -> None:
        """It holds only NULL and '', so it can have the type of the key that it refers to."""
        selects, place = self._selects[design.name], design.fields.index(field)
        [(count,)] = self.query(f"SELECT count({selects[place]}) FROM {quote(design.name)}")
        if count and (field.kind == referred.kind or field.name in design.primary_key):
            return
        field.kind, field.digits = referred.kind, referred.digits
        if count:
            selects[place], field.nullable, field.altered = "NULL", True, True
            change = f"{counted(count, 'value')} ('') became NULL in a column of type {field.kind}"
            self._target.loader.note(f"{design.name}.{field.name}: {change}.")

    def _mark_exact(self, designs: dict[str, Design]) -> None:
        """Which letters beyond ASCII a collation takes for the same is not known here."""
        for design in designs.values():
            for name in {name for key in design.identifying for name in key}:
                if design[name].kind == "text":
                    c = f"CAST({quote(name)} AS TEXT) COLLATE BINARY"
                    [(design[name].exact,)] = self.query(
                        f"SELECT count(DISTINCT {c}) > count(DISTINCT lower(rtrim({c})))"
                        f" OR total({c} GLOB '*[^ -~]*' OR {has_nul(quote(name))}) > 0"
                        f" FROM {quote(design.name)}"
                    )
        pairs = [
            (design[mine], designs[same(key.table)][theirs])
            for design in designs.values()
            for key in design.references
            for mine, theirs in zip(key.columns, key.referred, strict=True)
        ]
        while unlike := [pair for pair in pairs if pair[0].exact != pair[1].exact]:
            for one, other in unlike:
                one.exact = other.exact = True

    def _in_order(self, designs: dict[str, Design]) -> list[Design]:
        while True:
            parents = {n: {same(key.table) for key in d.references} for n, d in designs.items()}
            try:
                return [designs[n] for n in graphlib.TopologicalSorter(parents).static_order()]
            except graphlib.CycleError as cycle:
                parent, child = (designs[name] for name in cycle.args[1][:2])
                what = f"the key from {child.name} to {parent.name}"
                self._target.left_out(what, "it closes a cycle")
                child.references = [key for key in child.references if key.table != parent.name]
