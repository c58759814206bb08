"""BIRD's `database_description` folders: one CSV file a table, one row a column."""

import logging
from collections.abc import Iterator
from pathlib import Path

from sandbox.files.csv_table import CsvTable
from sandbox.files.record import BadFile, fold
from sandbox.files.text import AS_WINDOWS, open_text
from sandbox.sources.formats import entries

_COLUMN = fold("original_column_name")
_PARTS = tuple(map(fold, ("column_name", "column_description", "value_description")))

_log = logging.getLogger(__name__)


def read_descriptions(folder: Path) -> dict[str, dict[str, str]]:
    """A file that cannot be read is left out: a database is usable without it."""
    tables = {}
    for file in entries(folder)[1]:
        if file.suffix.lower() == ".csv":
            try:
                tables[file.stem.lower()] = dict(_columns(file))
            except (OSError, UnicodeError, BadFile) as error:
                _log.warning("Cannot read the descriptions in %s: %s", file, error)
    return tables


def _columns(file: Path) -> Iterator[tuple[str, str]]:
    with open_text(file, AS_WINDOWS) as content:
        table = CsvTable(content, file.name, {_COLUMN, *_PARTS})
        rows = [row for _, row in table.rows(ragged=True)]
    for row in rows:
        cells = {
            fold(name): " ".join(cell.split()) for name, cell in zip(table.header, row, strict=True)
        }
        column = cells.get(_COLUMN, "").lower()
        said = {text.lower(): text for part in _PARTS if (text := cells.get(part))}
        said.pop(column, None)
        if column and said:
            yield column, "; ".join(said.values())
