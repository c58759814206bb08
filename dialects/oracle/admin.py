"""The administrator's work on users. Each call has a connection of its own."""

import secrets
import time
from contextlib import closing, suppress
from dataclasses import replace

from dialects.errors import EngineUnavailable, NoRoom, SqlError
from dialects.host import Address, Server
from dialects.oracle.link import Link
from dialects.values import Row

# Unlike DB_DEVELOPER_ROLE, these leave out CREATE JOB, whose work would outlive the task.
_MAY_CREATE = (
    *("SESSION", "TABLE", "VIEW", "SEQUENCE", "PROCEDURE", "TRIGGER", "TYPE", "SYNONYM"),
    "MATERIALIZED VIEW",
)
_FULL = ("ORA-65010", "ORA-12954")
_GOODBYE_S = 60


class Admin:
    """`container` is a pluggable database; None is the one that the login is for."""

    def __init__(self, server: Server) -> None:
        self.server = server

    def run(self, *statements: str, container: str | None = None) -> list[Row]:
        """The last statement's rows. Raises `EngineUnavailable` or `NoRoom`."""
        entering = [f"ALTER SESSION SET CONTAINER = {container}"] if container else []
        try:
            with closing(Link(self.server.address)) as link:
                return [link.rows(sql) for sql in (*entering, *statements)][-1]
        except SqlError as error:
            if error.code in _FULL:
                raise NoRoom from None
            raise EngineUnavailable(f"Oracle refused its administrator: {error}") from None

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


def _new_password() -> str:
    return f"Sq1{secrets.token_hex(12)}"
