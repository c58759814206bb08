"""Loads scripts written for SQL*Plus."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any

from dialects.base import Dialect
from dialects.errors import LoadError, SqlError
from dialects.host import Address
from dialects.oracle.link import Link
from dialects.oracle.script import statements
from dialects.replay import RecordingLoader, Rows
from dialects.results import Result
from dialects.scanning import Statement
from dialects.values import Interval, Json, Spelled, to_json

_RUNS_MORE = re.compile(r"[@!]|(HOST|START)\b", re.I)
# About the server that the script came from, not about the schema.
_NOT_FOR_A_TEMPLATE = re.compile(
    r"""(GRANT|REVOKE|(CREATE|ALTER|DROP)\s+(USER|ROLE|TABLESPACE|PUBLIC\s+SYNONYM)
    |ALTER\s+SESSION\s+SET\s+(CURRENT_SCHEMA|CONTAINER))\b""",
    re.I | re.X,
)
_DROP = re.compile(r"DROP\s", re.I)
_ISO_TIMES = (
    "ALTER SESSION SET NLS_DATE_FORMAT = 'YYYY-MM-DD HH24:MI:SS'",
    "ALTER SESSION SET NLS_TIMESTAMP_FORMAT = 'YYYY-MM-DD HH24:MI:SS.FF'",
)
_ISO_TIME = re.compile(r"(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(?:\.0*|(\.\d+))?")


class OracleLoader(RecordingLoader):
    def __init__(self, address: Address) -> None:
        self._link = Link(address)
        self._reads_iso_times = False
        self._column_types: dict[str, list[str]] = {}

    def abandon(self) -> None:
        self._link.cancel()

    def statements(self, file: str, lines: Iterable[str]) -> Iterator[Statement]:
        def check(line: int, command: str) -> None:
            if _RUNS_MORE.match(command):
                cause = f"the SQL*Plus command {command.split()[0]:.40} is not supported; use SQL"
                raise LoadError(file, line, cause)

        return (
            each for each in statements(lines, check) if not _NOT_FOR_A_TEMPLATE.match(each.sql)
        )

    def send(self, sql: str) -> Result:
        self._column_types.clear()
        try:
            result = self._link.run(sql)
        except SqlError as error:
            # Oracle long had no DROP IF EXISTS, so scripts begin by dropping what is not there.
            if error.kind == "undefined_object" and _DROP.match(sql):
                return Result()
            raise
        self._link.end_transaction(commit=True)
        return result

    def send_rows(self, rows: Rows) -> None:
        for sql in () if self._reads_iso_times else _ISO_TIMES:
            self._link.run(sql)
        self._reads_iso_times = True
        names = ", ".join(rows.columns)
        target = f"SELECT {names} FROM {rows.table} WHERE 1 = 0"
        if target not in self._column_types:
            self._column_types[target] = [c.type for c in self._link.run(target).columns or ()]
        kinds = self._column_types[target]
        cells = [tuple(map(_bindable, row, kinds)) for row in rows.rows]
        marks = ", ".join(f":{n + 1}" for n in range(len(rows.columns)))
        self._link.run_many(
            f"INSERT INTO {rows.table} ({names}) VALUES ({marks})",
            cells,
            list(map(_bind_type, zip(*cells, strict=True), kinds)),
        )
        self._link.end_transaction(commit=True)

    def close(self) -> None:
        self._link.close()


def _bind_type(cells: Sequence[Any], column_type: str) -> str | None:
    """The driver would bind a time as DATE, in whole seconds, and a float as a finite NUMBER."""
    kinds = set(map(type, cells)) - {type(None)}
    if datetime in kinds and str not in kinds:
        return "timestamp"
    is_binary = column_type in ("binary_double", "binary_float")
    return "binary_double" if is_binary and kinds <= {float, int} else None


def _bindable(cell: Any, column_type: str) -> Any:
    is_time = column_type in ("date", "timestamp")
    if is_time and isinstance(cell, str) and (found := _ISO_TIME.fullmatch(cell)):
        return found.expand(r"\1 \2\3")  # DATE's mask allows no T and no fraction, even of zero.
    if isinstance(cell, list | dict):
        return json.dumps(to_json(cell, Dialect.float_names))
    if isinstance(cell, bool):
        return int(cell)
    return to_json(cell, {}) if isinstance(cell, Json | Interval | Spelled) else cell
