"""Copies a SQLite database's views, and checks that each gives the rows that it gave."""

import math
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from sqlglot import exp

from dialects.errors import SqlError
from dialects.results import Fetch
from dialects.values import Row
from sandbox.sources.tables.naming import same
from sandbox.sources.tables.sqlite_ddl import view_query
from sandbox.sources.tables.sqlite_origin import Origin, quote
from sandbox.sources.tables.target import Target
from sandbox.sources.tables.translation import Named, parsed, translated

_COMPARED = Fetch(5_000, 8 * 2**20)
_TOLERANCE = 1e-4  # MySQL divides to four places
_VARYING = (exp.Rand, exp.CurrentTimestamp, exp.CurrentDate, exp.CurrentTime, exp.GroupConcat)


class Views:
    """`inexact` has the tables in which values were changed, so that a view of them may differ."""

    def __init__(self, origin: Origin, target: Target, inexact: set[str]) -> None:
        self._origin, self._target = origin, target
        self._inexact = set(map(same, inexact))
        self._waiting = {same(name): (name, ddl) for name, ddl in origin.objects("view").items()}

    def copy(self) -> None:
        while self._waiting:
            self._copy(next(iter(self._waiting)))

    def _copy(self, key: str) -> None:
        name, ddl = self._waiting.pop(key)
        try:
            described = self._origin.query(f"PRAGMA table_info({quote(name)})")
            tree = parsed(view_query(ddl))
            read = [same(table.name) for table in tree.find_all(exp.Table)]
            for other in read:
                if other in self._waiting:
                    self._copy(other)
            if self._inexact.intersection(read) or _varies(tree):
                self._inexact.add(key)
            self._create(name, described, tree, read)
        except SqlError as error:
            self._target.left_out(f"the view {name}", error)

    def _create(self, name: str, described: list[Row], tree: Any, read: list[str]) -> None:
        target = self._target
        known: dict[str, Named] = {}
        for table in read:
            for key, column in target.columns.get(table, {}).items():
                known[key] = column if known.get(key, column) == column else Named(column.name)
        query = translated(tree, target.dialect, known, target.names.given)
        # SQLite gives a type only to a column that is passed through.
        kinds = {key: column.kind for key, column in known.items()}
        columns = [Named(row[1], kinds.get(same(row[1])) if row[2] else None) for row in described]
        names = target.name_columns(name, columns)
        listed, view = ", ".join(map(target.dialect.quote, names)), target.quoted(name)
        target.loader.execute(f"CREATE VIEW {view} ({listed}) AS {query}")
        try:
            self._check(name)
        except SqlError:
            target.loader.execute(f"DROP VIEW {view}")
            raise

    def _check(self, name: str) -> None:
        expected = self._origin.run(f"SELECT * FROM {quote(name)}", _COMPARED)
        if expected.truncated:
            self._target.loader.note(f"The view {name} is too large to compare with SQLite's.")
            return
        first = exp.select("*").from_(exp.table_(self._target.names[name], quoted=True))
        sql = first.limit(len(expected.rows) + 1).sql(self._target.dialect.sqlglot_name)
        if _agree(expected.rows, self._target.loader.execute(sql).rows):
            return
        if same(name) not in self._inexact:
            raise SqlError("other", "it would give other rows than in SQLite")
        self._target.loader.note(f"The view {name} gives other rows than in SQLite.")


def _varies(tree: Any) -> bool:
    """Whether SQLite itself does not promise the rows."""
    now = any(each.name.lower() == "now" for each in tree.find_all(exp.Literal))
    return now or bool(tree.find(exp.Limit, *_VARYING))


def _agree(expected: list[Row], found: list[Row]) -> bool:
    ours, theirs = (sorted(list(map(_plain, row)) for row in rows) for rows in (expected, found))
    return len(ours) == len(theirs) and all(
        a[0] == b[0] and math.isclose(a[2], b[2], rel_tol=1e-9, abs_tol=_TOLERANCE)
        for one, other in zip(ours, theirs, strict=True)
        for a, b in zip(one, other, strict=True)
    )


def _plain(cell: Any) -> tuple[str, float, float]:
    """What must be equal, a number to sort by, and a number that must be close."""
    if isinstance(cell, int | float | Decimal):
        return "number", round(float(cell), 3), float(cell)
    if isinstance(cell, str) and cell[4:5] == "-":
        with suppress(ValueError):
            cell = datetime.fromisoformat(cell)
    if isinstance(cell, date) and not isinstance(cell, datetime):
        cell = datetime.combine(cell, time())
    return ("null" if cell is None else f"={cell}"), 0, 0
