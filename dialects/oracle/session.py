"""One unprivileged connection to one copy."""

import re
import secrets

from dialects.base import Copy, Mode, Parameters
from dialects.counting import CountingSession
from dialects.errors import SqlError
from dialects.oracle.catalog import read_catalog
from dialects.oracle.link import Link
from dialects.oracle.plans import COLUMNS, parse_plan
from dialects.oracle.script import SYNTAX
from dialects.results import NOTHING, Catalog, Fetch, Plan, Result, Table, checksum_rows
from dialects.scanning import first_word

# The only ways in which a query can change anything: a sequence, or PL/SQL of some kind.
REACHES_FURTHER = re.compile(
    r"NEXTVAL|FUNCTION|PROCEDURE|PACKAGE|DBMS_|UTL_|SYS\W*\.|XML|URITYPE|FOR\W+UPDATE|\bTYPE\s+BODY",
    re.I,
)
_BEGINS = re.compile(r"\s*(SET\s+TRANSACTION|SAVEPOINT)\b", re.I)
_ENDS = re.compile(
    r"\s*(COMMIT|ROLLBACK(?!\s+(WORK\s+)?TO\b)|CREATE|DROP|TRUNCATE|ALTER(?!\s+SESSION))\b", re.I
)


class OracleSession(CountingSession[Link]):
    def __init__(self, copy: Copy) -> None:
        super().__init__(copy, Link)
        self._queries_can_write: bool = copy.details["queries_can_write"]
        self._in_transaction = False

    def run(
        self, sql: str, fetch: Fetch, mode: Mode, parameters: Parameters | None = None
    ) -> Result:
        reaches_further = REACHES_FURTHER.search(sql)
        reads = first_word(sql, SYNTAX) in ("SELECT", "WITH")
        reads = reads and not (reaches_further or self._queries_can_write)
        self._changes += not reads
        self._queries_can_write |= bool(reaches_further) and first_word(sql, SYNTAX) == "CREATE"
        try:
            result = self._link.run(sql, fetch, parameters)
        except SqlError:
            if mode is Mode.ITEM:
                self.end_transaction(commit=False)
            raise
        # Oracle has no BEGIN: a script asks for a transaction with SET TRANSACTION or SAVEPOINT.
        if _BEGINS.match(sql) or (mode is Mode.CURSOR and not reads):
            self._in_transaction = True
        elif _ENDS.match(sql):
            self._in_transaction = False
        if not reads and (mode is Mode.ITEM or not self._in_transaction):
            self.end_transaction(commit=True)
        return result

    def plan(self, sql: str, *, analyze: bool = False, default_settings: bool = False) -> Plan:
        """EXPLAIN PLAN runs nothing. A task's own PLAN_TABLE could lie, so we name SYS's."""
        link, name = self._inspecting() if default_settings else self._link, secrets.token_hex(8)
        link.run(f"EXPLAIN PLAN SET STATEMENT_ID = '{name}' INTO SYS.PLAN_TABLE$ FOR {sql}")
        steps = f"SELECT {', '.join(COLUMNS)} FROM SYS.PLAN_TABLE$ WHERE statement_id = '{name}'"
        plan = parse_plan(link.rows(f"{steps} ORDER BY id"))
        if not (self._in_transaction and link is self._link):
            link.end_transaction(commit=False)
        if analyze:
            self.run(sql, NOTHING, Mode.STATEMENT)
        return plan

    def end_transaction(self, *, commit: bool) -> None:
        self._in_transaction = False
        self._link.end_transaction(commit=commit)

    def in_transaction(self) -> bool:
        return self._in_transaction

    def catalog(self) -> Catalog:
        return read_catalog(self._inspecting())

    def read_table(self, table: Table, fetch: Fetch) -> Result:
        return self._inspecting().run(f"SELECT * FROM {table.reference}", fetch)

    def checksum(self, table: Table) -> str:
        return checksum_rows(self._inspecting().stream(f"SELECT * FROM {table.reference}"))
