"""BIRD's `database_description` folders: one CSV file a table, one row a column."""

import csv
import logging
from collections.abc import Iterator
from pathlib import Path

from dialects.errors import LoadError
from sandbox.sources.formats import entries
from sandbox.sources.text import read_lines

_PARTS = ("column_name", "column_description", "value_description")

_log = logging.getLogger(__name__)


def read_descriptions(folder: Path) -> dict[str, dict[str, str]]:
    """A file that cannot be read is left out: a database is usable without it."""
    tables = {}
    for file in entries(folder)[1]:
        if file.suffix.lower() == ".csv":
            try:
                tables[file.stem.lower()] = dict(_columns(file))
            except (OSError, csv.Error, LoadError) as error:
                _log.warning("Cannot read the descriptions in %s: %s", file, error)
    return tables


def _columns(file: Path) -> Iterator[tuple[str, str]]:
    rows = csv.reader(read_lines(file.name, file))
    header = [name.strip().lower() for name in next(rows, [])]
    for row in rows:
        cells = {name: " ".join(cell.split()) for name, cell in zip(header, row, strict=False)}
        column = cells.get("original_column_name", "").lower()
        said = {text.lower(): text for part in _PARTS if (text := cells.get(part))}
        said.pop(column, None)
        if column and said:
            yield column, "; ".join(said.values())
