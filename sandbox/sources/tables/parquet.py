"""A Parquet file's fields and rows."""

import math
import re
from collections.abc import Callable, Iterator
from typing import Any

from dialects.base import Dialect
from dialects.errors import LoadError
from dialects.installing import pip_command
from dialects.values import Row, to_json
from sandbox.sources.parts import Part
from sandbox.sources.tables.design import Field, Kind

_ANY_LENGTH = 2**27
_BATCH = 4096


def read_parquet(
    part: Part, dialect: Dialect, note: Callable[[str], None]
) -> tuple[list[Field], Callable[[], Iterator[Row]]]:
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
        if isinstance(cell, float) and not (dialect.storage.holds_nan or math.isfinite(cell)):
            note(f"{part.stem}.{field.name}: NaN and infinity became NULL.")
            return None
        if cell is None or field.kind != "text" or isinstance(cell, str):
            return cell
        return cell if isinstance(cell, list | dict) else str(to_json(cell, dialect.float_names))

    def rows() -> Iterator[Row]:
        try:
            for batch in file.iter_batches(_BATCH):
                for cells in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                    yield tuple(map(plain, fields, cells))
        except faults as error:
            raise LoadError(part.name, None, str(error)) from None

    return fields, rows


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
    return Field(column.name, kind, length=_ANY_LENGTH)
