"""The administrator's connections, and the logins that it makes."""

import base64
import hashlib
import hmac
import secrets
from contextlib import suppress
from dataclasses import replace
from queue import Empty, SimpleQueue

from dialects.errors import ConnectionLost, EngineUnavailable
from dialects.host import Server
from dialects.postgresql.wire import Wire
from dialects.results import EVERYTHING
from dialects.values import Row

_LOST = ("08", "57P")
# A template's own objects must never stand in for the system's.
_OPTIONS = "-c search_path=pg_catalog -c lock_timeout=10s"
_PATIENCE_S = 1800
"""Far more than it takes to copy or analyze the largest database."""


class Admin:
    """Safe to share between threads. Raises `ConnectionLost` or `EngineUnavailable`."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._idle: SimpleQueue[Wire] = SimpleQueue()

    def run(self, sql: str, database: str | None = None, *, role: str = "") -> list[Row]:
        """Gives the last statement's rows. `role` goes with `database`."""
        wire = None
        try:
            wire = self._connect(database, role)
            reply = wire.send(sql, EVERYTHING)
            if reply.error and (reply.error.code or "08").startswith(_LOST):
                raise ConnectionLost(" ".join(reply.error.message.split()))
        except BaseException:
            if wire:
                wire.close()
            self.close()
            raise
        wire.close() if database else self._idle.put(wire)
        if reply.error:
            cause = " ".join(reply.error.message.split())
            raise EngineUnavailable(f"PostgreSQL refused its administrator: {cause}")
        return reply.result.rows

    def close(self) -> None:
        with suppress(Empty):
            while True:
                self._idle.get_nowait().close()

    def _connect(self, database: str | None, role: str) -> Wire:
        if database is None:
            with suppress(Empty):
                return self._idle.get_nowait()
        address = replace(self._server.address, database=database or self._server.address.database)
        options = f"{_OPTIONS} -c role={role}" if role else _OPTIONS
        return Wire(address, options, patience_s=_PATIENCE_S)


def scram_verifier(password: str) -> str:
    """One iteration, which halves the cost of connecting. The password is long and random."""
    salt = secrets.token_bytes(16)
    salted = hashlib.pbkdf2_hmac("sha256", password.encode(), salt, 1)
    stored = hashlib.sha256(hmac.digest(salted, b"Client Key", "sha256")).digest()
    server = hmac.digest(salted, b"Server Key", "sha256")
    parts = [base64.b64encode(part).decode() for part in (salt, stored, server)]
    return "SCRAM-SHA-256$1:{}${}:{}".format(*parts)
