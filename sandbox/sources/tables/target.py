"""Creates and fills tables in the engine that is being loaded."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from dialects.base import Dialect, Loader
from dialects.errors import SqlError
from dialects.values import Row
from sandbox.sources.tables.column_types import type_of
from sandbox.sources.tables.design import Design, Field, Index, Reference
from sandbox.sources.tables.naming import Names, same
from sandbox.sources.tables.translation import Named, default_of, parsed, translated

_ROOM_FOR_A_SUFFIX = 12


class _Clause(NamedTuple):
    """A part of CREATE TABLE that the table can do without."""

    what: str
    sql: str
    column: str | None = None
    """If it defines that column, in place of the plain type."""
    broken_by: str | None = None
    """A condition that is true of a row that it would refuse or change."""
    computed: bool = False


def table_names(dialect: Dialect, loader: Loader) -> Names:
    sql = dialect.storage.catalog_names
    return Names(dialect.storage, [row[0] for row in loader.execute(sql).rows] if sql else ())


class Target:
    """What the engine or the rows refuse is left out with a note, and the rows still load."""

    def __init__(self, dialect: Dialect, loader: Loader) -> None:
        self.dialect = dialect
        self.loader = loader
        self.names = table_names(dialect, loader)
        self.columns: dict[str, dict[str, Named]] = {}
        """By `same` of the table's and of the column's name."""
        self._storage = dialect.storage
        self._wide: set[str] = set()
        self._writer = dialect.sqlalchemy_dialect()

    def claim(self, names: Iterable[str]) -> None:
        """Name tables and views, before anything else can take their names."""
        for old, new in self.names.add(names).items():
            self.loader.note(f'"{old}" is named "{new}".')

    def name_columns(self, table: str, columns: Sequence[Named]) -> list[str]:
        names = Names(self._storage, self._storage.reserved_columns)
        for old, new in names.add(column.name for column in columns).items():
            self.loader.note(f'{table}: the column "{old}" is named "{new}".')
        self.columns[same(table)] = {same(c.name): Named(names[c.name], c.kind) for c in columns}
        return [names[column.name] for column in columns]

    def quoted(self, table: str) -> str:
        return self.dialect.quote(self.names[table])

    def count(self, table: str, where: str = "1 = 1") -> int:
        sql = f"SELECT COUNT(*) FROM {self.quoted(table)} WHERE {where}"
        return int(self.loader.execute(sql).rows[0][0])

    def left_out(self, what: str, cause: SqlError | str) -> None:
        said = cause if isinstance(cause, str) else cause.message
        self.loader.note(f"Left out {what}: {said.partition(chr(10))[0].rstrip('.'):.300}.")

    def load(self, design: Design, rows: Callable[[], Iterable[Row]]) -> None:
        """`rows` may be asked for again: a plain copy shows which clauses the rows bear out."""
        self.name_columns(design.name, [Named(each.name, each.kind) for each in design.fields])
        clauses = self._clauses(design)
        # An engine may compute a column differently and raise no error, so that is always checked.
        if not clauses or any(c.computed for c in clauses) or self._fails(design, clauses, rows()):
            self._build(design, [], rows())
            if clauses:
                self._rebuild(design, clauses, rows)
        self._add_keys(design)

    def add_rules(self, design: Design) -> None:
        """Foreign keys and checks, once every table is there."""
        if not self._storage.adds_keys:
            return
        for key in design.references:
            self._add_reference(design, key)
        for clause in self._checks(design):
            self._try(clause.what, f"ALTER TABLE {self.quoted(design.name)} ADD {clause.sql}")

    def _rebuild(
        self, design: Design, clauses: list[_Clause], rows: Callable[[], Iterable[Row]]
    ) -> None:
        borne_out = [clause for clause in clauses if self._holds(design, clause)]
        self._drop(design)
        kept = self._accepted(design, borne_out, tuple)
        if self._fails(design, kept, rows()):
            self._build(design, self._accepted(design, kept, rows), rows())

    def _accepted(
        self, design: Design, clauses: list[_Clause], rows: Callable[[], Iterable[Row]]
    ) -> list[_Clause]:
        """Tries one more at a time, so that a clause that fails takes no other with it."""
        kept: list[_Clause] = []
        for clause in clauses:
            if error := self._fails(design, [*kept, clause], rows()):
                self.left_out(clause.what, error)
            else:
                kept.append(clause)
                self._drop(design)
        return kept

    def _holds(self, design: Design, clause: _Clause) -> bool:
        try:
            if not clause.broken_by or not self.count(design.name, clause.broken_by):
                return True
            self.left_out(clause.what, "it does not hold for the rows on this engine")
        except SqlError as error:
            self.left_out(clause.what, error)
        return False

    def _fails(
        self, design: Design, clauses: list[_Clause], rows: Iterable[Row]
    ) -> SqlError | None:
        try:
            self._build(design, clauses, rows)
        except SqlError as error:
            with suppress(SqlError):
                self._drop(design)
            return error
        return None

    def _drop(self, design: Design) -> None:
        self.loader.execute(f"DROP TABLE {self.quoted(design.name)}")

    def _build(self, design: Design, clauses: list[_Clause], rows: Iterable[Row]) -> None:
        own = {clause.column: clause for clause in clauses}
        lines, stored = [], []
        for place, field in enumerate(design.fields):
            clause = own.get(field.name)
            line = f"{self._listed(design.name, [field.name])} "
            line += clause.sql if clause else self._type(design, field)
            if not (clause and clause.computed):
                stored.append(place)
                line += "" if field.nullable else " NOT NULL"
            lines.append(line)
        lines += [clause.sql for clause in clauses if clause.column is None]
        table = self.quoted(design.name)
        self._create(design, f"CREATE TABLE {table} ({', '.join(lines)})")
        if len(stored) < len(design.fields):
            rows = (tuple(row[place] for place in stored) for row in rows)
        names = [self._listed(design.name, [design.fields[place].name]) for place in stored]
        self.loader.insert(table, names, rows)
        for field in design.fields:
            if (
                field.next_number is not None
                and field.name in own
                and self._storage.numbering.after
            ):
                after = self._storage.numbering.after
                self.loader.execute(after.format(table=table, next=field.next_number))

    def _create(self, design: Design, sql: str) -> None:
        too_wide, option = self._storage.wide_table
        if design.name not in self._wide:
            try:
                self.loader.execute(sql)
                return
            except SqlError as error:
                if error.code not in too_wide:
                    raise
            self._wide.add(design.name)
            self.loader.note(f"{design.name}: its rows are so wide that it has {option}.")
        self.loader.execute(f"{sql} {option}")

    def _type(self, design: Design, field: Field) -> str:
        return type_of(field, design, self._storage, self._writer)

    def _listed(self, table: str, columns: Sequence[str]) -> str:
        named = self.columns[same(table)]
        return ", ".join(self.dialect.quote(named[same(column)].name) for column in columns)

    def _expression(self, design: Design, sql: str) -> str:
        return translated(parsed(sql), self.dialect, self.columns[same(design.name)])

    def _clauses(self, design: Design) -> list[_Clause]:
        clauses = []
        for field in design.fields:
            where = f"{design.name}.{field.name}"
            what = f"the default of {where}"
            try:
                if field.next_number is not None:
                    what = f"the numbering of {where}"
                    clauses.append(_Clause(what, self._numbered(design, field), field.name))
                elif field.formula:
                    what = f"the formula of {where}, but not its values"
                    clauses.append(self._computed(what, design, field))
                elif field.default:
                    sql = f"{self._type(design, field)} DEFAULT {default_of(field, self.dialect)}"
                    clauses.append(_Clause(what, sql, field.name))
            except SqlError as error:
                self.left_out(what, error)
        if self._storage.adds_keys:
            return self._keys(design)[: _numbers_itself(design)] + clauses
        references = [self._reference(design, key) for key in design.references]
        for key in design.references:
            if key.actions:
                what = f"{' '.join(key.actions)} on {_title(design, key)}"
                self.left_out(what, f"{self.dialect.title} has no such actions")
        return self._keys(design) + clauses + references + self._checks(design)

    def _numbered(self, design: Design, field: Field) -> str:
        numbering = self._storage.numbering
        plain = re.sub(r"[^a-z0-9]+", "_", f"seq_{design.name}".lower())
        words = {"next": field.next_number, "sequence": self.names.fresh(plain)}
        if numbering.before:
            self.loader.execute(numbering.before.format(**words))
        return f"{self._type(design, field)} {numbering.clause.format(**words)}"

    def _computed(self, what: str, design: Design, field: Field) -> _Clause:
        formula = self._expression(design, field.formula or "")
        sql = self._storage.generated.format(type=self._type(design, field), formula=formula)
        column = self._listed(design.name, [field.name])
        agrees = f"{column} = ({formula}) OR {column} IS NULL AND ({formula}) IS NULL"
        return _Clause(what, sql, field.name, f"CASE WHEN {agrees} THEN 0 ELSE 1 END = 1", True)

    def _keys(self, design: Design) -> list[_Clause]:
        keys = [("primary key", "PRIMARY KEY", design.primary_key)] * bool(design.primary_key)
        keys += [("unique key", "UNIQUE", key) for key in design.unique_keys]
        return [
            _Clause(
                f"the {what} of {design.name} ({', '.join(key)})",
                f"{sql} ({self._listed(design.name, key)})",
            )
            for what, sql, key in keys
        ]

    def _checks(self, design: Design) -> list[_Clause]:
        clauses = []
        for check in design.checks:
            what = f"the check of {design.name} ({' '.join(check.split()):.100})"
            try:
                sql = self._expression(design, check)
            except SqlError as error:
                self.left_out(what, error)
            else:
                clause = f"{self._constraint(design)}CHECK ({sql})"
                clauses.append(_Clause(what, clause, broken_by=f"NOT ({sql})"))
        return clauses

    def _constraint(self, design: Design) -> str:
        """The engine names it after the table, unless that would be too long."""
        if len(self.names[design.name]) + _ROOM_FOR_A_SUFFIX <= self._storage.longest_name:
            return ""
        return f"CONSTRAINT {self.dialect.quote(self.names.fresh(design.name))} "

    def _reference(self, design: Design, key: Reference) -> _Clause:
        table, parent = self.quoted(design.name), self.quoted(key.table)
        own = [f"{table}.{self._listed(design.name, [name])}" for name in key.columns]
        theirs = [f"referred.{self._listed(key.table, [name])}" for name in key.referred]
        matches = " AND ".join(f"{a} = {b}" for a, b in zip(own, theirs, strict=True))
        return _Clause(
            _title(design, key),
            f"{self._constraint(design)}FOREIGN KEY ({self._listed(design.name, key.columns)})"
            f" REFERENCES {parent} ({self._listed(key.table, key.referred)})",
            broken_by=" AND ".join(f"{column} IS NOT NULL" for column in own)
            + f" AND NOT EXISTS (SELECT 1 FROM {parent} referred WHERE {matches})",
        )

    def _add_keys(self, design: Design) -> None:
        """After the rows, which is quicker."""
        if self._storage.adds_keys:
            for clause in self._keys(design)[_numbers_itself(design) :]:
                self._try(clause.what, f"ALTER TABLE {self.quoted(design.name)} ADD {clause.sql}")
        for index in design.indexes:
            try:
                self.loader.execute(self._index(design, index))
            except SqlError as error:
                self.left_out(f"the index {index.name}", error)

    def _index(self, design: Design, index: Index) -> str:
        terms = ", ".join(f"({self._expression(design, term)})" for term in index.expressions)
        return (
            f"CREATE {'UNIQUE ' * index.unique}INDEX"
            f" {self.dialect.quote(self.names.fresh(index.name))} ON {self.quoted(design.name)}"
            f" ({terms or self._listed(design.name, index.columns)})"
        ) + (f" WHERE {self._expression(design, index.where)}" if index.where else "")

    def _add_reference(self, design: Design, key: Reference) -> None:
        clause = self._reference(design, key)
        if self._wide & {design.name, key.table}:  # The key would be accepted, and not work.
            self.left_out(clause.what, "so wide a table can have none")
            return
        refusal: SqlError | None = None
        for kept in range(len(key.actions), -1, -1):
            sql = " ".join(
                [f"ALTER TABLE {self.quoted(design.name)} ADD {clause.sql}", *key.actions[:kept]]
            )
            # SQLite does not enforce them by default, and published rows often break them.
            if not (error := self._first(sql, self._storage.unchecked_key(sql))):
                if refusal:
                    self.left_out(f"{' '.join(key.actions[kept:])} on {clause.what}", refusal)
                return
            refusal = error
        self.left_out(clause.what, refusal or "")

    def _try(self, what: str, sql: str) -> None:
        if error := self._first(sql):
            self.left_out(what, error)

    def _first(self, *forms: str) -> SqlError | None:
        """Runs these until one is accepted, or returns the last refusal."""
        refusal = None
        for sql in dict.fromkeys(forms):
            try:
                self.loader.execute(sql)
            except SqlError as error:
                refusal = error
            else:
                return None
        return refusal


def _numbers_itself(design: Design) -> bool:
    """Then its primary key must be there from the start."""
    return any(field.next_number is not None for field in design.fields)


def _title(design: Design, key: Reference) -> str:
    return f"the key from {design.name} ({', '.join(key.columns)}) to {key.table}"
