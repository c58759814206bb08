"""DuckDB, embedded."""

from typing import TYPE_CHECKING

from dialects.base import Ask, Copy, Dialect, Engine, Numbering, Session, Storage
from dialects.duckdb.functions import FUNCTIONS
from dialects.duckdb.writing import DuckDBWriter
from dialects.errors import EngineUnavailable
from dialects.host import Host
from dialects.installing import pip_command
from dialects.postgresql.psycopg2_values import psycopg2_rows
from dialects.postgresql.script import SYNTAX
from dialects.results import Result
from dialects.scanning import first_word
from dialects.sqlite.script import INCLUDE, split
from dialects.values import Row

if TYPE_CHECKING:
    import sqlalchemy

_READ_WORDS = Dialect.read_words | {"FROM", "TABLE", "DESCRIBE", "SUMMARIZE", "UNPIVOT"}
_COMMANDS = """ALTER ANALYZE ATTACH BEGIN CALL CHECKPOINT COMMENT COMMIT COPY CREATE DELETE DROP
    EXPLAIN INSERT MERGE PIVOT PRAGMA PREPARE RESET ROLLBACK SET TRUNCATE UPDATE USE VACUUM"""
_HOLDS_MORE = "SELECT " + " OR ".join(
    f"EXISTS (FROM system.main.duckdb_{kind}() WHERE database_name = 'temp' {own})"
    for kind, own in {
        "tables": "",
        "sequences": "",
        **dict.fromkeys(("views", "types", "functions"), "AND NOT internal"),
    }.items()
)


class DuckDB(Dialect):
    name = "duckdb"
    title = "DuckDB"
    client = "duckdb"
    one_process_a_file = True
    syntax = SYNTAX
    include_command = INCLUDE
    sqlglot_name = "duckdb"
    ignores_case_of_tables = True
    functions = FUNCTIONS
    writer = DuckDBWriter()
    instances_a_search = 200
    reversed_sort = "DESC NULLS FIRST"
    four_byte_floats = frozenset({"float", "float[]"})
    native_suffixes = (".duckdb", ".ddb")
    read_words = _READ_WORDS
    command_words = _READ_WORDS.union(_COMMANDS.split())
    plannable_words = _READ_WORDS | {"INSERT", "UPDATE", "DELETE", "MERGE"}
    runs_batches = True
    has_plan_costs = False
    storage = Storage(
        types={"binary": "BLOB"},
        holds_nul=True,
        longest_name=2**16,
        numbering=Numbering(
            "DEFAULT nextval('{sequence}')", before="CREATE SEQUENCE {sequence} START {next}"
        ),
        generated="{type} GENERATED ALWAYS AS ({formula}) VIRTUAL",
        adds_keys=False,
    )
    float_names = {"nan": "nan", "inf": "inf", "-inf": "-inf"}  # noqa: RUF012 (a class variable)

    def split(self, script: str) -> list[str]:
        return split(script, self.syntax)

    def benchmark_rows(self, result: Result) -> list[Row]:
        """No benchmark has a driver for it, so it follows PostgreSQL."""
        return psycopg2_rows(result)

    def looks_harmless(self, sql: str) -> bool:
        return super().looks_harmless(sql) or first_word(sql, SYNTAX) in (
            "EXPLAIN",
            "PRAGMA",
            "SHOW",
        )

    def session_state(self, ask: Ask) -> list[str] | None:
        return None if ask(_HOLDS_MORE)[0][0] else []

    def may_hide_state(self, sql: str) -> bool:
        return super().may_hide_state(sql) or "setseed" in sql.lower()

    def sqlalchemy_dialect(self) -> "sqlalchemy.Dialect":
        from dialects.duckdb.ddl import DuckDBDialect

        return DuckDBDialect(paramstyle="named")  # type: ignore[no-untyped-call]

    def check_driver(self) -> None:
        from importlib.util import find_spec

        if find_spec("duckdb") is None:
            raise EngineUnavailable(f"DuckDB is not installed: {pip_command('duckdb')}")

    def start(self, host: Host) -> Engine:
        from dialects.duckdb.engine import DuckDBEngine

        return DuckDBEngine(host)

    def connect(self, copy: Copy) -> Session:
        from dialects.duckdb.session import DuckDBSession

        return DuckDBSession(copy)


DIALECT = DuckDB()
