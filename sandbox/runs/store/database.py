"""The store's connections. Statements are in the SQL that both backends share, with ? markers."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

from sandbox.runs.store.backends import Backend, unavailable
from sandbox.runs.store.values import Row, parameter, parameters_of, read_rows

_ROWS_A_STATEMENT = 500
_IDLE_CONNECTIONS = 5


def markers(values: Collection[Any]) -> str:
    """For `IN (...)`. With no values it matches nothing."""
    return ", ".join("?" * len(values)) or "NULL"


class Transaction:
    def __init__(self, backend: Backend, connection: Any) -> None:
        self._backend = backend
        self._connection = connection

    def execute(self, sql: str, *values: Any) -> int:
        """Returns how many rows it changed."""
        with closing(self._connection.cursor()) as cursor:
            return int(self._run(cursor, sql, values).rowcount)

    def rows(self, sql: str, *values: Any) -> list[Row]:
        with closing(self._connection.cursor()) as cursor:
            return list(_rows_of(self._run(cursor, sql, values)))

    def stream(self, sql: str, *values: Any) -> Iterator[Row]:
        with closing(self._backend.streaming_cursor(self._connection)) as cursor:
            yield from _rows_of(self._run(cursor, sql, values))

    def insert(self, table: str, rows: Iterable[Mapping[str, Any]]) -> None:
        """All rows have the same keys, in the same order."""
        remaining = iter(rows)
        while batch := list(itertools.islice(remaining, _ROWS_A_STATEMENT)):
            self.execute_for_each(_insert(table, batch[0]), batch)

    def upsert(self, table: str, row: Mapping[str, Any], key: str) -> None:
        changes = ", ".join(f"{name} = excluded.{name}" for name in row)
        sql = f"{_insert(table, row)} ON CONFLICT ({key}) DO UPDATE SET {changes}"
        self.execute_for_each(sql, [row])

    def insert_if_new(self, table: str, row: Mapping[str, Any]) -> bool:
        sql = f"{_insert(table, row)} ON CONFLICT DO NOTHING"
        return bool(self.execute(sql, *parameters_of(row)))

    def execute_for_each(self, sql: str, rows: Iterable[Mapping[str, Any]]) -> None:
        """A row's values, by column, fill the markers in order."""
        with closing(self._connection.cursor()) as cursor:
            cursor.executemany(sql.replace("?", self._backend.marker), map(parameters_of, rows))

    def _run(self, cursor: Any, sql: str, values: Sequence[Any]) -> Any:
        return cursor.execute(sql.replace("?", self._backend.marker), [*map(parameter, values)])


class Database:
    """Safe to share between threads. Raises `StoreUnavailable`."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._idle: list[Any] = []

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        try:
            connection = self._connection()
            try:
                yield Transaction(self._backend, connection)
                connection.commit()
            finally:
                self._put_back(connection)
        except self._backend.outage as error:
            raise unavailable(self._backend, error) from None

    def execute(self, sql: str, *values: Any) -> int:
        with self.transaction() as transaction:
            return transaction.execute(sql, *values)

    def rows(self, sql: str, *values: Any) -> list[Row]:
        with self.transaction() as transaction:
            return transaction.rows(sql, *values)

    def stream(self, sql: str, *values: Any) -> Iterator[Row]:
        """For a result of any size. It holds a connection until its last row."""
        with self.transaction() as transaction:
            yield from transaction.stream(sql, *values)

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def _connection(self) -> Any:
        with suppress(IndexError):
            while not self._backend.is_alive(connection := self._idle.pop()):
                connection.close()
            return connection
        return self._backend.connect()

    def _put_back(self, connection: Any) -> None:
        with suppress(self._backend.error):
            connection.rollback()
            if len(self._idle) < _IDLE_CONNECTIONS:
                self._idle.append(connection)
                return
        connection.close()


def _insert(table: str, names: Collection[str]) -> str:
    return f"INSERT INTO {table} ({', '.join(names)}) VALUES ({markers(names)})"


def _rows_of(cursor: Any) -> Iterator[Row]:
    return read_rows([column[0] for column in cursor.description], cursor)
