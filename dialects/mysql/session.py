"""One unprivileged connection to one copy."""

import re
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path

from dialects.base import Access, Copy, Mode, Parameters, Session
from dialects.errors import NeedsPrivateCopy, SqlError
from dialects.mysql import clock
from dialects.mysql.blueprint import load_blueprint, words_in
from dialects.mysql.catalog import literal_of, read_catalog, table_names, with_counters
from dialects.mysql.errors import DENIED
from dialects.mysql.floats import with_whole_floats
from dialects.mysql.link import Link
from dialects.mysql.plans import parse_plan
from dialects.mysql.private_names import prepared_text, with_private_locks, with_private_xids
from dialects.mysql.script import COMMAND_WORDS, READ_WORDS, SYNTAX, code_of, quote
from dialects.mysql.usage import Reach, Usage, reach_of, statement_kinds
from dialects.results import NOTHING, Catalog, Fetch, Plan, Result, Table
from dialects.scanning import first_word

_READ_ONLY = 1792
_PLAIN_FLOAT = re.compile(r"float(?!\()")
_PARSE_ERROR = "1064"
_REFUSED_A_READER = frozenset(map(str, (*DENIED, _READ_ONLY, 1356)))
# What a SELECT can leave in its session; and, with WITH in front, a write.
_CHANGES = re.compile(r":=|/\*!|\b(into|update|delete|last_insert_id|\w+_locks?)\b", re.I)
_SHOWS_THE_READER = re.compile(
    r"@|\b(information_schema|performance_schema|found_rows|row_count|\w*user\s*\(|current_user)",
    re.I,
)
_NEW_PASSWORD = re.compile(r"\b(password|identified)\b", re.I)
_ROUTINES_WORK = (
    "SHOW SESSION STATUS WHERE variable_name RLIKE '^Com_(insert|update|delete|replace|set_option)'"
)
_COSTING_SETTINGS = (
    "optimizer_switch",
    "max_seeks_for_key",
    "sql_select_limit",
    "join_buffer_size",
)


class MySQLSession(Session):
    def __init__(self, copy: Copy) -> None:
        assert copy.address is not None
        self._address = copy.address
        self._reader = copy.access is Access.READER
        self._shares_server = copy.access is not Access.SUPERUSER
        self._blueprint = load_blueprint(Path(copy.details["blueprint"]))
        self._link = Link(copy.address)
        self._inspector: Link | None = None
        self._usage = Usage()
        self._changes = 0
        self._spoilt = False
        self._autocommit: bool | None = None
        if self._reader:
            self._link.run("SET SESSION transaction_read_only = 1, autocommit = 1")
        if copy.now:
            self._link.run(clock.setting(copy.now))

    def run(
        self, sql: str, fetch: Fetch, mode: Mode, parameters: Parameters | None = None
    ) -> Result:
        if parameters:
            sql = self._link.bound(sql, parameters)
        if self._reader and first_word(sql, SYNTAX) not in COMMAND_WORDS:
            self._refuse_prose(sql)
        word, reads = self._admit(sql)
        if self._reader:
            return self._run_on_reader(sql, fetch)
        link = self._link
        if word in ("SET", "ALTER") and _NEW_PASSWORD.search(sql):  # Afterwards none can log in.
            self._inspector = self._inspector or Link(self._address)
        if self._autocommit != (autocommit := mode is Mode.STATEMENT):
            self._autocommit = autocommit
            link.run(f"SET autocommit = {autocommit:d}")
        fetch = fetch if reads else fetch._replace(finish=True)  # stopping a write would undo it
        try:
            sql = sql if reads else self._with_private_names(sql)
            result = link.run(sql, fetch, first_result=mode is not Mode.STATEMENT)
        except SqlError:
            if mode is Mode.ITEM:
                link.run("ROLLBACK")
                self._keep_utf8()
            raise
        self._keep_utf8()
        if mode is Mode.ITEM and word != "SAVEPOINT":
            link.run("COMMIT")
        return result

    def _with_private_names(self, sql: str) -> str:
        """The link sees to the locks that the text itself names."""
        if span := prepared_text(sql):
            start, end = span
            [(text,)] = self._link.rows(f"SELECT CONVERT({sql[start:end]} USING utf8mb4) LIMIT 1")
            if text and (private := with_private_locks(text)) != text:
                return sql[:start] + self._link.bound(" %s", [private]) + sql[end:]
        return with_private_xids(sql, self._address.user) if self._shares_server else sql

    def _keep_utf8(self) -> None:
        """Text travels in UTF-8, whatever a task sets."""
        untracked = "session_track_system_variables" in self._usage.written_words
        if untracked or self._link.changed_character_set:
            self._link.run("SET character_set_client = utf8mb4, character_set_results = utf8mb4")

    def _admit(self, sql: str) -> tuple[str, bool]:
        """Its first word, and whether it plainly only reads."""
        word = first_word(sql, SYNTAX)
        suspect = _CHANGES.search(sql) or (self._reader and _SHOWS_THE_READER.search(sql))
        code = code_of(sql) if suspect else ""
        reads = word in READ_WORDS and not _CHANGES.search(code)
        if self._reader:
            calls = self._blueprint.callable_names and any(
                words_in(name) <= words_in(sql) for name in self._blueprint.callable_names
            )
            if not reads or calls or _SHOWS_THE_READER.search(code):
                raise NeedsPrivateCopy
            return word, reads
        self._changes += not reads
        self._usage.note(sql, word, self._blueprint, reads=reads)
        return word, reads

    def _refuse_prose(self, sql: str) -> None:
        """Raises the server's syntax error, unless the text is a statement after all."""
        if "/*!" not in sql:
            try:
                self._link.run(sql, Fetch(0, 0))
            except SqlError as error:
                if error.code == _PARSE_ERROR:
                    raise
            self._spoilt = True

    def _run_on_reader(self, sql: str, fetch: Fetch) -> Result:
        try:
            return self._link.run(sql, fetch)
        except SqlError as error:
            if error.code in _REFUSED_A_READER:
                raise NeedsPrivateCopy from None
            raise

    def plan(self, sql: str, *, analyze: bool = False, default_settings: bool = False) -> Plan:
        _, reads = self._admit(sql)
        explain = self._run_on_reader if self._reader else self._link.run
        fetch = Fetch(1, 2**26)
        if default_settings and not self._reader:
            self._link.run("SET " + ", ".join(f"{name} = DEFAULT" for name in _COSTING_SETTINGS))
        plan = parse_plan(explain(f"EXPLAIN FORMAT=JSON {sql}", fetch).rows[0][0])
        if analyze and reads:
            plan.native["analyzed"] = explain(f"EXPLAIN ANALYZE {sql}", fetch).rows[0][0]
        elif analyze:
            self.run(sql, NOTHING, Mode.STATEMENT)
        return plan

    def end_transaction(self, *, commit: bool) -> None:
        if not self._reader:
            self._changes += self._link.in_transaction
            self._link.run("COMMIT" if commit else "ROLLBACK")

    def in_transaction(self) -> bool:
        self._link.run("DO 0")
        return self._link.in_transaction

    def change_token(self) -> Hashable:
        if not (self._blueprint.callable_names or "function" in self._usage.written_words):
            return self._changes
        return self._changes, *self._link.rows(_ROUTINES_WORK)

    def catalog(self) -> Catalog:
        """A reader is not shown triggers or routines, but its copy is as it was built."""
        if self._reader:
            return self._blueprint.catalog
        if not self._usage.changed_schema:
            return with_counters(self._blueprint.catalog, self._inspecting())
        return read_catalog(self._inspecting())

    def changed_tables(self) -> frozenset[str] | None:
        link = self._inspecting()
        new = set(table_names(link)) - {table.name for table in self._blueprint.tables}
        return frozenset(new | self._usage.touched_tables(link, self._blueprint))

    def read_table(self, table: Table, fetch: Fetch) -> Result:
        """A FLOAT is read as a double, since it prints only six digits."""
        narrow = {n for n, column in enumerate(table.columns) if _PLAIN_FLOAT.match(column.type)}
        names = (quote(column.name) for column in table.columns)
        columns = (
            f"{name} + 0e0 AS {name}" if n in narrow else name for n, name in enumerate(names)
        )
        limit = "" if fetch.max_rows >= 2**32 else f" LIMIT {fetch.max_rows + 1}"
        query = f"SELECT {', '.join(columns)} FROM {table.reference}{limit}"
        result = self._inspecting().run(query, fetch)
        return with_whole_floats(result, narrow) if narrow else result

    def checksum(self, table: Table) -> str:
        row = f"CONCAT_WS(',', {', '.join(map(literal_of, table.columns))})"
        digest = f"CAST(CONV(LEFT(SHA2({row}, 256), 16), 16, 10) AS UNSIGNED)"
        [(count, total)] = self._inspecting().rows(
            f"SELECT COUNT(*), SUM({digest}) FROM {table.reference}"
        )
        return f"{count}:{total}"

    def _inspecting(self) -> Link:
        """A second connection, which has none of the task's settings or temporary tables."""
        if self._reader:
            return self._link
        if "lock" in self._usage.written_words:
            with suppress(SqlError):
                self._link.run("UNLOCK TABLES")
        self._inspector = self._inspector or Link(self._address)
        return self._inspector

    def reusable(self) -> bool:
        return self._reader and not self._spoilt

    def usage(self) -> Usage:
        kinds = statement_kinds(self._link)
        self._usage.reach = max(map(reach_of, kinds), default=Reach.ANYTHING)
        return self._usage

    def cancel(self) -> None:
        for link in self._links():
            link.cancel()

    def abandon(self) -> None:
        for link in self._links():
            link.abandon()

    def close(self) -> None:
        for link in self._links():
            link.close()

    def _links(self) -> list[Link]:
        return [self._link, *filter(None, [self._inspector])]
