"""Copies by BACKUP and RESTORE, and resets by reverting to a database snapshot."""

import logging
from collections.abc import Iterable
from contextlib import suppress

from dialects.errors import EngineUnavailable
from dialects.sqlserver.admin import Admin
from dialects.sqlserver.script import quote, text_literal

_log = logging.getLogger(__name__)


class Backups:
    def __init__(self, admin: Admin, folder: str) -> None:
        self._admin = admin
        self._folder = folder
        self.reverts = True

    @classmethod
    def after_trial(cls, admin: Admin, trial: str) -> "Backups":
        """Tries it all on an empty database, since managed servers refuse in many ways.

        Raises `EngineUnavailable` if there can be no backups. Snapshots are not needed.
        """
        try:
            admin.run(f"CREATE DATABASE {trial}")
            place = "SERVERPROPERTY('InstanceDefaultDataPath')"
            [(folder,)] = admin.run(f"SELECT CAST({place} AS nvarchar(400))")
            backups = cls(admin, folder or "")
            backups.save(trial, trial)
            backups.delete(trial)
            try:
                backups.mark(trial)
                backups.revert(trial)
            except EngineUnavailable as cause:
                _log.warning("Each copy that was written to is restored afresh. %s", cause)
                backups.reverts = False
        finally:
            admin.drop(trial)
        return backups

    def path(self, backup: str) -> str:
        return f"{self._folder}{backup}.bak"

    def has(self, backup: str) -> bool:
        try:
            return bool(self._admin.run(f"RESTORE HEADERONLY FROM DISK = {self._disk(backup)}"))
        except EngineUnavailable:
            return False

    def save(self, database: str, backup: str) -> None:
        self._admin.run(
            f"BACKUP DATABASE {database} TO DISK = {self._disk(backup)} WITH COPY_ONLY, INIT"
        )

    def delete(self, backup: str) -> None:
        with suppress(EngineUnavailable):  # no documented command does this
            self._admin.run(f"EXEC master.dbo.xp_delete_file 0, {self._disk(backup)}")

    def restore(self, backup: str, database: str) -> None:
        files = self._admin.run(f"RESTORE FILELISTONLY FROM DISK = {self._disk(backup)}")
        moves = (
            f"MOVE {name} TO {path}" for name, path in self._placed(database, (f[0] for f in files))
        )
        self._admin.run(
            f"RESTORE DATABASE {database} FROM DISK = {self._disk(backup)} "
            f"WITH REPLACE, {', '.join(moves)}",
            f"ALTER DATABASE {database} SET TRUSTWORTHY OFF, DB_CHAINING OFF",
            f"ALTER DATABASE {database} SET RECOVERY SIMPLE",
        )

    def mark(self, database: str) -> None:
        """Call it once its user exists, since reverting brings back the snapshot's users."""
        # Reverting drops full-text catalogs. Without a snapshot, a used copy is replaced.
        if self._admin.run("SELECT 1 FROM sys.fulltext_catalogs", database=database):
            return
        names = self._admin.run(
            "SELECT name FROM sys.database_files WHERE type = 0", database=database
        )
        paths = (path for _, path in self._placed(f"{database}_snapshot", (n for (n,) in names)))
        files = (
            f"(NAME = {quote(n)}, FILENAME = {path})"
            for (n,), path in zip(names, paths, strict=True)
        )
        self._admin.run(
            f"CREATE DATABASE {database}_snapshot ON {', '.join(files)} AS SNAPSHOT OF {database}"
        )

    def revert(self, database: str) -> None:
        """Raises `EngineUnavailable` if it has no snapshot."""
        self._admin.run(
            f"ALTER DATABASE {database} SET SINGLE_USER WITH ROLLBACK IMMEDIATE",
            f"RESTORE DATABASE {database} FROM DATABASE_SNAPSHOT = '{database}_snapshot'",
            f"ALTER DATABASE {database} SET MULTI_USER",
        )

    def _disk(self, backup: str) -> str:
        return text_literal(self.path(backup))

    def _placed(self, database: str, logical_names: Iterable[str]) -> list[tuple[str, str]]:
        return [
            (text_literal(name), text_literal(f"{self._folder}{database}_{number}"))
            for number, name in enumerate(logical_names)
        ]
