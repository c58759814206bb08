"""Loads one CSV or Parquet file as the table of its name, which a script may have created."""

import csv
import itertools
import re
from collections.abc import Callable, Iterator
from datetime import date, datetime
from typing import Any

from dialects.base import Dialect, Loader
from dialects.errors import LoadError, SqlError
from dialects.installing import pip_command
from dialects.values import Row, to_json
from sandbox.sources.formats import Format
from sandbox.sources.parts import Part
from sandbox.sources.progress import Progress
from sandbox.sources.tables.target import Design, Field, Kind, Target
from sandbox.sources.text import read_lines

_LONGEST_CELL = 2**27
_PARQUET_BATCH = 4096
_DAY = r"\d{4}-\d\d-\d\d"
# In order of preference. A leading zero means a code, not a number.
_READINGS: dict[Kind, tuple[re.Pattern[str], Callable[[str], Any]]] = {
    "integer": (re.compile(r"-?(0|[1-9]\d{0,17})", re.A), int),
    "float": (re.compile(r"-?(0|[1-9]\d{0,14})?(\.\d+)?(?<=\d)([eE][-+]?\d\d?)?", re.A), float),
    "date": (re.compile(_DAY, re.A), date.fromisoformat),
    "timestamp": (
        re.compile(rf"{_DAY}([ T]\d\d:\d\d(:\d\d(\.\d{{1,6}})?)?)?"),
        datetime.fromisoformat,
    ),
}


def load_table(part: Part, dialect: Dialect, loader: Loader, progress: Progress) -> None:
    target = Target(dialect, loader)
    name, existing = _existing(part.stem, target, loader)
    if part.format is Format.PARQUET:
        fields, rows = _parquet(part, dialect)
        progress.advance(part.size)
    else:
        fields, rows = _csv(part, progress, guess_types=existing is None)
    if existing is None:
        target.create(Design(part.stem, fields))
        target.fill(part.stem, [field.name for field in fields], rows)
        return
    by_name = {column.lower(): column for column in existing}
    if unknown := [field.name for field in fields if field.name.lower() not in by_name]:
        raise LoadError(part.name, 1, f"the table {part.stem} has no column {unknown[0]!r:.60}")
    loader.insert(name, [dialect.quote(by_name[field.name.lower()]) for field in fields], rows)


def _existing(stem: str, target: Target, loader: Loader) -> tuple[str, list[str] | None]:
    for name in dict.fromkeys([target.quoted(stem), target.quoted_exactly(stem)]):
        try:
            found = loader.execute(f"SELECT * FROM {name} WHERE 1 = 0")
        except SqlError:
            continue
        return name, [column.name for column in found.columns or ()]
    return stem, None


def _csv(part: Part, progress: Progress, *, guess_types: bool) -> tuple[list[Field], Iterator[Row]]:
    fields = [Field(name.strip(), "text") for name in next(_records(part, None))]
    names = [field.name.lower() for field in fields]
    if "" in names or len(set(names)) < len(names):
        raise LoadError(part.name, 1, "each column needs a name of its own in the first line")
    if guess_types:
        _guess(fields, itertools.islice(_records(part, None), 1, None))
    readers = [_READINGS[field.kind][1] if field.kind in _READINGS else str for field in fields]
    records = itertools.islice(_records(part, progress.advance), 1, None)
    return fields, (
        tuple(read(cell) if cell else None for read, cell in zip(readers, cells, strict=True))
        for cells in records
    )


def _records(part: Part, advance: Callable[[int], None] | None) -> Iterator[list[str]]:
    csv.field_size_limit(_LONGEST_CELL)
    lines = read_lines(part.name, part.path, advance)
    first = next(lines, "")
    if not first.strip():
        raise LoadError(part.name, 1, "the first line must name the columns")
    delimiter = max(",;\t|", key=re.sub(r'"[^"]*"', "", first).count)
    reader = csv.reader(itertools.chain([first], lines), delimiter=delimiter, strict=True)
    try:
        header = next(reader)
        yield header
        for cells in filter(None, reader):
            if len(cells) != len(header):
                raise csv.Error(f"it has {len(cells)} cells, and the first line {len(header)}")
            yield cells
    except csv.Error as error:
        raise LoadError(part.name, reader.line_num, str(error)) from None


def _guess(fields: list[Field], records: Iterator[list[str]]) -> None:
    possible = [list(_READINGS) for _ in fields]
    for cells in records:
        for field, kinds, cell in zip(fields, possible, cells, strict=True):
            field.length = max(field.length, len(cell))
            if cell and kinds:
                kinds[:] = [kind for kind in kinds if _reads_as(kind, cell)]
    for field, kinds in zip(fields, possible, strict=True):
        field.kind = kinds[0] if kinds and field.length else "text"


def _reads_as(kind: Kind, cell: str) -> bool:
    pattern, read = _READINGS[kind]
    try:
        return bool(pattern.fullmatch(cell)) and read(cell) is not None
    except ValueError:
        return False


def _parquet(part: Part, dialect: Dialect) -> tuple[list[Field], Iterator[Row]]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise LoadError(part.name, None, f"Parquet needs: {pip_command('pyarrow')}") from None
    faults = (pyarrow.ArrowException, OSError, ValueError, OverflowError)
    try:
        file = pyarrow.parquet.ParquetFile(part.path)
        fields = [_field_of(column, dialect) for column in file.schema_arrow]
    except faults as error:
        raise LoadError(part.name, None, str(error)) from None

    def plain(field: Field, cell: Any) -> Any:
        if cell is None or field.kind != "text" or isinstance(cell, str):
            return cell
        return cell if isinstance(cell, list | dict) else str(to_json(cell, dialect.float_names))

    def rows() -> Iterator[Row]:
        try:
            for batch in file.iter_batches(_PARQUET_BATCH):
                for cells in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                    yield tuple(map(plain, fields, cells))
        except faults as error:
            raise LoadError(part.name, None, str(error)) from None

    return fields, rows()


def _field_of(column: Any, dialect: Dialect) -> Field:
    name = str(column.type)
    if found := re.fullmatch(r"decimal\d*\((\d+), (\d+)\)", name) or re.match("uint64", name):
        digits = (20, 0) if name == "uint64" else (int(found[1]), int(found[2]))
        if digits[0] <= max(dialect.storage.decimal_digits, 38):
            return Field(column.name, "decimal", digits=digits)
    signs: dict[Kind, str] = {
        "integer": r"u?int\d+",
        "float": "halffloat|float|double",
        "boolean": "bool",
        "date": r"date\d+.*",
        "timestamp": r"timestamp\[\w+\]",
        "binary": r"(large_|fixed_size_)?binary.*",
    }
    kind: Kind = next((kind for kind, sign in signs.items() if re.fullmatch(sign, name)), "text")
    return Field(column.name, kind, length=_LONGEST_CELL)
