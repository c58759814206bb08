"""One unprivileged connection to one copy."""

import re
from collections.abc import Mapping
from contextlib import closing

from dialects.base import Copy, Mode, Parameters
from dialects.counting import CountingSession
from dialects.errors import ConnectionLost, SqlError
from dialects.results import NOTHING, Catalog, Fetch, Plan, Result, Table, checksum_rows
from dialects.scanning import first_word
from dialects.sqlserver.catalog import read_catalog
from dialects.sqlserver.link import Link
from dialects.sqlserver.plans import parse_plan
from dialects.sqlserver.script import SYNTAX, code_of, quote
from dialects.sqlserver.values import literal

# Statements need no separator, and `1DELETE` is two words, so these count anywhere in the code.
# A function cannot write, so without them a batch that starts as a query is one.
_MORE_THAN_A_QUERY = re.compile(
    r"""(INSERT|UPDATE|DELETE|MERGE|INTO|CREATE|ALTER|DROP|EXEC|EXECUTE|TRUNCATE|GRANT|DENY|REVOKE
    |SET|SETUSER|USE|DBCC|ENABLE|DISABLE|WRITETEXT|UPDATETEXT|RECEIVE|SEND|BEGIN|END\s+CONVERSATION
    |MOVE|ADD|BACKUP|RESTORE|COMMIT|ROLLBACK|OPENROWSET|OPENQUERY|NEXT\s+VALUE)(?![A-Za-z_])""",
    re.I | re.X,
)
_LOCK_WAIT_MS = 2000


class SqlServerSession(CountingSession[Link]):
    def __init__(self, copy: Copy) -> None:
        super().__init__(copy, Link)

    def run(
        self, sql: str, fetch: Fetch, mode: Mode, parameters: Parameters | None = None
    ) -> Result:
        sql = _bound(sql, parameters) if parameters else sql
        reads = first_word(sql, SYNTAX) in ("SELECT", "WITH")
        reads = reads and not _MORE_THAN_A_QUERY.search(code_of(sql))
        self._changes += not reads
        if mode is not Mode.STATEMENT and not reads:
            self._link.run("IF @@TRANCOUNT = 0 BEGIN TRANSACTION")
        # Stopping a batch would skip the rest of it.
        fetch = fetch if reads and ";" not in sql.rstrip("; \n") else fetch._replace(finish=True)
        try:
            result = self._link.run(sql, fetch, first_result=mode is not Mode.STATEMENT)
        except SqlError:
            if mode is Mode.ITEM:
                self.end_transaction(commit=False)
            raise
        if mode is Mode.ITEM and not reads:
            self.end_transaction(commit=True)
        return result

    def plan(self, sql: str, *, analyze: bool = False, default_settings: bool = False) -> Plan:
        if not default_settings and self._changes and self.in_transaction():
            # Another connection would wait for this transaction's locks on the schema.
            try:
                plan = _estimate(self._link, sql)
            finally:
                self._stop_planning()
        else:
            with closing(Link(self._address)) as link:
                earlier, self._other = self._other, link
                try:
                    link.run(f"SET LOCK_TIMEOUT {_LOCK_WAIT_MS}")
                    plan = _estimate(link, sql)
                finally:
                    self._other = earlier
        if analyze:
            self.run(sql, NOTHING, Mode.STATEMENT)
        return plan

    def end_transaction(self, *, commit: bool) -> None:
        self._link.run("WHILE @@TRANCOUNT > 0 COMMIT" if commit else "IF @@TRANCOUNT > 0 ROLLBACK")

    def in_transaction(self) -> bool:
        return bool(self._link.rows("SELECT @@TRANCOUNT")[0][0])

    def catalog(self) -> Catalog:
        return read_catalog(self._inspecting())

    def read_table(self, table: Table, fetch: Fetch) -> Result:
        return self._inspecting().run(_select(table), fetch)

    def checksum(self, table: Table) -> str:
        return checksum_rows(self._inspecting().stream(_select(table)))

    def _stop_planning(self) -> None:
        try:
            self._link.run("SET SHOWPLAN_XML OFF")
        except SqlError as error:
            self._link.close()  # It would go on answering with plans, and running nothing.
            raise ConnectionLost(error.message) from None


def _estimate(link: Link, sql: str) -> Plan:
    link.run("SET SHOWPLAN_XML ON")
    # Some servers accept the setting, and run what follows all the same.
    proof = link.rows("SELECT 1")
    if not (proof and "ShowPlanXML" in str(proof[0][0])):
        raise SqlError("other", "this server does not give estimated plans")
    return parse_plan([str(row[0]) for row in link.rows(sql)])


def _select(table: Table) -> str:
    return (
        f"SELECT {', '.join(quote(column.name) for column in table.columns)} FROM {table.reference}"
    )


def _bound(sql: str, parameters: Parameters) -> str:
    """On this side, and in pymssql's style."""
    try:
        if isinstance(parameters, Mapping):
            return sql % {name: literal(value) for name, value in parameters.items()}
        return sql.replace("%d", "%s") % tuple(map(literal, parameters))
    except (TypeError, ValueError, KeyError) as error:
        raise SqlError("syntax", f"the parameters do not fit the statement: {error}") from None
