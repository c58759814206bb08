"""The `conn` that a test gets: a DB-API connection whose every call goes to the owner."""

import importlib
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, Self

from dialects.errors import SqlError
from sandbox.testcases.quirks import Quirks

Ask = Callable[..., Any]

_CLASS_BY_KIND = {
    "constraint": "IntegrityError",
    "data": "DataError",
    "syntax": "ProgrammingError",
    "undefined_object": "ProgrammingError",
}


class DatabaseError(Exception):
    pgcode: str | None = None


_OWN_CLASSES = {
    name: type(name, (DatabaseError,), {})
    for name in {*_CLASS_BY_KIND.values(), "OperationalError"}
}


def driver_error(error: SqlError, quirks: Quirks) -> Exception:
    """As near to the benchmark driver's exception as is possible without that driver."""
    name = _CLASS_BY_KIND.get(error.kind, "OperationalError")
    if quirks.driver:
        name = name if error.kind == "constraint" else "OperationalError"
        raised: Exception = getattr(importlib.import_module(quirks.driver), name)(error.message)
        return raised
    numbered = quirks.rows_type is tuple and error.code and error.code.isdigit()
    own: DatabaseError = _OWN_CLASSES[name](
        *([int(error.code or 0)] if numbered else []), error.message
    )
    own.pgcode = error.code
    return own


class Connection:
    def __init__(self, ask: Ask, quirks: Quirks) -> None:
        self.autocommit = False
        self.quirks = quirks
        self._ask = ask

    def ask(self, *request: Any) -> Any:
        try:
            return self._ask(*request)
        except SqlError as error:
            raise driver_error(error, self.quirks) from None

    def cursor(self, as_dict: bool = False) -> "Cursor":
        return Cursor(self, as_dict)

    def execute(self, sql: str, parameters: Any = None) -> "Cursor":
        return self.cursor().execute(sql, parameters)

    def executemany(self, sql: str, rows: Iterable[Any]) -> "Cursor":
        return self.cursor().executemany(sql, rows)

    def commit(self) -> None:
        self.ask("end_transaction", True)

    def rollback(self) -> None:
        self.ask("end_transaction", False)

    def close(self) -> None:
        """The task's one connection stays open for its other tests."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self.ask("end_transaction", failure is None)


class Cursor:
    def __init__(self, connection: Connection, as_dict: bool) -> None:
        self.connection = connection
        self.description: tuple[tuple[Any, ...], ...] | None = None
        self.rowcount = -1
        self.arraysize = 1
        self._as_dict = as_dict
        self._rows: Iterator[Any] = iter(())

    def execute(self, sql: str, parameters: Any = None) -> Self:
        self.description, self._rows = None, iter(())
        autocommit = self.connection.autocommit is True
        columns, rows, count = self.connection.ask("cursor", sql, parameters, autocommit)
        self.rowcount = -1 if count is None else count
        if columns is not None:
            self.description = tuple((*column, None, None, None, None, None) for column in columns)
            names = [column[0] for column in columns]
            as_dicts = (dict(zip(names, row, strict=True)) for row in rows)
            self._rows = as_dicts if self._as_dict else iter(rows)
        return self

    def executemany(self, sql: str, rows: Iterable[Any]) -> Self:
        self.rowcount = sum(self.execute(sql, parameters).rowcount for parameters in rows)
        return self

    def fetchone(self) -> Any:
        return next(iter(self), None)

    def fetchmany(self, size: int | None = None) -> Any:
        return self.connection.quirks.rows_type(islice(self, size or self.arraysize))

    def fetchall(self) -> Any:
        return self.connection.quirks.rows_type(self)

    def close(self) -> None:
        self._rows = iter(())

    def __iter__(self) -> Iterator[Any]:
        if self.description is None and self.connection.quirks.fetch_needs_a_result:
            raise _OWN_CLASSES["ProgrammingError"]("no results to fetch")
        return self._rows

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
