"""The administrator's connections, and the logins that it makes."""

import base64
import hashlib
import hmac
import os
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from queue import Empty, SimpleQueue

import psycopg

from dialects.errors import ConnectionLost, EngineUnavailable
from dialects.host import Server
from dialects.postgresql.server import connection_arguments
from dialects.values import Row

_LOST = ("08", "57P")
_LOCK_WAIT_S = 10
_STATEMENT_S = 1800
"""Far more than it takes to copy or analyze the largest database."""


class Admin:
    """Safe to share between threads. Raises `ConnectionLost` or `EngineUnavailable`."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._idle: SimpleQueue[psycopg.Connection[Row]] = SimpleQueue()

    def run(self, sql: str, database: str | None = None, *, role: str = "") -> list[Row]:
        """`role` is for a connection to `database`, which is never used again."""
        with self._connected(database) as connection, _deadline(connection):
            if role:
                connection.execute(f"SET ROLE {role}".encode())
            cursor = connection.execute(sql.encode())
            return cursor.fetchall() if cursor.description else []

    def close(self) -> None:
        with suppress(Empty):
            while True:
                self._idle.get_nowait().close()

    @contextmanager
    def _connected(self, database: str | None) -> Iterator[psycopg.Connection[Row]]:
        connection = None
        try:
            if database is None:
                with suppress(Empty):
                    connection = self._idle.get_nowait()
            connection = connection or self._connect(database)
            yield connection
        except psycopg.Error as error:
            cause = " ".join(str(error).split())
            if error.sqlstate is None or error.sqlstate.startswith(_LOST):
                self.close()
                raise ConnectionLost(cause) from None
            raise EngineUnavailable(f"PostgreSQL refused its administrator: {cause}") from None
        finally:
            if connection and database is None and not connection.closed:
                self._idle.put(connection)
            elif connection:
                connection.close()

    def _connect(self, database: str | None) -> psycopg.Connection[Row]:
        address = self._server.address
        arguments = connection_arguments(replace(address, database=database or address.database))
        # A template's own objects must never stand in for the system's.
        arguments["options"] = f"-c search_path=pg_catalog -c lock_timeout={_LOCK_WAIT_S}s"
        return psycopg.connect(**arguments, autocommit=True, prepare_threshold=None)


@contextmanager
def _deadline(connection: psycopg.Connection[Row]) -> Iterator[None]:
    """Kept on this side: a server can freeze, and a template's functions can swallow a cancel."""

    def hang_up() -> None:
        with suppress(OSError):
            line.shutdown(socket.SHUT_RDWR)

    with socket.socket(fileno=os.dup(connection.fileno())) as line:
        timer = threading.Timer(_STATEMENT_S, hang_up)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()


def scram_verifier(password: str) -> str:
    """One iteration, which halves the cost of connecting. The password is long and random."""
    salt = secrets.token_bytes(16)
    salted = hashlib.pbkdf2_hmac("sha256", password.encode(), salt, 1)
    stored = hashlib.sha256(hmac.digest(salted, b"Client Key", "sha256")).digest()
    server = hmac.digest(salted, b"Server Key", "sha256")
    parts = [base64.b64encode(part).decode() for part in (salt, stored, server)]
    return "SCRAM-SHA-256$1:{}${}:{}".format(*parts)
