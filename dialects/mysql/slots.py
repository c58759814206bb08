"""One server. It can hold one database of each name, so copies of a database need several."""

import json
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import astuple, replace
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from dialects.base import Template
from dialects.errors import ConnectionLost, EngineUnavailable, SqlError, ToolError
from dialects.host import Address, Host, Server, revive_server
from dialects.mysql.link import Link
from dialects.mysql.script import file_name, quote
from dialects.mysql.server import RECIPE
from dialects.values import Row

PATIENCE_S = 1800
"""For one statement of ours: far more than it takes to import or analyze the largest table."""

_GOODBYE_S = 60
_READ_ONLY_DATABASE = "3989"
_REMOVE_FOLDER = '[ ! -d "$0" ] || rm -rf "$0"'


class Slot:
    """Safe to share between threads. The server starts on first use."""

    def __init__(self, host: Host, number: int) -> None:
        self._host = host
        self._name = f"slot{number}"
        self._in_use = host.folder / f"{self._name}.in-use"
        """A file that is there while the server's data may be half changed."""
        self.kept: dict[str, Template] = {}
        """The pristine databases that the last start left, by their owners."""
        self._server: Server | None = None
        self._half_revived = False
        self._starting = threading.RLock()
        self._idle: SimpleQueue[Link] = SimpleQueue()

    @property
    def server(self) -> Server:
        with self._starting:
            if self._server is None:
                try:
                    return self._start(afresh=self._in_use.exists())
                except (EngineUnavailable, ConnectionLost):
                    if not self._host.starts_servers:
                        raise
                    return self._start(afresh=True)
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
            link = Link(self.address(address.user, address.password, None), PATIENCE_S)
            link.run("SET autocommit = 1, lock_wait_timeout = 20, foreign_key_checks = 0")
        try:
            yield link
        except SqlError as error:
            link.close()
            refusal = EngineUnavailable(f"MySQL refused its administrator: {error}")
            refusal.code = error.code  # A full disk is worth another try.
            raise refusal from None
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

    def end_prepared_transactions(self, owner: str | None) -> None:
        """They outlive their connections, and keep their locks. None means every owner's.

        One that bears no owner's name can only be ended where the server is ours alone.
        """
        with self.admin() as link:
            try:
                prepared = link.rows("XA RECOVER CONVERT XID")
            except SqlError:  # a managed server may not allow it
                return
            for format_id, length, _, digits in prepared:
                xid = bytes.fromhex(digits[2:])
                gtrid, branch = xid[:length], xid[length:]
                name = branch.decode(errors="replace")
                is_owned = name.startswith(f"{self._host.prefix}_")
                if owner in (None, name) if is_owned else self._host.exclusive:
                    with suppress(SqlError):  # it has just ended
                        link.run(f"XA ROLLBACK x'{gtrid.hex()}', x'{branch.hex()}', {format_id:d}")

    def drop_user(self, user: str) -> None:
        self.end_connections(user)
        self.run(f"DROP USER IF EXISTS {user}")

    def drop_database(self, name: str) -> None:
        try:
            self._drop_database(name)
        except EngineUnavailable:
            if not self._host.exclusive:
                raise
            # Its blocker may bear another's name, and a failed import leaves stray files.
            self.end_prepared_transactions(None)
            if self.run("SELECT 1 FROM information_schema.schemata WHERE schema_name = %s", name):
                self._on_folder(name, f'{_REMOVE_FOLDER}; mkdir "$0"')
            else:
                self._on_folder(name, _REMOVE_FOLDER)
            self._drop_database(name)
        self._on_folder(name, _REMOVE_FOLDER)

    def _drop_database(self, name: str) -> None:
        drop = f"DROP DATABASE IF EXISTS {quote(name)}"
        with self.admin() as link:
            try:
                link.run(drop)
            except SqlError as error:
                if error.code != _READ_ONLY_DATABASE:
                    raise
                link.run(f"ALTER DATABASE {quote(name)} READ ONLY = 0")
                link.run(drop)

    def revive(self) -> bool:
        with self._starting:
            self.close()
            if self._server is None:
                was_down, self._half_revived = self._half_revived, False
                return was_down
            was_down, self._half_revived = self._half_revived, True
            if self._host.starts_servers:
                restart = partial(self._start, afresh=True)
                was_down = revive_server(self._server, RECIPE, restart) or was_down
            elif was_down := revive_server(self._server, RECIPE) or was_down:
                self._prepare()
            self._half_revived = False
            return was_down

    def close(self) -> None:
        with suppress(Empty):
            while True:
                self._idle.get_nowait().close()

    def leave(self, kept: dict[str, Template]) -> None:
        """The data of a server that is at rest now may be used again at the next start.

        That start deletes all databases but the `kept`, given by their owners.
        """
        is_ours = self._host.starts_servers and self._server and self._server.alive()
        with closing(self), suppress(ConnectionLost, EngineUnavailable):
            if is_ours:
                for owner, template in kept.items():
                    self._mark(owner, astuple(template))
                # That writes out every page, so the next start has nothing to recover.
                for switch in ("DISABLE", "ENABLE"):
                    self.run(f"ALTER INSTANCE {switch} INNODB REDO_LOG")
                self._in_use.unlink(missing_ok=True)

    def _mark(self, owner: str, template: tuple[str, ...] | None) -> None:
        """On the owner, so that it goes when the database does."""
        self.run(f"ALTER USER {owner} ATTRIBUTE %s", json.dumps({"kept": template}))

    def _take_marks(self, users: str) -> dict[str, Template]:
        marks = "SELECT user, attribute->>'$.kept' FROM information_schema.user_attributes"
        found: dict[str, Template] = {}
        with suppress(EngineUnavailable):  # Before 8.0.21 there are none.
            for owner, mark in self.run(f"{marks} WHERE user RLIKE %s", users):
                if mark:
                    self._mark(owner, None)
                    found[owner] = Template(*json.loads(mark))
        return found

    def _start(self, *, afresh: bool) -> Server:
        """A server that died in an import may never start again, and holds nothing to be missed."""
        self.close()
        self._server = None
        if self._host.starts_servers:
            self._in_use.touch()
            if afresh:
                self._host.discard(self._name)
        server = self._server = self._host.server(RECIPE, self._name)
        try:
            self._prepare()
        except BaseException:
            self._server = None
            raise
        return server

    def _on_folder(self, database: str, script: str) -> None:
        tools, folder = self.server.tools, file_name(database)
        if tools and folder:
            with suppress(ToolError):  # The server then names what is still wrong.
                list(tools.run(["sh", "-ec", script, str(tools.data / folder)]))

    def _prepare(self) -> None:
        """Delete what an earlier owner, or a crash, left."""
        ours = f"^{self._host.prefix}_[a-z][0-9a-f]+$"
        self.kept = self._take_marks(ours) if self._host.options.keeps_copies else {}
        kept_names = {template.db_id for template in self.kept.values()}
        granted = self.run("SELECT DISTINCT db FROM mysql.db WHERE user RLIKE %s", ours)
        logins = self.run("SELECT user FROM mysql.user WHERE user RLIKE %s", ours)
        users = [user for (user,) in logins if user not in self.kept]
        for user in users:
            self.end_connections(user)
        self.end_prepared_transactions(None)
        for (pattern,) in granted:
            name = pattern.replace("\\_", "_").replace("\\%", "%").replace("\\\\", "\\")
            is_ours = self._host.exclusive or name.startswith(self._host.prefix)
            if is_ours and name not in kept_names:
                self.drop_database(name)
        for user in users:  # last, since their grants mark what is ours
            self.drop_user(user)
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
