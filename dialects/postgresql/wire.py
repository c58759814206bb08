"""One libpq connection, driven directly: psycopg's cursors can neither stream a script's results
nor send a check in the same packet as a statement."""

import os
import select
import socket
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import psycopg
from psycopg.adapt import Transformer
from psycopg.pq import ConnStatus, DiagnosticField, ExecStatus, TransactionStatus
from psycopg.pq.abc import PGresult

from dialects.base import Parameters
from dialects.errors import ConnectionLost, SqlError
from dialects.host import Address
from dialects.postgresql.errors import translate
from dialects.postgresql.names import CopyName
from dialects.postgresql.printing import Styles, restyle
from dialects.postgresql.rows import Rows
from dialects.postgresql.server import connection_arguments
from dialects.postgresql.values import ADAPTERS, TYPE_NAMES
from dialects.results import NOTHING, Fetch, Result

_CHUNK_ROWS = 128
_CHUNKED = psycopg.capabilities.has_stream_chunked()
# A cancel costs the server a process, so a result that is nearly over is read to its end.
_CHUNKS_BEFORE_CANCEL = 64
_COPY_BYTES = 2**16
_WROTE = b"SELECT pg_catalog.txid_current_if_assigned()"
_PARTIAL = (ExecStatus.TUPLES_CHUNK, ExecStatus.SINGLE_TUPLE)


@dataclass(slots=True)
class Reply:
    """All that the server said to one message."""

    result: Result = field(default_factory=Result)
    """The last statement's."""
    tag: bytes = b""
    error: SqlError | None = None
    wrote: bool = False

    def checked(self) -> Result:
        if self.error:
            raise self.error
        return self.result


class Wire:
    def __init__(
        self,
        address: Address,
        options: str,
        name: CopyName | None = None,
        patience_s: float | None = None,
    ) -> None:
        """A server that is silent for `patience_s` counts as lost, frozen or not."""
        self._patience_s = patience_s
        self._name = name
        arguments: dict[str, Any] = {**connection_arguments(address), "options": options}
        try:
            self._connection = psycopg.connect(**arguments, autocommit=True, context=ADAPTERS)
        except psycopg.Error as error:
            raise ConnectionLost(" ".join(str(error).split())) from None
        self._link = self._connection.pgconn
        self._link.notice_handler = self._link.notify_handler = None
        self._socket = socket.socket(fileno=os.dup(self._link.socket))
        self._poller = select.poll()
        self._poller.register(self._socket, select.POLLIN)
        self._encoding_name: bytes | None = None
        self._follow_encoding()

    @property
    def in_transaction(self) -> bool:
        return self._link.transaction_status != TransactionStatus.IDLE

    @property
    def in_failed_transaction(self) -> bool:
        return self._link.transaction_status == TransactionStatus.INERROR

    @property
    def encoding(self) -> str:
        """Python's name for the client's."""
        return self._encoding

    def reported(self, setting: str) -> bytes | None:
        return self._link.parameter_status(setting.encode())

    def with_parameters(self, sql: str, parameters: Parameters) -> str:
        """Bound on this side, as psycopg2 does."""
        try:
            return psycopg.ClientCursor(self._connection).mogrify(sql, parameters)
        except (psycopg.Error, TypeError, ValueError) as error:
            raise SqlError("syntax", str(error)) from None

    def send(
        self, sql: str, fetch: Fetch = NOTHING, copy_data: Iterable[str] | None = None
    ) -> Reply:
        """By the simple protocol, so `sql` may be several statements."""
        try:
            self._link.send_query(self._encoded(sql))
            self._flush()
            reply = self._read(fetch, copy_data)
        except psycopg.OperationalError as error:
            raise ConnectionLost(" ".join(str(error).split())) from None
        return self._finished(reply)

    def send_watched(self, sql: str, fetch: Fetch, before: Sequence[bytes] = ()) -> Reply:
        """One statement and, in its transaction, the question whether it wrote: one round trip."""
        link = self._link
        statement = self._encoded(sql)
        try:
            link.enter_pipeline_mode()
            for command in (*before, statement, _WROTE):
                link.send_query_params(command, None)
            link.pipeline_sync()
            self._flush()
            for _ in before:
                while self._next() is not None:
                    pass
            reply = self._read(fetch, None)
            self._read_to_sync(reply)
            link.exit_pipeline_mode()
        except psycopg.OperationalError as error:
            raise ConnectionLost(" ".join(str(error).split())) from None
        return self._finished(reply)

    def syntax_error(self, sql: str) -> SqlError | None:
        """By the server's grammar alone, and so the same under either protocol."""
        found = None
        try:
            self._link.send_prepare(b"", self._encoded(sql))
            self._flush()
            while (part := self._next()) is not None:
                if part.error_field(DiagnosticField.SOURCE_FUNCTION) == b"scanner_yyerror":
                    found = translate(part)
        except psycopg.OperationalError as error:
            raise ConnectionLost(" ".join(str(error).split())) from None
        return found

    def result_types(self, sql: str) -> list[str] | None:
        """Those of the columns that one statement would give; None if the server cannot say."""
        nested, types = self.in_transaction, None
        if nested:
            self.send("SAVEPOINT sqlsandbox")
        try:
            self._link.send_prepare(b"", self._encoded(sql))
            if self._outcome().status == ExecStatus.COMMAND_OK:
                self._link.send_describe_prepared(b"")
                shape = self._outcome()
                oids = map(shape.ftype, range(shape.nfields))
                types = [TYPE_NAMES.get(oid, str(oid)) for oid in oids]
        except SqlError:  # the encoding lacks one of its characters
            pass
        except psycopg.OperationalError as error:
            raise ConnectionLost(" ".join(str(error).split())) from None
        if nested:
            self.send("ROLLBACK TO sqlsandbox; RELEASE sqlsandbox")
        return types

    def cancel(self) -> None:
        with suppress(psycopg.Error):
            self._connection.cancel_safe(timeout=2)

    def abandon(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._connection.close()
        self._socket.close()

    def _outcome(self) -> PGresult:
        self._flush()
        return list(iter(self._next, None))[-1]

    def _finished(self, reply: Reply) -> Reply:
        """The server reports its settings only now, after the rows that it printed by them."""
        self._follow_encoding()
        dates, intervals = self.reported("DateStyle") or b"", self.reported("IntervalStyle") or b""
        if not (dates.startswith(b"ISO") and intervals == b"postgres"):
            settings = (dates, intervals, self.reported("TimeZone") or b"")
            restyle(reply.result, Styles(*map(bytes.decode, settings)))
        if reply.error and self._name:
            reply.error.message = self._name.hidden(reply.error.message)
            reply.error.args = (reply.error.kind, reply.error.message, reply.error.code)
        return reply

    def _follow_encoding(self) -> None:
        if (name := self._link.parameter_status(b"client_encoding")) != self._encoding_name:
            self._encoding_name = name
            try:
                self._encoding = self._connection.info.encoding
                self._transformer = Transformer(self._connection)
            except psycopg.NotSupportedError as error:
                raise ConnectionLost(str(error)) from None

    def _encoded(self, sql: str) -> bytes:
        sql = self._name.revealed(sql) if self._name else sql
        try:
            return sql.encode(self._encoding, "surrogateescape")
        except UnicodeError as error:
            raise SqlError("data", str(error)) from None

    def _wait(self) -> None:
        if not self._poller.poll(self._patience_s and self._patience_s * 1000):
            raise ConnectionLost(f"PostgreSQL gave no answer in {self._patience_s:g} s")

    def _flush(self) -> None:
        while self._link.flush():
            self._poller.modify(self._socket, select.POLLIN | select.POLLOUT)
            self._wait()
            self._poller.modify(self._socket, select.POLLIN)
            self._link.consume_input()

    def _next(self) -> PGresult | None:
        link = self._link
        while link.is_busy():
            self._wait()
            link.consume_input()
        result = link.get_result()
        if link.status == ConnStatus.BAD:
            raise ConnectionLost(translate(result).message if result else "the server has gone")
        return result

    def _read(self, fetch: Fetch, copy_data: Iterable[str] | None) -> Reply:
        if _CHUNKED:
            self._link.set_chunked_rows_mode(_CHUNK_ROWS)
        else:
            self._link.set_single_row_mode()
        reply = Reply()
        rows: Rows | None = None
        while (part := self._next()) is not None:
            status = part.status
            if rows and status in _PARTIAL and rows.skips(part):
                continue
            if status in _PARTIAL or status == ExecStatus.TUPLES_OK:
                rows = rows or Rows(part, fetch, self._transformer, self._encoding, self._name)
                rows.add(part)
                reply.error = reply.error or rows.error
                reply.result = rows.result()
                reply.tag = part.command_status or reply.tag
                if status == ExecStatus.TUPLES_OK:
                    rows = None
                elif rows.unwanted_chunks == _CHUNKS_BEFORE_CANCEL:
                    self.cancel()
            elif status == ExecStatus.FATAL_ERROR:
                if not (rows and rows.unwanted_chunks):  # past the cut, nothing counts
                    reply.error = reply.error or translate(part)
            else:
                self._take_other(part, reply, copy_data)
        return reply

    def _take_other(self, part: PGresult, reply: Reply, copy_data: Iterable[str] | None) -> None:
        status = part.status
        if status == ExecStatus.COMMAND_OK:
            reply.result = Result(row_count=part.command_tuples)
            reply.tag = part.command_status or b""
        elif status == ExecStatus.COPY_IN:
            self._copy_in(copy_data)
        elif status == ExecStatus.COPY_OUT:
            reply.error = SqlError("other", "COPY TO STDOUT is not supported; use SELECT")
            while (size := self._link.get_copy_data(1)[0]) >= 0:
                if not size:
                    self._wait()
                    self._link.consume_input()
        else:
            reply.error = SqlError("no_sql", "can't execute an empty query")

    def _read_to_sync(self, reply: Reply) -> None:
        while (part := self._next()) is None or part.status != ExecStatus.PIPELINE_SYNC:
            if part is None:
                continue
            if part.status == ExecStatus.TUPLES_OK:
                reply.wrote = part.get_value(0, 0) is not None
            elif part.status == ExecStatus.FATAL_ERROR and not reply.result.truncated:
                reply.error = reply.error or translate(part)  # a deferred constraint's

    def _copy_in(self, lines: Iterable[str] | None) -> None:
        batch: list[str] = []
        size = 0
        for line in lines or ():
            batch.append(line)
            if (size := size + len(line)) >= _COPY_BYTES:
                self._put(batch)
                batch, size = [], 0
        self._put(batch)
        refusal = b"only a template's script can hold COPY data" if lines is None else None
        while not self._link.put_copy_end(refusal):
            self._flush()
        self._flush()

    def _put(self, lines: list[str]) -> None:
        data = self._encoded("".join(lines))
        while data and not self._link.put_copy_data(data):
            self._flush()
        self._flush()
