"""The administrator's work on users, on connections that are kept between calls."""

import re
import secrets
import time
from collections import deque
from contextlib import suppress
from dataclasses import replace

from dialects.errors import ConnectionLost, EngineUnavailable, NoRoom, SqlError
from dialects.host import Address, Server
from dialects.oracle.link import Link
from dialects.values import Row

# Unlike DB_DEVELOPER_ROLE, these leave out CREATE JOB, whose work would outlive the task.
_MAY_CREATE = (
    *("SESSION", "TABLE", "VIEW", "SEQUENCE", "PROCEDURE", "TRIGGER", "TYPE", "SYNONYM"),
    "MATERIALIZED VIEW",
)
_FREE_EDITIONS = re.compile(r"\b(Free|Express Edition)\b")
_FULL = ("ORA-65010", "ORA-12954")
_GOODBYE_S = 60


class Admin:
    """`container` is a pluggable database; None is the one that the login is for."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self._idle: deque[Link] = deque()

    def run(self, *statements: str, container: str | None = None) -> list[Row]:
        """The last statement's rows. Raises `EngineUnavailable` or `NoRoom`."""
        link = self._take()
        try:
            if container:
                link.run(f"ALTER SESSION SET CONTAINER = {container}")
            rows = [link.rows(sql) for sql in statements][-1]
            if container:  # Closing a pluggable database ends the sessions that are in it.
                link.run("ALTER SESSION SET CONTAINER = CDB$ROOT")
        except BaseException as error:
            link.close()
            if not isinstance(error, SqlError):
                raise
            if error.code in _FULL:
                raise NoRoom from None
            raise EngineUnavailable(f"Oracle refused its administrator: {error}") from None
        self._idle.append(link)
        return rows

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def licensed_cores(self) -> int | None:
        with suppress(EngineUnavailable):  # The login may not be allowed to ask.
            banners = self.run("SELECT banner FROM v$version")
            if any(_FREE_EDITIONS.search(banner) for (banner,) in banners):
                return 2
        return None

    def add_user(self, user: str, container: str | None = None) -> None:
        privileges = ", ".join(f"CREATE {each}" for each in _MAY_CREATE)
        self.run(
            f'CREATE USER {user} IDENTIFIED BY "{_new_password()}"',
            f"GRANT {privileges}, UNLIMITED TABLESPACE TO {user}",
            container=container,
        )

    def log_in(self, user: str, container: str | None = None) -> Address:
        """With a new password, so that whoever had the last one is shut out."""
        password, address = _new_password(), self.server.address
        self.run(f'ALTER USER {user} IDENTIFIED BY "{password}"', container=container)
        return replace(
            address, user=user, password=password, database=container or address.database
        )

    def end_connections(self, user: str, container: str | None = None) -> None:
        deadline = time.monotonic() + _GOODBYE_S
        find = f"SELECT sid, serial# FROM v$session WHERE username = '{user}'"
        while (found := self.run(find, container=container)) and time.monotonic() < deadline:
            for sid, serial in found:
                with suppress(EngineUnavailable):  # it has just gone, or is already marked
                    self.run(
                        f"ALTER SYSTEM KILL SESSION '{sid},{serial}' IMMEDIATE", container=container
                    )
            time.sleep(0.05)

    def drop_user(self, user: str) -> None:
        self.end_connections(user)
        if self.run(f"SELECT 1 FROM all_users WHERE username = '{user}'"):
            self.run(f"DROP USER {user} CASCADE")

    def _take(self) -> Link:
        while True:
            try:
                link = self._idle.pop()
            except IndexError:
                return Link(self.server.address)
            with suppress(ConnectionLost, SqlError):  # The server may have restarted since.
                link.run("SELECT 1 FROM dual")
                return link
            link.close()


def _new_password() -> str:
    return f"Sq1{secrets.token_hex(12)}"
