"""One python-oracledb connection, with streamed results and our errors."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from decimal import Decimal
from typing import Any

import oracledb

from dialects.base import Parameters
from dialects.errors import ConnectionLost, SqlError
from dialects.host import Address
from dialects.oracle.errors import translate
from dialects.oracle.names import ROOT_OF_FREE
from dialects.results import EVERYTHING, Column, Fetch, Result, collect, converted
from dialects.values import Interval, Row

_FAILURES = (oracledb.Error, OSError, ValueError, OverflowError)
_WHOLE_VALUES = {
    oracledb.DB_TYPE_CLOB: oracledb.DB_TYPE_LONG,
    oracledb.DB_TYPE_NCLOB: oracledb.DB_TYPE_LONG_NVARCHAR,
    oracledb.DB_TYPE_BLOB: oracledb.DB_TYPE_LONG_RAW,
}
# Out of processes or sessions. The listener learns late that connections have closed.
_BUSY = re.compile(r"ORA-(00018|00020|12516|12519|12520)\b")
_BUSY_S = 30
_STORED = re.compile(
    r'(?:PROCEDURE|FUNCTION|PACKAGE|TRIGGER|TYPE|VIEW)(?:\s+BODY)?\s+"?([\w$#]+)', re.I
)


def _fetch_whole(cursor: Any, column: Any) -> Any:
    if column.type_code is oracledb.DB_TYPE_NUMBER:
        return cursor.var(Decimal, arraysize=cursor.arraysize)
    if whole := _WHOLE_VALUES.get(column.type_code):
        return cursor.var(whole, arraysize=cursor.arraysize)
    return None


def _plain(cell: Any) -> Any:
    if isinstance(cell, oracledb.IntervalYM):
        return Interval(12 * cell.years + cell.months)
    if isinstance(cell, oracledb.DbObject):
        if cell.type.iscollection:
            return list(map(_plain, cell.aslist()))
        return {each.name: _plain(getattr(cell, each.name)) for each in cell.type.attributes}
    if isinstance(cell, oracledb.LOB):
        return cell.read()
    if isinstance(cell, oracledb.Cursor):
        return [list(map(_plain, row)) for row in cell]
    return cell.tolist() if hasattr(cell, "tolist") else cell  # a vector


def _number(cell: Any) -> Any:
    return int(cell) if cell == int(cell) else cell


_CONVERTERS = {"number": _number} | dict.fromkeys(
    ("interval_ym", "object", "cursor", "vector"), _plain
)


def _connect(**options: Any) -> Any:
    deadline, pause = time.monotonic() + _BUSY_S, 0.05
    while True:
        try:
            return oracledb.connect(**options)
        except (*_FAILURES, TypeError) as error:
            if not _BUSY.search(str(error)) or time.monotonic() > deadline:
                raise ConnectionLost(str(translate(error))) from None
        time.sleep(pause := min(2 * pause, 1))


class Link:
    def __init__(self, address: Address) -> None:
        options: dict[str, Any] = dict(address.parameters)
        if address.user.lower() == "sys":
            options["mode"] = oracledb.AUTH_MODE_SYSDBA
        self._connection = _connect(
            user=address.user,
            password=address.password,
            host=address.host,
            port=address.port or 1521,
            service_name=address.database or ROOT_OF_FREE,
            disable_oob=True,  # containers mishandle urgent TCP data
            stmtcachesize=0,
            **options,
        )
        self._connection.outputtypehandler = _fetch_whole

    @property
    def release(self) -> str:
        return str(self._connection.version)

    def rows(self, sql: str) -> list[Row]:
        return self.run(sql).rows

    def run(
        self, sql: str, fetch: Fetch = EVERYTHING, parameters: Parameters | None = None
    ) -> Result:
        with self._cursor() as cursor:
            cursor.execute(sql, parameters or None)
            if cursor.warning and cursor.warning.full_code == "DPY-7000":
                raise self._compilation_error(sql)
            if cursor.description:
                return _read(cursor, fetch)
            with suppress(oracledb.InterfaceError):  # only a block can have these
                if implicit := cursor.getimplicitresults():
                    return _read(implicit[-1], fetch)
            return Result(row_count=cursor.rowcount)

    def run_many(self, sql: str, rows: Sequence[Row], types: Sequence[str | None]) -> None:
        """`types` are named as in `Column`; None leaves a parameter's to the driver."""
        with self._cursor() as cursor:
            cursor.setinputsizes(*(t and getattr(oracledb, f"DB_TYPE_{t.upper()}") for t in types))
            cursor.executemany(sql, list(rows))

    def stream(self, sql: str) -> Iterator[Row]:
        with self._cursor() as cursor:
            for row in cursor.execute(sql):
                yield tuple(map(_plain, row))

    def end_transaction(self, *, commit: bool) -> None:
        with self._cursor():
            self._connection.commit() if commit else self._connection.rollback()

    def cancel(self) -> None:
        with suppress(*_FAILURES):
            self._connection.cancel()

    def close(self) -> None:
        with suppress(*_FAILURES):
            self._connection.close()

    @contextmanager
    def _cursor(self) -> Iterator[Any]:
        try:
            with self._connection.cursor() as cursor:
                yield cursor
        except _FAILURES as error:
            raise translate(error) from None

    def _compilation_error(self, sql: str) -> SqlError:
        """Oracle stores broken PL/SQL, and raises nothing."""
        found, faults = _STORED.search(sql), []
        with suppress(SqlError):
            query = "SELECT line, text FROM user_errors WHERE UPPER(name) = :1 ORDER BY sequence"
            faults = self.run(query, parameters=[found[1].upper() if found else ""]).rows
        listed = "; ".join(f"line {line}: {' '.join(text.split())}" for line, text in faults[:5])
        return SqlError(
            "syntax", f"it compiled with errors{': ' * bool(listed)}{listed}", "ORA-24344"
        )


def _read(cursor: Any, fetch: Fetch) -> Result:
    columns = tuple(
        Column(each.name, each.type_code.name.removeprefix("DB_TYPE_").lower())
        for each in cursor.description
    )
    buffer = collect(cursor.fetchmany, fetch)
    wanted = {n: _CONVERTERS[c.type] for n, c in enumerate(columns) if c.type in _CONVERTERS}
    count = None if buffer.truncated else len(buffer.rows)
    return Result(columns, converted(buffer.rows, wanted), buffer.truncated, count)
