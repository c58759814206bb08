"""What makes an instance valid: the declared keys, and what the task's own rows keep undeclared.

An undeclared rule may be chance, and then it hides a real difference. That is better than a false
charge. Checks and types are left to the engine.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

from dialects.values import Row
from sandbox.refutation import Skipped
from sandbox.refutation.source import Source
from sandbox.refutation.tables import MANY, Columns, SourceTable, key_getter

Instance = dict[str, tuple[Row, ...]]
"""Rows by table. It has every table of the rules, and is never changed once it is made."""

_MOST_TABLES = 60
_FEW_CHILDREN = 2


@dataclass(frozen=True)
class Link:
    """Each row of `table` with no NULL in `columns` needs a row of `target` that matches them."""

    table: str
    columns: Columns
    target: str
    target_columns: Columns
    kinds: tuple[type, ...] = ()
    """Of its one column and the target's, where SQLite lets text refer to an integer, or back."""

    @cached_property
    def key(self) -> Callable[[Row], Any]:
        """As the target has it."""
        own = key_getter(self.columns)
        return (lambda row: _cast(own(row), self.kinds[1])) if self.kinds else own

    @cached_property
    def backwards(self) -> "Link":
        return Link(self.target, self.target_columns, self.table, self.columns, self.kinds[::-1])

    def in_own_form(self, cell: Any) -> Any:
        """A cell of the target's key."""
        return _cast(cell, self.kinds[0]) if self.kinds else cell

    @cached_property
    def target_key(self) -> Callable[[Row], Any]:
        return key_getter(self.target_columns)


class Route(NamedTuple):
    """A column of a row, or of its parent."""

    through: Link | None
    column: int


class Rules:
    """For the tables that two statements use, and their ancestors."""

    def __init__(
        self, source: Source, used: Collection[str], joins: Iterable[tuple[str, str, str, str]]
    ) -> None:
        self._source = source
        self.tables: dict[str, SourceTable] = {}
        """Parents first, as far as there is no circle."""
        self.parents: dict[str, list[Link]] = {}
        self._undeclared = list(self._joined(joins))
        for name in sorted(used):
            self._add(name)
        self.tables = {name: self.tables[name] for name in self._loading_order()}
        self.links = [link for name in self.tables for link in self.parents[name]]
        """The foreign keys."""
        mirrors = [link for name in self.tables for link in self._mirrors(name)]
        self.mirrored = {link.table for link in mirrors}
        self.children = [back for link in self.links if (back := self._child_needed(link, used))]
        self._demands = [*self.links, *mirrors, *self.children]
        self.needs = {n: [d for d in self._demands if d.table == n] for n in self.tables}
        self.needed_by = {n: [d for d in self._demands if d.target == n] for n in self.tables}
        self.keys = {name: self._keys(table) for name, table in self.tables.items()}
        self._limits = {
            name: [(key_getter(key), 1) for key in self.keys[name]]
            + [(link.key, most) for link in self.parents[name] if (most := self._most(link))]
            for name in self.tables
        }
        self._agreements = [(name, *pair) for name in self.tables for pair in self._agreeing(name)]
        self.empty: Instance = dict.fromkeys(self.tables, ())

    @cached_property
    def signature(self) -> tuple[Any, ...]:
        """Equal for equal rules on one database."""
        return tuple(self.tables), tuple(self._demands)

    def is_editable(self, table: str) -> bool:
        return not (self.tables[table].is_lookup or table in self.mirrored)

    def can_point_elsewhere(self, link: Link) -> bool:
        """A hierarchy keeps its shape, or it could become a circle."""
        spelt = self.tables[link.table].spelt_in_key.intersection(link.columns)
        return self.is_editable(link.table) and link.table != link.target and not spelt

    def hold_within(self, instance: Instance, table: str) -> bool:
        """The keys of one table, the most children of a parent, and the routes that agree."""
        rows = instance[table]
        for key_of, most in self._limits[table] if len(rows) > 1 else ():
            keys = [key for key in map(key_of, rows) if key is not None]
            if len(set(keys)) < len(keys) and max(Counter(keys).values()) > most:
                return False
        return all(
            _agree(instance, name, first, second)
            for name, first, second in self._agreements
            if table == name
            or any(r.through and r.through.target == table for r in (first, second))
        )

    def hold(self, instance: Instance) -> bool:
        return all(self.hold_within(instance, name) for name in self.tables) and not any(
            unmet(instance, link) for link in self._demands
        )

    def _add(self, name: str) -> None:
        if name in self.parents:
            return
        if len(self.parents) == _MOST_TABLES:
            raise Skipped(f"its tables and their ancestors are more than {_MOST_TABLES}")
        links = [*self._declared(name), *(each for each in self._undeclared if each.table == name)]
        self.parents[name] = list(dict.fromkeys(links))
        for link in links:
            self._add(link.target)
        self.tables[name] = self._source.table(name)

    def _loading_order(self) -> Iterator[str]:
        """A circle is opened at a foreign key that may be NULL."""
        waiting = dict(self.tables)

        def waits(name: str) -> tuple[bool, bool]:
            columns = waiting[name].table.columns
            links = [e for e in self.parents[name] if e.target in waiting and e.target != name]
            return any(not columns[n].nullable for e in links for n in e.columns), bool(links)

        while waiting:
            yield (name := min(waiting, key=waits))
            del waiting[name]

    def _declared(self, name: str) -> Iterator[Link]:
        table = self._source.table(name)
        for key in table.table.foreign_keys:
            if parent := self._source.named(key.table):
                own = table.positions(key.columns)
                referred = self._source.table(parent.name).positions(key.referred_columns)
                if own and referred and len(own) == len(referred):
                    ends = (table, own), (self._source.table(parent.name), referred)
                    kinds = tuple(end.kind_of(columns[0]) for end, columns in ends)
                    is_mixed = len(own) == 1 and set(kinds) == {int, str}
                    yield Link(name, own, parent.name, referred, kinds if is_mixed else ())

    def _joined(self, joins: Iterable[tuple[str, str, str, str]]) -> Iterator[Link]:
        """Joins on what could be a foreign key, though none is declared."""
        source = self._source
        for one, first, other, second in sorted(set(joins)):
            a, b = source.named(one), source.named(other)
            if not (a and b) or (a is b and first == second):
                continue
            ends = [
                (table, table.positions([column]))
                for table, column in ((source.table(a.name), first), (source.table(b.name), second))
            ]
            ends.sort(key=lambda end: (end[1] == end[0].primary_key, end[0].name))
            for (child, own), (parent, key) in (ends, ends[::-1]):
                if not (own and key) or own[0] in child.referring:
                    break
                link = Link(child.name, own, parent.name, key)
                if parent.is_distinct(key) and self._holds(link):
                    yield link
                    break

    def _keys(self, table: SourceTable) -> list[Columns]:
        referred = [link.target_columns for link in self.links if link.target == table.name]
        declared = table.declared_keys(self._source.dialect)
        return list(dict.fromkeys([*declared, *referred, *table.undeclared_keys]))

    def _mirrors(self, name: str) -> Iterator[Link]:
        """If a table holds each pair both ways round."""
        for a, b in combinations(self.parents[name], 2):
            if (a.target, a.target_columns) == (b.target, b.target_columns):
                link = Link(name, a.columns + b.columns, name, b.columns + a.columns)
                if any(a.key(row) != b.key(row) for row in self.tables[name].rows):
                    yield from [link] * self._holds(link)

    def _child_needed(self, link: Link, used: Collection[str]) -> Link | None:
        """If each of many parents has a child."""
        if link.table not in used or link.target not in used or not self._has_many_parents(link):
            return None
        return link.backwards if self._holds(link.backwards) else None

    def _most(self, link: Link) -> int:
        """How many children a parent may have. 0 for any number."""

        def count() -> int:
            children = Counter(map(link.key, self.tables[link.table].rows))
            children.pop(None, None)
            return max(children.values(), default=0)

        most = self._source.remembered(("most", link), count) if self._has_many_parents(link) else 0
        return most if most <= _FEW_CHILDREN else 0

    def _has_many_parents(self, link: Link) -> bool:
        return len(self.tables[link.target].rows) >= MANY

    def _agreeing(self, name: str) -> Iterator[tuple[Route, Route]]:
        """Two routes to one ancestor, and columns that are copies of a parent's."""
        table, ends, pairs = self.tables[name], [], []
        for link in self.parents[name]:
            parent = self.tables[link.target]
            ends.append((Route(None, link.columns[0]), (link.target, link.target_columns[0])))
            ends += [
                (Route(link, further.columns[0]), (further.target, further.target_columns[0]))
                for further in self.parents[link.target]
            ]
            pairs += [
                (Route(None, n), Route(link, m))
                for n, own in enumerate(table.names)
                for m, theirs in enumerate(parent.names)
                if own.lower().endswith(theirs.lower())
                and n not in (*table.referring, *table.primary_key, *link.columns)
                and len(table.values(n)) > 1
            ]
        pairs += [(a, b) for (a, end), (b, other) in combinations(ends, 2) if end == other]
        return (p for p in pairs if p[0].through != p[1].through and self._always_agree(table, *p))

    def _always_agree(self, table: SourceTable, *routes: Route) -> bool:
        joins, cells = "", []
        for alias, route in zip("ab", routes, strict=True):
            link, column = route.through, route.column
            if link:
                parent = self._source.table(link.target)
                joins += f" JOIN {parent.reference} {alias} ON {self._match(link, alias)}"
                cells.append(self._column(link.target, column, alias))
            else:
                cells.append(self._column(table.name, column))
        same = f"COUNT(CASE WHEN {cells[0]} = {cells[1]} THEN 1 END)"
        other = f"COUNT(CASE WHEN {cells[0]} <> {cells[1]} THEN 1 END)"
        counts = self._source.counts(f"SELECT {same}, {other} FROM {table.reference} t{joins}")
        return bool(counts and counts[0] and not counts[1])

    def _holds(self, link: Link) -> bool:
        table, target = map(self._source.table, (link.table, link.target))
        if table.is_whole and target.is_whole:
            return self._source.remembered(
                link,
                lambda: {*map(link.key, table.rows)} <= {None, *target.index(link.target_columns)},
            )
        keys = ", ".join(self._source.dialect.quote(target.names[n]) for n in link.target_columns)
        present = (f"{self._column(link.table, n)} IS NOT NULL" for n in link.columns)
        missing = f"{self._column(link.target, link.target_columns[0], 'a')} IS NULL"
        return self._source.counts(
            f"SELECT COUNT(*) FROM {table.reference} t"
            f" LEFT JOIN (SELECT DISTINCT {keys} FROM {target.reference}) a"
            f" ON {self._match(link, 'a')} WHERE {' AND '.join((*present, missing))}"
        ) == (0,)

    def _match(self, link: Link, alias: str) -> str:
        return " AND ".join(
            f"{self._column(link.table, n)} = {self._column(link.target, m, alias)}"
            for n, m in zip(link.columns, link.target_columns, strict=True)
        )

    def _column(self, table: str, column: int, alias: str | None = None) -> str:
        name = self._source.table(table).names[column]
        return f"{alias or 't'}.{self._source.dialect.quote(name)}"


def unmet(instance: Instance, link: Link) -> set[Any]:
    """The keys for which the link's target has no row."""
    keys = set(map(link.key, instance[link.table]))
    keys.discard(None)
    return keys.difference(map(link.target_key, instance[link.target]))


def _cast(cell: Any, kind: type) -> Any:
    try:
        return kind(cell) if type(cell) in (int, str) else cell
    except ValueError:
        return cell


def _agree(instance: Instance, table: str, *routes: Route) -> bool:
    ends = []
    for link, column in routes:
        if link is None:
            ends.append([row[column] for row in instance[table]])
        else:
            parents = {link.target_key(row): row[column] for row in instance[link.target]}
            ends.append([parents.get(link.key(row)) for row in instance[table]])
    return all(a == b or a is None or b is None for a, b in zip(*ends, strict=True))
