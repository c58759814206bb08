"""The workers' parent. It loads their modules once, and sees no task and no setting."""

import gc
import os
import signal
import socket
import traceback
from contextlib import suppress
from typing import NoReturn

import dialects
from dialects.analysis import load_parser
from dialects.errors import EngineUnavailable
from sandbox.confine.channel import AWAITS_RECEIPT
from sandbox.grading import grade  # noqa: F401 (loaded before the first task waits for it)
from sandbox.grading.registry import profiles
from sandbox.workers.main import main
from sandbox.workers.spawning import ORDER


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
        if not endpoints:
            _preload(ORDER.unpack(order)[0].decode())
            continue
        if AWAITS_RECEIPT:
            control.sendall(b"\0")
        with suppress(OSError):  # The front process sees the worker's socket end.
            if os.fork() == 0:
                _become_worker(control, endpoints[0])
        os.close(endpoints[0])


def _preload(name: str) -> None:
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
