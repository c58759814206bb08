"""Changes to an instance. Each gives a new one that is valid, or None."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from dialects.values import Row
from sandbox.refutation.rules import Instance, Link, Rules, unmet

Needed = Mapping[Link, Mapping[Any, Row]]

MOST_ROWS = 120


def size(instance: Instance) -> int:
    return sum(map(len, instance.values()))


def with_cells(row: Row, columns: Sequence[int], values: Iterable[Any]) -> Row:
    cells = list(row)
    for column, value in zip(columns, values, strict=True):
        cells[column] = value
    return tuple(cells)


def pointed_at(row: Row, link: Link, parent: Row) -> Row:
    return with_cells(row, link.columns, [link.in_own_form(parent[n]) for n in link.target_columns])


def completed(
    instance: Instance, added: Iterable[tuple[str, Row]], rules: Rules, needed: Needed
) -> Instance | None:
    """With the rows, and those that they need. Only rows of the task's database are added."""
    found, pending = dict(instance), []
    for name, row in added:
        if row not in found[name]:
            found[name] += (row,)
        pending.append((name, row))
    for name, row in pending:  # which grows
        for link in rules.needs[name]:
            key = link.key(row)
            if key is not None and key not in map(link.target_key, found[link.target]):
                match = needed.get(link, {}).get(key)
                if match is None or len(pending) > MOST_ROWS:
                    return None
                found[link.target] += (match,)
                pending.append((link.target, match))
    return found


def replaced(instance: Instance, table: str, position: int, row: Row) -> Instance:
    rows = instance[table]
    return instance | {table: (*rows[:position], row, *rows[position + 1 :])}


def without(instance: Instance, table: str, position: int, rules: Rules) -> Instance:
    """Without a row, and without all that need it."""
    rows = instance[table]
    return pruned(instance | {table: rows[:position] + rows[position + 1 :]}, table, rules)


def pruned(instance: Instance, table: str, rules: Rules) -> Instance:
    """Without the rows that need one which `table` no longer has."""
    found, changed = dict(instance), [table]
    for name in changed:  # which grows
        for link in rules.needed_by[name]:
            if found[link.table] and (keys := unmet(found, link)):
                found[link.table] = tuple(r for r in found[link.table] if link.key(r) not in keys)
                changed.append(link.table)
    return found


def merged(
    instance: Instance, table: str, position: int, heir: Row, rules: Rules
) -> Instance | None:
    """Without a row, whose children go to another."""
    found, gone = dict(instance), instance[table][position]
    for link in rules.links:
        if link.target == table and rules.can_point_elsewhere(link):
            key = link.target_key(gone)
            found[link.table] = tuple(
                pointed_at(row, link, heir) if key is not None and link.key(row) == key else row
                for row in found[link.table]
            )
            if link.target_key(heir) is None:
                return None
    if found == instance:
        return None
    found = without(found, table, position, rules)
    return found if rules.hold(found) else None


def stored_otherwise(
    instance: Instance, rules: Rules, compared: frozenset[tuple[str, str]]
) -> Iterator[Instance]:
    """Backwards, and then with each row first in its table: `a, b, a` reads the same backwards."""
    yield _reordered(instance, rules, compared, rules.tables, lambda items: items[::-1])
    for name, rows in instance.items():
        for start in range(1, len(rows)):
            yield _reordered(instance, rules, compared, [name], partial(_rotated, start))


def _rotated(start: int, items: Sequence[Any]) -> Sequence[Any]:
    return [*items[start:], *items[:start]]


def _reordered(
    instance: Instance,
    rules: Rules,
    compared: frozenset[tuple[str, str]],
    tables: Iterable[str],
    reorder: Callable[[Sequence[Any]], Sequence[Any]],
) -> Instance:
    """The keys move too, as some engines store by them. One that a statement names stays."""
    found = dict(instance)

    def swap(table: str, column: int, other: Mapping[Any, Any], done: set[tuple[str, int]]) -> None:
        done.add((table, column))
        found[table] = tuple(
            with_cells(row, [column], [other.get(row[column], row[column])]) for row in found[table]
        )
        for link in rules.links:
            if link.target == table and column in link.target_columns:
                own = link.columns[link.target_columns.index(column)]
                if (link.table, own) not in done:
                    form = link.in_own_form
                    swap(link.table, own, {form(a): form(b) for a, b in other.items()}, done)

    for name in tables:
        table, found[name] = rules.tables[name], tuple(reorder(found[name]))
        referring = {n for link in rules.parents[name] for n in link.columns}
        for column in set(table.primary_key) - referring:
            names = {table.names[column].lower()} | {
                rules.tables[link.table].names[n].lower()
                for link in rules.links
                if link.target == name
                for n in link.columns
            }
            named = {text for each, text in compared if each in names}
            keys = {row[column] for row in found[name] if str(row[column]).lower() not in named}
            ordered = sorted(keys, key=lambda k: (0, k) if isinstance(k, int) else (1, str(k)))
            swap(name, column, dict(zip(ordered, reorder(ordered), strict=True)), set())
    return found
