"""SQL Server, through pyodbc."""

from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING
from urllib.parse import quote_plus

from dialects.base import Copy, Dialect, Engine, Numbering, Session, Storage
from dialects.dsn import Dsn, passed_on
from dialects.host import Host
from dialects.results import Tables
from dialects.sqlserver import clock
from dialects.sqlserver.driver import odbc_driver
from dialects.sqlserver.functions import FUNCTIONS
from dialects.sqlserver.script import SYNTAX, quote, split
from dialects.sqlserver.server import RECIPE
from dialects.sqlserver.writing import SqlServerWriter

if TYPE_CHECKING:
    import sqlalchemy


class SqlServer(Dialect):
    name = "sqlserver"
    title = "SQL Server"
    syntax = SYNTAX
    sqlglot_name = "tsql"
    functions = FUNCTIONS
    ignores_case_of_tables = True
    begin = "BEGIN TRANSACTION"
    create_scratch_table = "CREATE TABLE"
    writer = SqlServerWriter()
    limit_clause = "OFFSET {offset} ROWS FETCH NEXT {count} ROWS ONLY"
    other_cuts = ("TOP",)
    four_byte_floats = frozenset({"real"})
    shortage_codes = frozenset({"701", "802", "1101", "1105", "9002"})
    recipe = RECIPE
    native_suffixes = (".bak",)
    plannable_words = Dialect.plannable_words | {"MERGE", "DECLARE"}
    runs_batches = True
    storage = Storage(
        types={
            "text": "NVARCHAR(MAX)",
            "binary": "VARBINARY(MAX)",
            "timestamp": "DATETIME2(6)",
            "date": "DATE",
        },
        longest_key=450,
        key_bytes="VARBINARY",
        exact_collation="Latin1_General_BIN2",
        holds_nan=False,
        unfit_in_names=r"[\x00\U00010000-\U0010ffff]|\s\Z",
        ignores_name_case=True,
        # An IDENTITY column refuses a number that it is given.
        numbering=Numbering(
            "DEFAULT (NEXT VALUE FOR {sequence})",
            before="CREATE SEQUENCE {sequence} AS BIGINT START WITH {next}",
        ),
        generated="AS CAST({formula} AS {type}) PERSISTED",
        unchecked_key=lambda sql: sql.replace(" ADD ", " WITH NOCHECK ADD ", 1),
    )

    def split(self, script: str) -> list[str]:
        return split(script)

    def quote(self, identifier: str) -> str:
        return quote(identifier)

    def dsn(self, copy: Copy) -> Dsn:
        """The driver takes an ODBC connection string, and no URL."""
        from dialects.sqlserver.link import connection_string

        assert copy.address is not None
        kept = passed_on(copy.address, "driver", "encrypt", "encryption", "trustservercertificate")
        text = connection_string(replace(copy.address, parameters=kept))
        return Dsn(text, f"mssql+pyodbc:///?odbc_connect={quote_plus(text)}")

    def with_clock_at(self, sql: str, now: datetime, tables: Tables = tuple) -> str:
        return clock.pinned(sql, now)

    def sqlalchemy_dialect(self) -> "sqlalchemy.Dialect":
        from sqlalchemy.dialects.mssql.base import MSDialect

        return MSDialect(paramstyle="named")  # type: ignore[no-untyped-call]

    def check_driver(self) -> None:
        odbc_driver()

    def start(self, host: Host) -> Engine:
        from dialects.sqlserver.engine import SqlServerEngine

        return SqlServerEngine(host)

    def connect(self, copy: Copy) -> Session:
        from dialects.sqlserver.session import SqlServerSession

        return SqlServerSession(copy)


DIALECT = SqlServer()
