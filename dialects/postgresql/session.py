"""One unprivileged connection to one copy."""

import re
from collections.abc import Hashable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from functools import partial

from dialects.base import Access, Copy, Mode, Parameters, Session
from dialects.errors import ConnectionLost, NeedsPrivateCopy, SqlError
from dialects.postgresql import clock
from dialects.postgresql.catalog import read_catalog
from dialects.postgresql.errors import NeedsSimpleProtocol
from dialects.postgresql.guards import through_installer
from dialects.postgresql.names import CopyName
from dialects.postgresql.ownership import ADOPT
from dialects.postgresql.plans import parse_plan
from dialects.postgresql.roles import refusal_of_others_roles
from dialects.postgresql.script import COMMAND_WORDS, READ_WORDS, SYNTAX
from dialects.postgresql.undoing import Inspect, Write
from dialects.postgresql.wire import Reply, Wire
from dialects.results import (
    EVERYTHING,
    NOTHING,
    Catalog,
    Column,
    Fetch,
    Plan,
    Result,
    RowChanges,
    Table,
)
from dialects.scanning import first_word
from dialects.values import Row

_REFUSED_A_READER = ("25006", "42501")  # read-only transaction; no privilege
_OUT_OF_MEMORY = "53200"
_GIVES_NO_VALUES = COMMAND_WORDS - READ_WORDS - {
    "INSERT", "UPDATE", "DELETE", "MERGE", "FETCH", "EXECUTE", "CALL"
}  # fmt: skip
_MAY_WRITE = re.compile(r"\b(?:insert|update|delete|merge|call|execute)\b", re.I)
_FLOATS = frozenset({"float4", "float8", "float4[]", "float8[]"})
_UNREPORTED = """SELECT pg_catalog.current_setting('extra_float_digits'),
    pg_catalog.current_setting('bytea_output')"""
_ROW_TYPES = "SELECT 1 FROM pg_type WHERE typtype = 'c' AND ARRAY[oid, typarray] && '{{{}}}'"
# An earlier session may have made its login read-only.
_ADOPT = f"BEGIN READ WRITE; {ADOPT}; COMMIT"
_READ_TAGS = (b"SELECT", b"EXPLAIN")
_READS_FUNCTION_RIGHTS = re.compile("proacl", re.I)
# What these change shows neither in a transaction id nor in pg_settings.
_QUIET_CHANGE = re.compile(
    "set_config|nextval|setval|setseed|advisory|_to_xml|ts_stat|ts_rewrite|u&", re.I
)
# Without these, and without routines of the database's own, a read that fails leaves no dead rows.
_WRITING_READ = re.compile(r"\b(insert|update|delete|merge|into)\b|lo_", re.I)
_HAS_ROUTINES = "EXISTS (SELECT FROM pg_catalog.pg_proc WHERE oid >= 16384 AND prokind <> 'p')"
_SETTINGS = f"""SELECT {_HAS_ROUTINES}, current_user::text,
    pg_catalog.array_agg(name || setting)::text,
    (SELECT pg_catalog.sum(last_value) FROM pg_catalog.pg_sequences)
    FROM pg_catalog.pg_settings WHERE source = 'session' AND name !~ '^transaction_'"""
_OWN_NAMES = "RESET ROLE; SET LOCAL search_path = pg_catalog, pg_temp; SET LOCAL row_security = off"


class PostgreSQLSession(Session):
    _write: Write

    def __init__(self, copy: Copy) -> None:
        assert copy.address is not None
        self._reader = copy.access is Access.READER
        self._is_superuser = copy.access is Access.SUPERUSER
        self._extensions: tuple[str, ...] = copy.details.get("extensions", ())
        self._name = CopyName(copy.name)
        self._connect = partial(Wire, copy.address, copy.details["options"], self._name)
        self._wire = self._connect()
        if copy.details.get("adopts") and (fault := self._wire.send(_ADOPT).error):
            self._wire.close()
            raise ConnectionLost(f"cannot take over the copy: {fault}")
        self._used = False
        self._usual_styles = self._styles()
        self._changes = self._failed_reads = 0
        self._settings: Row | None = None
        """As they were last read, if nothing has run since."""
        self._clean = True
        self._owes_rollback = False
        self._reads_real_clock = False
        """A reader cannot pin the views and functions that it shares with other tasks."""
        if copy.now:
            self._pin_definitions(copy.now)

    def _pin_definitions(self, now: datetime) -> None:
        try:
            statements = clock.redefinitions(
                lambda sql: self._inspect(sql).rows, now, for_reads=self._reader
            )
            self._reads_real_clock = self._reader and bool(statements)
            if statements and not self._reader:
                prelude = "BEGIN READ WRITE; SET LOCAL check_function_bodies = off"
                self._wire.send(";\n".join([prelude, *statements, "COMMIT"])).checked()
        except SqlError as error:
            self._wire.close()
            raise ConnectionLost(f"cannot pin the copy's clock: {error}") from None

    def run(
        self, sql: str, fetch: Fetch, mode: Mode, parameters: Parameters | None = None
    ) -> Result:
        if parameters:
            sql = self._wire.with_parameters(sql, parameters)
        word = first_word(sql, SYNTAX)
        reads, is_prose = word in READ_WORDS, word not in COMMAND_WORDS
        if is_prose and (fault := self._syntax_error(sql, mode)):
            raise fault
        if self._reader:
            if not reads or _READS_FUNCTION_RIGHTS.search(sql):
                raise NeedsPrivateCopy
            result = self._run_on_reader(sql, fetch, mode)
        else:
            with self._freeing_the_lock_table(), self._printing_in_full(sql, word):
                result = self._run_on_own_copy(sql, fetch, mode, reads=reads)
        return self._with_type_names(result) if mode is Mode.STATEMENT else result

    def _syntax_error(self, sql: str, mode: Mode) -> SqlError | None:
        """Runs nothing. None inside a transaction, which any other fault would end too."""
        wire = self._wire
        self._send_owed_rollback()
        fault = None if wire.in_transaction else wire.syntax_error(sql)
        if fault and mode is Mode.CURSOR:  # which leaves a failed transaction
            self._settings = None
            wire.send("BEGIN")
            wire.syntax_error(sql)
        return fault

    def _run_on_reader(self, sql: str, fetch: Fetch, mode: Mode) -> Result:
        if self._reads_real_clock:
            raise NeedsPrivateCopy
        before = []
        in_transaction = self._wire.in_transaction and not self._owes_rollback
        if self._owes_rollback:
            before.append(b"ROLLBACK")
        if mode is Mode.CURSOR and not in_transaction:
            before.append(b"BEGIN")
        self._owes_rollback = self._clean = False
        reply = self._wire.send_watched(sql, fetch, before)
        stopped = reply.error or reply.result.truncated
        self._clean = not reply.wrote and bool(stopped or reply.tag.startswith(_READ_TAGS))
        cut_short = reply.result.truncated and self._wire.in_failed_transaction
        if mode is Mode.ITEM or cut_short:
            self.end_transaction(commit=False)
        refused = reply.error and (
            reply.error.code in _REFUSED_A_READER or isinstance(reply.error, NeedsSimpleProtocol)
        )
        if refused or not self._clean:
            raise NeedsPrivateCopy
        return reply.checked()

    @contextmanager
    def _freeing_the_lock_table(self) -> Iterator[None]:
        """It is the whole server's, and advisory locks outlast the statement that filled it."""
        try:
            yield
        except SqlError as error:
            if error.code == _OUT_OF_MEMORY and "shared memory" in error.message:
                wire, failed = self._wire, self._wire.in_failed_transaction
                wire.send("ROLLBACK; SELECT pg_catalog.pg_advisory_unlock_all()")
                if failed:
                    wire.send("BEGIN; SELECT 1 / 0")
            raise

    @contextmanager
    def _printing_in_full(self, sql: str, word: str) -> Iterator[None]:
        """Lifts, for one statement, any setting under which its result would lose something."""
        wire = self._wire
        gives_values = word not in _GIVES_NO_VALUES and not wire.in_failed_transaction
        gives_values &= word != "SHOW"  # Our query would take a snapshot, before SET TRANSACTION.
        lifted = self._settings_to_lift(sql) if self._used and gives_values else {}
        self._used = True
        verb = "SET LOCAL" if wire.in_transaction else "SET"
        for name, (value, _) in lifted.items():
            wire.send(f"{verb} {name} = '{value}'")
        try:
            yield
        finally:
            if verb == "SET" or wire.in_transaction:
                for name, (_, value) in lifted.items():
                    wire.send(f"{verb} {name} = '{value}'")

    def _settings_to_lift(self, sql: str) -> dict[str, tuple[str, str]]:
        """Each with its value for the statement, and the one that it has."""
        wire = self._wire
        [(digits, bytea)] = wire.send(_UNREPORTED, EVERYTHING).checked().rows
        encoding = (wire.reported("client_encoding") or b"").decode()
        (dates, intervals), (usual_dates, usual_intervals) = self._styles(), self._usual_styles
        # The second half of DateStyle says how dates are read, and so it stays.
        usual_dates = f"{usual_dates.partition(',')[0]},{dates.partition(',')[2]}"
        wanted = {
            "client_encoding": ("UTF8", encoding),
            "extra_float_digits": (str(max(int(digits), 1)), digits),
            "DateStyle": (usual_dates, dates),
            "IntervalStyle": (usual_intervals, intervals),
            "bytea_output": ("hex", bytea),
        }
        wanted = {name: pair for name, pair in wanted.items() if pair[0] != pair[1]}
        if not wanted or (types := wire.result_types(sql)) == []:
            return {}
        # A row's text does not say what is a date. But styles also decide what a write stores.
        if types and not _MAY_WRITE.search(sql) and self._has_whole_rows(types):
            return wanted
        has_floats = types is None or not _FLOATS.isdisjoint(types)
        names = ("client_encoding", *["extra_float_digits"] * has_floats)
        return {name: wanted[name] for name in names if name in wanted}

    def _styles(self) -> list[str]:
        return [(self._wire.reported(n) or b"").decode() for n in ("DateStyle", "IntervalStyle")]

    def _has_whole_rows(self, types: list[str]) -> bool:
        if any(name.startswith("record") for name in types):
            return True
        unnamed = ", ".join(filter(str.isdigit, types))
        return bool(unnamed and self._inspect(_ROW_TYPES.format(unnamed)).rows)

    def _run_on_own_copy(self, sql: str, fetch: Fetch, mode: Mode, *, reads: bool) -> Result:
        wire, self._settings = self._wire, None
        if reads and mode is not Mode.CURSOR and not wire.in_transaction:
            reply = wire.send_watched(sql, fetch)
            if not isinstance(reply.error, NeedsSimpleProtocol):
                # One that was stopped was never asked whether it wrote.
                stopped = bool(reply.error or reply.result.truncated)
                may_have_written = reply.wrote or (stopped and _WRITING_READ.search(sql))
                self._changes += bool(may_have_written or _QUIET_CHANGE.search(sql))
                self._failed_reads += stopped
                return reply.checked()
        self._changes += 1
        if mode is not Mode.STATEMENT and not wire.in_transaction:
            wire.send("BEGIN").checked()
        if self._extensions:
            sql = through_installer(sql, self._extensions)
        refusal = None if reads else refusal_of_others_roles(sql)
        if not (refusal and (reply := wire.send(refusal)).error):
            # Stopping a statement would undo it, and the transaction around it.
            reply = wire.send(sql, fetch._replace(finish=True) if not reads else fetch)
        if mode is Mode.ITEM:
            self.end_transaction(commit=not reply.error)
        return reply.checked()

    def _with_type_names(self, result: Result) -> Result:
        unnamed = {column.type for column in result.columns or () if column.type.isdigit()}
        if unnamed:
            with suppress(SqlError):
                sql = f"SELECT oid::text, typname FROM pg_type WHERE oid IN ({', '.join(unnamed)})"
                names = {row[0]: row[1] for row in self._inspect(sql).rows}
                columns = result.columns or ()
                result.columns = tuple(Column(name, names.get(oid, oid)) for name, oid in columns)
        return result

    def plan(self, sql: str, *, analyze: bool = False, default_settings: bool = False) -> Plan:
        explain = f"EXPLAIN (FORMAT JSON, ANALYZE {analyze}) {sql}"
        if self._reader:
            if first_word(sql, SYNTAX) not in READ_WORDS:
                raise NeedsPrivateCopy
            result = self._run_on_reader(explain, EVERYTHING, Mode.STATEMENT)
        elif analyze:
            self._changes += 1
            result = self._wire.send_watched(explain, EVERYTHING).checked()
        else:
            prelude = self._default_settings() if default_settings else ""
            result = self._undone(prelude, explain, EVERYTHING, one_statement=True).checked()
        return parse_plan(result.rows[0][0].text)

    def _default_settings(self) -> str:
        """Resets every setting but the one that says what names mean."""
        [(path,)] = self._wire.send("SHOW search_path", EVERYTHING).checked().rows
        restore = "SELECT pg_catalog.set_config('search_path', %s, true)"
        return f"RESET ALL; {self._wire.with_parameters(restore, (path,))}"

    def end_transaction(self, *, commit: bool) -> None:
        if not self._wire.in_transaction:
            return
        if self._reader:  # It has nothing to commit, so this can ride with its next statement.
            self._owes_rollback = True
        else:
            self._changes += 1
            self._wire.send("COMMIT" if commit else "ROLLBACK").checked()

    def in_transaction(self) -> bool:
        return self._wire.in_transaction

    def change_token(self) -> Hashable:
        if self._settings is None:
            try:
                [self._settings] = self._undone("", _SETTINGS, EVERYTHING).checked().rows
            except SqlError:
                return object()
        has_routines = self._settings[0]
        return self._changes, self._failed_reads if has_routines else 0, self._settings

    def would_succeed(self, statements: Sequence[str]) -> bool:
        """A DROP that is rolled back leaves nothing, unlike a write's dead rows."""
        only_drops = all(first_word(sql, SYNTAX) == "DROP" for sql in statements)
        if self._reader or self._wire.in_transaction or not only_drops:
            return False
        return not self._undone("", "\n;".join(statements), NOTHING).error

    def catalog(self) -> Catalog:
        return read_catalog(lambda sql: self._inspect(sql).rows, is_superuser=self._is_superuser)

    def begin_write(self) -> None:
        self._wire.send("BEGIN").checked()
        self._write = Write(self._inspect, self._committed)

    @contextmanager
    def _committed(self) -> Iterator[Inspect]:
        with closing(self._connect()) as wire:
            wire.send(f"BEGIN; {_OWN_NAMES}; SET LOCAL lock_timeout = '1ms'").checked()
            yield lambda sql, fetch: wire.send(sql, fetch).checked()

    def changed_rows(self, tables: Sequence[Table], fetch: Fetch) -> RowChanges | None:
        self._wire.send("SET CONSTRAINTS ALL IMMEDIATE").checked()
        return self._write.changes(tables, fetch, lambda: self.end_transaction(commit=False))

    def undo_write(self) -> bool:
        self.end_transaction(commit=False)
        return self._write.left_no_trace()

    def read_table(self, table: Table, fetch: Fetch) -> Result:
        return self._inspect(f"SELECT * FROM {table.reference}", fetch, table)

    def checksum(self, table: Table) -> str:
        rows = f"SELECT ROW(t.*)::text AS whole FROM {table.reference} t OFFSET 0"
        digest = f"hashtextextended({self._name.hidden_by_sql('whole')}, 0)"
        sql = f"SELECT count(*), sum({digest}) FROM ({rows}) printed"
        [(count, total)] = self._inspect(sql, table=table).rows
        return f"{count}:{total}"

    def _inspect(self, sql: str, fetch: Fetch = EVERYTHING, table: Table | None = None) -> Result:
        """Run a query of our own, out of reach of the settings that a task has left."""
        prelude = f"RESET ALL; {_OWN_NAMES}"
        reply = self._undone(prelude, sql, fetch)
        if table and reply.error and reply.error.code in _REFUSED_A_READER:
            if self._reader:
                raise NeedsPrivateCopy
            name = table.reference.removeprefix("ONLY ")
            prelude += f"; ALTER TABLE {name} DISABLE ROW LEVEL SECURITY"
            reply = self._undone(f"{prelude}; GRANT SELECT ON {name} TO CURRENT_USER", sql, fetch)
        return reply.checked()

    def _undone(
        self, prelude: str, sql: str, fetch: Fetch, *, one_statement: bool = False
    ) -> Reply:
        wire = self._wire
        self._send_owed_rollback()
        nested = wire.in_transaction
        if wire.in_failed_transaction:
            raise SqlError("other", "current transaction is aborted", "25P02")
        reply = wire.send(f"{'SAVEPOINT sqlsandbox' if nested else 'BEGIN'}; {prelude}")
        if not reply.error:
            reply = wire.send_watched(sql, fetch) if one_statement else wire.send(sql, fetch)
        wire.send("ROLLBACK TO sqlsandbox; RELEASE sqlsandbox" if nested else "ROLLBACK")
        return reply

    def _send_owed_rollback(self) -> None:
        if self._owes_rollback:
            self._owes_rollback = False
            self._wire.send("ROLLBACK")

    def reusable(self) -> bool:
        return self._reader and self._clean

    def cancel(self) -> None:
        self._wire.cancel()

    def abandon(self) -> None:
        self._wire.abandon()

    def close(self) -> None:
        self._wire.close()
