"""The fork server's own process. It sees no task, so no child inherits another's data."""

import gc
import importlib
import marshal
import os
import signal
import socket
import struct
import sys
from collections.abc import Callable
from typing import NoReturn

from sandbox.confine.channel import Channel
from sandbox.confine.walls import Walls

# An order is one of the letters below and the number that the owner gave the child.
# BRANCH forks the server itself, for another owner.
ORDER = struct.Struct("!cQ")
FORK, FORK_AND_CONFIRM, KILL, KILL_AND_REPORT, BRANCH = b"f", b"c", b"k", b"r", b"b"
EXIT_STATUS = struct.Struct("!i")


def serve(control_fd: int, entry: str, preload: list[str], packages: list[str]) -> NoReturn:
    """Obey the owner until its end of the control socket closes."""
    os.environ.clear()  # Python itself may have set a locale
    control = socket.socket(fileno=control_fd)
    for name in preload:
        importlib.import_module(name)
    module, _, function = entry.partition(":")
    main = getattr(importlib.import_module(module), function)
    walls = Walls(packages)
    # What a child may not read is then simply not there to import.
    sys.path[:] = [
        entry
        for entry in sys.path
        if entry.startswith(sys.base_prefix) and "-packages" not in entry
    ]
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), 2)  # the owner has been reading it for a failure to start
    gc.collect()
    gc.freeze()  # a collection in a child would otherwise copy every inherited page
    _obey(control, walls, main)


def _obey(control: socket.socket, walls: Walls, main: Callable[[Channel], object]) -> NoReturn:
    children: dict[int, int] = {}
    branches: list[int] = []
    try:
        while (received := socket.recv_fds(control, ORDER.size, 1))[0]:
            (action, number), fds = ORDER.unpack(received[0]), received[1]
            if action in (KILL, KILL_AND_REPORT):
                status = _kill(children.pop(number))
                if action == KILL_AND_REPORT:
                    control.sendall(EXIT_STATUS.pack(status))
                continue
            if action == FORK_AND_CONFIRM:
                control.sendall(action)
            if (pid := os.fork()) == 0:
                children.clear()
                control.close()
                if action == BRANCH:
                    walls.server = os.getpid()
                    _obey(socket.socket(fileno=fds[0]), walls, main)
                _become_child(fds[0], walls, main)
            os.close(fds[0])
            if action == BRANCH:
                branches = [each for each in branches if not os.waitpid(each, os.WNOHANG)[0]]
                branches.append(pid)
            else:
                children[number] = pid
        for pid in branches:  # They outlive a fault here, but not the owner.
            _kill(pid)
    finally:
        for pid in children.values():
            _kill(pid)
        os._exit(0)  # Its owner waits, and there is nothing to flush.


def _kill(pid: int) -> int:
    """Children are reaped only here, so the id cannot have passed to another process."""
    os.kill(pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def _become_child(fd: int, walls: Walls, main: Callable[[Channel], object]) -> NoReturn:
    status = 1
    try:
        channel = Channel(socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0, fd))
        try:
            walls.enter(*marshal.loads(channel.receive()))
        except Exception as error:
            channel.send(f"{type(error).__name__}: {error}".encode(errors="replace"))
        else:
            channel.send(b"%d" % os.getpid())
            main(channel)
            status = 0
    finally:
        os._exit(status)
