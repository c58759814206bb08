"""Runs an engine's binaries as an unprivileged user in a clean environment."""

import contextlib
import os
import pwd
import subprocess
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from dialects.errors import EngineUnavailable, ToolError
from sandbox.runtimes.local_search import Installation

_UNPRIVILEGED_USER = "nobody"
_CHUNK_BYTES = 2**16
_MESSAGE_BYTES = 1500


class Launcher:
    """Starts an installation's programs as the user that its servers run as."""

    def __init__(self, installation: Installation) -> None:
        self.installation = installation
        self.user = _server_user()

    def give(self, path: Path) -> Path:
        if self.user:
            os.chown(path, self.user.pw_uid, self.user.pw_gid, follow_symlinks=False)
        return path

    def own_folder(self, path: Path) -> Path:
        path.mkdir(mode=0o700, exist_ok=True)
        return self.give(path)

    def check_reach(self, path: Path, advice: str) -> None:
        if self.user and self.start(["/bin/sh", "-c", 'test -x "$0"', str(path)]).wait():
            raise EngineUnavailable(
                f"Servers do not run as root, and the user {self.user.pw_name} cannot reach"
                f" {path}. {advice}"
            )

    def start(self, command: Sequence[str], **options: Any) -> "subprocess.Popen[bytes]":
        if self.user:
            options |= {"user": self.user.pw_uid, "group": self.user.pw_gid, "extra_groups": []}
        environment = {"PATH": f"{self.installation.folder}:/usr/bin:/bin", "LC_ALL": "C"}
        return subprocess.Popen(command, cwd="/", env=environment, umask=0o077, **options)

    def stream(self, command: Sequence[str], stdin: Iterable[bytes] = ()) -> Iterator[bytes]:
        with tempfile.TemporaryFile() as errors:
            try:
                process = self.start(
                    command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors
                )
            except OSError as error:
                raise ToolError(f"cannot run {command[0]}: {error.strerror}") from None
            assert process.stdin and process.stdout
            failures: list[Exception] = []
            feeder = threading.Thread(target=_feed, args=(process.stdin, stdin, failures))
            feeder.start()
            try:
                while chunk := os.read(process.stdout.fileno(), _CHUNK_BYTES):
                    yield chunk
                process.wait()
            finally:
                process.kill()
                process.wait()
                process.stdout.close()
                feeder.join()
            if failures:
                raise failures[0]
            if process.returncode:
                raise ToolError(tail(errors) or f"{command[0]} exited with {process.returncode}")


def _feed(pipe: IO[bytes], chunks: Iterable[bytes], failures: list[Exception]) -> None:
    try:
        with contextlib.suppress(BrokenPipeError), pipe:
            for chunk in chunks:
                pipe.write(chunk)
    except Exception as error:
        failures.append(error)


def tail(output: IO[bytes]) -> str:
    output.seek(max(0, output.seek(0, os.SEEK_END) - _MESSAGE_BYTES))
    return output.read().decode(errors="replace").strip()


def _server_user() -> pwd.struct_passwd | None:
    if os.geteuid() != 0:
        return None
    try:
        return pwd.getpwnam(_UNPRIVILEGED_USER)
    except KeyError:
        raise EngineUnavailable(
            f"Servers do not run as root, and this machine has no user {_UNPRIVILEGED_USER}."
        ) from None
