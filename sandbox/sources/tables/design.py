"""What a table is to be, in no engine's terms. Names are the source's own."""

from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["integer", "float", "decimal", "boolean", "date", "timestamp", "text", "binary"]


@dataclass
class Field:
    name: str
    kind: Kind
    nullable: bool = True
    length: int = 0
    """Of the longest text."""
    digits: tuple[int, int] = (38, 0)
    exact: bool = False
    """A collation that ignores case, accents or padding might make two of its keys one."""
    default: str | None = None
    """In SQLite's SQL, as every expression here is."""
    formula: str | None = None
    """What a generated column is computed from."""
    next_number: int | None = None
    """Of a key that numbers itself."""
    altered: bool = False
    """Some of its values could not be kept as they were."""


@dataclass(frozen=True)
class Index:
    name: str
    columns: tuple[str, ...]
    unique: bool
    expressions: tuple[str, ...] = ()
    """All its terms, if any is more than a column."""
    where: str | None = None


@dataclass(frozen=True)
class Reference:
    columns: tuple[str, ...]
    table: str
    referred: tuple[str, ...]
    actions: tuple[str, ...] = ()
    """Such as ON DELETE CASCADE."""


@dataclass
class Design:
    name: str
    fields: list[Field]
    primary_key: tuple[str, ...] = ()
    unique_keys: list[tuple[str, ...]] = field(default_factory=list)
    indexes: list[Index] = field(default_factory=list)
    references: list[Reference] = field(default_factory=list)
    checks: list[str] = field(default_factory=list)

    def __getitem__(self, name: str) -> Field:
        return next(each for each in self.fields if each.name == name)

    @property
    def identifying(self) -> list[tuple[str, ...]]:
        """Each list of columns that tells rows apart."""
        indexed = [index.columns for index in self.indexes if index.unique]
        return [key for key in (self.primary_key, *self.unique_keys, *indexed) if key]

    @property
    def keys(self) -> list[tuple[str, ...]]:
        """Each list of columns that gets an index."""
        others = [index.columns for index in self.indexes if not index.unique]
        return [*self.identifying, *others, *(key.columns for key in self.references)]
