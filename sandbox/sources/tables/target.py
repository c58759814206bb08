"""Creates and fills tables in the engine that is being loaded."""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import sqlalchemy as sa
from sqlalchemy.schema import AddConstraint, CreateIndex, CreateTable

from dialects.base import Dialect, Loader
from dialects.errors import SqlError
from dialects.results import ForeignKey
from dialects.values import Row

Kind = Literal["integer", "float", "decimal", "boolean", "date", "timestamp", "text", "binary"]

_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SHORT_KEY = 255

_log = logging.getLogger(__name__)


@dataclass
class Field:
    name: str
    kind: Kind
    nullable: bool = True
    length: int = 0
    """Of the longest text."""
    digits: tuple[int, int] = (38, 0)
    case_matters: bool = False
    """Two of its values differ only in case, so a key on it needs an exact collation."""


@dataclass
class Design:
    name: str
    fields: list[Field]
    primary_key: tuple[str, ...] = ()
    indexes: list[tuple[str, tuple[str, ...], bool]] = field(default_factory=list)
    """Name, columns, and whether it is unique."""
    foreign_keys: list[ForeignKey] = field(default_factory=list)

    @property
    def keyed(self) -> set[str]:
        lists = [
            self.primary_key,
            *(i[1] for i in self.indexes),
            *(k.columns for k in self.foreign_keys),
        ]
        return {name for names in lists for name in names}


class _Named(sa.types.UserDefinedType[Any]):
    cache_ok = True

    def __init__(self, name: str) -> None:
        self.name = name

    def get_col_spec(self, **_: Any) -> str:
        return self.name


class Target:
    """Keys come after the rows, which is quicker, and lets a key that the rows break be skipped."""

    def __init__(self, dialect: Dialect, loader: Loader) -> None:
        self._storage = dialect.storage
        self._loader = loader
        self._writer = dialect.sqlalchemy_dialect()
        self._metadata = sa.MetaData()
        self._tables: dict[str, sa.Table] = {}

    def name_of(self, name: str) -> str:
        """Queries leave plain names unquoted, so these take the case that the engine folds to."""
        return name.lower() if self._storage.folds_names and _PLAIN_NAME.fullmatch(name) else name

    def quoted(self, name: str) -> str:
        return str(self._writer.identifier_preparer.quote(self.name_of(name)))

    def quoted_exactly(self, name: str) -> str:
        return self._writer.identifier_preparer.quote_identifier(name)

    def create(self, design: Design) -> None:
        keyed = design.keyed
        columns = [
            sa.Column(
                self.name_of(each.name),
                self._type_of(each, each.name in keyed),
                nullable=each.nullable and each.name not in design.primary_key,
                autoincrement=False,
            )
            for each in design.fields
        ]
        table = self._tables[design.name] = sa.Table(
            self.name_of(design.name), self._metadata, *columns
        )
        if not self._storage.adds_keys:
            self._primary_key(design)
            for key in design.foreign_keys:
                self._foreign_key(design, key)
        self._loader.execute(self._sql(CreateTable(table)))

    def fill(self, table: str, columns: Sequence[str], rows: Iterable[Row]) -> None:
        self._loader.insert(self.quoted(table), list(map(self.quoted, columns)), rows)

    def count(self, table: str) -> int:
        return int(self._loader.execute(f"SELECT COUNT(*) FROM {self.quoted(table)}").rows[0][0])

    def add_indexes(self, design: Design) -> None:
        if self._storage.adds_keys and (key := self._primary_key(design)) is not None:
            self._try(f"the primary key of {design.name}", self._sql(AddConstraint(key)))
        for name, columns, unique in design.indexes:
            short = self.name_of(name)[: self._writer.max_identifier_length - 8]
            index = sa.Index(short, *self._columns(design.name, columns), unique=unique)
            self._try(f"the index {name}", self._sql(CreateIndex(index)))

    def add_foreign_keys(self, design: Design) -> None:
        for key in design.foreign_keys if self._storage.adds_keys else ():
            sql = self._sql(AddConstraint(self._foreign_key(design, key)))
            # SQLite does not enforce them by default, and published rows often break them.
            unchecked = self._storage.unchecked_key(sql)
            self._try(
                f"the key from {design.name} to {key.table}", *dict.fromkeys([sql, unchecked])
            )

    def _columns(self, table: str, names: Sequence[str]) -> list[sa.Column[Any]]:
        return [self._tables[table].c[self.name_of(name)] for name in names]

    def _primary_key(self, design: Design) -> sa.PrimaryKeyConstraint | None:
        if not design.primary_key:
            return None
        key = sa.PrimaryKeyConstraint(*map(self.name_of, design.primary_key))
        self._tables[design.name].append_constraint(key)
        return key

    def _foreign_key(self, design: Design, key: ForeignKey) -> sa.ForeignKeyConstraint:
        own, referred = (
            list(map(self.name_of, key.columns)),
            self._columns(key.table, key.referred_columns),
        )
        constraint = sa.ForeignKeyConstraint(own, referred)
        self._tables[design.name].append_constraint(constraint)
        return constraint

    def _try(self, what: str, *forms: str) -> None:
        for sql in forms:
            try:
                self._loader.execute(sql)
            except SqlError as error:
                cause = error.message.partition("\n")[0]
            else:
                return
        _log.warning("Left out %s: %s", what, cause)

    def _sql(self, statement: sa.ClauseElement) -> str:
        return str(statement.compile(dialect=self._writer)).strip()

    def _type_of(self, field: Field, keyed: bool) -> sa.types.TypeEngine[Any]:
        storage = self._storage
        short = keyed or storage.prefers_short_text
        if field.kind == "text" and short and 0 < max(field.length, 1) <= storage.longest_key:
            collation = storage.exact_collation if field.case_matters else None
            return sa.Unicode(max(field.length, _SHORT_KEY), collation=collation)
        if name := storage.types.get(field.kind):
            return _Named(name)
        usual: dict[Kind, sa.types.TypeEngine[Any]] = {
            "integer": sa.BigInteger(),
            "float": sa.Double(),
            "decimal": sa.Numeric(*field.digits),
            "boolean": sa.Boolean(),
            "date": sa.Date(),
            "timestamp": sa.DateTime(),
            "text": sa.Text(),
            "binary": sa.LargeBinary(),
        }
        return usual[field.kind]
