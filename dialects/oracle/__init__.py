"""Oracle Database, through python-oracledb in thin mode."""

from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING

from dialects.base import Copy, Dialect, Engine, Session, Storage
from dialects.dsn import Dsn, host_and_port, url_of
from dialects.errors import EngineUnavailable
from dialects.host import Host
from dialects.installing import pip_command
from dialects.oracle import clock
from dialects.oracle.functions import FUNCTIONS
from dialects.oracle.names import ROOT_OF_FREE
from dialects.oracle.script import SYNTAX, split
from dialects.oracle.server import RECIPE
from dialects.oracle.writing import OracleWriter
from dialects.results import Plan, Result, Tables, converted
from dialects.values import Row

if TYPE_CHECKING:
    import sqlalchemy


class Oracle(Dialect):
    name = "oracle"
    title = "Oracle"
    syntax = SYNTAX
    sqlglot_name = "oracle"
    functions = FUNCTIONS
    begin = "SET TRANSACTION READ WRITE"
    create_scratch_table = "CREATE TABLE"
    writer = OracleWriter()
    limit_clause = "OFFSET {offset} ROWS FETCH NEXT {count} ROWS ONLY"
    four_byte_floats = frozenset({"binary_float"})
    shortage_codes = frozenset({"ORA-01652", "ORA-01653", "ORA-04031", "ORA-04036", "ORA-12954"})
    recipe = RECIPE
    plannable_words = Dialect.plannable_words | {"MERGE"}
    float_names = {"nan": "Nan", "inf": "Inf", "-inf": "-Inf"}  # noqa: RUF012 (a class variable)
    storage = Storage(
        types={"integer": "NUMBER(19)", "float": "BINARY_DOUBLE", "timestamp": "TIMESTAMP"},
        longest_key=2000,
        key_bytes="RAW",
        prefers_short_text=True,
        holds_empty=False,
        fold_name=str.upper,
        names_in_bytes=True,
        unfit_in_names=r'[\x00"]',
        reserved_columns=("rowid",),
        generated="{type} GENERATED ALWAYS AS ({formula}) VIRTUAL",
        unchecked_key=lambda sql: f"{sql} ENABLE NOVALIDATE",
    )

    def split(self, script: str) -> list[str]:
        return split(script)

    def benchmark_rows(self, result: Result) -> list[Row]:
        """Left to itself, the driver gives a fraction as a float."""
        numbers = [n for n, column in enumerate(result.columns or ()) if column.type == "number"]
        return converted(
            result.rows, dict.fromkeys(numbers, lambda c: float(c) if type(c) is Decimal else c)
        )

    def benchmark_cost(self, plan: Plan) -> float | None:
        return plan.cost if plan.root.op == "SELECT STATEMENT" else None

    def dsn(self, copy: Copy) -> Dsn:
        """The driver takes an Easy Connect string, and no URL."""
        assert copy.address is not None
        address, service = copy.address, copy.address.database or ROOT_OF_FREE
        return Dsn(
            f"{address.user}/{address.password}@{host_and_port(address)}/{service}",
            url_of("oracle+oracledb", replace(address, database=None), {"service_name": service}),
        )

    def with_clock_at(self, sql: str, now: datetime, tables: Tables = tuple) -> str:
        return clock.pinned(sql, now)

    def sqlalchemy_dialect(self) -> "sqlalchemy.Dialect":
        from sqlalchemy.dialects.oracle.base import OracleDialect

        return OracleDialect(paramstyle="named")

    def check_driver(self) -> None:
        from importlib.util import find_spec

        if find_spec("oracledb") is None:
            raise EngineUnavailable(f"Oracle's driver is missing: {pip_command('oracledb')}")

    def start(self, host: Host) -> Engine:
        from dialects.oracle.engine import OracleEngine

        return OracleEngine(host)

    def connect(self, copy: Copy) -> Session:
        from dialects.oracle.session import OracleSession

        return OracleSession(copy)


DIALECT = Oracle()
