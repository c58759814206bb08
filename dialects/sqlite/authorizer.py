"""SQLite asks before each thing that a statement will do. This answers, and keeps the record."""

import sqlite3
from sqlite3 import SQLITE_DENY, SQLITE_IGNORE, SQLITE_OK

from dialects.errors import NeedsPrivateCopy, SqlError

_READS = frozenset({sqlite3.SQLITE_READ, sqlite3.SQLITE_SELECT, sqlite3.SQLITE_RECURSIVE})
_ROW_WRITES = frozenset({sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE})
_TABLE_WRITES = _ROW_WRITES | {
    sqlite3.SQLITE_CREATE_TABLE,
    sqlite3.SQLITE_CREATE_VTABLE,
    sqlite3.SQLITE_DROP_TABLE,
    sqlite3.SQLITE_DROP_VTABLE,
}

_NATIVE_CODE_FUNCTIONS = frozenset({"load_extension", "fts3_tokenizer"})
_PROCESS_PRAGMAS = frozenset(
    {"hard_heap_limit", "soft_heap_limit", "temp_store_directory", "data_store_directory"}
)
_SCHEMA_PRAGMAS = frozenset(
    {
        "foreign_key_check",
        "foreign_key_list",
        "function_list",
        "index_info",
        "index_list",
        "index_xinfo",
        "integrity_check",
        "quick_check",
        "table_info",
        "table_list",
        "table_xinfo",
    }
)
# These read if they have no argument. Full-text tables ask for some while they are read.
_VALUE_PRAGMAS = frozenset(
    {
        "application_id",
        "collation_list",
        "compile_options",
        "data_version",
        "encoding",
        "foreign_keys",
        "function_list",
        "page_count",
        "page_size",
        "user_version",
    }
)


def pragma_only_reads(name: str, argument: str | None) -> bool:
    return name in _SCHEMA_PRAGMAS or (name in _VALUE_PRAGMAS and argument is None)


class Authorizer:
    def __init__(self, *, reader: bool) -> None:
        self.refusal: SqlError | NeedsPrivateCopy | None = None
        """Why the last denial was made; SQLite itself says only "not authorized"."""
        self.changes = 0
        """Grows with each statement that may change anything."""
        self.written_tables: dict[str, set[int]] | None = {}
        """Each with what may be done to it. None once any table may have been."""
        self._reader = reader

    def __call__(
        self, action: int, first: str | None, second: str | None, schema: str | None, _: str | None
    ) -> int:
        if action in _READS:
            return SQLITE_OK
        if action == sqlite3.SQLITE_FUNCTION:
            if second in _NATIVE_CODE_FUNCTIONS:
                return self._forbid(f"{second}() is not allowed")
            return SQLITE_OK
        if action == sqlite3.SQLITE_PRAGMA:
            return self._pragma((first or "").lower(), second)
        if action == sqlite3.SQLITE_ATTACH and first not in ("", ":memory:"):
            return self._forbid("ATTACH and VACUUM INTO may not use files")
        # Virtual tables prepare writes that they never run, and a read-only file refuses the rest.
        if action in _ROW_WRITES and schema == "main":
            opens_virtual_table = action == sqlite3.SQLITE_UPDATE and first == "sqlite_master"
            if self._reader or opens_virtual_table:
                return SQLITE_OK
        self._record(action, first, schema)
        return self._allow_change()

    def _pragma(self, name: str, argument: str | None) -> int:
        if pragma_only_reads(name, argument):
            return SQLITE_OK
        if name in _PROCESS_PRAGMAS:
            return self._forbid(f"PRAGMA {name} is not allowed")
        if name == "temp_store" and argument is not None:
            return SQLITE_IGNORE  # there is no folder for temporary files
        if name == "writable_schema":
            self.written_tables = None
        return self._allow_change()

    def _record(self, action: int, table: str | None, schema: str | None) -> None:
        if action == sqlite3.SQLITE_ALTER_TABLE:
            self.written_tables = None  # a rename does not tell its new name
        elif action in _TABLE_WRITES and schema == "main" and self.written_tables is not None:
            self.written_tables.setdefault(table or "", set()).add(action)

    def _allow_change(self) -> int:
        if self._reader:
            self.refusal = NeedsPrivateCopy()
            return SQLITE_DENY
        self.changes += 1
        return SQLITE_OK

    def _forbid(self, reason: str) -> int:
        self.refusal = SqlError("permission", reason, "SQLITE_AUTH")
        return SQLITE_DENY
