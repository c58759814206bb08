"""One PyMySQL connection, with streamed results and our errors."""

import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pymysql
from pymysql.constants import CLIENT, FIELD_TYPE, SERVER_STATUS
from pymysql.cursors import SSCursor

from dialects.base import Parameters
from dialects.errors import ConnectionLost, SqlError
from dialects.host import Address
from dialects.mysql.errors import translate
from dialects.mysql.private_names import as_written, with_private_locks
from dialects.results import EVERYTHING, Column, Fetch, Result, collect, converted
from dialects.values import Json, Row

_BINARY = 63
_NO_FIXED_SCALE = 31
_TYPE_NAMES = {
    FIELD_TYPE.TINY: "tinyint",
    FIELD_TYPE.SHORT: "smallint",
    FIELD_TYPE.INT24: "mediumint",
    FIELD_TYPE.LONG: "int",
    FIELD_TYPE.LONGLONG: "bigint",
    FIELD_TYPE.NEWDECIMAL: "decimal",
    **{
        getattr(FIELD_TYPE, name.upper()): name
        for name in [
            "float",
            "double",
            "null",
            "date",
            "time",
            "datetime",
            "timestamp",
            "year",
            "bit",
            "json",
            "geometry",
        ]
    },
}
_TEXT_NAMES = {
    FIELD_TYPE.STRING: ("char", "binary"),
    FIELD_TYPE.VAR_STRING: ("varchar", "varbinary"),
}
# A cancel costs a connection, so a result that is nearly over is read to its end.
_ROWS_BEFORE_CANCEL = 2000
_CANCEL_S = 10
_MAY_SHOW_DEFINITIONS = re.compile(r"\b(show\s+create|routines|triggers)\b", re.I)
_FAILURES = (pymysql.Error, UnicodeError, OSError)


class Link:
    def __init__(self, address: Address, patience_s: float | None = None) -> None:
        """A server that is silent for `patience_s` counts as lost, frozen or not."""
        self._address = address
        switches = {"true": True, "false": False}
        options: dict[str, Any] = {
            name: switches.get(value.lower(), value)
            for name, value in address.parameters.items()
            if name.startswith("ssl_")
        }
        if address.socket:
            options |= {"unix_socket": address.socket, "ssl_disabled": True}
        try:
            self._connection: Any = pymysql.connect(
                host=address.host,
                port=address.port or 3306,
                user=address.user,
                password=address.password,
                database=address.database,
                charset="utf8mb4",
                autocommit=None,
                connect_timeout=30,
                read_timeout=patience_s,
                write_timeout=patience_s,
                client_flag=CLIENT.SESSION_TRACK,
                **options,
            )
        except (*_FAILURES, TypeError) as error:
            raise ConnectionLost(str(error)) from None
        self._socket: socket.socket = vars(self._connection)["_sock"]

    @property
    def in_transaction(self) -> bool:
        """As of the last statement that gave no result set."""
        return bool(self._connection.server_status & SERVER_STATUS.SERVER_STATUS_IN_TRANS)

    @property
    def changed_character_set(self) -> bool:
        """Whether the server said so at the end of the last statement."""
        return b"character_set_" in (getattr(self._connection._result, "message", None) or b"")

    def bound(self, sql: str, parameters: Parameters) -> str:
        try:
            return str(self._connection.cursor().mogrify(sql, parameters))
        except (pymysql.Error, TypeError, ValueError, KeyError) as error:
            raise SqlError("syntax", str(error)) from None

    def rows(self, sql: str, *parameters: Any) -> list[Row]:
        return self.run(self.bound(sql, parameters) if parameters else sql).rows

    def run(self, sql: str, fetch: Fetch = EVERYTHING, *, first_result: bool = False) -> Result:
        """A CALL can give several results; this is the last that has rows, or else the first."""
        with self._cursor(sql) as cursor:
            result = self._read(cursor, fetch)
            while not (result.truncated and not fetch.finish) and cursor.nextset():
                later = self._read(cursor, fetch._replace(finish=True))
                if later.columns is not None and not first_result:
                    result = later
        if result.rows and _MAY_SHOW_DEFINITIONS.search(sql):
            result.rows = [tuple(map(_as_written, row)) for row in result.rows]
        return result

    def stream(self, sql: str) -> Iterator[Row]:
        with self._cursor(sql) as cursor:
            yield from iter(cursor.fetchone, None)

    def cancel(self) -> None:
        with suppress(SqlError, ConnectionLost):
            other = Link(self._address, _CANCEL_S)
            try:
                other.run(f"KILL QUERY {self._connection.thread_id():d}")
            finally:
                other.close()

    def abandon(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        with suppress(*_FAILURES):
            self._connection.close()

    @contextmanager
    def _cursor(self, sql: str) -> Iterator[Any]:
        cursor = self._connection.cursor(SSCursor)
        try:
            cursor.execute(with_private_locks(sql).encode(errors="surrogateescape"))
            yield cursor
        except _FAILURES as error:
            raise translate(error) from None
        finally:
            # Otherwise the driver would try to read the rest, perhaps from a dead socket.
            if unfinished := self._connection._result:
                unfinished.unbuffered_active = False
            cursor.connection = None

    def _read(self, cursor: Any, fetch: Fetch) -> Result:
        if not cursor.description:
            return Result(row_count=cursor.rowcount)
        columns = tuple(
            Column(as_written(field.name), _type_name(field)) for field in cursor._result.fields
        )
        buffer = collect(cursor.fetchmany, fetch)
        count: int | None = cursor.rownumber
        if buffer.truncated and not fetch.finish:
            count = None
            self._discard_rest(cursor)
        documents = [n for n, column in enumerate(columns) if column.type == "json"]
        rows = converted(buffer.rows, dict.fromkeys(documents, Json))
        return Result(columns, rows, buffer.truncated, count)

    def _discard_rest(self, cursor: Any) -> None:
        cancelled = False
        try:
            more = True
            while more:
                for count, _ in enumerate(iter(cursor.fetchone, None)):
                    if count == _ROWS_BEFORE_CANCEL and not cancelled:
                        cancelled = True
                        self.cancel()
                more = cursor.nextset()
        except pymysql.Error as error:  # past the cut, nothing counts
            if isinstance(translate(error), ConnectionLost):
                raise
        if cancelled:
            with suppress(SqlError):  # A cancel that came too late hits this, and no task's SQL.
                self.run("DO 0")


def _as_written(cell: Any) -> Any:
    return as_written(cell) if type(cell) is str else cell


def _type_name(field: Any) -> str:
    if field.type_code == FIELD_TYPE.FLOAT and field.scale < _NO_FIXED_SCALE:
        return "float(m,d)"  # which is printed with all its decimals
    if name := _TYPE_NAMES.get(field.type_code):
        return name
    return _TEXT_NAMES.get(field.type_code, ("text", "blob"))[field.charsetnr == _BINARY]
