"""PostgreSQL's templates and copies: each is a database, and each copy has a login of its own.

One role that cannot log in owns every template's objects. A copy's login acts as that role, and
may connect to that copy alone.
"""

import re
import secrets
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace

from dialects.base import PASSING, Access, Copy, Engine, Loader, Template
from dialects.errors import ConnectionLost, EngineUnavailable
from dialects.host import Host, revive_server
from dialects.postgresql import guards
from dialects.postgresql.admin import Admin, scram_verifier
from dialects.postgresql.loader import PostgreSQLLoader
from dialects.postgresql.server import RECIPE

_OLDEST = 130000
_HAS_STRATEGY = 150000
_LOCALES = ("en_US.UTF-8", "C.UTF-8", "C")
_SESSION_SETTINGS = {
    "max_parallel_workers_per_gather": "0",  # a parallel sum of floats differs from run to run
    "synchronize_seqscans": "off",
    "jit": "off",
    "synchronous_commit": "off",
    "TimeZone": "UTC",
    "DateStyle": "ISO,MDY",
    "IntervalStyle": "postgres",
    "extra_float_digits": "1",
}


class PostgreSQLEngine(Engine):
    method = "CREATE DATABASE from a template"
    snapshot_disconnects = True

    def __init__(self, host: Host) -> None:
        self._host = host
        self._server = host.server(RECIPE)
        self._admin = Admin(self._server)
        self._owner = f"{host.prefix}_owner"
        self._search_paths: dict[str, str | None] = {}
        [(release, self._version_number, self._superuser)] = self._admin.run(
            "SELECT split_part(current_setting('server_version'), ' ', 1),"
            " current_setting('server_version_num')::int, current_setting('is_superuser')::bool"
        )
        if self._version_number < _OLDEST:
            raise EngineUnavailable(f"PostgreSQL {release} is too old; 13 or later is needed.")
        self._locale = self._best_locale()
        locale_note = "" if self._locale == _LOCALES[0] else f" ({self._locale})"
        self.version = f"PostgreSQL {release}{locale_note}"
        self._reap()
        self._extensions = self._set_up_owner()

    def has(self, template: Template) -> bool:
        name = self._name_of(template)
        comment = "shobj_description(oid, 'pg_database')"
        found = self._admin.run(f"SELECT {comment} FROM pg_database WHERE datname = '{name}'")
        if found:
            self._search_paths[template.key] = found[0][0]
        return bool(found)

    @contextmanager
    def build(self, template: Template) -> Iterator[Loader]:
        name = self._new_name()
        self._admin.run(
            f"CREATE DATABASE {name} TEMPLATE template0 ENCODING 'UTF8' LOCALE '{self._locale}'"
        )
        try:
            self._prepare_draft(name)
            draft = self._with_login(template, name, Access.PRIVATE)
            with closing(PostgreSQLLoader(draft, self._server.tools, self._superuser)) as loader:
                yield loader
            self._publish(name, template, loader.search_path)
        finally:
            with suppress(ConnectionLost):
                self._drop(name)

    def snapshot(self, copy: Copy, template: Template) -> None:
        name = self._name_of(template)
        self._end_connections(copy.name)
        self._create_from(copy.name, name)
        self._admin.run(f"REASSIGN OWNED BY {copy.name} TO {self._owner}", name)
        self._admin.run(f"DROP OWNED BY {copy.name}", name)
        # That took the login's right to connect to its own copy too.
        self._admin.run(f"GRANT CONNECT ON DATABASE {copy.name} TO {copy.name}")
        self._admin.run(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        self._end_connections(name)
        self._search_paths[template.key] = self._search_paths.get(copy.template.key)

    def remove(self, template: Template) -> None:
        self._search_paths.pop(template.key, None)
        self._admin.run(f"DROP DATABASE IF EXISTS {self._name_of(template)}")

    def offers_reader(self, template: Template) -> bool:
        """Only a superuser can take the system's volatile functions away from a reader."""
        return bool(self._superuser)

    def clone(self, template: Template, access: Access) -> Copy:
        name = self._new_name()
        self._create_from(self._name_of(template), name)
        try:
            if access is Access.READER:
                self._admin.run(guards.LOCK_READER, name)
            return self._with_login(template, name, access)
        except BaseException:
            with suppress(ConnectionLost, EngineUnavailable):
                self._drop(name)
            raise

    def drop(self, copy: Copy) -> None:
        self._drop(copy.name)
        with suppress(EngineUnavailable):  # two drops may race for it
            self._admin.run(f"ALTER ROLE {self._owner} RESET ALL")  # any task can set these

    def size_of(self, copy: Copy) -> int | None:
        return int(self._admin.run(f"SELECT pg_database_size('{copy.name}')")[0][0])

    def kill(self, copy: Copy) -> None:
        self._end_connections(copy.name)

    def revive(self) -> bool:
        self._admin.close()
        return revive_server(self._server, RECIPE)

    def close(self) -> None:
        self._admin.close()

    def _create_from(self, source: str, name: str) -> None:
        strategy = "STRATEGY FILE_COPY" if self._version_number >= _HAS_STRATEGY else ""
        self._admin.run(f"CREATE DATABASE {name} TEMPLATE {source} {strategy}")

    def _name_of(self, template: Template) -> str:
        return f"{self._host.prefix}_t_{template.key}"

    def _new_name(self) -> str:
        return f"{self._host.prefix}_c_{secrets.token_hex(8)}"

    def _best_locale(self) -> str:
        for locale in _LOCALES:
            with suppress(EngineUnavailable):
                self._admin.run(f"SELECT set_config('lc_time', '{locale}', true)")
                break
        return locale

    def _reap(self) -> None:
        ours = f"~ '^{self._host.prefix}_(c_|t_{PASSING})[0-9a-f]+$'"
        for (name,) in self._admin.run(
            f"SELECT datname FROM pg_database WHERE datname {ours}"
            f" UNION SELECT rolname FROM pg_roles WHERE rolname {ours}"
        ):
            self._drop(name)

    def _set_up_owner(self) -> tuple[str, ...]:
        """Returns the untrusted extensions that tasks may create."""
        run = self._admin.run
        if not run(f"SELECT 1 FROM pg_roles WHERE rolname = '{self._owner}'"):
            run(f"CREATE ROLE {self._owner} NOLOGIN; GRANT {self._owner} TO CURRENT_USER")
        if not self._superuser:
            return ()
        installed = {name for (name,) in run("SELECT name FROM pg_available_extensions")}
        allowed = tuple(name for name in self._host.options.extensions if name in installed)
        run(f"COMMENT ON ROLE {self._owner} IS '{','.join(allowed)}'")
        return allowed

    def _prepare_draft(self, name: str) -> None:
        # Before version 15 only a superuser can do this, and everyone may use the schema anyway.
        with suppress(EngineUnavailable):
            self._admin.run(f"ALTER SCHEMA public OWNER TO {self._owner}", name)
        if self._superuser:
            installer = guards.extension_installer(self._owner)
            self._admin.run(f"{guards.CREATE_TRIGGER_SWITCH}; {installer}", name)

    def _publish(self, name: str, template: Template, search_path: str | None) -> None:
        run = self._admin.run
        self._end_connections(name)
        run(f"REASSIGN OWNED BY {name} TO {self._owner}; DROP OWNED BY {name}", name)
        if self._superuser:
            run(guards.DROP_TRIGGER_SWITCH, name)
        run("VACUUM (FREEZE, ANALYZE)", name)
        run("SELECT", name)  # A login writes the catalog's cache file, which each copy then has.
        self._end_connections(name)
        self.remove(template)
        comment = f"decode('{(search_path or '').encode().hex()}', 'hex')"
        [(literal,)] = run(f"SELECT quote_literal(convert_from({comment}, 'UTF8'))")
        run(
            f"COMMENT ON DATABASE {name} IS {literal};"
            f" ALTER DATABASE {name} ALLOW_CONNECTIONS false;"
            f" ALTER DATABASE {name} RENAME TO {self._name_of(template)}"
        )
        self._search_paths[template.key] = search_path

    def _with_login(self, template: Template, name: str, access: Access) -> Copy:
        password = secrets.token_hex(16)
        rank = "SUPERUSER" if access is Access.SUPERUSER else ""
        steps = [
            f"CREATE ROLE {name} LOGIN {rank} PASSWORD '{scram_verifier(password)}'"
            f" IN ROLE {self._owner}",
            f"REVOKE CONNECT ON DATABASE {name} FROM PUBLIC",
            f"GRANT CREATE, TEMPORARY ON DATABASE {name} TO PUBLIC",
            f"GRANT CONNECT ON DATABASE {name} TO {name}",
        ]
        if self._superuser:
            limit = f"{self._host.options.memory_mb}MB"
            steps.append(f"ALTER ROLE {name} SET temp_file_limit = '{limit}'")
        else:
            steps.append(f"GRANT {name} TO CURRENT_USER")  # to be able to end its connections
        self._admin.run("; ".join(steps))
        address = replace(self._server.address, user=name, password=password, database=name)
        details = {
            "options": self._options(template, access),
            "extensions": () if access is Access.SUPERUSER else self._extensions,
        }
        return Copy(template, name, access, address, details=details)

    def _options(self, template: Template, access: Access) -> str:
        settings = _SESSION_SETTINGS | dict.fromkeys(
            ("lc_monetary", "lc_numeric", "lc_time"), self._locale
        )
        if access is not Access.SUPERUSER:
            settings["role"] = self._owner
        if access is Access.READER:
            settings["default_transaction_read_only"] = "on"
        if search_path := self._search_paths.get(template.key):
            settings["search_path"] = re.sub(r"([\s\\])", r"\\\1", search_path)
        return " ".join(f"-c {name}={value}" for name, value in settings.items())

    def _end_connections(self, name: str) -> None:
        """And wait for them, since DROP DATABASE would do so in steps of 100 ms."""
        end = f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'"
        for pause_s in (0.001, 0.002, 0.004, 0.008, 0.016, 0.05, 0.1):
            if not self._admin.run(f"{end} AND backend_type = 'client backend'"):
                return
            time.sleep(pause_s)

    def _drop(self, name: str) -> None:
        self._end_connections(name)
        self._admin.run(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")
        self._admin.run(f"DROP ROLE IF EXISTS {name}")
