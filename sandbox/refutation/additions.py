"""From a counterexample to rows that the task's own database can take, under keys that are free."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

from dialects.values import Row
from sandbox.refutation.edits import pointed_at, with_cells
from sandbox.refutation.loading import Loader
from sandbox.refutation.rules import Instance, Rules
from sandbox.refutation.source import Source
from sandbox.refutation.tables import Columns, SourceTable, key_getter
from sandbox.refutation.values import Domain

_TRIES_AT_A_KEY = 200


def additions(instance: Instance, rules: Rules, source: Source) -> list[list[str]]:
    """Scripts of INSERTs, the least disturbing first. Only a run shows whether one serves."""
    loader, scripts = Loader(rules, source), []
    for all_keys, copies in product((True, False), (False, True)):
        keys = {
            name: rules.keys[name] if all_keys else table.declared_keys(source.dialect)
            for name, table in rules.tables.items()
        }
        added = _Rekeying(rules, source, keys).new_rows(loader.in_order(instance), copies=copies)
        if (script := loader.statements(added)) and script not in scripts:
            scripts.append(script)
    return scripts


class _Rekeying:
    def __init__(self, rules: Rules, source: Source, keys: dict[str, list[Columns]]) -> None:
        self._rules, self._source, self._keys = rules, source, keys
        self._moved: dict[str, dict[Row, Row]] = {name: {} for name in rules.tables}

    def new_rows(self, instance: Instance, *, copies: bool) -> Instance:
        """A row that the database has stays out, unless `copies` asks for another like it."""
        added = dict(self._rules.empty)
        for name, rows in instance.items():
            table = self._rules.tables[name]
            for old in rows:
                row = self._after_its_parents(name, old)
                is_copied = copies and self._rules.is_editable(name)
                if is_copied or not self._has(table, row):
                    row = self._with_free_keys(table, row, (*rows, *added[name]))
                    if not (self._keys[name] and self._has(table, row)):
                        self._moved[name][old] = row
                        added[name] += (row,)
        return added

    def _after_its_parents(self, name: str, row: Row) -> Row:
        for link in self._rules.parents[name]:
            parents = {link.target_key(old): new for old, new in self._moved[link.target].items()}
            if link.key(row) is not None and link.key(row) in parents:
                row = pointed_at(row, link, parents[link.key(row)])
        return row

    def _has(self, table: SourceTable, row: Row) -> bool:
        keys = self._keys[table.name]
        if not keys:
            return row in table.rows and not table.is_invented
        return row in self._holders(table, keys[0], [row]).values()

    def _holders(self, table: SourceTable, key: Columns, rows: Sequence[Row]) -> dict[Any, Row]:
        """The database's rows that have the keys of these."""
        wanted = [each for each in map(key_getter(key), rows) if each is not None]
        return {} if table.is_invented else self._source.find(table, key, wanted)

    def _with_free_keys(self, table: SourceTable, row: Row, others: Sequence[Row]) -> Row:
        referring = {n for link in self._rules.parents[table.name] for n in link.columns}
        for key in self._keys[table.name]:
            own = [n for n in key if n not in referring]
            if own and self._holders(table, key, [row]):
                key_of, offers = key_getter(key), list(self._varied(table, row, own[-1]))
                taken = {*self._holders(table, key, offers), *map(key_of, others)}
                row = next((each for each in offers if key_of(each) not in taken), row)
        return row

    def _varied(self, table: SourceTable, row: Row, column: int) -> Iterator[Row]:
        like, domain = row[column], Domain(table, column)
        if isinstance(like, int):
            name = self._source.dialect.quote(table.names[column])
            highest = self._source.counts(f"SELECT MAX({name}) FROM {table.reference}")
            like = highest[0] if highest else like
        for n in range(1, _TRIES_AT_A_KEY):
            yield with_cells(row, [column], [domain.new(like, n)])
