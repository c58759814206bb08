"""PostgreSQL's templates and copies: each is a database, and each copy has a login of its own.

That login owns the copy's objects, belongs to no other role, and may connect to that copy alone.
So whatever a task does to its role ends with its copy. A role that nobody acts as holds the
templates' objects.
"""

import itertools
import json
import secrets
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial

from dialects.base import PASSING, Access, Copy, Engine, Loader, Template
from dialects.errors import ConnectionLost, EngineUnavailable
from dialects.host import Host, revive_server
from dialects.postgresql import guards, ownership, roles
from dialects.postgresql.admin import Admin, scram_verifier
from dialects.postgresql.dsn import as_options, is_custom
from dialects.postgresql.kept_readers import UNMARK, KeptReaders
from dialects.postgresql.loader import PostgreSQLLoader
from dialects.postgresql.names import DIGITS
from dialects.postgresql.server import RECIPE
from dialects.values import Row

_OLDEST = 130000
_HAS_STRATEGY = 150000
_LAYOUT = "_3"
"""Ends a template's name. One that was prepared in an earlier way is built again."""
_HEIR = "sqlsandbox_heir_of_the_template"
_CLOSED = "ALLOW_CONNECTIONS false"
"""Any login may connect to a new database, until that right has been revoked."""
_OPEN = "REVOKE CONNECT ON DATABASE {0} FROM PUBLIC; ALTER DATABASE {0} ALLOW_CONNECTIONS true"
_GOODBYE_PAUSES_S = (0.001, 0.002, 0.004, 0.008, 0.016, 0.05, *[0.1] * 50)
_LOCALES = ("en_US.UTF-8", "C.UTF-8", "C")
# After any backend's crash the server recovers by itself, with new processes.
_CHECKPOINTER = "SELECT backend_start FROM pg_stat_activity WHERE backend_type = 'checkpointer'"
_OWN_TABLES = """SELECT oid::regclass::text FROM pg_class
    WHERE oid >= 16384 AND relkind IN ('r', 'm', 'p') AND relpersistence <> 't'"""
_FEW_TABLES = 32
_SESSION_SETTINGS = {
    "max_parallel_workers_per_gather": "0",  # a parallel sum of floats differs from run to run
    "synchronize_seqscans": "off",
    "jit": "off",
    "synchronous_commit": "local",  # or another backend's crash would undo the last commits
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
        self._settings: dict[str, dict[str, str]] = {}
        """Each template's own, which are kept as the comment on its database."""
        self._hand_overs: dict[str, str] = {}
        self._numbers = itertools.count(1 + secrets.randbelow(16**DIGITS // 2))
        self._leftovers: set[str] = set()
        """What could not be dropped at the time."""
        [(release, self._version_number, self._superuser)] = self._admin.run(
            "SELECT split_part(current_setting('server_version'), ' ', 1),"
            " current_setting('server_version_num')::int, current_setting('is_superuser')::bool"
        )
        if self._version_number < _OLDEST:
            raise EngineUnavailable(f"PostgreSQL {release} is too old; 13 or later is needed.")
        self._locale = self._best_locale()
        locale_note = "" if self._locale == _LOCALES[0] else f" ({self._locale})"
        self.version = f"PostgreSQL {release}{locale_note}"
        self._checkpointer = self._admin.run(_CHECKPOINTER)
        self._kept = KeptReaders(self._admin, adopt=host.options.keeps_copies)
        self._reap()
        if host.starts_servers:
            roles.drop_unused_roles(self._admin)
            if self._superuser:
                self._admin.run("REVOKE CONNECT ON DATABASE postgres, template1 FROM PUBLIC")
        self._extensions = self._set_up_owner()

    def has(self, template: Template) -> bool:
        name = self._name_of(template)
        comment = "shobj_description(oid, 'pg_database')"
        found = self._admin.run(f"SELECT {comment} FROM pg_database WHERE datname = '{name}'")
        if found:
            self._settings[template.key] = json.loads(found[0][0] or "{}")
        return bool(found)

    @contextmanager
    def build(self, template: Template) -> Iterator[Loader]:
        name = self._new_name()
        try:
            self._admin.run(
                f"CREATE DATABASE {name} TEMPLATE template0 {_CLOSED}"
                f" ENCODING 'UTF8' LOCALE '{self._locale}'"
            )
            draft = self._with_login(template, name, Access.PRIVATE)
            self._prepare_draft(name)
            add_role = partial(roles.add_role, self._admin, self._host.prefix)
            own_roles = add_role if self._host.starts_servers else None
            loader = PostgreSQLLoader(draft, self._server.tools, self._superuser, own_roles)
            with closing(loader):
                yield loader
            if own_roles and self._superuser:
                self._end_connections(name)
                roles.keep_roles(self._admin, name, loader.roles)
            self._publish(name, template, loader.finish())
        finally:
            with suppress(ConnectionLost, EngineUnavailable):
                self._drop(name)

    def snapshot(self, copy: Copy, template: Template) -> None:
        name = self._name_of(template)
        self._end_connections(copy.name)
        self._create_from(copy.name, name)
        self._admin.run(_OPEN.format(name))
        self._take_from(copy.name, name)
        # That took the login's right to connect to its own copy too.
        self._admin.run(f"GRANT CONNECT ON DATABASE {copy.name} TO {copy.name}")
        self._renew_password(copy)
        self._admin.run(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        self._end_connections(name)
        self._settings[template.key] = self._settings.get(copy.template.key, {})

    def remove(self, template: Template) -> None:
        self._settings.pop(template.key, None)
        self._hand_overs.pop(template.key, None)
        name, doomed = self._name_of(template), self._new_name()
        for reader in self._kept.take_all(name):
            self._drop(reader)
        if self._admin.run(f"SELECT 1 FROM pg_database WHERE datname = '{name}'"):
            # A drop that is cut short leaves the name without the files.
            self._admin.run(f"ALTER DATABASE {name} RENAME TO {doomed}")
            self._drop(doomed)

    def offers_reader(self, template: Template) -> bool:
        """Only a superuser can take the system's volatile functions away from a reader."""
        return bool(self._superuser)

    def clone(self, template: Template, access: Access) -> Copy:
        kept = self._kept.take(self._name_of(template)) if access is Access.READER else None
        name = kept or self._new_name()
        try:
            if kept:
                return self._log_in(template, name, access, UNMARK.format(name))
            self._create_from(self._name_of(template), name)
            copy = self._with_login(template, name, access)
            steps = [self._hand_over(template, name)]
            only_objects = steps == [ownership.reassignment(self._owner, name)]
            if access is Access.PRIVATE and self._superuser and only_objects:
                return replace(copy, details={**copy.details, "adopts": True})
            if access is Access.READER:
                steps.append(guards.LOCK_READER)
            elif access is Access.SUPERUSER:
                steps += ["SET allow_system_table_mods = on", guards.SHOW_WHOLE_SERVER]
            self._admin.run("; ".join(steps), name)
            return copy
        except BaseException:
            with suppress(ConnectionLost, EngineUnavailable):
                self._drop(name)
            raise

    def drop(self, copy: Copy) -> None:
        self._drop(copy.name)
        with suppress(KeyError, EngineUnavailable):
            self._drop(self._leftovers.pop())

    def keep_reader(self, copy: Copy) -> None:
        self._end_connections(copy.name)
        for surplus in self._kept.put(copy.name, self._name_of(copy.template)):
            self._drop(surplus)

    def size_of(self, copy: Copy) -> int | None:
        return int(self._admin.run(f"SELECT pg_database_size('{copy.name}')")[0][0])

    def kill(self, copy: Copy) -> None:
        self._renew_password(copy)
        self._end_connections(copy.name)

    def admit_drivers(self, copy: Copy, connections: int) -> None:
        steps = [f"ALTER ROLE {copy.name} CONNECTION LIMIT {connections:d}"]
        for name, value in self._session_settings(copy.template, copy.access).items():
            if is_custom(name):  # Set from here, it could be a module's that needs a superuser.
                continue
            text = f"convert_from(decode('{value.encode().hex()}', 'hex'), 'UTF8')"
            steps.append(f"SELECT set_config('{name}', {text}, true)")
            steps.append(f"ALTER ROLE {copy.name} SET {name} FROM CURRENT")
        self._admin.run("; ".join(steps))

    def running_statements(self, copy: Copy) -> dict[int, float]:
        age = "extract(epoch FROM clock_timestamp() - query_start)::float8"
        busy = f"usename = '{copy.name}' AND state = 'active' AND query_start IS NOT NULL"
        return dict(self._admin.run(f"SELECT pid, {age} FROM pg_stat_activity WHERE {busy}"))

    def cancel_statement(self, copy: Copy, connection: int) -> None:
        its_own = f"usename = '{copy.name}' AND pid = {connection:d}"
        self._admin.run(f"SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE {its_own}")

    def shut_out(self, copy: Copy) -> None:
        self._admin.run(f"ALTER DATABASE {copy.name} {_CLOSED}")
        self._end_connections(copy.name)
        self._admin.run(f"ALTER ROLE {copy.name} NOLOGIN")
        # The user's own server may have databases that are open to every login.
        self._end_connections(copy.name, by="usename")

    def inspect(self, sql: str) -> list[Row]:
        return self._admin.run(sql)

    def revive(self) -> bool:
        self._admin.close()
        was_down = revive_server(self._server, RECIPE)
        before, self._checkpointer = self._checkpointer, self._admin.run(_CHECKPOINTER)
        return was_down or self._checkpointer != before

    def close(self) -> None:
        self._admin.close()

    def _create_from(self, source: str, name: str) -> None:
        strategy = "STRATEGY FILE_COPY" if self._version_number >= _HAS_STRATEGY else ""
        self._admin.run(f"CREATE DATABASE {name} TEMPLATE {source} {_CLOSED} {strategy}")

    def _name_of(self, template: Template) -> str:
        return f"{self._host.prefix}_t_{template.key}{_LAYOUT}"

    def _new_name(self) -> str:
        return f"{self._host.prefix}_c_{next(self._numbers):0{DIGITS}x}"

    def _best_locale(self) -> str:
        for locale in _LOCALES:
            with suppress(EngineUnavailable):
                self._admin.run(f"SELECT set_config('lc_time', '{locale}', true)")
                break
        return locale

    def _reap(self) -> None:
        ours = f"~ '^{self._host.prefix}_([ct]_[0-9a-f]+|t_{PASSING}\\w+)$'"
        for (name,) in self._admin.run(
            f"SELECT datname FROM pg_database WHERE datname {ours}"
            f" UNION SELECT rolname FROM pg_roles WHERE rolname {ours}"
        ):
            if name not in self._kept:
                with suppress(EngineUnavailable):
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
            self._admin.run(f"ALTER SCHEMA public OWNER TO {name}", name)
        if self._superuser:
            installer = guards.extension_installer(self._owner)
            self._admin.run(f"{guards.CREATE_TRIGGER_SWITCH}; {installer}", name)
            adoption = ownership.adoption_procedure(self._owner)
            self._admin.run(f"{adoption}; {guards.HIDE_OTHER_COPIES}", name)

    def _take_from(self, login: str, database: str) -> None:
        script = ownership.hand_over_script(
            self._admin, database, login, self._owner, superuser=self._superuser
        )
        self._admin.run(f"{script}; DROP OWNED BY {login}", database)

    def _hand_over(self, template: Template, name: str) -> str:
        if (script := self._hand_overs.get(template.key)) is None:
            script = self._hand_overs[template.key] = ownership.hand_over_script(
                self._admin, name, self._owner, _HEIR, superuser=self._superuser
            )
        return script.replace(_HEIR, name)

    def _publish(self, name: str, template: Template, settings: dict[str, str]) -> None:
        run = self._admin.run
        self._end_connections(name)
        if self._superuser:
            run(guards.DROP_TRIGGER_SWITCH, name)
        # With few tables, the catalogs' statistics from template0 will do.
        own = [table for (table,) in run(_OWN_TABLES, name)]
        tables = ", ".join(own) if len(own) < _FEW_TABLES else ""
        # It runs the indexes' functions, as their owner.
        run(f"VACUUM (FREEZE, ANALYZE) {tables}", name)
        self._take_from(name, name)
        run("VACUUM (FREEZE, INDEX_CLEANUP false)", name)
        run("SELECT", name)  # A login writes the catalog's cache file, which each copy then has.
        self._end_connections(name)
        self.remove(template)
        comment = f"decode('{json.dumps(settings).encode().hex()}', 'hex')"
        [(literal,)] = run(f"SELECT quote_literal(convert_from({comment}, 'UTF8'))")
        run(
            f"COMMENT ON DATABASE {name} IS {literal};"
            f" ALTER DATABASE {name} ALLOW_CONNECTIONS false;"
            f" ALTER DATABASE {name} RENAME TO {self._name_of(template)}"
        )
        self._settings[template.key] = settings

    def _with_login(self, template: Template, name: str, access: Access) -> Copy:
        rank = "SUPERUSER" if access is Access.SUPERUSER else ""
        steps = [
            f"CREATE ROLE {name} {rank}",
            _OPEN.format(name),
            f"GRANT CREATE, TEMPORARY ON DATABASE {name} TO PUBLIC",
            f"GRANT CONNECT ON DATABASE {name} TO {name}",
        ]
        if not self._superuser:
            steps.append(f"GRANT {name} TO CURRENT_USER")  # to be able to end its connections
        return self._log_in(template, name, access, *steps)

    def _log_in(self, template: Template, name: str, access: Access, *first: str) -> Copy:
        password = secrets.token_hex(16)
        steps = [*first, f"ALTER ROLE {name} LOGIN PASSWORD '{scram_verifier(password)}'"]
        if self._superuser:
            limit = f"{self._host.options.memory_mb}MB"
            steps.append(f"ALTER ROLE {name} SET temp_file_limit = '{limit}'")
        self._admin.run("; ".join(steps))
        address = replace(self._server.address, user=name, password=password, database=name)
        settings = self._session_settings(template, access)
        details = {
            "options": as_options(settings),
            "custom_options": as_options({n: v for n, v in settings.items() if is_custom(n)}),
            "extensions": () if access is Access.SUPERUSER else self._extensions,
        }
        return Copy(template, name, access, address, details=details)

    def _renew_password(self, copy: Copy) -> None:
        """A task may change its own, and then its next session could not log in."""
        assert copy.address is not None
        verifier = scram_verifier(copy.address.password)
        # The task may hold the role's lock, and then its change is about to be undone.
        alter = f"SET LOCAL lock_timeout = '50ms'; ALTER ROLE {copy.name} PASSWORD '{verifier}'"
        with suppress(EngineUnavailable):
            self._admin.run(alter)

    def _session_settings(self, template: Template, access: Access) -> dict[str, str]:
        settings = _SESSION_SETTINGS | dict.fromkeys(
            ("lc_monetary", "lc_numeric", "lc_time"), self._locale
        )
        if access is Access.READER:
            settings["default_transaction_read_only"] = "on"
        return settings | self._settings.get(template.key, {})

    def _end_connections(self, name: str, by: str = "datname") -> None:
        """And wait for them, since DROP DATABASE would do so in steps of 100 ms."""
        end = f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {by} = '{name}'"
        for pause_s in _GOODBYE_PAUSES_S:
            if not self._admin.run(f"{end} AND backend_type = 'client backend'"):
                return
            time.sleep(pause_s)

    def _drop(self, name: str) -> None:
        try:
            self._end_connections(name)
            self._drop_database(name)
        except BaseException:
            self._leftovers.add(name)
            raise
        try:
            self._admin.run(f"SET LOCAL lock_timeout = '50ms'; DROP ROLE IF EXISTS {name}")
        except EngineUnavailable:  # Another copy has granted it something, and must go first.
            self._leftovers.add(name)

    def _drop_database(self, name: str) -> None:
        drop = f"DROP DATABASE IF EXISTS {name} WITH (FORCE)"
        try:
            self._admin.run(drop)
        except EngineUnavailable:  # An external server may allow prepared transactions.
            prepared = f"SELECT quote_literal(gid) FROM pg_prepared_xacts WHERE database = '{name}'"
            for (gid,) in self._admin.run(prepared):
                role = "" if self._superuser else name
                self._admin.run(f"ROLLBACK PREPARED {gid}", name, role=role)
            self._end_connections(name)
            self._admin.run(drop)
