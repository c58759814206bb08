"""Engines that have no server. Each session runs in a confined process.

A session on a file has a process forked for it. Sessions in memory pass theirs on to one another.
"""

import atexit
import os
import pickle
import threading
from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, cast

from dialects.base import PASSING, Access, Copy, Dialect, Mode, Parameters, Session, Undone
from dialects.errors import ConnectionLost, EngineUnavailable, SqlError
from dialects.files import FileSession
from dialects.host import Recipe, Server
from dialects.results import Catalog, Column, Fetch, Plan, Result, RowChanges, Table
from dialects.scanning import Statement
from dialects.values import Row
from sandbox.confine.channel import MessageTooLarge
from sandbox.confine.forkserver import CannotStart, Child, ForkServer
from sandbox.runtimes.base import RuntimeHost
from sandbox.runtimes.embedded_child import CANCEL_SIGNAL
from sandbox.runtimes.embedded_wire import ERROR, OPEN, RESULT, RESUME, ROWS, decode_reply
from sandbox.settings import MIB, Settings

_IDLE_CHILDREN = 8

_idle_children: defaultdict[tuple[str, int], list[Child]] = defaultdict(list)
"""By dialect and memory cap."""


class EmbeddedHost(RuntimeHost):
    runtime = "embedded"
    starts_servers = False

    @classmethod
    def check(cls, dialect: Dialect, settings: Settings, *, fetch: bool = False) -> str:
        return "each session in a confined process"

    def server(self, recipe: Recipe, name: str = "main", *, keep: bool = True) -> Server:
        raise EngineUnavailable(f"{self.dialect.title} is embedded, and has no server.")

    def connect(self, copy: Copy) -> Session:
        return connect_confined(copy, self.settings)


def connect_confined(copy: Copy, settings: Settings) -> Session:
    """A session in a process that has a memory cap and can reach only the copy's folder."""
    name = copy.template.dialect
    memory_bytes = settings.engine(name).memory_mb * MIB
    idle = None if copy.path else _idle_children[name, memory_bytes]
    with suppress(IndexError, ConnectionLost):  # None is idle, or it was killed meanwhile.
        if idle:
            return ConfinedSession(idle.pop(), copy, memory_bytes, idle)
    try:
        child = fork_server(name).spawn(
            memory_bytes=memory_bytes,
            folder=copy.path.parent if copy.path else None,
            file_bytes=_largest_file(copy, settings.max_copy_growth_bytes),
        )
    except (CannotStart, OSError) as error:
        raise ConnectionLost(f"cannot open {copy.template.db_id}: {error}") from None
    return ConfinedSession(child, copy, memory_bytes, idle)


@cache
def fork_server(dialect: str) -> ForkServer:
    server = ForkServer(
        "sandbox.runtimes.embedded_child:serve", preload=[f"dialects.{dialect}.session"]
    )
    atexit.register(server.close)
    return server


def _largest_file(copy: Copy, allowance: int) -> int | None:
    if copy.path is None or copy.access is Access.READER:
        return 0
    if copy.details.get("loading"):  # A request's own database may be as large as its writes.
        return allowance if copy.template.key.startswith(PASSING) else None
    return copy.path.stat().st_size + allowance


class ConfinedSession(FileSession):
    """Each call is one round trip to the real session."""

    def __init__(
        self, child: Child, copy: Copy, largest_message: int, idle: list[Child] | None
    ) -> None:
        """`idle` is where the process goes afterwards, if it may serve another session."""
        self._child = child
        self._idle = idle
        self._closed = False
        self._reader = copy.access is Access.READER
        self._largest_message = largest_message
        self._reusable = False
        self._lock = threading.Lock()
        self._running = self._cancelled = False
        try:
            self._exchange(pickle.dumps((OPEN, (copy,), {})))
        except BaseException:
            child.close()
            raise

    def run(
        self, sql: str, fetch: Fetch, mode: Mode, parameters: Parameters | None = None
    ) -> Result:
        # Plain values, because pickling a class by name costs more than a trivial statement.
        return cast(Result, self._call("run", sql, tuple(fetch), mode.name, parameters))

    def run_and_undo(self, scripts: Sequence[Sequence[str]], fetch: Fetch) -> list[Undone]:
        return cast(list[Undone], self._call("run_and_undo", scripts, fetch))

    def plan(self, sql: str, *, analyze: bool = False, default_settings: bool = False) -> Plan:
        plan = self._call("plan", sql, analyze=analyze, default_settings=default_settings)
        return cast(Plan, plan)

    def end_transaction(self, *, commit: bool) -> None:
        if not self._reader:  # which never has one
            self._call("end_transaction", commit=commit)

    def in_transaction(self) -> bool:
        return bool(self._call("in_transaction"))

    def change_token(self) -> Hashable:
        return cast(Hashable, self._call("change_token"))

    def catalog(self) -> Catalog:
        return cast(Catalog, self._call("catalog"))

    def definitions(self) -> Catalog | None:
        return cast(Catalog | None, self._call("definitions"))

    def changed_tables(self) -> frozenset[str] | None:
        return cast(frozenset[str] | None, self._call("changed_tables"))

    def begin_write(self) -> None:
        self._call("begin_write")

    def changed_rows(self, tables: Sequence[Table], fetch: Fetch) -> RowChanges | None:
        return cast(RowChanges | None, self._call("changed_rows", tables, fetch))

    def undo_write(self) -> bool:
        return self._call("undo_write") is True

    def read_table(self, table: Table, fetch: Fetch) -> Result:
        return cast(Result, self._call("read_table", table, fetch))

    def checksum(self, table: Table) -> str:
        return cast(str, self._call("checksum", table))

    def load(self, file: str, statements: Sequence[Statement], *, last: bool) -> None:
        self._call("load", file, statements, last=last)

    def insert(self, table: str, columns: Sequence[str], rows: Sequence[Row]) -> None:
        self._call("insert", table, columns, rows)

    def verify(self) -> None:
        self._call("verify")

    def seal(self) -> None:
        self._call("seal")

    def image(self) -> bytes | None:
        return cast(bytes | None, self._call("image"))

    def reusable(self) -> bool:
        return self._reusable

    def cancel(self) -> None:
        with self._lock:
            if self._running and not self._cancelled:
                self._cancelled = True
                with suppress(ProcessLookupError):
                    os.kill(self._child.pid, CANCEL_SIGNAL)

    def abandon(self) -> None:
        with self._lock:
            if self._closed:
                return
            self._running = self._reusable = False
            self._idle = None
        self._child.kill()

    def close(self) -> None:
        with self._lock:
            was_closed, self._closed, self._reusable = self._closed, True, False
            idle = self._idle
        if was_closed:
            return
        if idle is not None and len(idle) < _IDLE_CHILDREN:
            idle.append(self._child)
        else:
            self._child.close()

    def _call(self, method: str, *arguments: Any, **keywords: Any) -> Any:
        try:
            request = pickle.dumps((method, arguments, keywords))
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise SqlError("data", f"a parameter cannot be sent to the engine: {error}") from None
        self._running = True
        try:
            return self._exchange(request)
        finally:
            with self._lock:
                cancelled, self._running, self._cancelled = self._cancelled, False, False
            if cancelled:
                with suppress(EOFError):
                    self._child.channel.send(RESUME)

    def _exchange(self, request: bytes) -> Any:
        channel = self._child.channel
        rows: list[Row] = []
        self._reusable = answered = False
        try:
            channel.send(request)
            kind, content, reusable = decode_reply(channel.receive(None, self._largest_message))
            while kind == ROWS:
                rows += content
                kind, content, reusable = decode_reply(channel.receive(None, self._largest_message))
            answered = not (kind == ERROR and _may_have_harmed(content))
        except (EOFError, MessageTooLarge):
            status = self._child.kill()
            raise ConnectionLost(f"the engine's process ended with status {status}") from None
        finally:
            if not answered:
                self._idle = None
        self._reusable = reusable
        if kind == ERROR:
            raise content
        if kind != RESULT:
            return content
        columns, last_rows, truncated, row_count = content
        rows += last_rows
        return Result(columns and tuple(map(Column._make, columns)), rows, truncated, row_count)


def _may_have_harmed(error: Exception) -> bool:
    return isinstance(error, ConnectionLost) or getattr(error, "kind", None) == "limit"
