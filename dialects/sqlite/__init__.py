"""SQLite, through Python's own `sqlite3`."""

from typing import TYPE_CHECKING

from dialects.base import Ask, Copy, Dialect, Engine, Session, Storage
from dialects.errors import EngineUnavailable
from dialects.host import Host
from dialects.results import Result
from dialects.scanning import first_word
from dialects.sqlite.functions import FUNCTIONS
from dialects.sqlite.script import INCLUDE, SYNTAX, split
from dialects.sqlite.values import affinity, require_utf8
from dialects.sqlite.writing import SQLiteWriter
from dialects.values import Row

if TYPE_CHECKING:
    import sqlalchemy

_COMMANDS = """ALTER ANALYZE ATTACH BEGIN COMMIT CREATE DELETE DETACH DROP END EXPLAIN INSERT PRAGMA
    REINDEX RELEASE REPLACE ROLLBACK SAVEPOINT UPDATE VACUUM"""


class SQLite(Dialect):
    name = "sqlite"
    title = "SQLite"
    client = "sqlite3"
    syntax = SYNTAX
    include_command = INCLUDE
    sqlglot_name = "sqlite"
    rolls_back_writes = True
    functions = FUNCTIONS
    writer = SQLiteWriter()
    instances_a_search = 1000
    exact_sort_key = "{position} COLLATE BINARY"
    has_time_types = False
    storage = Storage(longest_name=2**16, holds_nul=True, describe_table="PRAGMA table_info({})")
    ignores_case_of_tables = True
    command_words = Dialect.read_words.union(_COMMANDS.split())
    copies_a_worker = 4
    shortage_codes = frozenset({"SQLITE_FULL", "SQLITE_CANTOPEN"})
    native_suffixes = (".sqlite", ".sqlite3", ".db")
    plannable_words = Dialect.plannable_words | {"REPLACE"}
    has_plan_costs = False
    float_names = {"nan": "NaN", "inf": "Inf", "-inf": "-Inf"}  # noqa: RUF012 (a class variable)

    def split(self, script: str) -> list[str]:
        return split(script, self.syntax)

    def type_family(self, declared: str) -> str:
        return affinity(declared)

    def benchmark_rows(self, result: Result) -> list[Row]:
        require_utf8(result)
        return result.rows

    def looks_harmless(self, sql: str) -> bool:
        return super().looks_harmless(sql) or first_word(sql, SYNTAX) in ("EXPLAIN", "PRAGMA")

    def session_state(self, ask: Ask) -> list[str] | None:
        from dialects.sqlite.resuming import session_state

        return session_state(ask)

    def may_hide_state(self, sql: str) -> bool:
        from dialects.sqlite.resuming import is_plain_pragma

        return super().may_hide_state(sql) and not is_plain_pragma(sql)

    def sqlalchemy_dialect(self) -> "sqlalchemy.Dialect":
        from sqlalchemy.dialects import sqlite

        return sqlite.dialect()

    def check_driver(self) -> None:
        try:
            import sqlite3  # noqa: F401
        except ImportError:
            raise EngineUnavailable(
                "This Python was built without sqlite3. Install one that has it."
            ) from None

    def start(self, host: Host) -> Engine:
        from dialects.sqlite.engine import SQLiteEngine

        return SQLiteEngine(host)

    def connect(self, copy: Copy) -> Session:
        from dialects.sqlite.session import SQLiteSession

        return SQLiteSession(copy)


DIALECT = SQLite()
