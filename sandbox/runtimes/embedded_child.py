"""The confined process that holds an embedded engine's real session. It imports little."""

import pickle
import signal
import threading
from contextlib import suppress
from typing import Any

import dialects
from dialects.base import Mode, Session
from dialects.errors import ConnectionLost, SqlError
from dialects.results import Fetch, Result
from sandbox.confine.channel import Channel
from sandbox.runtimes.embedded_wire import (
    ERROR,
    FAILURES,
    OPEN,
    RESULT,
    RESUME,
    ROWS,
    VALUE,
    encode_reply,
)

CANCEL_SIGNAL = signal.SIGUSR1

_ROWS_A_MESSAGE = 2048
_CANCEL_EVERY_S = 0.02


def serve(channel: Channel) -> None:
    """Answer calls until the owner goes. The first one opens a copy."""
    signal.pthread_sigmask(signal.SIG_BLOCK, {CANCEL_SIGNAL})
    canceller = _Canceller()
    while True:
        request = channel.receive()
        if request == RESUME:
            canceller.stand_down()
            continue
        session = canceller.session
        try:
            method, arguments, keywords = pickle.loads(request)
            if method == OPEN:
                if session:
                    session.close()
                session = canceller.session = None
                [copy] = arguments
                session = canceller.session = dialects.get(copy.template.dialect).connect(copy)
                _send(channel, session, None)
                continue
            assert session is not None
            if method == "run":
                sql, fetch, mode, parameters = arguments
                arguments = sql, Fetch(*fetch), Mode[mode], parameters
            _send(channel, session, getattr(session, method)(*arguments, **keywords))
        except Exception as error:
            reusable = session is not None and session.reusable()
            channel.send(encode_reply(ERROR, _sendable(error), reusable))


def _send(channel: Channel, session: Session, outcome: Any) -> None:
    if not isinstance(outcome, Result):
        channel.send(encode_reply(VALUE, outcome, session.reusable()))
        return
    rows = outcome.rows
    while len(rows) > _ROWS_A_MESSAGE:
        channel.send(encode_reply(ROWS, rows[:_ROWS_A_MESSAGE]))
        del rows[:_ROWS_A_MESSAGE]
    columns = outcome.columns and [*map(tuple, outcome.columns)]
    content = (columns, rows, outcome.truncated, outcome.row_count)
    channel.send(encode_reply(RESULT, content, session.reusable()))


def _sendable(error: Exception) -> Exception:
    if isinstance(error, FAILURES):
        return error
    if isinstance(error, MemoryError):
        return SqlError("limit", "it needs more memory than the engine may use")
    if isinstance(error, RecursionError):
        return SqlError("limit", "its result is nested too deeply")
    return ConnectionLost(f"the engine's process failed: {type(error).__name__}: {error!s:.300}")


class _Canceller:
    """Interrupts from the owner's signal until it says to stop, so that a cancel can neither come
    too early for its own call nor hit the next."""

    def __init__(self) -> None:
        self.session: Session | None = None
        self._stop = threading.Semaphore(0)
        self._stopped = threading.Semaphore(0)
        threading.Thread(target=self._listen, daemon=True).start()

    def stand_down(self) -> None:
        self._stop.release()
        self._stopped.acquire()

    def _listen(self) -> None:
        while True:
            signal.sigwait({CANCEL_SIGNAL})
            while True:
                with suppress(Exception):  # the owner's next measure is to kill
                    if self.session:
                        self.session.cancel()
                if self._stop.acquire(timeout=_CANCEL_EVERY_S):
                    break
            self._stopped.release()
