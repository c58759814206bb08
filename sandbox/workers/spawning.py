"""Starts the workers' parent, and has it fork them."""

import atexit
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from pathlib import Path

import dialects
from sandbox.confine.channel import AWAITS_RECEIPT
from sandbox.grading.registry import profiles
from sandbox.runtimes.embedded import fork_server
from sandbox.settings import environment_has_secrets
from sandbox.workers.forking import ORDER, take_over

_PACKAGES = str(Path(__file__).parents[2])
_BOOTSTRAP = (
    "import gc, sys; gc.disable(); sys.path.append(sys.argv[2]);"
    " from sandbox.workers.forking import serve; serve(int(sys.argv[1]))"
)


class _Forked:
    """As much of `Popen` as is needed."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._status: int | None = None

    def poll(self, options: int = os.WNOHANG) -> int | None:
        if self._status is None:
            try:
                pid, status = os.waitpid(self._pid, options)
                self._status = status if pid else None
            except ChildProcessError:  # Whoever started us had the kernel reap children.
                self._status = 0
        return self._status

    def kill(self) -> None:
        if self.poll() is None:
            os.kill(self._pid, signal.SIGKILL)

    def wait(self) -> None:
        self.poll(0)


class WorkerParent:
    """It starts on first use, and again if it has died. Its workers outlive it."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | _Forked | None = None
        self._prepared: set[str] = set()
        self._pipe: tuple[int, ...] = ()
        """Workers end when it closes, which it does however this process ends."""

    def start(self, *, by_fork: bool = False) -> None:
        """`by_fork` saves its imports. It is only for a process that has no other thread yet."""
        self._stop()
        self._pipe = self._pipe or os.pipe()
        self._control, theirs = socket.socketpair()
        with theirs:
            if not by_fork:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-c", _BOOTSTRAP, str(theirs.fileno()), _PACKAGES],
                    env={k: v for k, v in os.environ.items() if not k.startswith("SQLSANDBOX_")},
                    stdin=self._pipe[0],
                    stdout=subprocess.DEVNULL,
                    pass_fds=[theirs.fileno()],
                )
            elif pid := os.fork():
                self._process = _Forked(pid)
            else:
                os.close(self._pipe[1])
                self._control.close()
                take_over(theirs.fileno(), stdin=self._pipe[0])

    def prepare(self, dialect: str) -> None:
        """Later workers begin with its modules, and an embedded engine loads once for all."""
        if dialect not in self._prepared:
            shared = None if dialects.get(dialect).recipe else fork_server(dialect).share()
            self._order(dialect, shared)
            self._prepared.add(dialect)

    def fork(self) -> socket.socket:
        """To a worker that waits for its settings. If none could start, the socket just ends."""
        ours, theirs = socket.socketpair()
        self._order("", theirs)
        return ours

    def close(self) -> None:
        self._stop()
        for descriptor in self._pipe:
            os.close(descriptor)
        self._pipe = ()

    def _order(self, dialect: str, given: socket.socket | None) -> None:
        with given or nullcontext(), suppress(ConnectionError):
            if self._process is None or self._process.poll() is not None:
                self.start()
            descriptors = [given.fileno()] if given else []
            socket.send_fds(self._control, [ORDER.pack(dialect.encode())], descriptors)
            if given and AWAITS_RECEIPT:
                self._control.recv(1)

    def _stop(self) -> None:
        self._prepared.clear()
        if process := self._process:
            self._process = None
            process.kill()
            process.wait()
            self._control.close()


_ahead: list[WorkerParent] = []


def start_ahead() -> None:
    """For a command to call before all else."""
    profiles()  # Both need them.
    _ahead.append(parent := WorkerParent())
    # A fork would hold the environment in its memory, and macOS's libraries survive few forks.
    parent.start(by_fork=sys.platform == "linux" and not environment_has_secrets())
    atexit.register(parent.close)


def prepare_ahead(names: Iterable[str]) -> None:
    """The parent gets ready for these dialects while the command does."""
    for name in names if _ahead else ():
        _ahead[0].prepare(name)


def worker_parent() -> WorkerParent:
    """The caller closes it."""
    return _ahead.pop() if _ahead else WorkerParent()
