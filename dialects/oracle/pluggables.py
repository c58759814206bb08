"""Copies by cloning a pluggable database, within the Free edition's sixteen."""

import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import PurePosixPath

from dialects.errors import ConnectionLost, EngineUnavailable, NoRoom
from dialects.host import Address
from dialects.oracle.admin import Admin
from dialects.oracle.link import Link

USER = "SANDBOX"

_MOST_ORIGINALS = 5
_MOST_OTHERS = 8
"""With FREEPDB1 and the seed, that stays under the cap."""
_LISTENER_S = 30


class Pluggables:
    """An original is a loaded, read-only database. Only the most recently used are kept."""

    def __init__(self, admin: Admin, prefix: str, folder: str) -> None:
        self._admin = admin
        self._prefix = prefix
        self._place = f"CREATE_FILE_DEST = '{folder}'"
        self._lock = threading.RLock()
        self._others: set[str] = set()
        found = admin.run(f"SELECT name FROM v$pdbs WHERE INSTR(name, '{prefix}_') = 1")
        self._originals: dict[str, str] = {}
        for (name,) in found:
            self.drop(name)

    @classmethod
    def if_allowed(cls, admin: Admin, prefix: str) -> "Pluggables | None":
        with suppress(EngineUnavailable):
            if admin.run(
                "SELECT 1 FROM session_privs WHERE privilege = 'CREATE PLUGGABLE DATABASE'"
                " AND SYS_CONTEXT('USERENV', 'CON_NAME') = 'CDB$ROOT'"
            ):
                [(file,)] = admin.run("SELECT name FROM v$datafile WHERE file# = 1")
                return cls(admin, prefix, str(PurePosixPath(file).parent))
        return None

    def new(self) -> str:
        """An empty one, with its user."""
        name = self._reserve()
        try:
            self._admin.run(
                f"CREATE PLUGGABLE DATABASE {name} ADMIN USER keeper"
                f' IDENTIFIED BY "Sq1{secrets.token_hex(12)}"'
                f" DEFAULT TABLESPACE users DATAFILE SIZE 8M AUTOEXTEND ON {self._place}",
                *_opening(name),
            )
            self._admin.add_user(USER, name)
        except BaseException:
            self._drop_quietly(name)
            raise
        return name

    def keep(self, name: str, key: str) -> None:
        """Make it the original of the template `key`."""
        self._admin.run(f"BEGIN DBMS_STATS.GATHER_SCHEMA_STATS('{USER}'); END;", container=name)
        self._admin.run(
            f"ALTER PLUGGABLE DATABASE {name} CLOSE IMMEDIATE",
            f"ALTER PLUGGABLE DATABASE {name} OPEN READ ONLY",
        )
        with self._lock:
            self.forget(key)
            self._others.discard(name)
            self._originals[key] = name
            if len(self._originals) > _MOST_ORIGINALS:
                self.forget(next(iter(self._originals)))

    def forget(self, key: str) -> None:
        with self._lock:
            if name := self._originals.pop(key, None):
                self.drop(name)

    def clone(self, key: str, fill: Callable[[Address], None]) -> str:
        """`fill` loads the original again if it has been dropped."""
        with self._lock:  # so that the original is not dropped while it is read
            if key not in self._originals:
                self._reload(key, fill)
            source = self._originals[key] = self._originals.pop(key)
            name = self._reserve()
            try:
                self._admin.run(
                    f"CREATE PLUGGABLE DATABASE {name} FROM {source} {self._place}", *_opening(name)
                )
            except BaseException:
                self._drop_quietly(name)
                raise
        return name

    def log_in(self, name: str) -> Address:
        """The listener hears of a new service a moment after it opens."""
        address, deadline = self._admin.log_in(USER, name), time.monotonic() + _LISTENER_S
        while True:
            try:
                Link(address).close()
            except ConnectionLost:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.1)
            else:
                return address

    def drop(self, name: str) -> None:
        with suppress(EngineUnavailable):  # it may be closed already
            self._admin.run(f"ALTER PLUGGABLE DATABASE {name} CLOSE IMMEDIATE")
        self._admin.run(f"DROP PLUGGABLE DATABASE {name} INCLUDING DATAFILES")
        self._others.discard(name)

    def _reload(self, key: str, fill: Callable[[Address], None]) -> None:
        name = self.new()
        try:
            fill(self.log_in(name))
            self.keep(name, key)
        except BaseException:
            self._drop_quietly(name)
            raise

    def _reserve(self) -> str:
        with self._lock:
            if len(self._others) >= _MOST_OTHERS:
                raise NoRoom
            name = f"{self._prefix}_{secrets.token_hex(5).upper()}"
            self._others.add(name)
            return name

    def _drop_quietly(self, name: str) -> None:
        self._others.discard(name)
        with suppress(EngineUnavailable, ConnectionLost):
            self.drop(name)


def _opening(name: str) -> tuple[str, ...]:
    return f"ALTER PLUGGABLE DATABASE {name} OPEN", "ALTER SYSTEM REGISTER"
