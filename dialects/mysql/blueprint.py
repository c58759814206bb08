"""A built template. It is kept as files, so that any server can make it under its real name."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from dialects.mysql.catalog import Definition
from dialects.results import Catalog

_FILE = "blueprint.json"
_WORD = re.compile(r"[\w$]+")
_SESSION_STATE = re.compile(r"(_locks?|last_insert_id|found_rows|row_count|user)\(")
_CASCADE = re.compile(r"REFERENCES `((?:[^`]|``)+)`[^\n]* ON (?:DELETE|UPDATE) (?:CASCADE|SET)")


@dataclass(frozen=True)
class StoredTable:
    name: str
    ddl: str
    tablespace: str | None
    """Its files' name without the ending; None if its rows are kept as INSERT statements."""
    statistics: list[list[Any]]
    index_statistics: list[list[Any]]


@dataclass(frozen=True)
class Blueprint:
    version: str
    collation: str
    tables: list[StoredTable]
    definitions: list[Definition]
    catalog: Catalog

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_bytes(_adapter().dump_json(self))

    @cached_property
    def callable_names(self) -> list[str]:
        """Reading one of these can run a stored function, or use the session's state."""
        found = any(
            each.kind == "FUNCTION" or (each.kind == "VIEW" and _SESSION_STATE.search(each.ddl))
            for each in self.definitions
        )
        suspect = ("FUNCTION", "VIEW") if found else ()
        return [each.name.lower() for each in self.definitions if each.kind in suspect]

    def reached_from(self, words: set[str]) -> set[str]:
        """The tables that a write naming `words` reaches by views, routines, triggers or keys."""
        texts = [(each.table or each.name, words_in(each.ddl)) for each in self.definitions]
        for table in self.tables:
            texts += [(parent, words_in(table.name)) for parent in _CASCADE.findall(table.ddl)]
        reached = set(words)
        while more := [
            text for name, text in texts if words_in(name) <= reached and text - reached
        ]:
            reached.update(*more)
        return {table.name for table in self.tables if words_in(table.name) <= reached}


def words_in(text: str) -> set[str]:
    """A name is in a text if all its words are. That errs towards yes, whatever the quoting."""
    return set(_WORD.findall(text.lower()))


def load_blueprint(folder: Path) -> Blueprint:
    """Raises OSError or ValueError."""
    return _load(folder / _FILE, (folder / _FILE).stat().st_mtime_ns)


def delete_blueprint(folder: Path) -> None:
    """The rest of the folder then counts for nothing."""
    (folder / _FILE).unlink(missing_ok=True)


@lru_cache(maxsize=128)
def _load(path: Path, modified: int) -> Blueprint:
    return _adapter().validate_json(path.read_bytes())


@lru_cache(maxsize=1)
def _adapter() -> TypeAdapter[Blueprint]:
    return TypeAdapter(Blueprint)
