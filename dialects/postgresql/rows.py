"""Collects one result set from libpq's chunks."""

from operator import itemgetter

import psycopg
from psycopg import abc
from psycopg.pq.abc import PGresult

from dialects.errors import SqlError
from dialects.postgresql.names import CopyName
from dialects.postgresql.values import SMALL_TYPES, TEXT_TYPES, TYPE_NAMES
from dialects.results import Column, Fetch, Result, RowBuffer
from dialects.values import Row


class Rows:
    def __init__(
        self,
        first: PGresult,
        fetch: Fetch,
        values: abc.Transformer,
        encoding: str,
        name: CopyName | None,
    ) -> None:
        self._name = name
        self._gives_text = encoding != "ascii"  # Under SQL_ASCII the driver gives bytes.
        self.error: SqlError | None = None
        self.unwanted_chunks = 0
        self._values = values
        self._buffer = RowBuffer(fetch)
        self._finish = fetch.finish
        self._count = 0
        self._columns = tuple(
            Column(
                (first.fname(n) or b"").decode(encoding, "replace"),
                TYPE_NAMES.get(first.ftype(n)) or str(first.ftype(n)),
            )
            for n in range(first.nfields)
        )
        self._large = [
            (itemgetter(position), column.type)
            for position, column in enumerate(self._columns)
            if column.type not in SMALL_TYPES
        ]

    def add(self, chunk: PGresult) -> None:
        count = chunk.ntuples
        if count and not (self._buffer.truncated or self.error):
            try:
                self._values.set_pgresult(chunk, set_loaders=not self._count)
                rows = self._values.load_rows(0, count, tuple)
            except (psycopg.DataError, ValueError) as error:
                self.error = SqlError("data", f"a value cannot be read: {error}")
            else:
                self._keep(rows)
        self._count += count
        if self._buffer.truncated and not self._finish:
            self.unwanted_chunks += 1

    def skips(self, chunk: PGresult) -> bool:
        """Only counts it, if the statement is merely being run to its end."""
        skipping = self._finish and self._buffer.truncated
        self._count += skipping and chunk.ntuples
        return skipping

    def result(self) -> Result:
        count = None if self.unwanted_chunks else self._count
        return Result(self._columns, self._buffer.rows, self._buffer.truncated, count)

    def _keep(self, rows: list[Row]) -> None:
        size, size_is_known = 8 * len(rows) * len(self._columns), True
        for cell_of, type_name in self._large:
            cells = filter(None, map(cell_of, rows))
            if type_name == "bytea":
                size += sum(map(len, cells))
                continue
            is_text = type_name in TEXT_TYPES and self._gives_text
            text = "".join(cells if is_text else map(str, cells))
            size, size_is_known = size + len(text), size_is_known and is_text
            if self._name and self._name.shows_in(text):
                rows = self._name.hidden_in(rows)
        self._buffer.add(rows, size if size_is_known else None)
