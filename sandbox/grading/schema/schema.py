"""A catalog, arranged for comparing it with another."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from datetime import datetime
from decimal import Decimal
from functools import cached_property

from dialects.base import Dialect
from dialects.objects import NEXT_VALUE, SQL_ATTRIBUTES, CatalogObject
from dialects.results import Catalog, Table, TableColumn
from dialects.tokens import outer_pieces, pieces
from sandbox.grading.schema.values import Constants

Key = tuple[str, str, str]
Meaning = dict[str, Hashable]

NAMELESS = (
    "primary key",
    "index",
    "foreign key",
    "exclusion",
    "check",
    "policy",
    "trigger",
    "rule",
    "statistics",
)
"""These are known by what they do to their table, whatever they are called."""
VIEWS = ("view", "materialized view")

_RELATIONS = ("table", "virtual table", *VIEWS)
_SPELT_AS_SQL = SQL_ATTRIBUTES | {"partitioning", "argument defaults", "module"}
_NAME_LISTS = ("columns", "included columns", "column")
_SIZE = re.compile(r"\([\d, ]*\)")
_PLAIN_NAME = re.compile(r"[a-z_][a-z0-9_]*")


class Schema:
    def __init__(self, catalog: Catalog, dialect: Dialect, now: datetime | None = None) -> None:
        self._now = now
        self.catalog = catalog
        self.dialect = dialect
        self._quotes_keep_case = dialect.storage.fold_name("Aa") != "Aa"
        self.tables = {dialect.table_key(table.name): table for table in catalog.tables}
        self.named: dict[Key, CatalogObject] = {}
        self.nameless: defaultdict[tuple[str, str], list[CatalogObject]] = defaultdict(list)
        self._families: defaultdict[str, list[CatalogObject]] = defaultdict(list)
        for each in catalog.objects:
            if each.kind in NAMELESS:
                self.nameless[each.kind, self.family(each)].append(each)
            else:
                self.named[self.key(each)] = each
            self._families[self.family(each)].append(each)

    def fold(self, name: str) -> str:
        """The same for all the ways to write the name of anything but a table."""
        return name if self._quotes_keep_case else name.lower()

    def family(self, each: CatalogObject) -> str:
        """The name of what it belongs to, or else its own."""
        owner = each.items("column")[:1] if each.kind == "sequence" else ()
        return self.dialect.table_key(owner[0] if owner else each.parent or each.name)

    def members(self, family: str) -> Sequence[CatalogObject]:
        return self._families.get(family, ())

    def column(self, table: str, name: str) -> CatalogObject:
        key = "column", self.dialect.table_key(table), self.fold(name)
        return self.named.get(key) or CatalogObject("column", name, table)

    def relation(self, name: str) -> Table | None:
        """A table, or a view in the shape of one."""
        key = self.dialect.table_key(name)
        for view in (each for each in self.members(key) if each.kind in VIEWS):
            names = view.items("columns")
            types = view.items("column types") or ("",) * len(names)
            return Table(view.name, view.reference, tuple(map(TableColumn, names, types)))
        return self.tables.get(key)

    def constants(self, texts: Iterable[str]) -> Constants:
        return Constants(texts, self.dialect.syntax, self._now)

    def labels(self, type_name: str) -> list[str]:
        """SQL whose constants are the values that an enum or a domain takes."""
        members = self.members(self.dialect.table_key(type_name.rpartition(".")[2].strip('"')))
        labels = [label.replace("'", "''") for each in members for label in each.items("labels")]
        checks = [each.text("condition") for each in members if each.kind == "check"]
        return [*(f"'{label}'" for label in labels), *checks, *[type_name] * ("'" in type_name)]

    def meaning(self, each: CatalogObject) -> Meaning:
        """Its attributes, without the differences of spelling that never matter."""
        found: Meaning = {}
        for name, value in each.attributes:
            if name in _SPELT_AS_SQL:
                found[name] = tuple(map(self.spelling, each.items(name)))
            elif name in _NAME_LISTS:
                found[name] = tuple(map(self.fold, value))
            else:
                found[name] = value
        if each.kind == "foreign key":
            own, referred = (map(self.fold, each.items(n)) for n in ("columns", "referred columns"))
            found["columns"] = tuple(sorted(zip(own, referred, strict=False)))
            found["referred table"] = self.dialect.table_key(each.text("referred table"))
            found.pop("referred columns", None)
        return found

    def spelling(self, sql: str) -> tuple[str, ...]:
        """Its words, whatever their case, spacing, comments and needless quotes."""
        while (
            len(parts := outer_pieces(sql, self.dialect.syntax)) == 1 and parts[0].kind == "group"
        ):
            sql = parts[0].value
        words = []
        for piece in pieces(sql.rstrip("; \n"), self.dialect.syntax):
            written = sql[piece.start : piece.end]
            if (piece.kind == "name" and _PLAIN_NAME.fullmatch(piece.value)) or (
                piece.kind == "word" and piece.value not in self._exact_names
            ):
                words.append(piece.value)
            else:
                words.append(written)
        return tuple(words)

    def reached_from(self, texts: Iterable[str]) -> tuple[list[Table], list[str]]:
        """The tables that SQL names, itself or through views, routines and triggers; and all the
        SQL on the way. It errs towards more."""
        found, seen = list(texts), set[str]()
        for text in found:
            words = words_in(text)
            for family, members in self._families.items():
                if family not in seen and words_in(family.rpartition(".")[2]) <= words:
                    seen.add(family)
                    found += filter(None, (o.text("body") or o.text("query") for o in members))
        return [table for key, table in self.tables.items() if key in seen], found

    @cached_property
    def _exact_names(self) -> set[str]:
        """Where a table is found only in its own case, even without quotes."""
        if self._quotes_keep_case or self.dialect.ignores_case_of_tables:
            return set()
        return {name.lower() for name in self.tables}

    def key(self, each: CatalogObject) -> Key:
        if each.kind == "sequence" and each.get("column"):
            return each.kind, self.family(each), self.fold(each.items("column")[1])
        if each.kind in _RELATIONS:
            return each.kind, "", self.family(each)
        name = self.fold(each.name)
        if each.kind == "routine":
            name += f"({without_sizes(each.text('arguments'))}) {each.get('form')}"
        return each.kind, self.dialect.table_key(each.parent), name


def changed_objects(before: Catalog, after: Catalog, dialect: Dialect) -> set[str]:
    """The names of those that came, went or changed; for a column, its table's.

    A counter that has only moved on is no change: deleting a row does not take its value back.
    """
    schemas = Schema(before, dialect), Schema(after, dialect)

    def described(schema: Schema) -> Counter[tuple[str, str]]:
        found: Counter[tuple[str, str]] = Counter()
        for each in schema.catalog.objects:
            name = each.name if each.kind not in ("column", "grant", "revocation") else ""
            meaning = sorted(schema.meaning(each.having({NEXT_VALUE: None})).items())
            about = str((each.kind, each.parent, each.name, meaning, each.details))
            found[name or schema.family(each), about] += 1
        return found

    old, new = map(described, schemas)
    changed = {name for name, _ in (old - new) + (new - old)}
    for key, counter in schemas[0].named.items():
        now = schemas[1].named.get(key, counter)
        if counter.get(NEXT_VALUE) and now.get(NEXT_VALUE):
            moved = Decimal(now.text(NEXT_VALUE)) - Decimal(counter.text(NEXT_VALUE))
            if moved * Decimal(counter.text("increment") or 1) < 0:
                changed.add(counter.name or schemas[0].family(counter))
    return changed


def words_in(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def without_sizes(types: str) -> str:
    return _SIZE.sub("", types)
