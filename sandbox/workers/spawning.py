"""Starts worker processes. It imports little, so that a command can do that before all else."""

import atexit
import os
import socket
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

_PACKAGES = str(Path(__file__).parents[2])
_BOOTSTRAP = (
    "import gc, sys; gc.disable(); sys.path.append(sys.argv[2]);"
    " from sandbox.workers.main import main; main(int(sys.argv[1]))"
)


class Spawned(NamedTuple):
    process: subprocess.Popen[bytes]
    endpoint: socket.socket


_ahead: list[Spawned] = []


def spawn() -> Spawned:
    """A worker that waits for its settings."""
    return _ahead.pop(0) if _ahead else _new()


def spawn_ahead(count: int) -> None:
    """They load their modules while the caller loads its own."""
    atexit.register(end_unused)
    _ahead.extend(_new() for _ in range(count))


def end_unused() -> None:
    while _ahead:
        process, endpoint = _ahead.pop()
        process.kill()
        process.wait()
        endpoint.close()


def _new() -> Spawned:
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", _BOOTSTRAP, str(theirs.fileno()), _PACKAGES],
            env={k: v for k, v in os.environ.items() if not k.startswith("SQLSANDBOX_")},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
        )
    return Spawned(process, ours)
