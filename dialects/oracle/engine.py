"""Oracle's templates and copies: pluggable databases where the login may, and else schemas."""

import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from dialects.base import Access, Copy, Engine, Loader, Template
from dialects.errors import ConnectionLost, EngineUnavailable, SqlError
from dialects.host import Address, Host, revive_server
from dialects.objects import listing
from dialects.oracle.admin import Admin
from dialects.oracle.catalog import read_catalog
from dialects.oracle.link import Link
from dialects.oracle.loader import OracleLoader
from dialects.oracle.pluggables import USER, Pluggables
from dialects.oracle.server import RECIPE
from dialects.oracle.session import REACHES_FURTHER
from dialects.replay import Journals


class OracleEngine(Engine):
    recycles = True

    def __init__(self, host: Host) -> None:
        self._admin = admin = Admin(host.server(RECIPE))
        self._prefix = prefix = host.prefix.upper()
        self._journals = Journals(host.folder)
        with closing(Link(admin.server.address)) as link:
            self.version = f"Oracle {link.release}"
        self.most_cores = admin.licensed_cores()
        for (user,) in admin.run(
            f"SELECT username FROM all_users WHERE INSTR(username, '{prefix}_') = 1"
        ):
            admin.drop_user(user)
        self._pluggables = Pluggables.if_allowed(admin, prefix)
        self.method = "pluggable database clone" if self._pluggables else "replayed script"

    def has(self, template: Template) -> bool:
        return self._journals.has(template)

    @contextmanager
    def build(self, template: Template) -> Iterator[Loader]:
        pluggables = self._pluggables
        name = pluggables.new() if pluggables else self._new_user()
        kept = False
        try:
            with self._journals.recording(template) as journal:
                with closing(OracleLoader(self._log_in(name))) as loader:
                    loader.journal = journal
                    yield loader
                if pluggables:
                    pluggables.keep(name, template.key)
                    kept = True
        finally:
            if not kept:
                self._drop_quietly(name)

    def remove(self, template: Template) -> None:
        self._journals.remove(template)
        if self._pluggables:
            self._pluggables.forget(template.key)

    def offers_reader(self, template: Template) -> bool:
        return False

    def clone(self, template: Template, access: Access) -> Copy:
        pluggables, fill = self._pluggables, partial(self._fill, template)
        name = pluggables.clone(template.key, fill) if pluggables else self._new_user()
        try:
            address = self._log_in(name)
            if not pluggables:
                fill(address)
                with suppress(EngineUnavailable):  # without them, plans are only rougher
                    self._admin.run(f"BEGIN DBMS_STATS.GATHER_SCHEMA_STATS('{name}'); END;")
            if access is Access.SUPERUSER:
                self._admin.run(
                    f"GRANT DBA TO {address.user}", container=name if pluggables else None
                )
            details = {"place": name, "queries_can_write": _has_code(address)}
        except BaseException:
            self._drop_quietly(name)
            raise
        return Copy(template, secrets.token_hex(8), access, address, details=details)

    def recycle(self, copy: Copy, usage: Any) -> Copy | None:
        if not usage:
            self.drop(copy)
            return None
        self.kill(copy)
        return replace(copy, name=secrets.token_hex(8), address=self._log_in(copy.details["place"]))

    def drop(self, copy: Copy) -> None:
        self._drop(copy.details["place"])

    def kill(self, copy: Copy) -> None:
        name = copy.details["place"]
        self._admin.end_connections(*((USER, name) if self._pluggables else (name,)))

    def running_statements(self, copy: Copy) -> dict[int, float]:
        name = copy.details["place"]
        user, container = (USER, name) if self._pluggables else (name, None)
        busy = f"SELECT sid, last_call_et FROM v$session WHERE username = '{user}'"
        rows = self._admin.run(f"{busy} AND status = 'ACTIVE'", container=container)
        return {int(number): float(age_s) for number, age_s in rows}

    def shut_out(self, copy: Copy) -> None:
        self._log_in(copy.details["place"])
        self.kill(copy)

    def revive(self) -> bool:
        if was_down := revive_server(self._admin.server, RECIPE):
            self._pluggables = Pluggables.if_allowed(self._admin, self._prefix)
        return was_down

    def close(self) -> None:
        self._admin.close()

    def _new_user(self) -> str:
        user = f"{self._prefix}_{secrets.token_hex(5).upper()}"
        self._admin.add_user(user)
        return user

    def _log_in(self, name: str) -> Address:
        return self._pluggables.log_in(name) if self._pluggables else self._admin.log_in(name)

    def _fill(self, template: Template, address: Address) -> None:
        with closing(OracleLoader(address)) as loader:
            self._journals.replay(template, loader)

    def _drop(self, name: str) -> None:
        self._pluggables.drop(name) if self._pluggables else self._admin.drop_user(name)

    def _drop_quietly(self, name: str) -> None:
        with suppress(ConnectionLost, EngineUnavailable):
            self._drop(name)


def _has_code(address: Address) -> bool:
    try:
        with closing(Link(address)) as link:
            others = listing(read_catalog(link).objects)
    except SqlError:
        return True
    return any(kind != "trigger" and REACHES_FURTHER.search(text) for kind, _, text in others)
