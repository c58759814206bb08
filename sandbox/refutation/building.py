"""Builds instances: a few real rows with all that they need, and then some random changes."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from random import Random
from typing import Any, NamedTuple

from dialects.values import Row
from sandbox.refutation import edits
from sandbox.refutation.rules import Instance, Link, Rules
from sandbox.refutation.seeds import Seed, Seeds
from sandbox.refutation.statements import Side
from sandbox.refutation.values import Domain

_FURTHER_SEEDS = (0, 0, 1, 1, 1, 2, 2, 3, 4, 7)
_CHANGES = (0, 1, 1, 2, 2, 3, 3, 4, 6)
_TRIES_AT_A_KEY = 8


class Subject(NamedTuple):
    """A side, with what it uses of the database."""

    side: Side
    tables: frozenset[str]
    words: frozenset[str]


class _Column(NamedTuple):
    table: str
    position: int
    link: Link | None


class Builder:
    """The first subject is the gold. What it builds depends on its arguments alone."""

    def __init__(self, rules: Rules, subjects: Sequence[Subject], seeds: Sequence[Seeds]) -> None:
        self._rules = rules
        self._first = seeds[0].meeting
        self._groups = [g for each in seeds for g in (*each.meeting, *each.meeting, *each.others)]
        self._needed: defaultdict[Link, dict[Any, Row]] = defaultdict(dict)
        for link, rows in (pair for each in seeds for pair in each.needed.items()):
            self._needed[link].update(rows)
        self._used = sorted({name for each in subjects for name in each.tables})
        self._copied = list(filter(rules.is_editable, self._used))
        self._sizes = [size for each in subjects for size in each.side.group_sizes]
        self._domains: dict[tuple[str, int], Domain] = {}
        self._constants = self._constants_of(subjects)
        words = {word for each in subjects for word in each.words}
        everything = any(each.side.takes_every_column or each.side.writes for each in subjects)
        self._columns = [
            c for name in self._copied for c in self._editable(name, words, everything)
        ]
        self._columns += [c for c in self._columns if self._constants.get(c[:2])]
        self._keyed = {
            name: [key for key in rules.keys[name] if self._is_own(name, key)]
            for name in rules.tables
        }
        self._changes = [self._set] * 5 + [self._copy] * 2 + [self._siblings, self._drop]

    def build(self, chance: Random) -> Instance | None:
        """None if the rows that were drawn cannot be completed."""
        if not self._groups:
            return None
        groups = [group for group in self._first if chance.random() < 0.8]
        more = chance.choice(_FURTHER_SEEDS) + (not groups)
        groups += chance.choices(self._groups, k=more)
        instance = self._rules.empty
        for seed in map(chance.choice, groups):
            instance = edits.completed(instance, seed, self._rules, self._needed) or instance
        for change in chance.choices(self._changes, k=chance.choice(_CHANGES)):
            instance = change(instance, chance) or instance
        return instance if 0 < edits.size(instance) <= edits.MOST_ROWS else None

    def _set(self, instance: Instance, chance: Random) -> Instance | None:
        """Give a column that is mentioned another value."""
        if not self._columns:
            return None
        name, column, link = chance.choice(self._columns)
        if not (rows := instance[name]):
            return None
        position = chance.randrange(len(rows))
        row = self._varied(instance, rows[position], _Column(name, column, link), chance)
        if row is None or (row in rows and len(self._rules.keys[name]) > 0):
            return None
        found = edits.replaced(instance, name, position, row)
        if not link:
            return found if self._rules.hold_within(found, name) else None
        whole = self._checked(found, [(name, row)])
        return whole and edits.pruned(whole, name, self._rules)

    def _varied(self, instance: Instance, row: Row, column: _Column, chance: Random) -> Row | None:
        name, position, link = column
        table, draw = self._rules.tables[name], chance.random()
        own = self._domain(name, position).own
        if draw < 0.15 and None in own and not table.tied_to(position):
            return edits.with_cells(row, [position], [None])
        if link:
            known = instance[link.target] if draw < 0.8 else [*self._needed[link].values()]
            parents = [each for each in known if link.target_key(each) is not None]
            return edits.pointed_at(row, link, chance.choice(parents)) if parents else None
        if (constants := self._constants.get((name, position))) and draw < 0.65:
            value = chance.choice(constants)
        else:
            value = chance.choice(instance[name])[position] if draw > 0.85 else chance.choice(own)
        if not (tied := table.tied_to(position)):
            return edits.with_cells(row, [position], [value])
        if model := table.index((position,)).get(value):
            return edits.with_cells(row, [position, *tied], [model[n] for n in (position, *tied)])
        return None

    def _copy(self, instance: Instance, chance: Random, count: int = 1) -> Instance | None:
        """Add rows that are like one that is there, under new keys."""
        if not (names := [name for name in self._copied if instance[name]]):
            return None
        name = chance.choice(names)
        model, links = chance.choice(instance[name]), self._rules.parents[name]
        moved = chance.choice(links) if links else None
        for _ in range(count):
            instance = self._with_copy(instance, name, model, moved, chance) or instance
        return instance

    def _siblings(self, instance: Instance, chance: Random) -> Instance | None:
        size = chance.choice(self._sizes) if self._sizes else 2
        return self._copy(instance, chance, size + chance.choice((-2, -1, -1, 0)))

    def _drop(self, instance: Instance, chance: Random) -> Instance | None:
        name = chance.choice(self._used)
        if not instance[name]:
            return None
        found = edits.without(instance, name, chance.randrange(len(instance[name])), self._rules)
        return found if edits.size(found) else None

    def _with_copy(
        self, instance: Instance, name: str, model: Row, moved: Link | None, chance: Random
    ) -> Instance | None:
        """Where parents make up the key, the copy gets another along `moved`."""
        rules, row = self._rules, self._rekeyed(instance, name, model, chance)
        if moved and len(self._keyed[name]) < len(rules.keys[name]):
            parents = [*self._needed[moved].values()]
            if not (parents and rules.can_point_elsewhere(moved)):
                return None
            row = edits.pointed_at(row, moved, chance.choice(parents))
        added = [(name, row)]
        found = instance | {name: (*instance[name], row)}
        for back in rules.children:
            if back.table == name and back.key(row) != back.key(model):
                link, key = back.backwards, back.key(model)
                child = next(r for r in found[link.table] if back.target_key(r) == key)
                if not rules.can_point_elsewhere(link):
                    return None
                child = edits.pointed_at(self._rekeyed(found, link.table, child, chance), link, row)
                found[link.table] += (child,)
                added.append((link.table, child))
        return self._checked(found, added)

    def _rekeyed(self, instance: Instance, name: str, row: Row, chance: Random) -> Row:
        table = self._rules.tables[name]
        for key in self._keyed[name]:
            column = next(n for n in reversed(key) if self._is_own(name, (n,)))
            domain, taken = self._domain(name, column), {each[column] for each in instance[name]}
            if row[column] is None:
                continue
            pool = None if table.spelt_in_key else self._constants.get((name, column))
            if column not in table.primary_key and (not pool or chance.random() < 0.5):
                pool = domain.own
            value = chance.choice(pool) if pool else row[column]
            for _ in range(_TRIES_AT_A_KEY):
                if value in taken or value is None:
                    value = domain.new(row[column], chance.randint(1, 4 + 2 * len(taken)))
            row = edits.with_cells(row, [column], [value])
        return row

    def _checked(self, instance: Instance, added: Seed | list[tuple[str, Row]]) -> Instance | None:
        found = edits.completed(instance, added, self._rules, self._needed)
        if found is None:
            return None
        changed = {name for name, _ in added} | {n for n in found if found[n] is not instance[n]}
        return found if all(self._rules.hold_within(found, name) for name in changed) else None

    def _is_own(self, name: str, key: Collection[int]) -> bool:
        """Whether some part of it refers to no other row."""
        return bool(set(key).difference(*(link.columns for link in self._rules.parents[name])))

    def _domain(self, name: str, column: int) -> Domain:
        if (name, column) not in self._domains:
            self._domains[name, column] = Domain(self._rules.tables[name], column)
        return self._domains[name, column]

    def _editable(self, name: str, words: set[str], everything: bool) -> list[_Column]:
        rules, table = self._rules, self._rules.tables[name]
        referred = {n for link in rules.links if link.target == name for n in link.target_columns}
        found = []
        for n in table.stored if table.rows else ():
            links = [link for link in rules.parents[name] if n in link.columns]
            is_fixed = n in referred or n in table.spelt_in_key or len(links) > 1
            if is_fixed or (links and not rules.can_point_elsewhere(links[0])):
                continue
            if everything or table.names[n].lower() in words:
                found.append(_Column(name, n, links[0] if links else None))
        return found

    def _constants_of(self, subjects: Sequence[Subject]) -> Mapping[tuple[str, int], list[Any]]:
        found: defaultdict[tuple[str, int], dict[Any, None]] = defaultdict(dict)
        tables = self._rules.tables
        names = {name.lower() for table in tables.values() for name in table.names}
        for subject in subjects:
            for column, text, comparison, is_quoted in subject.side.constants():
                for name in sorted(subject.tables):
                    at = tables[name].positions([column])
                    if at and not (is_quoted and text.lower() in names):
                        domain = self._domain(name, at[0])
                        values = domain.around(text, comparison, of_gold=subject is subjects[0])
                        found[name, at[0]] |= dict.fromkeys(values)
        return {place: list(values) for place, values in found.items()}
