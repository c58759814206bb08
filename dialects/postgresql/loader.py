"""Loads scripts written for psql, and pg_dump's archives, through an unprivileged login."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from dialects.base import Copy, Dialect, Loader
from dialects.errors import ConnectionLost, LoadError, SqlError, unfinished_transaction
from dialects.host import Tools
from dialects.postgresql import statements as kinds
from dialects.postgresql.archives import script_of
from dialects.postgresql.client import AUTOCOMMIT_OFF, AUTOCOMMIT_ON, Step, steps
from dialects.postgresql.databases import Databases, is_kept, plain
from dialects.postgresql.guards import through_installer
from dialects.postgresql.script import syntax_for
from dialects.postgresql.wire import Wire
from dialects.results import EVERYTHING, Result
from dialects.scripts import Script
from dialects.values import Row, to_json

_MOST_ROLES = 1000
_NO_ROLE = re.compile(r'role "(.+)" does not exist$', re.M)
_POLICY_ROLES = re.compile(r"\sTO\s.*?(?=\sUSING\b|\sWITH\s+CHECK\b|$)", re.I | re.S)
_ROLE_OF_NOBODY = "pg_signal_backend"
# A transaction sees another's new role only when it takes a lock. Failing gives that lock back.
_NOTICE_NEW_ROLES = "SELECT 1 / 0 FROM pg_catalog.pg_ts_parser"
_COPY_LINE = re.compile(r"CONTEXT:  COPY [^\n]*?, line (\d+)")
_COPY_ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"})
_OWN_SCHEMAS = "FROM pg_catalog.pg_namespace n WHERE nspname !~ '^(pg_|information_schema$)'"
_HAS_TABLES = f"""SELECT 1 {_OWN_SCHEMAS}
    AND n.oid IN (SELECT relnamespace FROM pg_catalog.pg_class)"""
_HAS_WRITTEN = "SELECT pg_catalog.txid_current_if_assigned() IS NOT NULL"
_EMPTY_THE_DRAFT = f"""DO $$ DECLARE found name; BEGIN
    FOR found IN SELECT nspname {_OWN_SCHEMAS} LOOP
        EXECUTE format('DROP SCHEMA IF EXISTS %I CASCADE', found);
    END LOOP;
    PERFORM lo_unlink(oid) FROM pg_largeobject_metadata;
    CREATE SCHEMA public; GRANT ALL ON SCHEMA public TO PUBLIC;
END $$"""


class PostgreSQLLoader(Loader):
    """`add_role` is None on a server that is not ours, where a dump's roles are not made."""

    def __init__(
        self,
        draft: Copy,
        tools: Tools | None,
        can_skip_triggers: bool,
        add_role: Callable[[str], None] | None,
    ) -> None:
        assert draft.address is not None
        self._wire = Wire(draft.address, draft.details["options"])
        self._extensions: tuple[str, ...] = draft.details["extensions"]
        self._tools = tools
        self._can_skip_triggers = can_skip_triggers
        self._add_role = add_role
        self.roles: set[str] = set()
        """Those that it has asked for."""
        self._databases = Databases(draft.template.db_id)
        self._file = draft.template.db_id
        self._has_created = False
        self._autocommit = True

    def run_script(self, file: str, lines: Iterable[str]) -> None:
        wire, self._file = self._wire, file
        syntax = syntax_for(lambda: wire.reported("standard_conforming_strings") == b"off")
        for step in steps(Script.of(file, lines), syntax):
            try:
                self._take(step)
            except SqlError as error:
                raise _blamed(step, error) from None
        if wire.in_transaction:
            if self.execute(_HAS_WRITTEN).rows[0][0]:
                raise unfinished_transaction(file)
            self.execute("ROLLBACK")
        self._autocommit = True
        self._renew_session()

    def restore(self, file: str, path: Path) -> None:
        self.run_script(file, Script(file, script_of(file, path, self._tools)))

    def finish(self) -> dict[str, str]:
        """The settings that the source gave its database."""
        self._databases.check(self._file)
        return self._databases.own_settings()

    def execute(self, sql: str) -> Result:
        return self._wire.send(sql, EVERYTHING).checked()

    def insert(self, table: str, columns: Sequence[str], rows: Iterable[Row]) -> None:
        lines = ("\t".join(map(_copy_text, row)) + "\n" for row in rows)
        copy = f"COPY {table} ({', '.join(columns)}) FROM STDIN"
        self._wire.send(copy, copy_data=lines).checked()

    def abandon(self) -> None:
        self._wire.abandon()

    def close(self) -> None:
        self._wire.close()

    def _take(self, step: Step) -> None:
        sql, databases = step.text, self._databases
        if "\0" in sql:
            raise SqlError("syntax", "the statement holds a NUL character")
        if step.data is None:
            self._connect(sql)
            step.script.encoding = None
        elif sql in (AUTOCOMMIT_ON, AUTOCOMMIT_OFF):
            self._autocommit = sql == AUTOCOMMIT_ON
        elif kinds.ROWS.match(sql) and not databases.elsewhere:
            self._begin_before(sql)
            self._wire.send(sql, copy_data=step.data).checked()
        elif kinds.ON_A_DATABASE.match(sql):
            self._on_database(sql)
        elif (found := kinds.NEW_ROLE.match(sql)) and len(self.roles) < _MOST_ROLES // 2:
            self._make_role(plain(found[1]))  # The other half is kept for those that grants name.
        elif databases.elsewhere:
            if kinds.TABLE.match(sql):
                databases.pass_over_table()
            for _ in step.data if kinds.HAS_DATA.match(sql) else ():
                pass
        elif kinds.ENCODING.match(sql):
            self._declare_encoding(step.script, sql)
        elif adapted := self._adapted(sql):
            self._has_created |= sql[:6].upper() == "CREATE"
            self._begin_before(sql)
            self._send(adapted)

    def _on_database(self, sql: str) -> None:
        if found := kinds.NEW_DATABASE.match(sql):
            self._databases.created.add(plain(found[1]))
        elif found := kinds.DATABASE_SETTING.match(sql):
            self._note_setting(plain(found[1]), found[2] or found[4], found[3])
        elif (found := kinds.DROPPED_DATABASE.match(sql)) and self._databases.drop(plain(found[1])):
            self.execute(_EMPTY_THE_DRAFT)

    def _begin_before(self, sql: str) -> None:
        if not (self._autocommit or self._wire.in_transaction or kinds.NEEDS_NO_BEGIN.match(sql)):
            self.execute("BEGIN")

    def _adapted(self, sql: str) -> str | None:
        """What needs a superuser, as this login can do it, if at all."""
        if kinds.ALTER_TABLE.match(sql):
            sql = kinds.OWNER_AMONG_CHANGES.sub(lambda found: "" if found[1] else found[0], sql)
        if kinds.FOR_THE_SERVER.match(sql) or kinds.HIDES_ROWS.match(sql):
            return None
        if found := kinds.REPLICATION_ROLE.match(sql):
            self._skip_triggers(found[1].lower() == "replica")
            return None
        if found := kinds.ALL_TRIGGERS.match(sql):
            self._skip_triggers(found[2].upper() == "DISABLE")
            return f"{found[1]} USER"
        if found := kinds.SCHEMA_WITH_OWNER.match(sql):
            return found[1] + (found[2] or found[3])
        return through_installer(sql, self._extensions) if self._extensions else sql

    def _send(self, sql: str) -> None:
        may_fail = kinds.MAY_FAIL if self.stops_on_error else kinds.MAY_FAIL_IN_A_DUMP
        harmless = [code for kind, codes in may_fail if kind.match(sql) for code in codes]
        is_policy = kinds.POLICY.match(sql)
        if not (harmless or is_policy):
            self._wire.send(sql).checked()
            return
        while error := self._attempt(sql):
            role = _NO_ROLE.match(error.message)
            if role and self._add_role and role[1] not in self.roles:
                if len(self.roles) == _MOST_ROLES:
                    raise SqlError("limit", f"it names over {_MOST_ROLES} roles; dump it with -x")
                self._make_role(role[1])
            elif role and is_policy and _ROLE_OF_NOBODY not in sql:
                sql = _POLICY_ROLES.sub(f" TO {_ROLE_OF_NOBODY}", sql, 1)
            elif error.code in harmless:
                return
            else:
                raise error

    def _make_role(self, name: str) -> None:
        if self._add_role:
            self.roles.add(name)
            self._add_role(name)
            self._attempt(_NOTICE_NEW_ROLES)

    def _attempt(self, sql: str) -> SqlError | None:
        """A failure leaves the script's transaction usable."""
        if not self._wire.in_transaction:
            return self._wire.send(sql).error
        self.execute("SAVEPOINT sqlsandbox")
        error = self._wire.send(sql).error
        self.execute(("ROLLBACK TO sqlsandbox; " if error else "") + "RELEASE sqlsandbox")
        return error

    def _connect(self, name: str) -> None:
        if self._wire.in_transaction:
            self.execute("ROLLBACK")
        has_tables = bool(self.execute(_HAS_TABLES).rows)
        if self._databases.connect(name, has_tables=has_tables) and self._has_created:
            self.execute(_EMPTY_THE_DRAFT)
            self._has_created = False
        self._renew_session()

    def _renew_session(self) -> None:
        self.execute("RESET ALL; RESET ROLE; DISCARD TEMP")
        self._skip_triggers(False)
        for name, value in self._databases.own_settings().items():
            self._set(name, value)

    def _note_setting(self, database: str, name: str, value: str | None) -> None:
        """It holds from the next connection on. The server says what the value means."""
        name, settings = re.sub(r'[\s"]', "", name).lower(), self._databases.settings[database]
        if value is None:
            for each in list(settings) if name == "all" else [name]:
                settings.pop(each, None)
        elif is_kept(name):
            quoted = ".".join(f'"{part}"' for part in name.split("."))
            [(before,)] = self.execute(f"SELECT pg_catalog.current_setting('{name}', true)").rows
            if error := self._attempt(f"SET {quoted} TO {value}"):
                if name in ("timezone", "datestyle", "search_path"):
                    raise error
                return  # It is a module's or a locale's that this server lacks.
            [(shown,)] = self.execute(f"SELECT pg_catalog.current_setting('{name}')").rows
            # Dates are always printed as ISO. What counts is the order in which they are read.
            settings[name] = f"ISO,{shown[-3:]}" if name == "datestyle" else shown
            self._set(name, before or "")

    def _set(self, name: str, value: str) -> None:
        change = "SELECT pg_catalog.set_config(%s, %s, false)"
        self.execute(self._wire.with_parameters(change, (name, value)))

    def _declare_encoding(self, script: Script, sql: str) -> None:
        try:
            self.execute(sql)
        except ConnectionLost as error:
            raise SqlError("other", f"{error}; dump it again with --encoding=UTF8") from None
        unknown = self._wire.reported("client_encoding") == b"SQL_ASCII"
        if unknown or script.is_decoded:
            self.execute("SET client_encoding = 'UTF8'")
        script.encoding = None if unknown else self._wire.encoding

    def _skip_triggers(self, skip: bool) -> None:
        if self._can_skip_triggers:
            with suppress(SqlError):  # the script's next statement reports a failed transaction
                self.execute(f"SELECT pg_catalog.sqlsandbox_skip_triggers({skip})")


def _blamed(step: Step, error: SqlError) -> LoadError:
    cause = " ".join(error.message.split()).removesuffix(".")
    if in_data := _COPY_LINE.search(error.message):
        return LoadError(step.data_start[0], step.data_start[1] + int(in_data[1]), cause)
    if error.code in ("42501", "58P01", "0A000") and "extension" in cause:
        cause += "; if the server has it, allow it in SQLSANDBOX_POSTGRESQL_EXTENSIONS"
    elif error.code == "42501":
        cause += "; a dump loads without a superuser's privileges, so remove the statement"
    elif error.code == "42704" and cause.startswith("collation"):
        cause += "; replace it with one that pg_collation lists, or remove it"
    elif error.code == "42601" and cause.endswith('":"'):
        cause += "; psql's variables are not supported, so write the value"
    return LoadError(step.script.file, step.line, cause)


def _copy_text(cell: Any) -> str:
    if cell is None:
        return "\\N"
    if isinstance(cell, bytes):
        return "\\\\x" + cell.hex()
    if isinstance(cell, int | float):
        return str(cell)
    value = cell if isinstance(cell, str) else to_json(cell, Dialect.float_names)
    return (value if isinstance(value, str) else json.dumps(value)).translate(_COPY_ESCAPES)
