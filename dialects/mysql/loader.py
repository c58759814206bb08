"""Loads scripts written for the mysql client, through a login that has one database."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from dialects.base import Dialect, Loader
from dialects.errors import LoadError, SqlError, unfinished_transaction
from dialects.mysql.catalog import DEFINER
from dialects.mysql.link import Link
from dialects.mysql.script import statements
from dialects.results import NOTHING, Result
from dialects.values import Interval, Json, Row, Spelled, to_json

_INSERT_BYTES = 2**19
_HEAD = 300
_VERSIONED = re.compile(r"/\*!\d*|\*/")
_DATABASE = re.compile(
    r"""(?:USE|(CREATE|DROP|ALTER)\s+(?:DATABASE|SCHEMA)(?:\s+IF(?:\s+NOT)?\s+EXISTS)?)
    \s*(`[^`]+`|[\w$]+)(.*)""",
    re.I | re.S | re.X,
)
# About the server that the dump came from, not about the database.
_NOT_FOR_A_TEMPLATE = re.compile(
    r"""(GRANT|REVOKE|FLUSH|(CREATE|ALTER|DROP)\s+(USER|ROLE)|CHANGE\s+(MASTER|REPLICATION))\b
    | SET\s+(@@)?(GLOBAL|PERSIST|PASSWORD|(SESSION[.\s]\s*)?SQL_LOG_BIN)\b""",
    re.I | re.X,
)
_DATA = re.compile(r"INSERT|REPLACE", re.I)
_BEFORE_A_TABLE = r"\b(?:FROM|JOIN|INTO|UPDATE|TABLES?|VIEW|REFERENCES|EXISTS|TRIGGER|CALL)\s+\(*"
_FRESH_SESSION = "SET NAMES utf8mb4, sql_mode = DEFAULT, autocommit = 1, foreign_key_checks = 0"


class MySQLLoader(Loader):
    """It fills a database of another name, so the dump's own is taken out of table names."""

    def __init__(self, link: Link, db_id: str) -> None:
        self._link = link
        self._own_names = {db_id}
        link.run(_FRESH_SESSION)

    def run_script(self, file: str, lines: Iterable[str]) -> None:
        link = self._link
        for line, sql in statements(lines):
            try:
                if adapted := self._adapted(sql):
                    link.run(adapted, NOTHING)
            except SqlError as error:
                if error.kind != "no_sql":
                    raise LoadError(file, line, error.message) from None
        link.run("UNLOCK TABLES")
        if link.in_transaction:
            raise unfinished_transaction(file)
        link.run(_FRESH_SESSION)

    def abandon(self) -> None:
        self._link.abandon()

    def execute(self, sql: str) -> Result:
        return self._link.run(sql)

    def insert(self, table: str, columns: Sequence[str], rows: Iterable[Row]) -> None:
        start = f"INSERT INTO {table} ({', '.join(columns)}) VALUES "
        batch, size = [], 0
        for row in rows:
            batch.append(self._link.bound("%s", [tuple(map(_storable, row))]))
            if (size := size + len(batch[-1])) >= _INSERT_BYTES:
                self._link.run(start + ",".join(batch))
                batch, size = [], 0
        if batch:
            self._link.run(start + ",".join(batch))

    def _adapted(self, sql: str) -> str | None:
        """The statement as a template needs it, if at all."""
        if _DATA.match(sql):
            head, bracket, rest = sql.partition("(")
            return self._unqualified(head, ()) + bracket + rest
        plain = _VERSIONED.sub(" ", sql[:_HEAD]).strip()
        if found := _DATABASE.match(plain):
            self._own_names.add(found[2].strip("`"))
            options = re.sub(r"(?i)(DEFAULT\s+)?ENCRYPTION.*", "", found[3]).strip()
            return f"ALTER DATABASE {options}" if options and found[1] else None
        if _NOT_FOR_A_TEMPLATE.match(plain):
            return None
        if plain[:3].upper() == "SET":  # a mode that MySQL 8 no longer has
            return re.sub(r"NO_AUTO_CREATE_USER,?|,NO_AUTO_CREATE_USER", "", sql)
        sql = DEFINER.sub("", sql[:_HEAD], 1) + sql[_HEAD:]
        if not any(name in sql for name in self._own_names):
            return sql
        return self._unqualified(sql, [name for (name,) in self._link.rows("SHOW TABLES")])

    def _unqualified(self, sql: str, tables: Sequence[str]) -> str:
        for name in self._own_names:
            qualifier = rf"(?:`{re.escape(name)}`|(?<![\w$.]){re.escape(name)})\."
            sql = re.sub(rf"((?i:{_BEFORE_A_TABLE})){qualifier}", r"\1", sql)
            if tables and name not in tables:  # or else `name.x` may be a column
                sql = re.sub(rf"{qualifier}(?=`?(?:{'|'.join(map(re.escape, tables))})\b)", "", sql)
        return sql


def _storable(cell: Any) -> Any:
    if isinstance(cell, list | dict):
        return json.dumps(to_json(cell, Dialect.float_names))
    return to_json(cell, {}) if isinstance(cell, Json | Interval | Spelled) else cell
