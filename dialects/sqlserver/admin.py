"""The administrator's work on databases and logins. Each call has a connection of its own."""

import secrets
import time
from contextlib import closing, suppress
from dataclasses import replace

from dialects.errors import EngineUnavailable, SqlError
from dialects.host import Address, Server
from dialects.sqlserver.link import Link
from dialects.values import Row

_ROLES = ("db_ddladmin", "db_datareader", "db_datawriter")
_GOODBYE_S = 60
# Another session holds a lock for a moment: in a deadlock, on `model`, or on the database.
_PASSING = ("1205", "1807", "5061")
_PASSING_S = 60


class Admin:
    """A database and its login have the same name. Raises `EngineUnavailable`."""

    def __init__(self, server: Server) -> None:
        self.server = server

    def run(self, *batches: str, database: str | None = None) -> list[Row]:
        """The last batch's rows."""
        address = replace(self.server.address, database=database or "master")
        try:
            with closing(Link(address)) as link:
                return [_patiently(link, sql) for sql in batches][-1]
        except SqlError as error:
            raise EngineUnavailable(f"SQL Server refused its administrator: {error}") from None

    def add_login(self, name: str, *, superuser: bool = False) -> Address:
        password = _new_password()
        self.run(f"CREATE LOGIN {name} WITH PASSWORD = '{password}'")
        if superuser:
            self.run(f"ALTER SERVER ROLE sysadmin ADD MEMBER {name}")
        elif self.run(
            "SELECT 1 FROM sys.database_principals WHERE name = 'db_ddladmin'", database=name
        ):
            self.run(
                # A template's own DDL triggers must not run with our privileges.
                "DISABLE TRIGGER ALL ON DATABASE",
                f"CREATE USER {name} FOR LOGIN {name}",
                *(f"ALTER ROLE {role} ADD MEMBER {name}" for role in _ROLES),
                f"GRANT EXECUTE, VIEW DEFINITION, SHOWPLAN TO {name}",
                "ENABLE TRIGGER ALL ON DATABASE",
                database=name,
            )
        else:  # a server without the usual roles
            self.run(f"ALTER AUTHORIZATION ON DATABASE::{name} TO {name}")
        return replace(self.server.address, user=name, password=password, database=name)

    def plan_for_one_processor(self, name: str) -> None:
        """It counts the machine's processors, so costs and row order would differ by machine."""
        # A template's own DDL triggers must not run with our privileges.
        with suppress(EngineUnavailable):  # before SQL Server 2016
            self.run("DISABLE TRIGGER ALL ON DATABASE", database=name)
            try:
                self.run("ALTER DATABASE SCOPED CONFIGURATION SET MAXDOP = 1", database=name)
            finally:
                self.run("ENABLE TRIGGER ALL ON DATABASE", database=name)

    def renew_login(self, address: Address) -> Address:
        password = _new_password()
        self.run(f"ALTER LOGIN {address.user} WITH PASSWORD = '{password}'")
        return replace(address, password=password)

    def end_connections(self, name: str) -> None:
        deadline = time.monotonic() + _GOODBYE_S
        # Under EXECUTE AS, login_name is whoever is being impersonated.
        its_own = f"'{name}' IN (login_name, original_login_name)"
        find = f"SELECT session_id FROM sys.dm_exec_sessions WHERE {its_own}"
        while (found := self.run(find)) and time.monotonic() < deadline:
            for (number,) in found:
                with suppress(EngineUnavailable):  # it has just gone
                    self.run(f"KILL {number:d}")
            time.sleep(0.02)

    def drop(self, name: str) -> None:
        self.end_connections(name)
        self.run(f"DROP DATABASE IF EXISTS {name}_snapshot", f"DROP DATABASE IF EXISTS {name}")
        if self.run(f"SELECT 1 FROM sys.server_principals WHERE name = '{name}'"):
            self.run(f"DROP LOGIN {name}")


def _patiently(link: Link, sql: str) -> list[Row]:
    deadline = time.monotonic() + _PASSING_S
    while True:
        try:
            return link.rows(sql)
        except SqlError as error:
            if error.code not in _PASSING or time.monotonic() > deadline:
                raise
        time.sleep(0.2)


def _new_password() -> str:
    return f"Sq1{secrets.token_hex(16)}"
