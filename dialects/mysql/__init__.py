"""MySQL 8, through PyMySQL."""

from datetime import datetime
from typing import TYPE_CHECKING

from dialects.base import Ask, Copy, Dialect, Engine, Numbering, Session, Storage
from dialects.dsn import ClientCommand, Dsn
from dialects.errors import EngineUnavailable
from dialects.host import Host
from dialects.installing import pip_command
from dialects.mysql import clock
from dialects.mysql.client import INCLUDE
from dialects.mysql.dsn import client_command, dsn_of
from dialects.mysql.functions import FUNCTIONS
from dialects.mysql.plans import stated_cost
from dialects.mysql.script import COMMAND_WORDS, READ_WORDS, SYNTAX, code_of, quote, split
from dialects.mysql.server import RECIPE
from dialects.mysql.writing import MySQLWriter
from dialects.results import Plan, Result, Tables, converted
from dialects.values import Row

if TYPE_CHECKING:
    import sqlalchemy

_NOT_IN_A_SNAPSHOT = """DATABASE() IS NULL OR DATABASE() = 'information_schema'
    OR EXISTS (SELECT 1 FROM information_schema.column_statistics WHERE schema_name = DATABASE())
    OR EXISTS (SELECT 1 FROM information_schema.schemata_extensions
        WHERE schema_name = DATABASE() AND options <> '')"""


class MySQL(Dialect):
    name = "mysql"
    title = "MySQL"
    client = "mysql"
    syntax = SYNTAX
    sqlglot_name = "mysql"
    functions = FUNCTIONS
    clock_range = clock.RANGE
    writer = MySQLWriter()
    exact_sort_key = "CAST({name} AS BINARY)"
    four_byte_floats = frozenset({"float", "float(m,d)"})
    six_digit_floats = frozenset({"float"})
    recipe = RECIPE
    include_command = INCLUDE
    read_words = READ_WORDS
    command_words = COMMAND_WORDS
    plannable_words = READ_WORDS | {"INSERT", "UPDATE", "DELETE", "REPLACE"}
    shortage_codes = frozenset(map(str, (3, 1021, 1026, 1030, 1037, 1041, 1114, 1878, 3675, 4081)))
    storage = Storage(
        types={"text": "LONGTEXT", "binary": "LONGBLOB", "timestamp": "DATETIME(6)"},
        longest_key=768,
        key_bytes="VARBINARY",
        exact_collation="utf8mb4_0900_bin",
        decimal_digits=30,
        holds_nul=True,
        holds_nan=False,
        longest_name=64,
        unfit_in_names=r"[\x00\U00010000-\U0010ffff]|\s\Z",
        ignores_name_case=True,
        reserved_columns=("db_row_id", "db_trx_id", "db_roll_ptr"),
        wide_table=(("1117", "1118"), "ENGINE = MyISAM"),
        numbering=Numbering(
            "AUTO_INCREMENT",
            before="SET sql_mode = CONCAT(@@sql_mode, ',NO_AUTO_VALUE_ON_ZERO')",
            after="ALTER TABLE {table} AUTO_INCREMENT = {next}",
        ),
    )

    def split(self, script: str) -> list[str]:
        return split(script)

    def quote(self, identifier: str) -> str:
        return quote(identifier)

    def benchmark_rows(self, result: Result) -> list[Row]:
        documents = [n for n, column in enumerate(result.columns or ()) if column.type == "json"]
        return converted(result.rows, dict.fromkeys(documents, lambda cell: cell.text))

    def benchmark_cost(self, plan: Plan) -> float | None:
        return stated_cost(plan.native["query_block"])

    def session_state(self, ask: Ask) -> list[str] | None:
        [(last_key, holds_more)] = ask(f"SELECT LAST_INSERT_ID(), {_NOT_IN_A_SNAPSHOT}")
        return None if holds_more else [f"DO LAST_INSERT_ID({last_key:d})"]

    def may_hide_state(self, sql: str) -> bool:
        """No catalog shows a login its variables, temporary tables or named locks."""
        code = sql if "/*!" in sql else code_of(sql)
        signs = ("@", "temporary", "get_lock")
        return super().may_hide_state(sql) or any(sign in code.lower() for sign in signs)

    def dsn(self, copy: Copy) -> Dsn:
        assert copy.address is not None
        return dsn_of(copy.address)

    def client_command(self, copy: Copy) -> ClientCommand:
        assert copy.address is not None
        return client_command(copy.address)

    def with_clock_at(self, sql: str, now: datetime, tables: Tables = tuple) -> str:
        return clock.pinned(sql, now)

    def sqlalchemy_dialect(self) -> "sqlalchemy.Dialect":
        from sqlalchemy.dialects.mysql.base import MySQLDialect

        return MySQLDialect(paramstyle="named")

    def check_driver(self) -> None:
        try:
            import pymysql  # noqa: F401
        except ImportError:
            raise EngineUnavailable(
                f"The MySQL driver is missing: {pip_command('pymysql[rsa]')}"
            ) from None

    def start(self, host: Host) -> Engine:
        from dialects.mysql.engine import MySQLEngine

        return MySQLEngine(host)

    def connect(self, copy: Copy) -> Session:
        from dialects.mysql.session import MySQLSession

        return MySQLSession(copy)


DIALECT = MySQL()
