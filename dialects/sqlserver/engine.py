"""SQL Server's templates and copies. Each copy is a database with a login of its own."""

import logging
import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from dialects.base import PASSING, Access, Copy, Engine, Loader, Template
from dialects.errors import ConnectionLost, EngineUnavailable, LoadError, ToolError
from dialects.host import Address, Host, revive_server
from dialects.replay import Journals
from dialects.sqlserver.admin import Admin
from dialects.sqlserver.backups import Backups
from dialects.sqlserver.loader import SqlServerLoader
from dialects.sqlserver.server import RECIPE

_log = logging.getLogger(__name__)


class SqlServerEngine(Engine):
    recycles = True

    def __init__(self, host: Host) -> None:
        self._host = host
        self._admin = admin = Admin(host.server(RECIPE))
        self._journals = Journals(host.folder)
        self.version = str(admin.run("SELECT @@VERSION")[0][0]).partition("\n")[0].strip()
        ours = f"LEFT(name, {len(host.prefix) + 2}) = '{host.prefix}_c'"
        for view in ("databases", "server_principals"):
            for (name,) in admin.run(f"SELECT name FROM sys.{view} WHERE {ours}"):
                admin.drop(name.removesuffix("_snapshot"))
        self._backups: Backups | None = None
        self._why_no_restore = "a backup can be restored only in the docker runtime"
        try:
            self._backups = Backups.after_trial(admin, self._new_name())
            self.method = "backup and database snapshot" if self._backups.reverts else "backup"
        except EngineUnavailable as cause:
            _log.warning("Each copy replays its script, since backups fail. %s", cause)
            self._why_no_restore = f"this server takes no backups. {cause}"
            self.method = "replayed script"
        for marker in host.folder.glob(f"{PASSING}*.snapshot"):
            self.remove(Template("sqlserver", "", "", marker.stem))

    def has(self, template: Template) -> bool:
        if self._backups:
            return self._backups.has(self._backup_of(template))
        return self._journals.has(template)

    @contextmanager
    def build(self, template: Template) -> Iterator[Loader]:
        name = self._new_name()
        try:
            self._admin.run(f"CREATE DATABASE {name}")
            restore = partial(self._restore_source, name)
            with closing(SqlServerLoader(self._admin.add_login(name), restore)) as loader:
                if self._backups:
                    yield loader
                    self._backups.save(name, self._backup_of(template))
                else:
                    with self._journals.recording(template) as loader.journal:
                        yield loader
        finally:
            with suppress(ConnectionLost):
                self._admin.drop(name)

    def snapshot(self, copy: Copy, template: Template) -> None:
        if self._backups is None:
            return super().snapshot(copy, template)
        (self._host.folder / f"{template.key}.snapshot").touch()
        return self._backups.save(_database(copy), self._backup_of(template))

    def remove(self, template: Template) -> None:
        self._journals.remove(template)
        if self._backups:
            self._backups.delete(self._backup_of(template))
        (self._host.folder / f"{template.key}.snapshot").unlink(missing_ok=True)

    def offers_reader(self, template: Template) -> bool:
        return False

    def clone(self, template: Template, access: Access) -> Copy:
        name = self._new_name()
        try:
            if self._backups:
                self._backups.restore(self._backup_of(template), name)
            else:
                self._admin.run(f"CREATE DATABASE {name}")
            self._admin.plan_for_one_processor(name)
            address = self._admin.add_login(name, superuser=access is Access.SUPERUSER)
            if not self._backups:
                with closing(SqlServerLoader(address)) as loader:
                    self._journals.replay(template, loader)
            elif self._backups.reverts:
                with suppress(EngineUnavailable):  # Some databases cannot have one.
                    self._backups.mark(name)
        except BaseException:
            with suppress(ConnectionLost, EngineUnavailable):
                self._admin.drop(name)
            raise
        return Copy(template, secrets.token_hex(8), access, address)

    def recycle(self, copy: Copy, usage: Any) -> Copy | None:
        assert copy.address is not None
        self._admin.end_connections(_database(copy))
        with suppress(EngineUnavailable):
            if not usage and self._backups:
                self._backups.revert(_database(copy))
            if usage or self._backups:
                address = self._admin.renew_login(copy.address)
                return replace(copy, name=secrets.token_hex(8), address=address)
        self.drop(copy)
        return None

    def drop(self, copy: Copy) -> None:
        self._admin.drop(_database(copy))

    def kill(self, copy: Copy) -> None:
        self._admin.end_connections(_database(copy))

    def running_statements(self, copy: Copy) -> dict[int, float]:
        rows = self._admin.run(
            "SELECT r.session_id, r.total_elapsed_time FROM sys.dm_exec_requests r"
            " JOIN sys.dm_exec_sessions s ON s.session_id = r.session_id"
            f" WHERE s.original_login_name = '{_database(copy)}'"
        )
        return {number: milliseconds / 1000 for number, milliseconds in rows}

    def shut_out(self, copy: Copy) -> None:
        assert copy.address is not None
        self._admin.renew_login(copy.address)
        self.kill(copy)

    def revive(self) -> bool:
        return revive_server(self._admin.server, RECIPE)

    def _restore_source(self, name: str, file: str, path: Path) -> Address:
        backups, tools = self._backups, self._admin.server.tools
        if backups is None or tools is None:
            raise LoadError(file, None, self._why_no_restore)
        self._admin.drop(name)
        try:
            with path.open("rb") as source:
                chunks = iter(partial(source.read, 2**20), b"")
                list(tools.run(["sh", "-c", 'cat >"$0"', backups.path(name)], chunks))
            backups.restore(name, name)
            return self._admin.add_login(name)
        except (ToolError, EngineUnavailable) as error:
            raise LoadError(file, None, str(error)) from None
        finally:
            with suppress(ToolError):
                list(tools.run(["rm", "-f", backups.path(name)]))

    def _backup_of(self, template: Template) -> str:
        return f"{self._host.prefix}_t{template.key}"

    def _new_name(self) -> str:
        return f"{self._host.prefix}_c{secrets.token_hex(6)}"


def _database(copy: Copy) -> str:
    assert copy.address is not None
    return copy.address.user
