"""PostgreSQL 13 and later, through psycopg 3."""

from datetime import datetime
from typing import TYPE_CHECKING

from dialects.base import Ask, Copy, Dialect, Engine, Session, Storage
from dialects.dsn import ClientCommand, Dsn
from dialects.errors import EngineUnavailable
from dialects.host import Host
from dialects.installing import pip_command
from dialects.postgresql import clock
from dialects.postgresql.client import INCLUDE
from dialects.postgresql.dsn import client_command, dsn_of
from dialects.postgresql.functions import FUNCTIONS
from dialects.postgresql.psycopg2_values import psycopg2_rows
from dialects.postgresql.resuming import names_the_login, session_state
from dialects.postgresql.script import COMMAND_WORDS, READ_WORDS, SYNTAX, split
from dialects.postgresql.server import RECIPE
from dialects.postgresql.writing import PostgreSQLWriter
from dialects.results import Result, Tables
from dialects.values import Row

if TYPE_CHECKING:
    import sqlalchemy


class PostgreSQL(Dialect):
    name = "postgresql"
    title = "PostgreSQL"
    client = "psql"
    syntax = SYNTAX
    sqlglot_name = "postgres"
    rolls_back_writes = True
    functions = FUNCTIONS
    writer = PostgreSQLWriter()
    instances_a_search = 500
    four_byte_floats = frozenset({"float4", "float4[]"})
    recipe = RECIPE
    native_suffixes = (".dump", ".pgdump", ".backup")
    storage = Storage(
        fold_name=str.lower,
        longest_name=63,
        names_in_bytes=True,
        reserved_columns=("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"),
        catalog_names="SELECT relname::text FROM pg_catalog.pg_class"
        " WHERE relnamespace = 'pg_catalog'::regnamespace",
        unchecked_key=lambda sql: f"{sql} NOT VALID",
    )
    runs_batches = True
    copies_a_worker = 16
    shortage_codes = frozenset({"53000", "53100", "53200"})
    include_command = INCLUDE
    read_words = READ_WORDS
    command_words = COMMAND_WORDS
    plannable_words = READ_WORDS | {"INSERT", "UPDATE", "DELETE", "MERGE", "EXECUTE"}

    def split(self, script: str) -> list[str]:
        return split(script)

    def benchmark_rows(self, result: Result) -> list[Row]:
        return psycopg2_rows(result)

    def session_state(self, ask: Ask) -> list[str] | None:
        return session_state(ask)

    def may_hide_state(self, sql: str) -> bool:
        """No catalog shows the seed, or a parameter that the user made up."""
        sets = "set_config" in sql.lower() or "setseed" in sql.lower()
        return super().may_hide_state(sql) or sets or names_the_login(sql)

    def dsn(self, copy: Copy) -> Dsn:
        assert copy.address is not None
        return dsn_of(copy.address, copy.details["custom_options"])

    def client_command(self, copy: Copy) -> ClientCommand:
        assert copy.address is not None
        return client_command(copy.address, copy.details["custom_options"])

    def with_clock_at(self, sql: str, now: datetime, tables: Tables = tuple) -> str:
        return clock.pinned(sql, now, tables)

    def sqlalchemy_dialect(self) -> "sqlalchemy.Dialect":
        from sqlalchemy.dialects.postgresql.base import PGDialect

        return PGDialect(paramstyle="named")  # type: ignore[no-untyped-call]

    def check_driver(self) -> None:
        try:
            import psycopg  # noqa: F401
        except ImportError:
            raise EngineUnavailable(
                f"The PostgreSQL driver is missing: {pip_command('psycopg[binary]')}"
            ) from None

    def start(self, host: Host) -> Engine:
        from dialects.postgresql.engine import PostgreSQLEngine

        return PostgreSQLEngine(host)

    def connect(self, copy: Copy) -> Session:
        from dialects.postgresql.session import PostgreSQLSession

        return PostgreSQLSession(copy)


DIALECT = PostgreSQL()
