"""All that differs between engines. A new engine is one folder and one line in `_SPELLINGS`."""

from functools import cache
from importlib import import_module

from dialects.base import Dialect

_SPELLINGS = {
    "postgresql": ("postgres",),
    "mysql": (),
    "sqlserver": ("mssql", "tsql", "sql server"),
    "oracle": (),
    "sqlite": (),
    "duckdb": (),
}
NAMES = tuple(_SPELLINGS)
DEFAULT = "sqlite"

_CANONICAL = {spelling: name for name, others in _SPELLINGS.items() for spelling in (name, *others)}


def canonical_name(spelling: str) -> str:
    try:
        return _CANONICAL[spelling.strip().lower()]
    except KeyError:
        raise ValueError(f"{spelling!r:.60} is not a dialect; use {', '.join(NAMES)}") from None


@cache
def get(name: str) -> Dialect:
    """The dialect of that name. Its driver is not imported until something connects."""
    dialect: Dialect = import_module(f"dialects.{canonical_name(name)}").DIALECT
    return dialect
