"""CSV and Parquet files as records."""

import ast
import csv
import itertools
import json
import math
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from dialects.installing import pip_command
from sandbox.files.record import BadFile, Fields, Record, examples, fold, quoted

_DELIMITERS = ",;\t|"
_TITLE_LINES = 50
_CELL_LIMIT = 2**28


def csv_records(text: TextIO, name: str, fields: Fields) -> Iterator[Record]:
    csv.field_size_limit(_CELL_LIMIT)
    skipped, delimiter = _find_header(text, name, fields)
    text.seek(0)
    lines = itertools.islice(text, skipped, None)
    rows = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)
    place = f"{name}, line {skipped + 1}"
    try:
        header = [cell.strip() for cell in next(rows)]
        _refuse_repeats(header, place)
        place = f"{name}, line {skipped + rows.line_num + 1}"
        for row in rows:
            cells = [cell.strip() for cell in row]
            if any(cells) and cells != header:
                yield _record(place, header, row, delimiter, fields)
            place = f"{name}, line {skipped + rows.line_num + 1}"
    except csv.Error as error:
        raise BadFile(f"{place}: not valid CSV: {error}; check this row's quotes") from None


def _find_header(text: TextIO, name: str, fields: Fields) -> tuple[int, str]:
    """The line and the delimiter that give the most field names."""
    best = (0, 0, ",")
    for number, line in enumerate(itertools.islice(text, _TITLE_LINES)):
        for delimiter in _DELIMITERS:
            cells = line[:4096].split(delimiter)
            known = len(fields.known.intersection(fold(cell.replace('"', "")) for cell in cells))
            if known > best[0]:
                best = (known, number, delimiter)
        if best[0] > 1:
            break
    if not best[0]:
        raise BadFile(
            f"{name}: holds neither JSON nor a table whose header has fields "
            "such as id, db_id, gold_sql or pred_sql"
        )
    return best[1:]


def _refuse_repeats(header: list[str], place: str) -> None:
    counts = Counter(fold(column) for column in header)
    if repeated := [column for column in header if column and counts[fold(column)] > 1]:
        raise BadFile(f"{place}: repeated columns: {examples(repeated)}")


def _record(
    place: str, header: list[str], row: list[str], delimiter: str, fields: Fields
) -> Record:
    """A row that does not fit its header has SQL that was cut at a delimiter or a line end."""
    named = [index for index, column in enumerate(header) if column]
    stray = any(cell.strip() for cell in row[named[-1] + 1 :])
    if stray or len(row) <= named[-1]:
        raise BadFile(
            f"{place}: the row has {len(row)} cells and the header {named[-1] + 1}; "
            f"put quotes around a cell that holds {quoted(delimiter)} or a line break"
        )
    return Record(
        place, {header[index]: _cell(header[index], row[index], fields) for index in named}
    )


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
