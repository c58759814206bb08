"""CSV and Parquet files as records."""

import ast
import csv
import json
import math
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from dialects.installing import pip_command
from sandbox.files.csv_table import LONGEST_LINE, CsvTable, NoHeader
from sandbox.files.record import BadFile, Fields, Record, examples, fold


def csv_records(text: TextIO, name: str, fields: Fields) -> Iterator[Record]:
    try:
        table = CsvTable(text, name, fields.known)
    except NoHeader:
        raise BadFile(
            f"{name}: holds neither JSON nor a table whose header has fields "
            "such as id, db_id, gold_sql or pred_sql"
        ) from None
    counts = Counter(map(fold, table.header))
    if repeated := [column for column in table.header if column and counts[fold(column)] > 1]:
        raise BadFile(f"{name}, line {table.line}: repeated columns: {examples(repeated)}")
    for line, row in table.rows():
        named = ((column, cell) for column, cell in zip(table.header, row, strict=True) if column)
        cells = {column: _cell(column, cell, fields) for column, cell in named}
        yield Record(f"{name}, line {line}", cells)


def csv_rows(path: Path) -> list[list[str]]:
    """A file that a program wrote, with each cell just as it stands."""
    csv.field_size_limit(LONGEST_LINE)
    try:
        with path.open(encoding="utf-8-sig", newline="") as text:
            return list(csv.reader(text))
    except (OSError, UnicodeError, csv.Error) as error:
        raise BadFile(f"{path}: cannot be read as CSV in UTF-8: {error}") from None


def _cell(column: str, cell: str, fields: Fields) -> Any:
    """Lists and objects are written as JSON, or as Python by a data frame."""
    field, bare = fold(column), cell.strip()
    if field in fields.structured and bare[:1] + bare[-1:] in ("[]", "{}"):
        for parse in (json.loads, _python_literal):
            try:
                return parse(bare)
            except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
                continue
    return (cell if field in fields.code else bare) if bare else None


def _python_literal(text: str) -> Any:
    with warnings.catch_warnings(action="ignore"):
        return json.loads(json.dumps(ast.literal_eval(text)))


def parquet_records(path: Path, name: str) -> Iterator[Record]:
    try:
        import pyarrow.parquet
    except ImportError:
        raise BadFile(f"{name}: Parquet needs: {pip_command('pyarrow')}") from None
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            rows = (row for batch in file.iter_batches(256) for row in batch.to_pylist())
            for number, row in enumerate(rows, 1):
                fields = {column: _as_json(value) for column, value in row.items()}
                yield Record(f"{name}, row {number}", fields)
    except pyarrow.ArrowException as error:
        raise BadFile(f"{name}: not valid Parquet: {error}") from None


def _as_json(value: Any) -> Any:
    """As JSON would hold it. Parquet gives every struct every key, so a null one is absent."""
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value if isinstance(value, str | int | float | None) else str(value)
