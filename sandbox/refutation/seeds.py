"""Rows of the task's database that matter to a statement, with all that the rules demand for them.

The queries that find them are written from the statement's tree. That is safe here: they only
choose among real rows, so a wrong one costs a counterexample at worst.
"""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import cycle, islice
from typing import Any, NamedTuple

from sqlglot import exp

from dialects.errors import SqlError
from dialects.results import Fetch
from dialects.values import Row
from sandbox.refutation.edits import with_cells
from sandbox.refutation.rules import Link, Rules
from sandbox.refutation.source import Source
from sandbox.refutation.statements import Side
from sandbox.refutation.tables import SourceTable

Seed = tuple[tuple[str, Row], ...]
"""Rows that belong together, each with its table's name."""

_READ = Fetch(300, 2**20)
_KEPT = 40
_COLUMNS = "__every_column__"
_MOST_QUERIES = 24
_DEEPEST_DEMAND = 12


class Seeds(NamedTuple):
    meeting: list[list[Seed]]
    """For each SELECT, UPDATE and DELETE, rows that meet its WHERE."""
    others: list[list[Seed]]
    """Rows that fail just one condition, that meet a CASE's test, or that are any of a table's."""
    needed: dict[Link, dict[Any, Row]]
    """The row that meets each demand of those rows, and of these in turn."""

    def rows(self) -> list[Row]:
        groups = (*self.meeting, *self.others)
        own = [row for group in groups for seed in group for _, row in seed]
        return own + [row for rows in self.needed.values() for row in rows.values()]


def collect(side: Side, used: Iterable[str], rules: Rules, source: Source) -> Seeds:
    chance = random.Random(0)
    seeds = Seeds([], [], {})
    for sql, tables, meets in islice(_queries(side, rules, source), _MOST_QUERIES):
        with suppress(SqlError):
            if rows := source.run(sql, _READ).rows:
                group = [_split(row, tables) for row in chance.sample(rows, min(len(rows), _KEPT))]
                (seeds.meeting if meets else seeds.others).append(group)
    for name in sorted(used):
        if rows := rules.tables[name].rows:
            sample = chance.sample(rows, min(len(rows), _KEPT))
            seeds.others.append([((name, row),) for row in sample])
    pending = [pair for group in (*seeds.meeting, *seeds.others) for seed in group for pair in seed]
    for _ in range(_DEEPEST_DEMAND):
        pending = list(_fetch_needed(pending, seeds.needed, rules, source))
    return seeds


def _fetch_needed(
    rows: Sequence[tuple[str, Row]],
    needed: dict[Link, dict[Any, Row]],
    rules: Rules,
    source: Source,
) -> Iterator[tuple[str, Row]]:
    by_table = defaultdict(list)
    for name, row in rows:
        by_table[name].append(row)
    for name, own in by_table.items():
        for link in rules.needs[name]:
            known = needed.setdefault(link, {})
            keys = [key for key in map(link.key, own) if key is not None and key not in known]
            found = source.find(rules.tables[link.target], link.target_columns, keys)
            if link in rules.links:
                dangling = dict.fromkeys(key for key in keys if key not in found)
                found |= _stand_ins(link, dangling, rules.tables[link.target])
            known |= found
            yield from ((link.target, row) for row in found.values())


def _stand_ins(link: Link, keys: Iterable[Any], parents: SourceTable) -> dict[Any, Row]:
    """Parents for rows that have none, though a foreign key is declared."""
    columns = link.target_columns
    return {
        key: with_cells(model, columns, key if len(columns) > 1 else [key])
        for key, model in zip(keys, cycle(parents.rows))
    }


def _split(joined: Row, tables: Sequence[SourceTable]) -> Seed:
    cells = iter(joined)
    rows = [(table.name, tuple(islice(cells, len(table.names)))) for table in tables]
    return tuple(pair for pair in rows if any(cell is not None for cell in pair[1]))


def _queries(
    side: Side, rules: Rules, source: Source
) -> Iterator[tuple[str, list[SourceTable], bool]]:
    """Each with the tables whose rows it gives, and whether they meet the whole WHERE."""
    dialect, seen = side.dialect, set()
    for node in side.nodes:
        if not (select := _unfiltered(node)):
            continue
        relations = [select.args["from_"].this, *(j.this for j in select.args.get("joins") or ())]
        stored = [
            (relation.args["alias"].this if relation.alias else relation.this, table)
            for relation in relations
            if isinstance(relation, exp.Table) and relation.name.lower() not in side.own_names
            if (declared := source.named(relation.name))
            if (table := rules.tables.get(declared.name))
        ]
        if not stored:
            continue
        start, order, listed = select.sql(dialect.sqlglot_name), list[str](), list[str]()
        for alias, table in stored:
            names = [f"{alias.sql(dialect.sqlglot_name)}.{dialect.quote(n)}" for n in table.names]
            order += [names[n] for n in table.primary_key]
            listed += names
        # Sorting all that a large table joins to would take as long as the table is large.
        end = ""
        if order and all(table.is_whole for _, table in stored):
            cut = dialect.limit_clause.format(count=_READ.max_rows, offset=0)
            end = f" ORDER BY {', '.join(order)} {cut}"
        for n, conditions in enumerate(_conditions(node, relations)):
            where = " AND ".join(f"({each.sql(dialect.sqlglot_name)})" for each in conditions)
            sql = f"{start.replace(_COLUMNS, ', '.join(listed))} WHERE {where or '1 = 1'}{end}"
            if sql not in seen:
                seen.add(sql)
                yield sql, [table for _, table in stored], n == 0


def _unfiltered(node: exp.Expr) -> exp.Select | None:
    """A SELECT from what the node reads, with a mark in place of its columns."""
    if isinstance(node, exp.Select) and node.args.get("from_"):
        first, joins = node.args["from_"].this, list(node.args.get("joins") or ())
    elif isinstance(node, exp.Update | exp.Delete) and isinstance(node.this, exp.Table):
        more = [node.args["from_"].this] if node.args.get("from_") else node.args.get("using")
        first, joins = node.this, [exp.Join(this=each.copy()) for each in more or ()]
    else:
        return None
    select = exp.Select(
        expressions=[exp.Var(this=_COLUMNS)],
        from_=exp.From(this=first.copy()),
        joins=[join.copy() for join in joins],
    )
    if common := node.args.get("with_") or node.root().args.get("with_"):
        select.set("with_", common.copy())
    return select


def _conditions(node: exp.Expr, relations: Sequence[exp.Expr]) -> Iterator[list[exp.Expr]]:
    """First the WHERE; then with one condition failed; then with each OR's or CASE's test met."""
    local = {each.alias_or_name.lower() for each in relations}

    def stands_alone(test: exp.Expr) -> bool:
        inner = {each.alias_or_name.lower() for each in test.find_all(exp.Table, exp.Subquery)}
        return all(c.table.lower() in {"", *local, *inner} for c in test.find_all(exp.Column))

    where = node.args.get("where")
    whole = where.this.unnest() if where else None
    parts = list(whole.flatten()) if isinstance(whole, exp.And) else [whole] if whole else []
    parts = list(filter(stands_alone, parts))
    yield parts
    for part in parts:
        is_join = isinstance(part, exp.EQ) and all(
            isinstance(each, exp.Column) and each.table for each in (part.this, part.expression)
        )
        if not is_join or part.this.table == part.expression.table:
            failed = exp.Case(ifs=[exp.If(this=part.copy(), true=exp.Literal.number(1))])
            yield [*(each for each in parts if each is not part), failed.is_(exp.null())]
    for inner in node.walk(prune=lambda each: each is not node and isinstance(each, exp.Query)):
        tests = [inner.this, inner.expression] if isinstance(inner, exp.Or) else []
        if isinstance(inner, exp.Predicate) and not inner.find(exp.AggFunc):
            tests += [inner] * isinstance(inner.parent, exp.AggFunc | exp.Where | exp.Alias)
        tests += [inner.this] if isinstance(inner, exp.If) else []
        for test in tests:
            if stands_alone(test) and not any(test is part for part in parts):
                yield [*parts, test]
