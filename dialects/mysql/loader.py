"""Loads scripts written for the mysql client, through a login that has only their databases."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from dialects.base import Dialect, Loader
from dialects.errors import (
    ROWS_FROM_A_FILE,
    LoadError,
    SqlError,
    StartAgain,
    unfinished_transaction,
)
from dialects.mysql.catalog import DEFINER
from dialects.mysql.client import Step, steps
from dialects.mysql.collations import with_known_collation
from dialects.mysql.drafts import Draft
from dialects.mysql.link import Link
from dialects.mysql.script import quote
from dialects.mysql.snapshots import LOOSE_KEYS
from dialects.results import NOTHING, Result
from dialects.scripts import Script
from dialects.values import Interval, Json, Row, Spelled, to_json

SYSTEM_DATABASES = ("mysql", "sys", "information_schema", "performance_schema")

_INSERT_BYTES = 2**19
_HEAD = 500
_GAP = r"(?:\s|/\*!\d*|\*/|/\*.*?\*/)"
_DATA = re.compile(r"INSERT|REPLACE", re.I)
_QUALIFIER = re.compile(r"[^('\".]*?(?:`([^`]++)`|(?<![\w$])([\w$]++))\s*+\.")
_WORD = re.compile(rf"(?:{_GAP}|\()*+(\w*)", re.S)
_DATABASE = re.compile(
    rf"""{_GAP}*+(?P<verb>CREATE|DROP|ALTER|USE(?={_GAP}|`))
    (?:(?<=USE)|{_GAP}++(?:DATABASE|SCHEMA)\b(?:{_GAP}++IF(?:\s++NOT)?\s++EXISTS)?){_GAP}*+
    (?!(?:DEFAULT|CHARACTER|CHARSET|COLLATE)\b)
    (?P<name>`(?:[^`]|``)++`|"[^"]++"|[\w$]++)""",
    re.I | re.S | re.X,
)
_WITH_DEFINER = re.compile(
    rf"(?:{_GAP}|CREATE|ALTER|OR|REPLACE|ALGORITHM\s*=\s*\w+)++(?=DEFINER\b)", re.I | re.S
)
# About the server that the dump came from, not about a database.
_FOR_THE_SERVER = re.compile(
    rf"""{_GAP}*+(?:
    (GRANT|REVOKE|FLUSH|(CREATE|ALTER|DROP|RENAME)\s+(USER|ROLE)
        |(CHANGE|START|STOP|RESET)\s+(MASTER|REPLICATION|SLAVE|REPLICA))\b
    | SET\s+(@@)?(GLOBAL|PERSIST|PASSWORD|DEFAULT\s+ROLE|(SESSION[.\s]\s*)?SQL_LOG_BIN)\b)""",
    re.I | re.S | re.X,
)
_ENCODING = re.compile(r"\b(NAMES|CHARSET|CHARACTER\s+SET|character_set_client)\b", re.I)
_RETIRED_MODE = re.compile(r"NO_AUTO_CREATE_USER,|,?NO_AUTO_CREATE_USER", re.I)
_LEAVE_ROWS_ALONE = ("SELECT", "SHOW", "SET", "DESC", "DESCRIBE", "EXPLAIN", "CHECKSUM", "TABLE")
_FRESH_SESSION = "SET NAMES utf8mb4, sql_mode = DEFAULT, autocommit = 1, time_zone = DEFAULT"
_BAD_VALUE, _UNKNOWN_COLLATION = "1231", "1273"
_KEY_IN_THE_WAY = ("1452", "1824", "3730")
_ONLY_ITS_OWN = "a dump can reach only the databases that it names by CREATE DATABASE or USE"
_REMEDIES = {
    **dict.fromkeys(("1044", "1142"), _ONLY_ITS_OWN),
    **dict.fromkeys(("1045", "1290", "3948"), ROWS_FROM_A_FILE),
    "1452": "to load such rows, begin the script with SET foreign_key_checks = 0",
    _UNKNOWN_COLLATION: "replace it with one that SHOW COLLATION lists",
}


class MySQLLoader(Loader):
    """A statement goes to the server as it is, but for a DEFINER, who would lend privileges."""

    def __init__(self, draft: Draft) -> None:
        self.file = draft.db_id
        """The last one that was read."""
        self._draft = draft
        self._sql_mode = ""
        self._uncommitted = False
        self._renew_session(checks_keys=False)

    @property
    def _link(self) -> Link:
        return self._draft.link

    def run_script(self, file: str, lines: Iterable[str]) -> None:
        self.file = file
        self._renew_session(checks_keys=True)
        for step in steps(Script.of(file, lines), lambda: self._sql_mode):
            try:
                self._take(step)
            except StartAgain:
                self._renew_session(checks_keys=False)
                raise
            except SqlError as error:
                if error.kind != "no_sql":
                    remedy = _REMEDIES.get(error.code or "")
                    cause = f"{error.message}; {remedy}" if remedy else error.message
                    raise LoadError(step.script.file, step.line, cause) from None
        if self._uncommitted:
            raise unfinished_transaction(file)
        self._link.run("ROLLBACK")
        self._link.run("UNLOCK TABLES")
        self._renew_session(checks_keys=False)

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

    def _renew_session(self, *, checks_keys: bool) -> None:
        """Rows that we insert ourselves come in no useful order."""
        self._link.run(f"{_FRESH_SESSION}, foreign_key_checks = {checks_keys:d} {LOOSE_KEYS}")
        self._sql_mode, self._uncommitted = "", False

    def _take(self, step: Step) -> None:
        sql, head = step.text, step.text[:_HEAD]
        in_own_database = self._draft.current not in SYSTEM_DATABASES or self._names_its_own(head)
        if step.use:
            self._use(sql)
        elif _DATA.match(head):
            if in_own_database:
                self._send(sql, "INSERT")
        elif found := _DATABASE.match(head):
            self._on_database(sql, found)
        elif not _FOR_THE_SERVER.match(head):
            word = (_WORD.match(head) or ["", ""])[1].upper()
            if start := _WITH_DEFINER.match(head):
                sql = start[0] + DEFINER.sub("", sql[start.end() :], 1)
            if in_own_database or word == "SET":
                self._send(sql, word)
            if word == "SET" and _ENCODING.search(head):
                step.script.encoding = "utf-8"  # The server reads its bytes as they are.
                if step.script.is_decoded:
                    self._link.run("SET character_set_client = utf8mb4")
            if word in ("SET", "EXECUTE") and (word != "SET" or "sql_mode" in sql.lower()):
                [(mode,)] = self._link.rows("SELECT CAST(@@sql_mode AS BINARY)")
                self._sql_mode = mode.decode()

    def _names_its_own(self, head: str) -> bool:
        """Whether the first qualified name is in one of the source's databases."""
        found = _QUALIFIER.match(head)
        return bool(found and (found[1] or found[2]) in self._draft.real_names)

    def _use(self, name: str) -> None:
        if name not in SYSTEM_DATABASES:
            self._link.run(f"USE {quote(self._draft.mention(name))}")
        self._draft.current = name

    def _on_database(self, sql: str, found: re.Match[str]) -> None:
        draft, verb, name = self._draft, found["verb"].upper(), found["name"]
        name = name[1:-1].replace("``", "`") if name[0] in '`"' else name
        if verb == "USE":
            return self._use(name)
        if name in SYSTEM_DATABASES:
            return None
        real = quote(draft.mention(name))
        if verb == "CREATE" and draft.is_empty(name):  # We made it, and the source has its own way.
            self._link.run(f"DROP DATABASE IF EXISTS {real}")
        self._send(sql[: found.start("name")] + real + sql[found.end("name") :], verb)
        if verb == "CREATE" and name == draft.current:
            self._use(name)
        return None

    def _send(self, sql: str, word: str) -> None:
        sql = self._draft.renamed(sql, self._sql_mode)
        while True:
            try:
                self._link.run(sql, NOTHING)
                break
            except SqlError as error:
                if error.code in _KEY_IN_THE_WAY and word in ("CREATE", "ALTER", "DROP"):
                    self._run_unchecked(sql)
                    break
                if (nearest := self._nearest(sql, error)) in (None, sql):
                    raise
                sql = nearest or sql
        wrote = self._uncommitted or word not in _LEAVE_ROWS_ALONE
        self._uncommitted = wrote and self._link.in_transaction

    def _run_unchecked(self, sql: str) -> None:
        """A folder's tables may refer to each other, in whichever order they are made."""
        self._link.run("SET @sqlsandbox_checks = @@foreign_key_checks, foreign_key_checks = 0")
        self._link.run(sql, NOTHING)
        self._link.run("SET foreign_key_checks = @sqlsandbox_checks")

    def _nearest(self, sql: str, refusal: SqlError) -> str | None:
        """What this server has in place of a mode or a collation of another's."""
        if refusal.code == _UNKNOWN_COLLATION:
            return with_known_collation(sql, refusal.message, self._sql_mode)
        return _RETIRED_MODE.sub("", sql) if refusal.code == _BAD_VALUE else None


def _storable(cell: Any) -> Any:
    if isinstance(cell, list | dict):
        return json.dumps(to_json(cell, Dialect.float_names))
    return to_json(cell, {}) if isinstance(cell, Json | Interval | Spelled) else cell
