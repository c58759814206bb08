"""`SQLSANDBOX_URL=local`: a private service, which one user's processes share.

It listens on a Unix socket in a folder that only this user can enter. Each process that uses it
holds a shared lock on a file, and the service ends when it can take that lock for itself.
"""

import hashlib
import json
import os
import select
import shutil
import socket
import stat
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

from sqlsandbox_client.errors import SandboxError, ServiceUnavailable

_START_S = 300
_POLL_S = 0.02
_LONGEST_TEMP = 50  # A socket's path has about 100 bytes.
_LOG_SHOWN = 1000
_FOLDERS = ("SQLSANDBOX_DATA", "SQLSANDBOX_HOME")


class LocalService:
    """The service for the settings that the environment has now. Other settings get another."""

    def __init__(self) -> None:
        if os.name != "posix":
            raise SandboxError("SQLSANDBOX_URL=local needs Linux or macOS.")
        self._settings = _settings()
        identity = json.dumps([sys.prefix, self._settings], sort_keys=True)
        name = hashlib.sha256(identity.encode()).hexdigest()[:16]
        self.socket = _private_folder() / f"{name}.sock"
        self._users = self.socket.with_suffix(".users")
        _join(self._users)

    def start(self) -> None:
        """Returns once it listens, whichever process started it."""
        import fcntl

        with self.socket.with_suffix(".start").open("a") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            try:
                if not self._listens():
                    self.socket.unlink(missing_ok=True)
                    self._launch()
            finally:
                fcntl.flock(turn, fcntl.LOCK_UN)  # Closing would leave a fork with the lock.

    def _listens(self) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self.socket)) == 0

    def _launch(self) -> None:
        command = [_program(), "serve", "--socket", str(self.socket), "--users", str(self._users)]
        others = {k: v for k, v in os.environ.items() if not k.startswith("SQLSANDBOX_")}
        log = self.socket.with_suffix(".log")
        watched, held = os.pipe()  # The service holds one end, so the other shows its death.
        with log.open("wb") as output, os.fdopen(watched) as alive:
            with os.fdopen(held):
                # It is nobody's child: Ray and torchrun end a worker's children with the worker.
                subprocess.run(
                    ["/bin/sh", "-c", '"$@" &', "sh", *command],
                    env=others | self._settings,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    pass_fds=[held],
                    start_new_session=True,
                    check=True,
                )
            death, deadline = select.poll(), time.monotonic() + _START_S
            death.register(alive)
            while not self._listens():
                if death.poll(_POLL_S * 1000) or time.monotonic() > deadline:
                    said = log.read_text(errors="replace").strip()[-_LOG_SHOWN:]
                    raise ServiceUnavailable(f"The local service did not start: {said or log}")


def _settings() -> dict[str, str]:
    """Folders are made absolute, since a relative one differs from process to process."""
    found = {k: v for k, v in os.environ.items() if k.startswith("SQLSANDBOX_") and v}
    found.pop("SQLSANDBOX_URL", None)
    for name in found.keys() & _FOLDERS:
        folders = filter(None, map(str.strip, found[name].split(os.pathsep)))
        found[name] = os.pathsep.join(str(Path(each).expanduser().resolve()) for each in folders)
    return found


def _private_folder() -> Path:
    temp = tempfile.gettempdir()
    folder = Path(temp if len(os.fsencode(temp)) <= _LONGEST_TEMP else "/tmp")
    folder /= f"sqlsandbox-local-{os.geteuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o077:
        raise SandboxError(f"{folder} is not this user's alone. Remove it, or set TMPDIR.")
    return folder


@cache
def _join(users: Path) -> None:
    """The lock is held until this process and its forks have ended."""
    import fcntl

    fcntl.flock(os.open(users, os.O_CREAT | os.O_RDWR, 0o600), fcntl.LOCK_SH)


def _program() -> str:
    beside = shutil.which("sqlsandbox", path=Path(sys.executable).parent)
    if program := beside or shutil.which("sqlsandbox"):
        return program
    raise ServiceUnavailable(
        "SQLSANDBOX_URL=local needs the service: install the package sqlsandbox in this"
        " environment, or put its command on PATH."
    )
