"""Every question about what a statement means.

The engine is asked first, and then sqlglot's tree. What neither knows counts as unsafe. SQL is
edited by offsets into its own text, and never written anew from the tree.
"""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from enum import Flag, auto
from functools import cached_property, lru_cache, reduce
from operator import or_
from typing import TYPE_CHECKING, NamedTuple

from dialects.base import Dialect
from dialects.functions import BEFORE_A_DECLARED_NAME, COMMON, GRAMMAR, names
from dialects.objects import listing
from dialects.results import Catalog
from dialects.scanning import first_word
from dialects.values import Row
from dialects.words import Word, words_of

if TYPE_CHECKING:
    from sqlglot import exp

_TEXTS_REMEMBERED = 512
_LONGEST_REMEMBERED = 2**14
_DEEPEST_DEFINITION = 50
_NOT_A_COUNT = ("percent", "with_ties")
_CUTS = names("limit offset fetch top")
_AFTER_SORT_KEYS = names("limit offset fetch for option into lock with using ;")
_PREPARES = names("vacuum set reset begin start commit drop")
_MAINTAINS = names("analyze analyse optimize repair check vacuum reindex checkpoint cache")
_INDEX_KINDS = names("unique fulltext spatial bitmap clustered nonclustered columnstore")


class Sorting(NamedTuple):
    """A query's ORDER BY, and the LIMIT, OFFSET, FETCH or TOP that cuts its result."""

    keys: int
    """How many sort keys it has: 0 for no ORDER BY."""
    cuts: bool = False
    offset: int | None = 0
    """None if it is not a plain number."""
    kept: int | None = None
    """How many rows it keeps, if that is a plain number."""


def load_parser(dialect: Dialect | None = None) -> None:
    """Ahead of need, since it takes as long as a hundred parses."""
    import sqlglot

    sqlglot.parse("SELECT 1", dialect.sqlglot_name if dialect else None)


class Query:
    """One statement, or one of its subqueries. It is parsed when a question needs that."""

    def __init__(self, sql: str, dialect: Dialect) -> None:
        self.sql = sql
        self.dialect = dialect

    @staticmethod
    def of(sql: str, dialect: Dialect) -> "Query":
        return _query(sql, dialect) if len(sql) < _LONGEST_REMEMBERED else Query(sql, dialect)

    @cached_property
    def words(self) -> list[Word]:
        return words_of(self.sql, self.dialect.syntax)

    @cached_property
    def tree(self) -> "exp.Expr | None":
        """Of a batch, its last statement. None if sqlglot cannot parse it."""
        import sqlglot

        logging.getLogger("sqlglot").setLevel(logging.CRITICAL)  # It logs what it cannot parse.
        try:
            trees = sqlglot.parse(self.sql, self.dialect.sqlglot_name)
        except Exception:  # Odd text can raise anything in a parser.
            return None
        return next((tree for tree in reversed(trees) if tree and tree.key != "semicolon"), None)

    @cached_property
    def may_cut(self) -> bool:
        """False only if no part of it has a LIMIT or the like."""
        return any(word.kind == "name" and word.text in _CUTS for word in self.words)

    @cached_property
    def sorting(self) -> Sorting | None:
        """None if it cannot be found out."""
        if not (self.dialect.looks_like_read(self.sql) or self.dialect.can_plan(self.sql)):
            return None
        if self.words[0].text == "execute":
            return None
        if not (self._order_bys or self.may_cut):
            return Sorting(0)
        if not (levels := self._levels):
            return None if self._order_bys or self.tree is None else Sorting(0)
        order = levels[-1].args.get("order")
        if not order and any(self.words[n].depth < len(levels) for n in self._order_bys):
            return None  # The engine sees an ORDER BY that sqlglot does not.
        return Sorting(len(order.expressions) if order else 0, *_cut_of(levels))

    @property
    def width(self) -> int | None:
        """How many columns it selects, if its text shows that."""
        query = self._levels[-1] if self._levels else None
        selects = getattr(query, "selects", ())
        return len(selects) if selects and not any(each.is_star for each in selects) else None

    def selected(self, position: int) -> str | None:
        """A column's expression, as sqlglot writes it. That is close enough only to break ties."""
        selects = self._levels[-1].expressions[position : position + 1] if self.width else ()
        return selects[0].unalias().sql(self.dialect.sqlglot_name) if selects else None

    @property
    def offset_query(self) -> str | None:
        """A query that gives its OFFSET."""
        skips = [skip.expression for level in self._levels if (skip := level.args.get("offset"))]
        return f"SELECT {skips[0].sql(self.dialect.sqlglot_name)}" if len(skips) == 1 else None

    def clauses_that_choose_rows(self) -> list[str]:
        from sqlglot import exp

        kinds = exp.Where, exp.Having, exp.Order, exp.Limit, exp.Offset, exp.TableSample
        found = self.tree.find_all(*kinds) if self.tree else ()
        return [clause.sql(self.dialect.sqlglot_name) for clause in found]

    def sorted_further(self, keys: Sequence[str], count: int | None, offset: int = 0) -> str | None:
        """With `keys` after its own sort keys, and `count` rows in place of its own cut.

        None if its text cannot be edited so, which the tree of the new text must confirm.
        """
        if not (self.sorting and self._levels):
            return None
        own, depth = self.sorting.keys, len(self._levels) - 1
        starts = [n for n in self._order_bys if self.words[n].depth == depth]
        if own and not starts:
            return None
        lead = ", " if own else " ORDER BY "
        cut = "" if count is None else self.dialect.limit_clause.format(count=count, offset=offset)
        for end in self._clause_ends(starts[-1] + 2 if own else 0, depth):
            head = self._without_top(self.sql[: self.words[end - 1].end], depth)
            edited = Query(f"{head}{lead}{', '.join(keys)} {cut}{')' * depth}", self.dialect)
            if edited._is_sorted_as(self, len(keys)):
                return edited.sql
        return None

    def subqueries_that_cut(self) -> Iterator[tuple["Query", str, str]]:
        """Each with the text before it and after it."""
        opened: list[int] = []
        if not (self.may_cut and any(word.depth and word.text in _CUTS for word in self.words)):
            return
        outermost = len(self._levels) - 1
        for index, word in enumerate(self.words):
            if word[:2] == ("mark", "("):
                opened.append(index)
            elif word[:2] == ("mark", ")") and opened:
                first = self.words[opened.pop() + 1]
                wraps_all = word.depth < outermost and index >= len(self.words) - outermost
                inner = Query(self.sql[first.start : word.start], self.dialect)
                is_query = first.text.upper() in self.dialect.read_words and not wraps_all
                if is_query and inner.may_cut and inner.sorting and inner.sorting.cuts:
                    yield inner, self.sql[: first.start], self.sql[word.start :]

    @property
    def sort_key_names(self) -> set[str]:
        """Those of its sort keys that are a name or a position."""
        order = self._levels[-1].args.get("order") if self._levels else None
        return {key.this.name.lower() for key in order.expressions} if order else set()

    @property
    def is_constant(self) -> bool:
        """Whether it is a query that reads no table and calls none of the database's routines."""
        from sqlglot import exp

        return bool(self._levels) and not self._levels[0].find(exp.Table, exp.Anonymous, exp.Column)

    @property
    def is_one_write(self) -> bool:
        """Whether it is a lone INSERT, UPDATE or DELETE."""
        starts_so = first_word(self.sql, self.dialect.syntax) in ("INSERT", "UPDATE", "DELETE")
        return starts_so and len(self.dialect.split(self.sql)) == 1

    @property
    def changes_no_result(self) -> bool:
        """Whether it makes an index or statistics, which change only how later queries run."""
        first, *rest = [word.text for word in self.words[:5]] or [""]
        made = next((word for word in rest if word not in _INDEX_KINDS), "")
        return first in ("analyze", "analyse") or (
            first == "create" and made in ("index", "statistics")
        )

    @property
    def only_reports(self) -> bool:
        """Whether its rows only tell of work done, as those of ANALYZE TABLE and setval() do."""
        words = [word.text for word in self.words] or [""]
        if words[0] == "select":
            calls = [
                w.text for n, w in enumerate(self.words) if not w.depth and _is_call(self.words, n)
            ]
            return bool(calls) and set(calls) == {"setval"}
        return words[0] in _MAINTAINS or (words[0] == "pragma" and "=" in words)

    @property
    def only_prepares(self) -> bool:
        """Whether it readies the database for a query, and can do none of that query's work."""
        from sqlglot import exp

        if self.changes_no_result:
            return True
        if self.words[0].text in _PREPARES:
            return not any(word[:2] == ("name", "select") for word in self.words)
        tree = self.tree
        if isinstance(tree, exp.Create) and tree.kind == "VIEW":
            return tree.find(exp.MaterializedProperty) is None
        if isinstance(tree, exp.Alter) and tree.kind == "TABLE":
            return all(isinstance(action, exp.AddConstraint | exp.Drop) for action in tree.actions)
        return False

    @cached_property
    def _order_bys(self) -> list[int]:
        words = self.words
        return [
            n
            for n, word in enumerate(words[:-1])
            if word[:2] == ("name", "order") and words[n + 1].text in ("by", "siblings")
        ]

    @cached_property
    def _levels(self) -> list["exp.Expr"]:
        """The query, and what is inside its brackets down to the level that sorts."""
        from sqlglot import exp

        levels: list[exp.Expr] = (
            [self.tree] if isinstance(self.tree, exp.Query | exp.Values) else []
        )
        while levels and isinstance(levels[-1], exp.Subquery) and not levels[-1].args.get("order"):
            levels.append(levels[-1].this)
        return levels

    def _clause_ends(self, start: int, depth: int) -> Iterator[int]:
        """Where the sort keys may end. A column can have a clause's name."""
        for index in range(start + 1, len(self.words)):
            word = self.words[index]
            closes = word.depth == depth - 1 and word.text == ")"
            if closes or (word.depth == depth and word.text in _AFTER_SORT_KEYS):
                yield index
        yield len(self.words)

    def _without_top(self, head: str, depth: int) -> str:
        if "TOP" not in self.dialect.other_cuts:
            return head
        for word in self.words:
            if word[:2] == ("name", "top") and word.depth == depth:
                top = re.compile(r"top\s*\(?\s*\d+\s*\)?(\s*percent)?(\s*with\s+ties)?", re.I)
                return head[: word.start] + top.sub(" ", head[word.start :], count=1)
        return head

    def _is_sorted_as(self, other: "Query", more_keys: int) -> bool:
        if not (self.sorting and other.sorting) or len(self._levels) != len(other._levels):
            return False
        own, theirs = (
            list(order.expressions) if (order := each._levels[-1].args.get("order")) else []
            for each in (self, other)
        )
        same_source = all(
            self._levels[-1].args.get(part) == value
            for part, value in other._levels[-1].args.items()
            if value and part not in ("order", "limit", "offset", "locks", "options")
        )
        return same_source and len(own) == len(theirs) + more_keys and own[: len(theirs)] == theirs


_query = lru_cache(_TEXTS_REMEMBERED)(Query)


def _cut_of(levels: Sequence["exp.Expr"]) -> tuple[bool, int | None, int | None]:
    def number(node: "exp.Expr | None") -> int | None:
        return int(node.name) if node is not None and node.is_int and node.name else None

    limits = [limit for level in levels if (limit := level.args.get("limit"))]
    skips = [skip.expression for level in levels if (skip := level.args.get("offset"))]
    skips += [skip for limit in limits if (skip := limit.args.get("offset"))]
    counts = [number(each.args.get("expression") or each.args.get("count")) for each in limits]
    offsets = list(map(number, skips))
    offset = None if None in offsets else sum(filter(None, offsets))
    options = limits[0].args.get("limit_options") if limits else None
    is_plain = len(counts) == 1 and not (options and any(map(options.args.get, _NOT_A_COUNT)))
    return bool(limits or skips), offset, counts[0] if is_plain else None


class Variation(Flag):
    """Why two runs of the same SQL, on equal copies, may give different results."""

    NONE = 0
    SURROUNDINGS = auto()
    """It reads its session, its copy's name or the server's state."""
    CLOCK = auto()
    CHANCE = auto()
    """It may give anything. So may whatever is not known."""


_NONE = Variation.NONE
"""For each word of a statement, even finding a flag by its name is too slow."""
_BY_KIND = {
    "repeats": Variation.NONE,
    "surroundings": Variation.SURROUNDINGS,
    "chance": Variation.CHANCE,
    "unknown": Variation.CHANCE,
}


class Volatility:
    """Says how SQL may vary on one template, whose views, routines and defaults it may reach."""

    def __init__(self, dialect: Dialect, functions: Iterable[Row], catalog: Catalog) -> None:
        """`functions` are the rows of the dialect's `Functions.catalog_sql`."""
        facts = self._facts = dialect.functions
        self._dialect = dialect
        self._calls, self._bare, self._macros = _engine_names(dialect, tuple(functions))
        self._definitions: dict[str, list[str]] = {}
        self._tables = {table.name.rpartition(".")[2].lower() for table in catalog.tables}
        self._expanded: dict[str, Variation] = {}
        self._expanding: list[str] = []
        self._clock_word = re.compile(rf"\b(?:{'|'.join(facts.clock_texts) or '(?!)'})\b")
        self._policies: list[str] = []
        self._write_rules = [table.ddl for table in catalog.tables]
        for kind, name, definition in listing(catalog.objects):
            if kind in ("view", "routine"):
                key = name.rpartition(".")[2].lower()
                self._definitions.setdefault(key, []).append(definition)
            elif kind != "index":
                (self._policies if kind == "policy" else self._write_rules).append(definition)
        self._of_text = lru_cache(_TEXTS_REMEMBERED)(self._variation)

    def of(self, script: Iterable[str]) -> Variation:
        found = Variation.NONE
        for sql in script:
            found |= self._of_text(sql) if len(sql) < _LONGEST_REMEMBERED else self._variation(sql)
        return found

    def causes(self, sql: str) -> dict[str, Variation]:
        """The words of one statement that may make it vary."""
        # Any other statement may hold code in quotes, as CREATE FUNCTION and PREPARE do.
        is_plain = self._dialect.looks_like_read(sql) or self._dialect.can_plan(sql)
        return self._causes(sql, 0 if is_plain else 2)

    def routines_in(self, sql: str) -> set[str]:
        """The calls whose work a plan may not show."""
        words = words_of(sql, self._dialect.syntax)
        called = {word.text for n, word in enumerate(words) if _is_call(words, n)}
        called -= self._facts.repeating
        causes = self.causes(sql)
        return {
            name
            for name in called
            if name in self._definitions or causes.get(name, Variation.CLOCK) is not Variation.CLOCK
        }

    def _variation(self, text: str) -> Variation:
        found = self._on_reads
        for sql in self._dialect.split(text):
            found |= _union(self.causes(sql).values())
            if not self._only_reads(sql):
                found |= self._on_writes
        return found

    def _only_reads(self, sql: str) -> bool:
        if not self._dialect.looks_like_read(sql):
            return False
        return not (re.search(r"(?i)insert|update|delete|merge|replace", sql) and self._on_writes)

    @cached_property
    def _on_reads(self) -> Variation:
        return _union(each for sql in self._policies for each in self._causes(sql, 2).values())

    @cached_property
    def _on_writes(self) -> Variation:
        causes = (each for sql in self._write_rules for each in self._causes(sql, 2).items())
        return _union(how for name, how in causes if name not in self._facts.counters)

    def _causes(self, sql: str, quotes_to_open: int) -> dict[str, Variation]:
        # A database's many definitions would push the tasks' own SQL out of `Query`'s memory.
        words = (
            Query(sql, self._dialect) if quotes_to_open else Query.of(sql, self._dialect)
        ).words
        declared = set(_declared_names(words))
        found: dict[str, Variation] = {}
        for index, word in enumerate(words):
            if word.kind == "string" and quotes_to_open:
                found |= self._causes(word.text.replace("''", "'"), quotes_to_open - 1)
            how = _NONE if word.kind == "number" else self._of_word(words, index, declared)
            if how is not _NONE:
                found[word.text] = found.get(word.text, how) | how
        return found

    def _of_word(self, words: list[Word], index: int, declared: set[str]) -> Variation:
        kind, text = words[index][:2]
        if kind == "mark":
            return self._of_mark(words, index)
        found = _NONE
        if kind != "name":
            found = self._of_quoted(text)
        if _is_call(words, index):
            found |= self._of_call(words, index, declared)
        if kind == "string":
            return found
        if text in self._definitions:
            found |= self._of_definitions(text, self._definitions[text])
        if text.startswith(self._facts.system_prefixes):
            found |= Variation.SURROUNDINGS
        if text in self._facts.time_types and _casts_computed_text(words, index):
            found |= Variation.SURROUNDINGS
        return found | self._bare[text] if text in self._bare else found

    def _of_mark(self, words: list[Word], index: int) -> Variation:
        text, before = words[index].text, words[index - 1]
        if text == "@" and not self._facts.catalog_sql:  # a variable, not an operator
            return Variation.SURROUNDINGS
        is_escaped_name = text == "&" and before.text == "u" and before.end == words[index].start
        return Variation.CHANCE if is_escaped_name else _NONE

    def _of_quoted(self, text: str) -> Variation:
        if text.strip() in self._facts.clock_texts:
            return Variation.CLOCK
        is_escaped = "\\" in text and bool(self._facts.time_types)
        return (
            Variation.SURROUNDINGS
            if is_escaped or self._clock_word.search(text)
            else Variation.NONE
        )

    def _of_call(self, words: list[Word], index: int, declared: set[str]) -> Variation:
        name = words[index].text
        if needed := self._facts.clock_by_default.get(name):
            arguments = _arguments(words, index + 1)
            if len(arguments) < needed:
                return Variation.CLOCK
            if self._facts.clock_texts and not all(map(_is_plain, arguments[:needed])):
                return Variation.SURROUNDINGS
        if name in self._macros:
            overloads = self._calls.get(name, Variation.NONE)
            return overloads | self._of_definitions(name, self._macros[name])
        if name in self._calls:
            return self._calls[name]
        is_known = name in declared or name in self._tables or name in self._definitions
        follows_a_table = words[index - 1].text in (")", "using") and self._facts.catalog_sql
        is_list = follows_a_table or _is_column_list(words, index + 1)
        return Variation.NONE if is_known or is_list else Variation.CHANCE

    def _of_definitions(self, name: str, definitions: list[str]) -> Variation:
        if name in self._expanding:  # Its own name is in its text; a longer circle is not followed.
            return Variation.NONE if name == self._expanding[-1] else Variation.CHANCE
        if len(self._expanding) > _DEEPEST_DEFINITION:
            return Variation.CHANCE
        if name not in self._expanded:
            self._expanding.append(name)
            causes = [self._causes(sql, 2) for sql in definitions]
            self._expanded[self._expanding.pop()] = _union(_union(c.values()) for c in causes)
        return self._expanded[name]


@lru_cache(16)
def _engine_names(
    dialect: Dialect, functions: tuple[Row, ...]
) -> tuple[dict[str, Variation], dict[str, Variation], dict[str, list[str]]]:
    """How the engine's calls vary, how its bare words do, and the texts of its macros."""
    facts = dialect.functions
    calls: dict[str, Variation] = {}
    macros: dict[str, list[str]] = {}
    bare = dict.fromkeys(facts.bare_surroundings, Variation.SURROUNDINGS)
    for spelt, kind, definition in functions:
        name = spelt.lower()
        if kind == "macro":
            macros.setdefault(name, []).append(definition)
        elif kind == "object":
            bare[name] = Variation.SURROUNDINGS
        else:
            calls[name] = calls.get(name, Variation.NONE) | _BY_KIND[kind]
    bare |= dict.fromkeys(facts.bare_chance, Variation.CHANCE)
    bare |= dict.fromkeys(facts.bare_clock, Variation.CLOCK)
    calls = dict.fromkeys(GRAMMAR | COMMON, Variation.NONE) | calls
    volatile = {name.lower() for name, kind, _ in functions if kind == "chance"}
    calls |= dict.fromkeys(facts.repeating - volatile, Variation.NONE)
    calls |= dict.fromkeys(facts.clock | facts.bare_clock, Variation.CLOCK)
    stated = facts.repeating | facts.clock | facts.bare_clock
    return calls, bare, {name: texts for name, texts in macros.items() if name not in stated}


def _union(variations: Iterable[Variation]) -> Variation:
    return reduce(or_, variations, Variation.NONE)


def _declared_names(words: list[Word]) -> Iterator[str]:
    """Those that the statement gives to a table, a routine or the like, or uses as such."""
    makes_an_index = any(word[:2] == ("name", "index") for word in words[:4])
    for index, word in enumerate(words[:-1]):
        leads = word.text in BEFORE_A_DECLARED_NAME or (makes_an_index and word.text == "on")
        if leads and word.kind == "name":
            is_qualified = index + 3 < len(words) and words[index + 2].text == "."
            yield words[index + 3 if is_qualified else index + 1].text


def _is_call(words: list[Word], index: int) -> bool:
    is_name = words[index].kind in ("name", "quoted name")
    return is_name and index + 1 < len(words) and words[index + 1][:2] == ("mark", "(")


def _closing(words: list[Word], opening: int) -> int:
    depth = words[opening].depth
    return next((n for n in range(opening + 1, len(words)) if words[n].depth <= depth), len(words))


def _arguments(words: list[Word], opening: int) -> list[list[Word]]:
    arguments: list[list[Word]] = [[]]
    for word in words[opening + 1 : _closing(words, opening)]:
        if word[:2] == ("mark", ",") and word.depth == words[opening].depth + 1:
            arguments.append([])
        else:
            arguments[-1].append(word)
    return [each for each in arguments if each]


def _is_column_list(words: list[Word], opening: int) -> bool:
    """As in `, totals (team, score) AS (`."""
    after = _closing(words, opening) + 1
    return [word.text for word in words[after : after + 2]] == ["as", "("]


def _is_plain(argument: Sequence[Word]) -> bool:
    """A column or a constant, and so no text that was put together to spell a time."""
    return len(argument) == 1 or (len(argument) == 3 and argument[1].text == ".")


def _casts_computed_text(words: list[Word], index: int) -> bool:
    before = [word.text for word in words[max(index - 5, 0) : index]]
    if before[-1:] == ["::"]:
        return before[-2:-1] in ([")"], ["]"])
    return before[-1:] == ["as"] and "(" not in (*before[-3:-2], *before[-5:-4])
