"""The owner's side: start a fork server, and get confined children from it."""

import contextlib
import itertools
import json
import marshal
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from sandbox.confine.channel import AWAITS_RECEIPT, Channel
from sandbox.confine.forking import (
    BRANCH,
    EXIT_STATUS,
    FORK,
    FORK_AND_CONFIRM,
    KILL,
    KILL_AND_REPORT,
    ORDER,
)
from sandbox.confine.memory import KERNEL_LIMITS_MEMORY, watch_memory

_START_TIMEOUT_S = 60
_BOOTSTRAP = """
import json, sys
sys.path += json.loads(sys.argv[1])
from sandbox.confine.forking import serve
serve(*json.loads(sys.argv[2]))
"""


class CannotStart(Exception):
    """The fork server or a child failed before any of the caller's code ran."""


class Child:
    """A confined process. Talk to it through `channel`, and always `close` it."""

    def __init__(self, server: "_Server", number: int, channel: Channel) -> None:
        self.channel = channel
        self.pid = 0
        self._server = server
        self._number = number
        self._status = -signal.SIGKILL.value

    def kill(self) -> int:
        """End it, from any thread, and wait until it has gone. A blocked reader gets EOFError.

        Returns its exit status; the negative of a signal's number if one ended it.
        """
        status = self._server.kill(self._number, report=True)
        if status is not None:
            self._status = status
        return self._status

    def close(self) -> None:
        """End it without waiting."""
        self._server.kill(self._number, report=False)
        self.channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class ForkServer:
    """Forks children that each call `entry` ("module:function") with their Channel.

    A child can read the standard library and the `packages` named, and has `preload` and the
    entry's module imported already. It has no environment, capabilities, network or new
    processes, cannot touch another process, and dies with its owner. Safe to share between
    threads. The server starts on first use, and again if it has died.
    """

    def __init__(
        self, entry: str, *, preload: Sequence[str] = (), packages: Sequence[str] = ()
    ) -> None:
        self._arguments = (entry, list(preload), list(packages))
        self._lock = threading.Lock()
        self._server: _Server | None = None
        self._shared: socket.socket | None = None
        self._spare: tuple[bytes, Child] | None = None

    def spawn(
        self, *, memory_bytes: int, folder: Path | None = None, file_bytes: int | None = None
    ) -> Child:
        """A child that may allocate `memory_bytes`, and read and write in `folder` alone.

        No file that it writes may grow past `file_bytes`. Without a folder one child is as good
        as another, so the next is forked ahead of need.
        """
        place = None if folder is None else str(folder.absolute())
        limits = marshal.dumps((memory_bytes, place, file_bytes), 2)
        with contextlib.suppress(EOFError):  # the server, or the spare, was killed from outside
            return _await_start(self._take(limits, keep_spare=folder is None), memory_bytes)
        try:
            return _await_start(self._take(limits, keep_spare=False), memory_bytes)
        except EOFError:
            raise CannotStart("a confined process died as it started") from None

    def share(self) -> socket.socket | None:
        """A socket for other processes' `branch_from`. The server starts, and is not waited for."""
        with self._lock, contextlib.suppress(OSError):
            return None if AWAITS_RECEIPT else self._running().control.dup()
        return None

    def branch_from(self, shared: socket.socket) -> None:
        """Have the server forked from that one, while it lives, and so with nothing to load."""
        self._shared = shared

    def close(self) -> None:
        """End the server and every child."""
        with self._lock:
            self._stop()

    def _take(self, limits: bytes, *, keep_spare: bool) -> Child:
        with self._lock:
            server = self._running()
            server.await_start()
            spare, self._spare = self._spare, None
            if spare is not None and spare[0] == limits:
                child = spare[1]
            else:
                if spare is not None:
                    spare[1].close()
                child = server.fork(limits)
            if keep_spare:
                self._spare = limits, server.fork(limits)
            return child

    def _running(self) -> "_Server":
        if self._server is None or not self._server.is_alive():
            self._stop()
            self._server = _Server(self._shared, *self._arguments)
            self._shared = None
        return self._server

    def _stop(self) -> None:
        if self._spare is not None:
            self._spare[1].close()
        if self._server is not None:
            self._server.stop()
        self._server = self._spare = None


def _await_start(child: Child, memory_bytes: int) -> Child:
    try:
        greeting = child.channel.receive(time.monotonic() + _START_TIMEOUT_S)
        if not greeting.isdigit():
            raise CannotStart(f"cannot confine a process: {greeting.decode()}")
    except BaseException:
        child.close()
        raise
    child.pid = int(greeting)
    if not KERNEL_LIMITS_MEMORY:
        watch_memory(child.pid, memory_bytes, child.kill)
    return child


class _Server:
    """One run of the fork server's process."""

    def __init__(
        self, shared: socket.socket | None, entry: str, preload: list[str], packages: list[str]
    ) -> None:
        self._lock = threading.Lock()
        self._numbers = itertools.count()
        self._living: set[int] = set()
        self._broken = False
        self._process: subprocess.Popen[bytes] | None = None
        self.control, theirs = socket.socketpair()
        with theirs:
            if shared:
                with shared, contextlib.suppress(OSError):
                    socket.send_fds(shared, [ORDER.pack(BRANCH, 0)], [theirs.fileno()])
                    return
            search_path = [str(Path(__file__).parents[2]), *filter(os.path.isabs, sys.path)]
            arguments = [theirs.fileno(), entry, preload, packages]
            command = [sys.executable, "-I", "-S", "-X", "utf8", "-c", _BOOTSTRAP]
            self._process = subprocess.Popen(
                [*command, json.dumps(search_path), json.dumps(arguments)],
                env={},
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is the owner's to handle
            )

    def await_start(self) -> None:
        if not (self._process and self._process.stderr) or self._process.stderr.closed:
            return
        with self._process.stderr as errors:
            output = errors.read().decode(errors="replace")
        if "Traceback" in output:
            self.stop()
            raise CannotStart(f"the fork server did not start: {output.splitlines()[-1]}")

    def is_alive(self) -> bool:
        if self._broken:
            return False
        if self._process:
            return self._process.poll() is None
        poller = select.poll()
        poller.register(self.control, select.POLLHUP)
        return not poller.poll(0)

    def fork(self, limits: bytes) -> Child:
        ours, theirs = socket.socketpair()
        channel = Channel(ours)
        channel.send(limits)
        with self._lock, theirs:
            number = next(self._numbers)
            try:
                order = ORDER.pack(FORK_AND_CONFIRM if AWAITS_RECEIPT else FORK, number)
                socket.send_fds(self.control, [order], [theirs.fileno()])
                if AWAITS_RECEIPT:
                    self.control.recv(len(FORK_AND_CONFIRM))
                self._living.add(number)
            except OSError:
                self._broken = True  # the caller reads EOF from the channel
        return Child(self, number, channel)

    def kill(self, number: int, *, report: bool) -> int | None:
        with self._lock:
            if number not in self._living:
                return None
            self._living.remove(number)
            with contextlib.suppress(OSError):  # a server that has gone took its children along
                self.control.sendall(ORDER.pack(KILL_AND_REPORT if report else KILL, number))
                if report and (answer := self.control.recv(EXIT_STATUS.size)):
                    return int(EXIT_STATUS.unpack(answer)[0])
            return None

    def stop(self) -> None:
        with self._lock, self.control, contextlib.suppress(OSError):
            self._broken = True
            self.control.shutdown(socket.SHUT_RDWR)  # Others may hold it open.
        if self._process:
            if self._process.stderr and not self._process.stderr.closed:  # It was never used.
                self._process.stderr.close()
            self._process.wait()
