"""Opens the store's database, and runs the scripts in `migrations/` that it has not had."""

import fcntl
from pathlib import Path

from sandbox.runs.store.backends import Backend, backend_for, unavailable
from sandbox.runs.store.database import Database, Transaction

_MIGRATIONS = Path(__file__).with_name("migrations")
_VERSION_TABLE = "sqlsandbox_version"


def open_database(url: str | None, folder: Path) -> Database:
    backend = backend_for(url, folder)
    database = Database(backend)
    try:
        # The tasks' solutions are in here, and engines run as another user.
        folder.parent.mkdir(parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        with (folder / "opening.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # SQLite does not wait for its turn to switch to WAL
            with database.transaction() as transaction:
                _migrate(transaction, backend)
    except (backend.error, OSError) as error:
        raise unavailable(backend, error) from None
    return database


def _migrate(transaction: Transaction, backend: Backend) -> None:
    scripts = sorted(_MIGRATIONS.glob("*.sql"))
    newest = scripts[-1].stem
    if _version(transaction, backend) == newest:
        return
    transaction.execute(backend.lock_for_migration)
    found = _version(transaction, backend)
    if found > newest:
        raise unavailable(backend, "a newer sqlsandbox wrote it; upgrade this one")
    for script in scripts:
        if script.stem > found:
            for statement in filter(str.strip, script.read_text().split(";\n")):
                transaction.execute(statement)
    transaction.execute(
        f"CREATE TABLE IF NOT EXISTS {_VERSION_TABLE} (version_num VARCHAR(32) PRIMARY KEY)"
    )
    transaction.execute(f"DELETE FROM {_VERSION_TABLE}")
    transaction.insert(_VERSION_TABLE, [{"version_num": newest}])


def _version(transaction: Transaction, backend: Backend) -> str:
    """Empty for a new store."""
    if not transaction.rows(backend.has_table, _VERSION_TABLE):
        return ""
    rows = transaction.rows(f"SELECT version_num FROM {_VERSION_TABLE}")
    return str(rows[0].version_num) if rows else ""
