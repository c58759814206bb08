"""The tables, join keys and columns that SQL refers to, through its aliases and CTEs."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.scope import Scope, traverse_scope

import dialects


@dataclass
class References:
    """In lower case; a column is `table.column`."""

    tables: set[str] = field(default_factory=set)
    join_keys: set[frozenset[str]] = field(default_factory=set)
    columns: set[str] = field(default_factory=set)
    """Those that are used for anything but a join."""


def find_references(sql: Sequence[str], dialect: str, known_columns: Collection[str]) -> References:
    """`known_columns` settle which of several tables an unqualified column belongs to."""
    finder = _Finder(known_columns)
    for item in sql:
        with suppress(SqlglotError, RecursionError):
            language = dialects.get(dialect).sqlglot_name
            for tree in sqlglot.parse(
                item, read=language, error_level=sqlglot.ErrorLevel.IMMEDIATE
            ):
                if tree is not None:
                    finder.read(tree)
    return finder.found


class _Finder:
    def __init__(self, known_columns: Collection[str]) -> None:
        self.found = References()
        self._owners: defaultdict[str, set[str]] = defaultdict(set)
        for name in known_columns:
            table, _, column = name.rpartition(".")
            self._owners[column].add(table)

    def read(self, tree: exp.Expr) -> None:
        for identifier in tree.find_all(exp.Identifier):
            identifier.set("this", identifier.name.lower())
        for scope in traverse_scope(tree):
            sources = scope.sources.values()
            self.found.tables.update(each.name for each in sources if isinstance(each, exp.Table))
            in_joins = set(map(id, self._read_joins(scope)))
            for column in scope.find_all(exp.Column):
                if id(column) not in in_joins:
                    self.found.columns.update(self._origins(scope, column.table, column.name))

    def _read_joins(self, scope: Scope) -> Iterator[exp.Column]:
        """Yields the columns that serve as keys."""
        for equality in scope.find_all(exp.EQ):
            sides = [list(side.find_all(exp.Column)) for side in (equality.left, equality.right)]
            if len(sides[0]) == len(sides[1]) == 1:
                (left,), (right,) = sides
                origins = (self._origins(scope, each.table, each.name) for each in (left, right))
                if self._add_keys(*origins):
                    yield from (left, right)
        earlier: list[str] = list(scope.selected_sources)[:1]
        for join in scope.expression.args.get("joins") or ():
            for name in (each.name for each in join.args.get("using") or ()):
                candidates = [self._origins(scope, alias, name) for alias in earlier]
                known = (o for o in candidates if any(self._is_known(each) for each in o))
                left_side = next(known, candidates[-1] if candidates else set())
                self._add_keys(left_side, self._origins(scope, join.alias_or_name, name))
            earlier.append(join.alias_or_name)

    def _is_known(self, origin: str) -> bool:
        table, _, column = origin.rpartition(".")
        return table in self._owners[column]

    def _add_keys(self, left: set[str], right: set[str]) -> bool:
        pairs = {frozenset((a, b)) for a in left for b in right if a != b}
        self.found.join_keys |= pairs
        return bool(left and right)

    def _origins(self, scope: Scope, alias: str, name: str) -> set[str]:
        """The stored columns that a reference stands for."""
        if name == "*":
            return set()
        if alias:
            outer: Scope | None = scope
            while outer and alias not in outer.sources:
                outer = outer.parent
            return self._inside(outer.sources[alias], name) if outer else set()
        sources = [source for _, source in scope.selected_sources.values()]
        options = [self._inside(source, name) for source in sources]
        for source, origins in zip(sources, options, strict=True):
            names_it = isinstance(source, Scope) and name in _output_names(source)
            if names_it or any(map(self._is_known, origins)):
                return origins
        aliases = {each.alias for each in getattr(scope.expression, "selects", ())}
        return options[0] if len(options) == 1 and name not in aliases else set()

    def _inside(self, source: exp.Table | Scope, name: str) -> set[str]:
        if isinstance(source, exp.Table):
            return {f"{source.name}.{name}"}
        if branches := source.set_operation_scopes:
            return set().union(*(self._inside(branch, name) for branch in branches))
        items = getattr(source.expression, "selects", ())
        for item, output in zip(items, _output_names(source), strict=False):
            if output == name:
                columns = list(item.find_all(exp.Column))
                passes_on = len(columns) == 1 and not item.find(exp.AggFunc, exp.Select)
                return (
                    self._origins(source, columns[0].table, columns[0].name) if passes_on else set()
                )
        stars = [item for item in items if item.is_star]
        return self._origins(source, getattr(stars[0], "table", ""), name) if stars else set()


def _output_names(scope: Scope) -> list[str]:
    own = [item.alias_or_name for item in getattr(scope.expression, "selects", ())]
    return list(scope.outer_columns) or own
