"""BIRD's `database_description` folders: one CSV file a table, one row a column."""

import csv
import io
from pathlib import Path

from sandbox.pool.sources.formats import entries

_PARTS = ("column_name", "column_description", "value_description")


def read_descriptions(folder: Path) -> dict[str, dict[str, str]]:
    tables = {}
    for file in entries(folder)[1]:
        if file.suffix.lower() == ".csv":
            text = file.read_text("utf-8-sig", "replace")
            tables[file.stem.lower()] = {
                row["original_column_name"].strip().lower(): row["column_description"]
                for row in csv.DictReader(io.StringIO(text))
            }
    return tables
