"""Collects one result set from libpq's chunks."""

from operator import itemgetter

import psycopg
from psycopg import abc
from psycopg.pq.abc import PGresult

from dialects.errors import SqlError
from dialects.postgresql.names import CopyName
from dialects.postgresql.values import SIZED_TYPES, SMALL_TYPES, TYPE_NAMES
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
        self._texts = [
            position
            for position, column in enumerate(self._columns)
            if column.type not in SMALL_TYPES and column.type != "bytea"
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
                if self._name and self._texts:
                    rows = self._name.hidden_in(rows, self._texts)
                self._buffer.add(rows, self._size_of(rows))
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

    def _size_of(self, rows: list[Row]) -> int | None:
        size = 8 * len(rows) * len(self._columns)
        for position, column in enumerate(self._columns):
            if column.type in SIZED_TYPES:
                size += sum(map(len, filter(None, map(itemgetter(position), rows))))
            elif column.type not in SMALL_TYPES:
                return None
        return size
