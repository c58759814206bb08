"""One server. It can hold one database of each name, so copies of a database need several."""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from queue import Empty, SimpleQueue
from typing import Any

from dialects.errors import ConnectionLost, EngineUnavailable, SqlError, ToolError
from dialects.host import Address, Host, Server, revive_server
from dialects.mysql.link import Link
from dialects.mysql.script import file_name, quote
from dialects.mysql.server import RECIPE
from dialects.values import Row

_GOODBYE_S = 60
_REMOVE_FOLDER = '[ ! -d "$0" ] || rm -rf "$0"'


class Slot:
    """Safe to share between threads. The server starts on first use."""

    def __init__(self, host: Host, number: int) -> None:
        self._host = host
        self._number = number
        self._server: Server | None = None
        self._half_revived = False
        self._starting = threading.RLock()
        self._idle: SimpleQueue[Link] = SimpleQueue()

    @property
    def server(self) -> Server:
        with self._starting:
            if self._server is None:
                self._server = self._host.server(RECIPE, f"slot{self._number}")
                try:
                    self._prepare()
                except BaseException:
                    self._server = None
                    raise
            return self._server

    def address(self, user: str, password: str, database: str | None) -> Address:
        address = self.server.address
        # TLS costs 40 ms a connection, and our own servers are not on a network.
        own = {"ssl_disabled": "true"} if self._host.starts_servers else {}
        parameters = {**own, **address.parameters}
        return replace(
            address, user=user, password=password, database=database, parameters=parameters
        )

    @contextmanager
    def admin(self) -> Iterator[Link]:
        try:
            link = self._idle.get_nowait()
        except Empty:
            address = self.server.address
            link = Link(self.address(address.user, address.password, None))
            link.run("SET autocommit = 1, lock_wait_timeout = 120, foreign_key_checks = 0")
        try:
            yield link
        except SqlError as error:
            link.close()
            raise EngineUnavailable(f"MySQL refused its administrator: {error}") from None
        except BaseException:
            link.close()
            self.close()
            raise
        self._idle.put(link)

    def run(self, sql: str, *parameters: Any) -> list[Row]:
        with self.admin() as link:
            return link.rows(sql, *parameters)

    def add_user(self, user: str, privileges: str, database: str) -> None:
        pattern = database.replace("\\", "\\\\").replace("_", "\\_").replace("%", "\\%")
        self.run(f"CREATE USER IF NOT EXISTS {user} ACCOUNT LOCK")
        self.run(f"GRANT {privileges} ON {quote(pattern)}.* TO {user}")

    def log_in(self, user: str, database: str | None) -> Address:
        """With a new password, so that whoever had the last one is shut out."""
        password = f"Sq1-{secrets.token_hex(16)}"
        self.run(f"ALTER USER {user} IDENTIFIED BY '{password}' ACCOUNT UNLOCK")
        return self.address(user, password, database)

    def end_connections(self, user: str) -> None:
        """And wait for them, since their transactions are still being undone."""
        deadline, pause_s = time.monotonic() + _GOODBYE_S, 0.0005
        with self.admin() as link:
            find = "SELECT id FROM information_schema.processlist WHERE user = %s"
            while (found := link.rows(find, user)) and time.monotonic() < deadline:
                for (number,) in found:
                    with suppress(SqlError):  # it has just gone
                        link.run(f"KILL CONNECTION {number:d}")
                time.sleep(pause_s := min(2 * pause_s, 0.1))
        if found:
            raise EngineUnavailable("A MySQL connection would not end.")

    def drop_user(self, user: str) -> None:
        self.end_connections(user)
        self.run(f"DROP USER IF EXISTS {user}")

    def drop_database(self, name: str) -> None:
        """After a crash, its folder may disagree with what the server remembers."""
        drop = f"DROP DATABASE IF EXISTS {quote(name)}"
        try:
            self.run(drop)
        except EngineUnavailable:
            if self.server.tools is None:
                raise
            if self.run("SELECT 1 FROM information_schema.schemata WHERE schema_name = %s", name):
                self._on_folder(name, f'{_REMOVE_FOLDER}; mkdir "$0"')
                self.run(drop)
        self._on_folder(name, _REMOVE_FOLDER)

    def revive(self) -> bool:
        with self._starting:
            self.close()
            if self._server is None:
                return False
            was_down, self._half_revived = self._half_revived, True
            if was_down := revive_server(self._server, RECIPE) or was_down:
                self._prepare()
            self._half_revived = False
            return was_down

    def close(self) -> None:
        with suppress(Empty):
            while True:
                self._idle.get_nowait().close()

    def _on_folder(self, database: str, script: str) -> None:
        tools, folder = self.server.tools, file_name(database)
        if tools and folder:
            with suppress(ToolError):  # The server then names what is still wrong.
                list(tools.run(["sh", "-ec", script, str(tools.data / folder)]))

    def _prepare(self) -> None:
        """Delete what an earlier owner, or a crash, left."""
        ours = f"^{self._host.prefix}_[a-z][0-9a-f]+$"
        granted = self.run("SELECT DISTINCT db FROM mysql.db WHERE user RLIKE %s", ours)
        for (user,) in self.run("SELECT user FROM mysql.user WHERE user RLIKE %s", ours):
            self.drop_user(user)
        for (pattern,) in granted:
            name = pattern.replace("\\_", "_").replace("\\%", "%").replace("\\\\", "\\")
            if self._host.exclusive or name.startswith(self._host.prefix):
                self.drop_database(name)
        if self._host.exclusive:
            # Otherwise a plan's cost depends on which pages happen to be in memory.
            self.run("UPDATE mysql.engine_cost SET cost_value = 0.25")
            self.run("FLUSH OPTIMIZER_COSTS")
        if self._host.starts_servers:
            self.run(f"SET GLOBAL connection_memory_limit = {self._host.options.memory_mb << 19}")
            self._load_time_zones()

    def _load_time_zones(self) -> None:
        """The official image has them; without them CONVERT_TZ gives NULL."""
        tools = self.server.tools
        if tools is None or self.run("SELECT 1 FROM mysql.time_zone_name LIMIT 1"):
            return
        with suppress(ToolError, ConnectionLost), self.admin() as link:
            script = b"".join(tools.run(["mysql_tzinfo_to_sql", "/usr/share/zoneinfo"])).decode()
            link.run("USE mysql")
            for statement in filter(str.strip, script.split(";\n")):  # A real split takes a second.
                link.run(statement)
