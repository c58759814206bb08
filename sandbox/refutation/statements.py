"""One side's SQL, and what a search needs to know of it."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from sqlglot import exp

from dialects.analysis import Query
from dialects.base import Dialect
from sandbox.refutation import Skipped

WRITES = (exp.Insert, exp.Update, exp.Delete)
_COMPARISONS = (exp.Predicate, exp.Nullif)
_PEERS_ALIKE = (exp.Rank, exp.DenseRank, exp.PercentRank, exp.CumeDist)
_ORDER_FREE = (exp.Count, exp.Sum, exp.Avg, exp.Min, exp.Max, *_PEERS_ALIKE)
_TAKE_ROWS = (exp.From, exp.Join, exp.Table, exp.CTE, exp.SetOperation, exp.Exists, exp.Insert)
_LARGEST_GROUP = 40


class Side:
    """The gold or an answer: one query, or statements that insert, update and delete."""

    def __init__(self, title: str, statements: Sequence[str], dialect: Dialect) -> None:
        """Raises `Skipped` for any other SQL."""
        self.title = title
        self.statements = tuple(statements)
        self.dialect = dialect
        self.queries = [Query.of(sql, dialect) for sql in statements]
        self.trees = [query.tree for query in self.queries if query.tree]
        if len(self.trees) < len(statements):
            raise Skipped(f"{title} could not be parsed")
        self.writes = bool(self.trees) and all(isinstance(tree, WRITES) for tree in self.trees)
        reads = len(self.trees) == 1 and isinstance(self.trees[0], exp.Query | exp.Values)
        if not (self.writes or (reads and not self.trees[0].find(exp.Into, exp.Merge, *WRITES))):
            raise Skipped(f"{title} is neither one query nor only INSERT, UPDATE and DELETE")

    @cached_property
    def nodes(self) -> list[exp.Expr]:
        return [node for tree in self.trees for node in tree.walk()]

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(word.text for query in self.queries for word in query.words)

    @cached_property
    def spelling(self) -> list[list[str]]:
        """The same for texts that differ only in spacing and comments."""
        return [[query.sql[w.start : w.end] for w in query.words] for query in self.queries]

    @cached_property
    def compared(self) -> frozenset[tuple[str, str]]:
        """In lower case, each column's name with each constant that it is compared with."""
        return frozenset((column, text.lower()) for column, text, _, _ in self.constants())

    @cached_property
    def own_names(self) -> frozenset[str]:
        """Those that it gives to common table expressions."""
        return frozenset(node.alias.lower() for node in self.nodes if isinstance(node, exp.CTE))

    @cached_property
    def relations(self) -> frozenset[str]:
        """The tables and views that it names."""
        tables = [node for node in self.nodes if isinstance(node, exp.Table)]
        aliases = {node.alias.lower() for node in tables if node.alias != node.name}
        named = {node.name.lower() for node in tables if isinstance(node.this, exp.Identifier)}
        return frozenset(named - self.own_names - aliases - {"dual"})

    @cached_property
    def inserts(self) -> bool:
        return any(isinstance(tree, exp.Insert) for tree in self.trees)

    @cached_property
    def takes_every_column(self) -> bool:
        stars = (node for node in self.nodes if isinstance(node, exp.Star))
        return any(not isinstance(star.parent, exp.Count) for star in stars)

    @cached_property
    def group_sizes(self) -> list[int]:
        """The numbers that a count of rows may be compared with."""
        numbers = (
            int(node.name)
            for node in self.nodes
            if node.is_int
            and isinstance(node, exp.Literal)
            and (node.find_ancestor(exp.Having, exp.Limit, exp.Offset) or self._counts(node))
        )
        return sorted({n for n in numbers if 1 < n <= _LARGEST_GROUP})

    def constants(self) -> Iterator[tuple[str, str, exp.Expr, bool]]:
        """A column, a constant that it is compared with, how, and whether that may be a name."""
        for node in self.nodes:
            if not isinstance(node, _COMPARISONS):
                continue
            inside = list(node.walk(prune=lambda each: isinstance(each, exp.Query)))
            columns = [each for each in inside if isinstance(each, exp.Column)]
            texts = [_text_of(each) for each in inside if isinstance(each, exp.Literal)]
            for column in columns:
                # Where no column has such a name, SQLite reads "text" as a string.
                quoted = [c.name for c in columns if c is not column and _may_be_text(c)]
                yield from ((column.name.lower(), text, node, False) for text in texts)
                yield from ((column.name.lower(), text, node, True) for text in quoted)

    def joins(self) -> Iterator[tuple[str, str, str, str]]:
        """Pairs of a table and a column that it may match with each other."""
        tables = [node for node in self.nodes if isinstance(node, exp.Table)]

        def owners(column: exp.Column) -> list[str]:
            alias = column.table.lower()
            return [t.name.lower() for t in tables if alias in ("", t.alias_or_name.lower())]

        for node in self.nodes:
            left, right = node.args.get("this"), node.args.get("expression")
            if isinstance(node, exp.In) and (inner := node.args.get("query")):
                right = next(iter(inner.selects), None)
            if not isinstance(node, exp.EQ | exp.In | exp.Join):
                continue
            if isinstance(left, exp.Column) and isinstance(right, exp.Column):
                a, b = left.name.lower(), right.name.lower()
                yield from ((one, a, other, b) for one in owners(left) for other in owners(right))
            for name in (each.name.lower() for each in node.args.get("using") or ()):
                yield from ((left.name.lower(), name, t.name.lower(), name) for t in tables if left)

    @cached_property
    def is_sorted(self) -> bool:
        sorting = None if self.writes else self.queries[0].sorting
        return bool(sorting and sorting.keys)

    @cached_property
    def may_follow_storage(self) -> bool:
        """Whether the order in which rows are stored may show in ways that no sort key reveals."""
        if self.writes and any(query.may_cut for query in self.queries):
            return True
        return any(map(_follows_storage, self.nodes))

    def with_ties_broken(self, width: int) -> tuple[list[str], list[str]] | None:
        """Its statements with each LIMIT's own columns as last sort keys: upwards, and downwards.

        None if its text cannot be edited so.
        """
        ways = [
            [self._sorted_further(query, width, suffix) for query in self.queries]
            for suffix in ("", f" {self.dialect.reversed_sort}")
        ]
        up, down = ([sql for sql in way if sql] for way in ways)
        return (up, down) if len(up) == len(down) == len(self.queries) else None

    @cached_property
    def without_open_choices(self) -> "Side":
        """With NULL for a window's value in a row with peers, and for a bare column that varies.

        It is written from the tree. That is safe here: it can only withdraw a charge.
        """
        if not any(_hangs_on_peers(node) or _bare_outputs(node) for node in self.nodes):
            return self
        trees = [tree.copy() for tree in self.trees]
        for column in [c for tree in trees for node in tree.walk() for c in _bare_outputs(node)]:
            least, most = exp.Min(this=column.copy()), exp.Max(this=column.copy())
            only = exp.Case(ifs=[exp.If(this=least.eq(most), true=least.copy())])
            is_named = isinstance(column.parent, exp.Alias)
            column.replace(only if is_named else exp.Alias(this=only, alias=column.this.copy()))
        for window in [node for tree in trees for node in tree.walk() if _hangs_on_peers(node)]:
            first, last = window.copy(), window.copy()
            for each, function in ((first, exp.Rank()), (last, exp.Count(this=exp.Star()))):
                each.set("this", function)
                each.set("spec", None)
            window.replace(exp.Case(ifs=[exp.If(this=first.eq(last), true=window.copy())]))
        texts = [tree.sql(self.dialect.sqlglot_name) for tree in trees]
        return Side(f"{self.title}, rewritten", texts, self.dialect)

    @cached_property
    def with_scalars_checked(self) -> list[str]:
        """Its statements, failing where the engine would choose among a scalar subquery's values.

        Empty if it never would. They are written from the tree, and can only withdraw a charge.
        """
        name, fails_if = self.dialect.sqlglot_name, self.dialect.writer.fails_if
        if not (fails_if and any(map(_is_open_scalar, self.nodes))):
            return []
        trees = [tree.copy() for tree in self.trees]
        for scalar in [n for tree in trees for n in tree.walk() if _is_open_scalar(n)][::-1]:
            query = scalar.this
            low, high = (query.order_by(key, dialect=name).sql(name) for key in ("1", "1 DESC"))
            check = fails_if.format(f"({low}) IS NOT ({high})")
            scalar.set("this", exp.Var(this=f"SELECT ({query.sql(name)}) WHERE {check}"))
        return [tree.sql(name) for tree in trees]

    def _sorted_further(self, query: Query, width: int, suffix: str) -> str | None:
        def broken(part: Query, columns: int) -> str | None:
            sorting = part.sorting
            if not sorting or sorting.offset is None or (sorting.cuts and sorting.kept is None):
                return None
            taken = part.sort_key_names  # SQL Server refuses a key twice.
            keys = [f"{n}{suffix}" for n in range(1, columns + 1) if str(n) not in taken]
            return part.sorted_further(keys, sorting.kept, sorting.offset) if keys else part.sql

        for n in range(len(list(query.subqueries_that_cut()))):
            inner, before, after = list(query.subqueries_that_cut())[n]
            if (edited := broken(inner, inner.width or 1)) is None:
                return None
            query = Query.of(f"{before}{edited}{after}", self.dialect)
        if self.writes or query.sorting == (0, False, 0, None):
            return query.sql
        return broken(query, width)

    @staticmethod
    def _counts(number: exp.Expr) -> bool:
        return isinstance(number.parent, exp.Predicate) and bool(number.root().find(exp.Count))


def _text_of(literal: exp.Literal) -> str:
    return "-" * isinstance(literal.parent, exp.Neg) + literal.name


def _may_be_text(column: exp.Column) -> bool:
    return not column.table and bool(column.this.args.get("quoted"))


def _is_open_scalar(node: exp.Expr) -> bool:
    """A subquery that stands for one value, though it may have several rows."""
    if not (isinstance(node, exp.Subquery) and isinstance(query := node.this, exp.Query)):
        return False
    place: exp.Expr = node
    while isinstance(place.parent, exp.Subquery):
        place = place.parent
    takes_rows = isinstance(place.parent, _TAKE_ROWS) or place.arg_key in (None, "query")
    if takes_rows or isinstance(query, exp.Subquery) or query.args.get("limit"):
        return False
    if len(query.selects) != 1 or query.is_star:
        return False
    is_total = query.selects[0].find(exp.AggFunc) and not query.selects[0].find(exp.Window)
    return not (is_total and isinstance(query, exp.Select) and not query.args.get("group"))


def _hangs_on_peers(node: exp.Expr) -> bool:
    """A call such as ROW_NUMBER, whose value depends on the order of rows that tie."""
    return isinstance(node, exp.Window) and node.arg_key != "windows" and _follows_storage(node)


def _bare_outputs(node: exp.Expr) -> list[exp.Column]:
    """The columns that a grouping SELECT gives as they are, from any row of a group."""
    if not (isinstance(node, exp.Select) and _has_bare_column(node)):
        return []
    group = node.args.get("group")
    if node.args.get("distinct") and not group:
        return []
    keys = {key.name.lower() for key in group.find_all(exp.Column, exp.Literal)} if group else set()
    return [
        column
        for n, each in enumerate(node.expressions, 1)
        if isinstance(column := each.unalias(), exp.Column) and not column.is_star
        if keys.isdisjoint((str(n), column.name.lower(), each.alias.lower()))
    ]


def _follows_storage(node: exp.Expr) -> bool:
    if isinstance(node, exp.Window):
        spec = node.args.get("spec")
        by_rows = spec and str(spec.args.get("kind")).upper() == "ROWS"
        return bool(by_rows) or not isinstance(node.this, _ORDER_FREE)
    if isinstance(node, exp.AggFunc | exp.Anonymous):
        return not isinstance(node, _ORDER_FREE)
    if isinstance(node, exp.Distinct):
        return bool(node.args.get("on"))
    if isinstance(node, exp.Update):
        return _copies_from_a_join(node)
    if not isinstance(node, exp.Select):
        return False
    cuts_unknown_columns = node.args.get("limit") and node.is_star and node.parent
    return bool(cuts_unknown_columns) or _has_bare_column(node)


def _copies_from_a_join(update: exp.Update) -> bool:
    """A row with several matches takes its values from any one of them."""
    if not (update.args.get("from_") or update.this.args.get("joins")):
        return False
    own = update.this.alias_or_name.lower()
    assigned = {each.this.name.lower() for each in update.expressions if isinstance(each, exp.EQ)}
    columns = (column for each in update.expressions for column in each.find_all(exp.Column))
    return any(
        c.table.lower() != own if c.table else c.name.lower() not in assigned for c in columns
    )


def _has_bare_column(select: exp.Select) -> bool:
    """One that is neither grouped nor aggregated, so that the engine takes it from any row."""
    order = select.args.get("order")
    parts = [*select.expressions, *filter(None, [select.args.get("having"), order])]
    stops = (exp.AggFunc, exp.Query, exp.Window, exp.Filter)
    outside = [node for part in parts for node in part.walk(prune=lambda n: isinstance(n, stops))]
    if group := select.args.get("group"):
        known = {key.name.lower() for key in group.expressions if isinstance(key, exp.Column)}
    elif any(isinstance(node, exp.AggFunc | exp.Filter) for node in outside):
        known = set()
    elif select.args.get("distinct") and order:
        known = {each.unalias().name.lower() for each in select.expressions}
    else:
        return False
    known |= {each.alias.lower() for each in select.expressions}
    return any(
        isinstance(node, exp.Column | exp.Star) and node.name.lower() not in known
        for node in outside
    )
