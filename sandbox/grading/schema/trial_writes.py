"""Writes that put tables into other states, and queries that show a table's state."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, product, zip_longest
from typing import TypeVar

from dialects.results import Table, TableColumn
from sandbox.grading.schema.probing import Probe, Prober, rows_seen
from sandbox.grading.schema.schema import Schema, words_in
from sandbox.grading.schema.values import (
    NULL,
    NUMERIC,
    conditions_in,
    family_of,
    literal,
    nearest_first,
    neutrals_in,
    type_in_use,
)

T = TypeVar("T")

Cells = dict[str, str]
"""Literals, by the names of their columns."""
Levels = dict[Table, Cells]

_SAMPLED = 12
_ADDRESSED = 5
_SEEDS = 3
_SEED_TRIES = 5
_MIXED_ROWS = 30
_EDGE_ROWS = 40
_TRANSITIONS = 16
_READ_WHOLE = 2000
_PAST_THE_COUNTER = 100
_COUNTING = frozenset(
    {"count", "count_star", "limit", "offset", "fetch", "top", "row_number", "rank"}
)
_LARGEST_BATCH = 1000
_COUNTS_TRIED = 3
_LEADS = 3


@dataclass
class _Sample:
    count: int = 0
    rows: list[Cells] = field(default_factory=list)
    highest: dict[str, int] = field(default_factory=dict)
    """Of each whole number in a key."""


class TrialWrites:
    """Made from the gold's schema and a look at its rows, for the SQL in `texts`."""

    def __init__(
        self, gold: Schema, tables: Sequence[Table], texts: Sequence[str], prober: Prober
    ) -> None:
        self._gold, self._texts = gold, texts
        self._quote = gold.dialect.quote
        self._words = words_in(" ".join(texts))
        self._chance = random.Random(0)
        self._pools: dict[tuple[str, str], list[str]] = {}
        self._tables = _parents_first(tables, gold)
        looks = [Probe("", [sql]) for table in self._tables for sql in self._looks(table)]
        seen = prober.on_gold(looks)
        self._samples = {
            table.name: self._sample(
                table, *(rows_seen(seen[m : m + 1]) for m in (2 * n, 2 * n + 1))
            )
            for n, table in enumerate(self._tables)
        }

    def seeds(self) -> list[Probe]:
        """Rows for the empty tables. Each is tried in several forms, as a check may refuse some."""
        found = []
        for table in self._tables:
            sample = self._samples[table.name]
            if sample.count or self._gold.dialect.table_key(table.name) not in self._gold.tables:
                continue
            for n in range(1, _SEEDS + 1):
                tries = [self._new_row(table, n, shift) for shift in range(_SEED_TRIES)]
                found += [Probe("", [self._insert(table, [row])]) for row in tries]
                sample.rows.append({**dict.fromkeys(table.primary_key, str(n)), **tries[0]})
            sample.highest = dict.fromkeys(sample.highest, _PAST_THE_COUNTER + _SEEDS)
        return found

    def writes(self, table: Table, events: Sequence[str], *, keep_keys: bool = False) -> list[str]:
        """The most telling first. With `keep_keys`, none leaves another table's row an orphan."""
        referred = self._referred_columns(table) if keep_keys else set()
        lists = {
            "INSERT": self._inserts(table),
            "UPDATE": self._updates(table, referred),
            "DELETE": iter(()) if referred else self._deletes(table),
            "TRUNCATE": iter([f"TRUNCATE {_name(table)} CASCADE"]),
        }
        chosen = [lists[event] for event in events if event in lists]
        if "INSERT" in events:
            rows = (self._new_row(table, 4) | cells for cells in self._on_the_edges(table, 2))
            chosen += [(self._insert(table, [row]) for row in rows), self._batches(table)]
        if "UPDATE" in events and not keep_keys:
            chosen += [self._transitions(table), self._with_new_keys(table)]
        return interleaved(list(map(list, chosen)))

    def levellings(self, tables: Sequence[Table]) -> list[str]:
        """Scripts that bring arithmetic on several columns, of any tables, to a constant."""
        found = []
        for levels, (table, name) in self._levels(tables):
            found.append(self._levelled(levels))
            # For a total over several rows: all of it in one of them.
            others = levels | {table: levels[table] | {name: "0"}}
            for where in self._addresses(table)[:1] if "sum" in self._words else ():
                one = self._update(table, {name: levels[table][name]}, where)
                found.append(f"{self._levelled(others)};\n{one}")
        return found

    def firings(self, target: Table, events: Sequence[str]) -> list[str]:
        """As `levellings`, where the last write fires the target's trigger."""
        found = []
        for levels, _ in self._levels(self._tables):
            cells = levels.pop(target, {})
            insert = self._insert(target, [self._new_row(target, 4) | cells])
            last = {"INSERT": insert}
            for where in self._addresses(target)[:1]:
                idle = self._quote(self._writable(target)[-1].name)
                change = cells or {self._writable(target)[-1].name: idle}
                last["UPDATE"] = self._update(target, change, where)
                last["DELETE"] = f"{last['UPDATE']};\nDELETE FROM {_name(target)} WHERE {where}"
            start = [self._levelled(levels)] * bool(levels)
            found += [";\n".join([*start, last[event]]) for event in events if event in last]
        return found

    def values_like(self, type_name: str) -> list[str]:
        """Some that the tables hold, in the columns that the SQL names."""
        lists = [
            [row[column.name] for row in self._samples[table.name].rows[:4] if column.name in row]
            for table in self._tables
            for column in self._named(table)
            if family_of(column.type) == family_of(type_name)
        ]
        return interleaved(lists)[:_SAMPLED]

    def size(self, table: Table) -> int:
        """In rows read, about what `reading` costs."""
        count = self._samples[table.name].count
        return count if count <= _READ_WHOLE else _READ_WHOLE + count // 50

    def reading(self, table: Table, *, with_counted: bool = True) -> str:
        """Its rows; or of a large table, totals that move with nearly any change."""
        columns = [c for c in table.columns if with_counted or not self._is_counted(table, c)]
        if self._samples[table.name].count <= _READ_WHOLE:
            listed = ", ".join(self._quote(column.name) for column in columns)
            return f"SELECT {listed or 1} FROM {_name(table)}"
        keys = [c for c in columns if c.name in self._samples[table.name].highest]
        weight = f" * ({self._quote(keys[0].name)} % 97 + 1)" if keys else ""
        totals = ["COUNT(*)"]
        for column in columns:
            name, family = self._quote(column.name), family_of(column.type)
            totals.append(f"COUNT({name})")
            totals += [f"SUM({name} * 1.0{weight})"] * (family in NUMERIC)
            totals += [f"SUM(LENGTH({name}) * 1.0{weight})"] * (family == "text")
            totals += [f"SUM(CASE WHEN {name} THEN 1 ELSE 0 END)"] * (family == "boolean")
            if family in ("text", "date", "timestamp", "any"):
                totals += [f"MIN({name})", f"MAX({name})"]
        return f"SELECT {', '.join(totals)} FROM {_name(table)}"

    def touched_rows(self, table: Table) -> list[str]:
        """For a large table, a query for the rows that the writes address or add."""
        sample = self._samples[table.name]
        if sample.count <= _READ_WHOLE or not table.primary_key:
            return []
        new = [f"{self._quote(name)} > {value}" for name, value in sample.highest.items()]
        conditions = " OR ".join(f"({each})" for each in (*self._addresses(table), *new))
        return [f"SELECT * FROM {_name(table)} WHERE {conditions}"]

    def _looks(self, table: Table) -> list[str]:
        highest = "".join(f", MAX({self._quote(each.name)})" for each in self._whole_keys(table))
        listed = ", ".join(self._quote(column.name) for column in table.columns)
        keys = ", ".join(map(self._quote, table.primary_key))
        cut = self._gold.dialect.limit_clause.format(count=_SAMPLED, offset=0)
        return [
            f"SELECT COUNT(*){highest} FROM {_name(table)}",
            f"SELECT {listed} FROM {_name(table)} {f'ORDER BY {keys}' * bool(keys)} {cut}",
        ]

    def _sample(
        self, table: Table, totals: Sequence[Sequence[object]], rows: Sequence[Sequence[object]]
    ) -> _Sample:
        count, *tops = totals[0] if totals else (0,)
        highest = {
            column.name: top if isinstance(top, int) else _PAST_THE_COUNTER
            for column, top in zip_longest(self._whole_keys(table), tops)
        }
        cells = [
            {
                c.name: text
                for c, cell in zip(table.columns, row, strict=True)
                if (text := literal(cell))
            }
            for row in rows
        ]
        return _Sample(int(str(count)), cells, highest)

    def _unique(self, table: Table) -> set[str]:
        indexes = self._gold.nameless.get(("index", self._gold.dialect.table_key(table.name)), ())
        words = words_in(" ".join(each.text("keys") for each in indexes if each.get("unique")))
        return {*table.primary_key, *(c.name for c in table.columns if words_in(c.name) <= words)}

    def _whole_keys(self, table: Table) -> list[TableColumn]:
        unique = self._unique(table)
        return [c for c in table.columns if c.name in unique and family_of(c.type) == "integer"]

    def _is_counted(self, table: Table, column: TableColumn) -> bool:
        key = "sequence", self._gold.dialect.table_key(table.name), self._gold.fold(column.name)
        return key in self._gold.named

    def _writable(self, table: Table) -> list[TableColumn]:
        described = ((each, self._gold.column(table.name, each.name)) for each in table.columns)
        return [
            c for c, o in described if not o.get("expression") and o.get("identity") != "ALWAYS"
        ]

    def _named(self, table: Table) -> list[TableColumn]:
        return [each for each in self._writable(table) if words_in(each.name) <= self._words]

    def _referred_columns(self, table: Table) -> set[str]:
        keys = (key for other in self._gold.tables.values() for key in other.foreign_keys)
        own = [key for key in keys if self._gold.relation(key.table) == table]
        return {name.lower() for key in own for name in key.referred_columns}

    def _parent_values(self, table: Table, column: TableColumn) -> list[str] | None:
        for key in table.foreign_keys:
            for own, referred in zip(key.columns, key.referred_columns, strict=False):
                parent = self._gold.relation(key.table)
                if own == column.name and parent and parent.name in self._samples:
                    rows = self._samples[parent.name].rows
                    cells = (cell for row in rows for cell in row.items())
                    return [value for name, value in cells if name.lower() == referred.lower()]
        return None

    def _type(self, table: Table, column: TableColumn) -> str:
        cells = (row.get(column.name, NULL) for row in self._samples[table.name].rows)
        return type_in_use(column, self._texts, [cell for cell in cells if cell != NULL])

    def _pool(self, table: Table, column: TableColumn) -> list[str]:
        if (table.name, column.name) not in self._pools:
            values = self._parent_values(table, column)
            if values is None:
                checks = self._gold.nameless.get(
                    ("check", self._gold.dialect.table_key(table.name))
                )
                rules = [each.text("condition") for each in checks or ()]
                rules = [text for text in rules if words_in(column.name) <= words_in(text)]
                texts = [*self._gold.labels(column.type), *rules, *self._texts]
                values = self._gold.constants(texts).values(self._type(table, column))
                rows = self._samples[table.name].rows[:3]
                values += [row[column.name] for row in rows if row.get(column.name, NULL) != NULL]
            may_be_null = column.nullable and column.name not in table.primary_key
            values[2:2] = [NULL] * may_be_null
            self._pools[table.name, column.name] = list(dict.fromkeys(values)) or [NULL]
        return self._pools[table.name, column.name]

    def _new_row(self, table: Table, n: int, shift: int = 0) -> Cells:
        """Like a row that it has, with new values in its keys."""
        sample, unique, row = self._samples[table.name], self._unique(table), {}
        model = sample.rows[(n + shift) % len(sample.rows)] if sample.count and sample.rows else {}
        for column in self._writable(table):
            name, pool = column.name, self._pool(table, column)
            pool = [value for value in pool if value != NULL] or pool
            is_key = name in unique and self._parent_values(table, column) is None
            if is_key and name in sample.highest:
                row[name] = str(sample.highest[name] + n)
            elif is_key and family_of(column.type) == "text":
                row[name] = f"'{'qzjkvw'[n % 6]}{n}{'' if sample.count else 's'}'"
            elif name in model and name not in unique:
                row[name] = model[name]
            else:
                row[name] = pool[(n - 1 + shift * (3 + len(row))) % len(pool)]
        return row

    def _insert(self, table: Table, rows: Sequence[Cells]) -> str:
        values = ", ".join(f"({', '.join(row.values())})" for row in rows)
        return (
            f"INSERT INTO {_name(table)} ({', '.join(map(self._quote, rows[0]))}) VALUES {values}"
        )

    def _inserts(self, table: Table) -> Iterator[str]:
        rows = [self._new_row(table, 4 + shift, shift) for shift in range(_ADDRESSED)]
        yield from (self._insert(table, [row]) for row in rows[:2])
        yield self._insert(table, rows[:2])
        needed = {c.name for c in table.columns if not c.nullable} | set(table.primary_key)
        if brief := {name: value for name, value in rows[0].items() if name in needed}:
            yield self._insert(table, [brief])
        changes = [[{c.name: value} for value in self._pool(table, c)] for c in self._named(table)]
        changes.append([{} for _ in rows])
        changes.append(self._mixed(table))
        for n, change in enumerate(interleaved(changes)):
            yield self._insert(table, [rows[n % len(rows) if not change else 0] | change])

    def _edges(self, table: Table) -> dict[str, list[str]]:
        """For each column, values at the constants that it is compared with, or that it joins."""
        syntax, found = self._gold.dialect.syntax, {}
        conditions = [part for text in self._texts for part in conditions_in(text, syntax)]
        for column in self._named(table):
            own = [part for part in conditions if words_in(column.name) <= words_in(part)]
            values = self._parent_values(table, column)
            values = values or self._gold.constants(own).edges(self._type(table, column))
            if own and values:
                found[column.name] = values
        return found

    def _on_the_edges(self, table: Table, least: int) -> list[Cells]:
        """Cells that meet, or only just miss, the conditions on at least so many columns."""
        pools = self._edges(table)
        rows = nearest_first(list(pools.values()), _EDGE_ROWS) if len(pools) >= least else ()
        return [dict(zip(pools, row, strict=True)) for row in rows]

    def _levels(self, tables: Sequence[Table]) -> Iterator[tuple[Levels, tuple[Table, str]]]:
        """One column at a constant, and the others at what leaves a product or a sum as it is."""
        syntax = self._gold.dialect.syntax
        parts = [part for text in self._texts for part in conditions_in(text, syntax)]
        neutrals = list(dict.fromkeys(n for part in parts for n in neutrals_in(part, syntax)))
        amounts = [(table, each.name) for table in tables for each in self._amounts(table)]
        if len(amounts) < 2:
            return
        computing = [part for part in parts if neutrals_in(part, syntax)]
        operands = words_in(" ".join(computing))
        leads = sorted(amounts, key=lambda each: not words_in(each[1]) <= operands)[:_LEADS]
        constants = self._gold.constants([*computing, *self._texts]).amounts()
        for constant, neutral, lead in product(constants, neutrals, leads):
            levels: Levels = {}
            for table, name in amounts:
                value = f"{constant:f}" if (table, name) == lead else neutral
                levels.setdefault(table, {})[name] = value
            yield levels, lead

    def _amounts(self, table: Table) -> list[TableColumn]:
        """The numbers that the SQL names, other than keys."""
        keys = self._unique(table) | {name for key in table.foreign_keys for name in key.columns}
        return [
            c for c in self._named(table) if family_of(c.type) in NUMERIC and c.name not in keys
        ]

    def _levelled(self, levels: Levels) -> str:
        return ";\n".join(self._update(t, cells, self._in_reach(t)) for t, cells in levels.items())

    def _in_reach(self, table: Table) -> str:
        """All its rows; or of a large table, a few, and those that other tables' few refer to."""
        if self._samples[table.name].count <= _READ_WHOLE:
            return "1 = 1"
        found = self._addresses(table)
        for child in self._tables:
            keys = (key for key in child.foreign_keys if self._gold.relation(key.table) == table)
            for key, row in product(keys, self._samples[child.name].rows[:_ADDRESSED]):
                pairs = zip(key.columns, key.referred_columns, strict=False)
                found.append(
                    self._equal({name: row.get(own, NULL) for own, name in pairs}, " AND ")
                )
        return " OR ".join(f"({each})" for each in found if each) or "1 = 0"

    def _update(self, table: Table, cells: Cells, where: str) -> str:
        return f"UPDATE {_name(table)} SET {self._equal(cells, ', ')} WHERE {where}"

    def _equal(self, cells: Cells, joint: str) -> str:
        return joint.join(f"{self._quote(name)} = {value}" for name, value in cells.items())

    def _with_new_keys(self, table: Table) -> Iterator[str]:
        """A key changes along with another column, for a trigger that watches only that one."""
        unique, row = self._unique(table), self._new_row(table, 4)
        named = [column for column in self._named(table) if column.name in row]
        moved = self._new_row(table, 9, 1)
        keys = {c.name: moved[c.name] for c in named if c.name in unique}
        # A new row too, where foreign keys hold all the others in place.
        own = self._equal({name: row[name] for name in keys}, " AND ")
        places = [
            (f"{self._insert(table, [row])};\n", own),
            *(("", w) for w in self._addresses(table)[:1]),
        ]
        lists = []
        for column in (c for c in named if keys and c.name not in unique):
            name = self._quote(column.name)
            steps = [f"{name} + 1", f"{name} - 1"] * (column in self._amounts(table))
            values = [*steps, *self._pool(table, column)[:_ADDRESSED]]
            lists.append(
                [
                    start + self._update(table, keys | {column.name: value}, where)
                    for value, (start, where) in product(values, places)
                ]
            )
        yield from interleaved(lists)

    def _transitions(self, table: Table) -> Iterator[str]:
        """For SQL that compares a row's old and new cells: by a constant, or between two."""
        for where in self._addresses(table)[:1] if "old" in self._words else ():
            yield from self._moves(table, where)
            for name, values in self._edges(table).items():
                update = f"UPDATE {_name(table)} SET {self._quote(name)} ="
                for pair in nearest_first([values, values], _TRANSITIONS):
                    yield ";\n".join(f"{update} {value} WHERE {where}" for value in pair)

    def _moves(self, table: Table, where: str) -> Iterator[str]:
        amounts, keys = self._gold.constants(self._texts).amounts(), self._unique(table)
        for column in self._named(table):
            if family_of(column.type) in NUMERIC and column.name not in keys:
                name = self._quote(column.name)
                for amount, sign in product(amounts, "*+-"):
                    yield f"UPDATE {_name(table)} SET {name} = {name} {sign} {amount} WHERE {where}"

    def _batches(self, table: Table) -> Iterator[str]:
        """If the SQL counts rows, enough like ones to bring a group or the table to its limits."""
        if self._words.isdisjoint(_COUNTING):
            return
        limits = self._gold.constants(self._texts).counts(_LARGEST_BATCH)
        present = [*range(_SAMPLED), *(self._samples[table.name].count + n for n in range(3))]
        sizes = [limit + 1 - n for n in present for limit in limits[:_COUNTS_TRIED]]
        model, unique = self._new_row(table, 4), self._unique(table)
        rows = [
            model
            | {name: cell for name, cell in self._new_row(table, 4 + n).items() if name in unique}
            for n in range(max(sizes, default=0))
        ]
        yield from (self._insert(table, rows[:size]) for size in dict.fromkeys(sizes) if size > 2)

    def _updates(self, table: Table, fixed: set[str]) -> Iterator[str]:
        addresses = self._addresses(table)
        columns = [each for each in self._writable(table) if each.name.lower() not in fixed]
        if not (addresses and columns):
            return
        named, last = self._named(table), self._quote(columns[-1].name)
        everywhere = "1 = 1" if self._samples[table.name].count <= _READ_WHOLE else addresses[0]
        for where in (addresses[0], everywhere, "1 = 0"):
            yield f"UPDATE {_name(table)} SET {last} = {last} WHERE {where}"
        lists = []
        for column in columns:
            name, pool = self._quote(column.name), self._pool(table, column)
            steps = [f"{name} + 1", f"{name} - 1"] * (family_of(column.type) in NUMERIC)
            if self._parent_values(table, column) is not None:
                steps = []
            if column.name in self._samples[table.name].highest and steps:
                steps = [self._new_row(table, 9)[column.name]]
            first = [
                (value, where) for where in addresses for value in (*steps, pool[0], *pool[2:3])
            ]
            rest = [(value, addresses[n % len(addresses)]) for n, value in enumerate(pool)]
            chosen = interleaved([first, rest]) if column in named else first[:3]
            lists.append([f"{name} = {value} WHERE {where}" for value, where in chosen])
        lists.append(
            [
                ", ".join(f"{self._quote(name)} = {value}" for name, value in row.items())
                + f" WHERE {self._chance.choice(addresses)}"
                for row in self._mixed(table)
            ]
        )
        yield from (f"UPDATE {_name(table)} SET {change}" for change in interleaved(lists))

    def _deletes(self, table: Table) -> Iterator[str]:
        everything = ["1 = 1"] * (self._samples[table.name].count <= _READ_WHOLE)
        for where in (*self._addresses(table), *everything, "1 = 0"):
            yield f"DELETE FROM {_name(table)} WHERE {where}"
        # A row that nothing refers to, where keys protect all the others.
        row = self._new_row(table, 4)
        if table.primary_key and set(table.primary_key) <= set(row):
            where = " AND ".join(f"{self._quote(name)} = {row[name]}" for name in table.primary_key)
            for change in [{}, *self._on_the_edges(table, 1), *self._mixed(table, 1)]:
                insert = self._insert(table, [row | change])
                yield f"{insert};\nDELETE FROM {_name(table)} WHERE {where}"

    def _mixed(self, table: Table, least: int = 2) -> list[Cells]:
        columns = [each for each in self._named(table) if each.name not in self._unique(table)]
        return [
            {column.name: self._chance.choice(self._pool(table, column)) for column in columns}
            for _ in range(_MIXED_ROWS if len(columns) >= least else 0)
        ]

    def _addresses(self, table: Table) -> list[str]:
        found = []
        for row in self._samples[table.name].rows:
            names = table.primary_key or [name for name in row if row[name] != NULL][:1]
            if names and all(name in row for name in names):
                found.append(" AND ".join(f"{self._quote(name)} = {row[name]}" for name in names))
        return list(dict.fromkeys(found))[:_ADDRESSED]


def interleaved(lists: Sequence[Sequence[T]]) -> list[T]:
    """The first of each, then the second of each, so that a cut takes alike from all."""
    return [each for each in chain.from_iterable(zip_longest(*lists)) if each is not None]


def _name(table: Table) -> str:
    return table.reference.removeprefix("ONLY ")


def _parents_first(tables: Sequence[Table], gold: Schema) -> list[Table]:
    """With the tables that they refer to, and those that an empty one of them would need."""
    found: dict[str, Table] = {}
    visited = set()

    def visit(table: Table, depth: int) -> None:
        if table.name not in visited:
            visited.add(table.name)
            for key in table.foreign_keys if depth else ():
                if parent := gold.relation(key.table):
                    visit(parent, depth - 1)
            found[table.name] = table

    for table in tables:
        visit(table, 3)
    return list(found.values())
