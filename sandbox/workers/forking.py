"""The workers' parent. It loads their modules once, and sees no task and no secret."""

import fcntl
import gc
import os
import signal
import socket
import struct
import traceback
from contextlib import suppress
from typing import NoReturn

import dialects
from dialects.analysis import load_parser
from dialects.errors import EngineUnavailable
from sandbox.confine.channel import AWAITS_RECEIPT
from sandbox.grading import grade  # noqa: F401 (loaded before the first task waits for it)
from sandbox.grading.registry import profiles
from sandbox.runtimes.embedded import fork_server
from sandbox.workers.main import main

ORDER = struct.Struct("64p")
"""Names a dialect to get ready for, with the socket of any fork server. Or else has a worker's."""


def take_over(descriptor: int, stdin: int) -> NoReturn:
    """In a fork of the front process: let go of what a new process would not have, and serve."""
    try:
        control = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, 3)
        os.dup2(stdin, 0)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        os.closerange(3, control)
        os.closerange(control + 1, os.sysconf("SC_OPEN_MAX"))
        for name in [name for name in os.environ if name.startswith("SQLSANDBOX_")]:
            del os.environ[name]
        serve(control)
    finally:
        os._exit(0)


def serve(descriptor: int) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):  # The front process drains, and then ends us.
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel reaps them.
    control = socket.socket(fileno=descriptor)
    profiles()
    load_parser()
    while True:
        gc.freeze()  # A collection in a worker would otherwise copy every inherited page.
        order, endpoints, _, _ = socket.recv_fds(control, ORDER.size, 1)
        if not order:
            return
        if endpoints and AWAITS_RECEIPT:
            control.sendall(b"\0")
        if name := ORDER.unpack(order)[0].decode():
            _prepare(name, endpoints)
            continue
        with suppress(OSError):  # The front process sees the worker's socket end.
            if os.fork() == 0:
                _become_worker(control, endpoints[0])
        os.close(endpoints[0])


def _prepare(name: str, endpoints: list[int]) -> None:
    for endpoint in endpoints:
        fork_server(name).branch_from(socket.socket(fileno=endpoint))
    dialect = dialects.get(name)
    load_parser(dialect)
    with suppress(EngineUnavailable):  # The front process says what is missing.
        dialect.check_driver()


def _become_worker(control: socket.socket, endpoint: int) -> NoReturn:
    try:
        control.close()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        main(endpoint)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)
