"""The databases that can hold the store, each through its own driver."""

import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from sandbox.runs.errors import StoreUnavailable

if TYPE_CHECKING:
    from sqlalchemy import URL

_ROWS_A_FETCH = 500


class Backend(Protocol):
    place: str
    """For messages, so without a password."""
    error: type[Exception]
    outage: type[Exception]
    """The kind of error that is no fault of a statement."""
    marker: str
    """What stands for a parameter."""
    lock_for_migration: str
    has_table: str

    def connect(self) -> Any: ...

    def is_alive(self, connection: Any) -> bool: ...

    def streaming_cursor(self, connection: Any) -> Any: ...


class SQLite(Backend):
    error = sqlite3.Error
    outage = sqlite3.OperationalError
    marker = "?"
    lock_for_migration = "BEGIN IMMEDIATE"
    has_table = "SELECT 1 FROM sqlite_master WHERE name = ?"

    def __init__(self, file: str) -> None:
        self.place = file

    def connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.place, timeout=60, check_same_thread=False)
        for setting in ("journal_mode=WAL", "synchronous=NORMAL", "foreign_keys=1"):
            connection.execute(f"PRAGMA {setting}")
        return connection

    def is_alive(self, connection: Any) -> bool:
        return True

    def streaming_cursor(self, connection: Any) -> Any:
        return connection.cursor()


class PostgreSQL(Backend):
    marker = "%s"
    lock_for_migration = "SELECT pg_advisory_xact_lock(hashtext('sqlsandbox migrations'))"
    has_table = "SELECT 1 FROM pg_class WHERE relname = ? AND pg_table_is_visible(oid)"

    def __init__(self, address: "URL") -> None:
        import psycopg

        address = address.set(drivername="postgresql+psycopg")
        self._options = address.get_dialect()().create_connect_args(address)[1]
        self._connect = psycopg.connect
        self.error, self.outage = psycopg.Error, psycopg.OperationalError
        self.place = address.set(drivername="postgresql", query={}).render_as_string()

    def connect(self) -> Any:
        return self._connect(**{"connect_timeout": 10, **self._options})

    def is_alive(self, connection: Any) -> bool:
        with suppress(self.error):
            connection.execute("SELECT 1")
            return True
        return False

    def streaming_cursor(self, connection: Any) -> Any:
        cursor = connection.cursor("rows")
        cursor.itersize = _ROWS_A_FETCH
        return cursor


def unavailable(backend: Backend, error: object) -> StoreUnavailable:
    cause = str(error).strip().partition("\n")[0]
    return StoreUnavailable(f"The run store {backend.place} cannot be used: {cause}")


def backend_for(url: str | None, folder: Path) -> Backend:
    """Without a URL, a SQLite file in `folder`."""
    if not url:
        return SQLite(str(folder / "store.sqlite"))
    import sqlalchemy  # It takes longer to load than a short run takes to grade.

    with suppress(sqlalchemy.exc.ArgumentError, ValueError):
        address = sqlalchemy.make_url(url)
        if address.database and address.database != ":memory:":
            if address.get_backend_name() == "sqlite":
                return SQLite(str(Path(address.database).absolute()))
            if address.get_backend_name() in ("postgresql", "postgres"):
                return PostgreSQL(address)
    raise StoreUnavailable(
        "SQLSANDBOX_STORE_URL must be like postgresql://user:password@host/database "
        "or sqlite:////path/to/file"
    )
