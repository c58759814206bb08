"""Loads scripts written for psql, and pg_dump's archives, through an unprivileged login."""

import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from dialects.base import Copy, Dialect, Loader
from dialects.errors import LoadError, SqlError, ToolError, unfinished_transaction
from dialects.host import Tools
from dialects.postgresql.guards import through_installer
from dialects.postgresql.script import statements, syntax_for
from dialects.postgresql.wire import Wire
from dialects.results import EVERYTHING, Result
from dialects.scanning import Scanner
from dialects.values import Row, to_json

_HARMLESS_COMMAND = re.compile(
    r"\\(c|connect|restrict|unrestrict|set|unset|echo|qecho|warn|pset|timing|encoding|x|a|t|q"
    r"|d\w*\+?|l\+?)(?!\w)"
)
# About the server that the dump came from, not about the database.
_NOT_FOR_A_TEMPLATE = re.compile(
    r"""(CREATE|ALTER|DROP)\s+(DATABASE|ROLE|USER|GROUP|TABLESPACE|PUBLICATION|SUBSCRIPTION)\b
    | (GRANT|REVOKE|SECURITY\s+LABEL|ALTER\s+DEFAULT\s+PRIVILEGES|REASSIGN\s+OWNED)\b
    | ALTER\s[^;]{0,2000}\sOWNER\s+TO\s+("[^"]+"|[\w$]+)$
    | (SET|RESET)\s+(SESSION\s+AUTHORIZATION|ROLE|default_tablespace|default_with_oids
        |transaction_timeout|client_encoding)\b
    | COMMENT\s+ON\s+(DATABASE|EXTENSION|ROLE|(PROCEDURAL\s+)?LANGUAGE)\b
    | (CREATE|DROP)\s+(OR\s+REPLACE\s+)?((TRUSTED|PROCEDURAL)\s+)*(LANGUAGE|EXTENSION)\s+
        (IF\s+EXISTS\s+)?plpgsql\b""",
    re.I | re.X,
)
_SEARCH_PATH = re.compile(
    r"ALTER\s+DATABASE\s+\S+\s+SET\s+search_path\s*(?:=|TO\b)\s*(.+)", re.I | re.S
)
_ALL_TRIGGERS = re.compile(r"(ALTER\s+TABLE\s.{1,300}\s(DISABLE|ENABLE)\s+TRIGGER)\s+ALL$", re.I)
_REPLICATION_ROLE = re.compile(r"SET\s+session_replication_role\s*(?:=|TO\b)\s*'?(\w+)'?$", re.I)
_SCHEMA = re.compile(
    r"""CREATE\s+SCHEMA\s+(?:IF\s+NOT\s+EXISTS\s+)?("[^"]+"|\w+)(?:\s+AUTHORIZATION\s+\S+)?$""",
    re.I,
)
_COPY_LINE = re.compile(r"CONTEXT:  COPY [^\n]*?, line (\d+)")
_COPY_ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"})


class PostgreSQLLoader(Loader):
    def __init__(self, draft: Copy, tools: Tools | None, can_skip_triggers: bool) -> None:
        assert draft.address is not None
        self.search_path: str | None = None
        """The one that a dump gave its database."""
        self._wire = Wire(draft.address, draft.details["options"])
        self._extensions: tuple[str, ...] = draft.details["extensions"]
        self._tools = tools
        self._can_skip_triggers = can_skip_triggers

    def run_script(self, file: str, lines: Iterable[str]) -> None:
        wire = self._wire
        syntax = syntax_for(lambda: wire.reported("standard_conforming_strings") == b"off")
        scanner = Scanner(lines, syntax)
        for line, sql in statements(scanner, partial(_check_command, file)):
            last_line = scanner.line_number
            if "\0" in sql:
                raise LoadError(file, line, "the statement holds a NUL character")
            if adapted := self._adapted(sql):
                reply = wire.send(adapted, copy_data=_copy_data(file, line, scanner))
                if reply.error:
                    in_data = _COPY_LINE.search(reply.error.message)
                    place = last_line + int(in_data[1]) if in_data else line
                    raise LoadError(file, place, " ".join(reply.error.message.split()))
        if wire.in_transaction:
            raise unfinished_transaction(file)
        wire.send("RESET ALL; RESET ROLE")
        self._skip_triggers(False)

    def restore(self, file: str, path: Path) -> None:
        if self._tools is None:
            cause = "an external server cannot read it; convert it with `pg_restore -f dump.sql`"
            raise LoadError(file, None, cause)
        try:
            with path.open("rb") as archive:
                command = ("pg_restore", "--file=-", "--no-owner", "--no-acl", "--no-tablespaces")
                script = self._tools.run(command, iter(partial(archive.read, 2**16), b""))
                self.run_script(file, _lines_in(script))
        except ToolError as error:
            raise LoadError(file, None, str(error)) from None

    def execute(self, sql: str) -> Result:
        return self._wire.send(sql, EVERYTHING).checked()

    def insert(self, table: str, columns: Sequence[str], rows: Iterable[Row]) -> None:
        lines = ("\t".join(map(_copy_text, row)) + "\n" for row in rows)
        copy = f"COPY {table} ({', '.join(columns)}) FROM STDIN"
        self._wire.send(copy, copy_data=lines).checked()

    def abandon(self) -> None:
        self._wire.abandon()

    def close(self) -> None:
        self._wire.close()

    def _adapted(self, sql: str) -> str | None:
        """The statement as a template needs it, if at all."""
        if found := _SEARCH_PATH.match(sql):
            self.execute(f"SET search_path = {found[1]}")
            self.search_path = self.execute("SHOW search_path").rows[0][0]
        if _NOT_FOR_A_TEMPLATE.match(sql):
            return None
        if found := _REPLICATION_ROLE.match(sql):
            self._skip_triggers(found[1].lower() == "replica")
            return None
        if found := _ALL_TRIGGERS.match(sql):
            self._skip_triggers(found[2].upper() == "DISABLE")
            return f"{found[1]} USER"
        if found := _SCHEMA.match(sql):
            return f"CREATE SCHEMA IF NOT EXISTS {found[1]}"
        return through_installer(sql, self._extensions) if self._extensions else sql

    def _skip_triggers(self, skip: bool) -> None:
        if self._can_skip_triggers:
            with suppress(SqlError):  # the script's next statement reports a failed transaction
                self.execute(f"SELECT pg_catalog.sqlsandbox_skip_triggers({skip})")


def _check_command(file: str, line: int, command: str) -> None:
    if not _HARMLESS_COMMAND.match(command):
        name = command.split()[0]
        raise LoadError(file, line, f"the psql command {name:.40} is not supported; use SQL")


def _copy_data(file: str, start: int, scanner: Scanner) -> Iterator[str]:
    """Read only if the server asks for it."""
    while line := scanner.next_line():
        if line.startswith("\\.") and not line[2:].strip():
            scanner.position = len(line)
            return
        yield line
    raise LoadError(file, start, "its COPY data has no end; is the file cut short?")


def _lines_in(chunks: Iterable[bytes]) -> Iterator[str]:
    unfinished = io.BytesIO()
    for chunk in chunks:
        *ended, rest = chunk.split(b"\n")
        for part in ended:
            yield (unfinished.getvalue() + part).decode(errors="surrogateescape") + "\n"
            unfinished = io.BytesIO()
        unfinished.write(rest)
    if unfinished.tell():
        yield unfinished.getvalue().decode(errors="surrogateescape")


def _copy_text(cell: Any) -> str:
    if cell is None:
        return "\\N"
    if isinstance(cell, bytes):
        return "\\\\x" + cell.hex()
    if isinstance(cell, int | float):
        return str(cell)
    value = cell if isinstance(cell, str) else to_json(cell, Dialect.float_names)
    return (value if isinstance(value, str) else json.dumps(value)).translate(_COPY_ESCAPES)
