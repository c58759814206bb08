"""The SQL that empties a private copy, and that loads an instance into it."""

from collections.abc import Iterator, Sequence

from dialects.values import Row
from sandbox.refutation.edits import with_cells
from sandbox.refutation.rules import Instance, Link, Rules
from sandbox.refutation.source import Source

_ROWS_REMEMBERED = 5000


def with_descendants(rules: Rules, source: Source) -> list[str]:
    """The rules' tables and all that refer to them, children first."""
    children: dict[str, list[str]] = {}
    for table in source.catalog.tables:
        for key in table.foreign_keys:
            if parent := source.named(key.table):
                children.setdefault(parent.name, []).append(table.name)
    seen, found = set(), []

    def visit(name: str) -> None:
        if name not in seen:
            seen.add(name)
            for child in children.get(name, ()):
                visit(child)
            found.append(name)

    for name in rules.tables:
        visit(name)
    return found


def triggers_on(tables: Sequence[str], source: Source) -> list[str]:
    """The statements that drop them."""
    objects = (each for name in tables for each in source.objects_of(name))
    return [sql for each in objects if each.kind == "trigger" for sql in each.usage]


def emptying(tables: Sequence[str], source: Source) -> list[str]:
    """A trigger would change the rows that are loaded, so it goes too."""
    declared = filter(None, map(source.named, tables))
    references = [table.reference.removeprefix("ONLY ") for table in declared]
    return [*triggers_on(tables, source), *source.dialect.writer.emptying(references)]


class Loader:
    def __init__(self, rules: Rules, source: Source) -> None:
        self._rules = rules
        self._writer, self._quote = source.dialect.writer, source.dialect.quote
        self._written: dict[tuple[str, Row], str] = {}
        self._columns = {
            name: ", ".join(self._quote(table.names[n]) for n in table.stored)
            for name, table in rules.tables.items()
        }
        self._counted = {
            name
            for name, table in rules.tables.items()
            if any(each.get("identity") == "ALWAYS" for each in table.described)
        }
        place = {name: n for n, name in enumerate(rules.tables)}
        self._to_itself = [link for link in rules.links if link.table == link.target]
        self._in_circles = [
            link
            for link in rules.links
            if place[link.target] > place[link.table] and self._can_wait(link)
        ]

    def in_order(self, instance: Instance) -> Instance:
        """With each row after its parent in the same table."""
        found = dict(instance)
        for name in dict.fromkeys(link.table for link in self._to_itself):
            links = [link for link in self._to_itself if link.table == name]
            placed, waiting = list[Row](), list(found[name])
            while waiting:
                ready = [row for row in waiting if not _waits(row, waiting, links)] or waiting
                placed += ready
                waiting = [row for row in waiting if row not in ready]
            found[name] = tuple(placed)
        return found

    def statements(self, instance: Instance, *, as_ordered: bool = False) -> list[str]:
        """With `as_ordered` a row may be stored before its parent, which an engine may refuse."""
        if not (self._to_itself or self._in_circles):
            return [sql for name, rows in instance.items() if rows for sql in self._add(name, rows)]
        as_ordered = as_ordered and not self._writer.stores_by_key
        found, ordered = list[str](), dict(instance) if as_ordered else self.in_order(instance)
        for link in self._in_circles:
            nulls = [None] * len(link.columns)
            ordered[link.table] = tuple(
                with_cells(row, link.columns, nulls) for row in ordered[link.table]
            )
        for name, rows in ordered.items():
            if as_ordered and rows:
                found += self._add(name, rows)
            else:
                found += [sql for row in rows for sql in self._add(name, [row])]
        return found + [sql for link in self._in_circles for sql in self._close(link, instance)]

    def _can_wait(self, link: Link) -> bool:
        table = self._rules.tables[link.table]
        nullable = all(table.table.columns[n].nullable for n in link.columns)
        return nullable and bool(table.primary_key) and not {*table.primary_key} & {*link.columns}

    def _close(self, link: Link, instance: Instance) -> Iterator[str]:
        table = self._rules.tables[link.table]
        for row in instance[link.table]:
            cells, key = (
                [f"{self._quote(table.names[n])} = {self._writer.literal(row[n])}" for n in columns]
                for columns in (link.columns, table.primary_key)
            )
            yield f"UPDATE {table.reference} SET {', '.join(cells)} WHERE {' AND '.join(key)}"

    def _add(self, name: str, rows: Sequence[Row]) -> list[str]:
        table, texts = self._rules.tables[name], []
        for row in rows:
            if (text := self._written.get((name, row))) is None:
                text = f"({', '.join([self._writer.literal(row[n]) for n in table.stored])})"
                if len(self._written) < _ROWS_REMEMBERED:
                    self._written[name, row] = text
            texts.append(text)
        return self._writer.inserts(
            table.reference, self._columns[name], texts, overrides_identity=name in self._counted
        )


def _waits(row: Row, waiting: Sequence[Row], links: Sequence[Link]) -> bool:
    return any(
        other is not row and link.key(row) is not None and link.key(row) == link.target_key(other)
        for link in links
        for other in waiting
    )
