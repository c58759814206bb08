"""Starts the workers' parent, and has it fork them.

It imports little, so that a command can start the parent before all else.
"""

import atexit
import os
import socket
import struct
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from sandbox.confine.channel import AWAITS_RECEIPT

ORDER = struct.Struct("64p")
"""With a socket, to fork a worker. Without one, to load what the dialect that it names needs."""

_PACKAGES = str(Path(__file__).parents[2])
_BOOTSTRAP = (
    "import gc, sys; gc.disable(); sys.path.append(sys.argv[2]);"
    " from sandbox.workers.forking import serve; serve(int(sys.argv[1]))"
)


class WorkerParent:
    """It starts on first use, and again if it has died. Its workers outlive it."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._pipe: tuple[int, ...] = ()
        """Workers end when it closes, which it does however this process ends."""

    def start(self) -> None:
        self._stop()
        self._pipe = self._pipe or os.pipe()
        self._control, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _BOOTSTRAP, str(theirs.fileno()), _PACKAGES],
                env={k: v for k, v in os.environ.items() if not k.startswith("SQLSANDBOX_")},
                stdin=self._pipe[0],
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
            )

    def preload(self, dialect: str) -> None:
        """Later workers begin with its modules."""
        self._order(dialect, [])

    def fork(self) -> socket.socket:
        """To a worker that waits for its settings. If none could start, the socket just ends."""
        ours, theirs = socket.socketpair()
        with theirs:
            self._order("", [theirs.fileno()])
        return ours

    def close(self) -> None:
        self._stop()
        for descriptor in self._pipe:
            os.close(descriptor)
        self._pipe = ()

    def _order(self, dialect: str, descriptors: list[int]) -> None:
        if self._process is None or self._process.poll() is not None:
            self.start()
        with suppress(ConnectionError):
            socket.send_fds(self._control, [ORDER.pack(dialect.encode())], descriptors)
            if descriptors and AWAITS_RECEIPT:
                self._control.recv(1)

    def _stop(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            process.wait()
            self._control.close()


_ahead: list[WorkerParent] = []


def start_ahead() -> None:
    """The parent loads its modules while the caller loads its own."""
    _ahead.append(WorkerParent())
    _ahead[0].start()
    atexit.register(_ahead[0].close)


def worker_parent() -> WorkerParent:
    """The caller closes it."""
    return _ahead.pop() if _ahead else WorkerParent()
