"""One pyodbc connection, with every result read and our errors."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pyodbc

from dialects.errors import ConnectionLost
from dialects.host import Address
from dialects.results import EVERYTHING, Column, Fetch, Result, collect
from dialects.sqlserver.driver import odbc_driver
from dialects.sqlserver.errors import translate
from dialects.sqlserver.values import CONVERTERS, TYPE_NAMES
from dialects.values import Row

# The two drivers begin with different settings.
_SAME_START = (
    "SET TEXTSIZE 2147483647; SET ANSI_NULLS ON; SET ANSI_NULL_DFLT_ON ON; SET ANSI_PADDING ON;"
    " SET ANSI_WARNINGS ON; SET ARITHABORT ON; SET CONCAT_NULL_YIELDS_NULL ON;"
    " SET QUOTED_IDENTIFIER ON"
)


def connection_string(address: Address) -> str:
    given = {name.lower(): value for name, value in address.parameters.items()}
    driver, port = given.get("driver") or odbc_driver(), address.port or 1433
    if "tds" in driver.lower():
        place = {
            "server": address.host,
            "port": port,
            "tds_version": "7.4",
            "clientcharset": "UTF-8",
        }
    else:
        # A container's certificate is self-signed; a DSN says for itself whether to trust one.
        place = {"server": f"{address.host},{port}"}
        place |= {"trustservercertificate": "yes"} if address.own else {}
    login = {"uid": address.user, "pwd": address.password, "database": address.database or "master"}
    settings = {"driver": driver, **place, **given, **login}
    # FreeTDS sees a closing brace only before a semicolon.
    return "".join(f"{name}={_escaped(str(value))};" for name, value in settings.items())


def _escaped(value: str) -> str:
    is_plain = value.replace(".", "").replace("-", "").replace(",", "").isalnum()
    return value if is_plain else "{" + value.replace("}", "}}") + "}"


class Link:
    def __init__(self, address: Address) -> None:
        odbc_driver()
        try:
            self._connection = pyodbc.connect(
                connection_string(address), autocommit=True, timeout=30
            )
        except pyodbc.Error as error:
            raise ConnectionLost(str(translate(error))) from None
        for odbc_type, convert in CONVERTERS.items():
            self._connection.add_output_converter(odbc_type, convert)
        self._running: Any = None
        self._lock = threading.Lock()
        self.run(_SAME_START)

    def rows(self, sql: str) -> list[Row]:
        return self.run(sql).rows

    def run(self, sql: str, fetch: Fetch = EVERYTHING, *, first_result: bool = False) -> Result:
        """A later statement's error, and a backup's end, come only as the results are read."""
        found = Result()
        with self._cursor(sql) as cursor:
            while True:
                if cursor.description and not (first_result and found.columns):
                    found = _read(cursor, fetch)
                    if found.truncated and not fetch.finish:
                        self.cancel()
                        return found
                elif found.columns is None and cursor.rowcount >= 0:
                    found.row_count = cursor.rowcount
                if not cursor.nextset():
                    return found

    def stream(self, sql: str) -> Iterator[Row]:
        with self._cursor(sql) as cursor:
            yield from map(tuple, cursor)

    def cancel(self) -> None:
        with self._lock, suppress(pyodbc.Error):
            if self._running is not None:
                self._running.cancel()

    def close(self) -> None:
        with suppress(pyodbc.Error):
            self._connection.close()

    @contextmanager
    def _cursor(self, sql: str) -> Iterator[Any]:
        try:
            cursor = self._running = self._connection.cursor()
            with suppress(pyodbc.Error):
                cursor.noscan = True  # or the driver would rewrite {braces}
            yield cursor.execute(sql)
        except (pyodbc.Error, UnicodeError) as error:
            raise translate(error) from None
        finally:
            with self._lock, suppress(pyodbc.Error):
                ended, self._running = self._running, None
                if ended is not None:
                    ended.close()


def _read(cursor: Any, fetch: Fetch) -> Result:
    columns = tuple(
        Column(each[0], TYPE_NAMES.get(each[1], "other")) for each in cursor.description
    )
    buffer = collect(lambda count: list(map(tuple, cursor.fetchmany(count))), fetch)
    return Result(
        columns, buffer.rows, buffer.truncated, None if buffer.truncated else len(buffer.rows)
    )
