"""Opening the store's database, and bringing its tables up to date."""

import fcntl
import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sqlalchemy
from sqlalchemy import URL, Connection, Engine, Table, event, exc

from sandbox.runs.errors import StoreUnavailable
from sandbox.runs.store.schema import REVISION, VERSION_TABLE

MIGRATIONS = Path(__file__).with_name("migrations")
_ROWS_A_STATEMENT = 500


@dataclass(frozen=True)
class _Backend:
    driver: str
    connect_args: dict[str, Any]
    on_connect: tuple[str, ...]
    lock_for_migration: str


_BACKENDS = {
    "sqlite": _Backend(
        driver="sqlite+pysqlite",
        connect_args={"timeout": 60},
        on_connect=(
            "PRAGMA journal_mode=WAL",
            "PRAGMA synchronous=NORMAL",
            "PRAGMA foreign_keys=1",
        ),
        lock_for_migration="BEGIN IMMEDIATE",
    ),
    "postgresql": _Backend(
        driver="postgresql+psycopg",
        connect_args={"connect_timeout": 10},
        on_connect=(),
        lock_for_migration="SELECT pg_advisory_xact_lock(hashtext('sqlsandbox migrations'))",
    ),
}
_BACKENDS["postgres"] = _BACKENDS["postgresql"]


def open_database(url: str | None, folder: Path) -> Engine:
    """Without a URL, a SQLite file in `folder`."""
    address = _parse(url) if url else URL.create("sqlite", database=str(folder / "store.sqlite"))
    backend = _BACKENDS[address.get_backend_name()]
    engine = sqlalchemy.create_engine(
        address.set(drivername=backend.driver),
        connect_args=backend.connect_args,
        pool_pre_ping=url is not None,
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        for statement in backend.on_connect:
            connection.execute(statement)

    try:
        # The tasks' solutions are in here, and engines run as another user.
        folder.parent.mkdir(parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        with (folder / "opening.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # SQLite does not wait for its turn to switch to WAL
            with engine.begin() as connection:
                _migrate(connection, backend)
    except (exc.DBAPIError, OSError, StoreUnavailable) as error:
        engine.dispose()
        place = address.set(query={}).render_as_string(hide_password=True)
        raise StoreUnavailable(f"The run store {place} cannot be used: {cause(error)}") from None
    return engine


def cause(error: Exception) -> str:
    """A driver's own words, without the statement that SQLAlchemy adds."""
    return str(getattr(error, "orig", error)).strip().partition("\n")[0]


def insert_all(connection: Connection, table: Table, rows: Iterable[dict[str, Any]]) -> None:
    stream = iter(rows)
    while batch := list(itertools.islice(stream, _ROWS_A_STATEMENT)):
        connection.execute(table.insert(), batch)


def replace_row(connection: Connection, table: Table, row: dict[str, Any]) -> None:
    same = [column == row[column.name] for column in table.primary_key]
    connection.execute(table.delete().where(*same))
    connection.execute(table.insert(), row)


def _parse(url: str) -> URL:
    try:
        address = sqlalchemy.make_url(url)
    except (exc.ArgumentError, ValueError):
        address = None
    usable = address and address.get_backend_name() in _BACKENDS
    if not (address and usable and address.database not in (None, "", ":memory:")):
        raise StoreUnavailable(
            "SQLSANDBOX_STORE_URL must be like postgresql://user:password@host/database "
            "or sqlite:////path/to/file"
        )
    return address


def _migrate(connection: Connection, backend: _Backend) -> None:
    if sqlalchemy.inspect(connection).has_table(VERSION_TABLE):
        found = connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()
        if found == REVISION:
            return
        if found and found > REVISION:
            raise StoreUnavailable("a newer sqlsandbox wrote it; upgrade this one")
    # Alembic is slow to import, and seldom needed.
    from alembic import command
    from alembic.config import Config

    connection.exec_driver_sql(backend.lock_for_migration)
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")
