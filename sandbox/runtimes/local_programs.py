"""Finds an engine's binaries, and runs them as an unprivileged user in a clean environment."""

import contextlib
import glob
import os
import pwd
import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from dialects.errors import EngineUnavailable, ToolError
from dialects.host import Program

_UNPRIVILEGED_USER = "nobody"
_CHUNK_BYTES = 2**16
_MESSAGE_BYTES = 1500


@dataclass(frozen=True, slots=True)
class Installation:
    folder: Path
    version: str
    """The output of `--version`."""


def find_installation(program: Program, configured: Path | None, setting: str) -> Installation:
    folders = [configured] if configured else _likely_folders(program)
    for folder in folders:
        binary = folder if folder.is_file() else folder / program.binary
        version = _version_of(binary)
        if version and program.accepts(version):
            return Installation(binary.resolve().parent, version)
    if configured:
        raise EngineUnavailable(f"{setting} is {configured}, which has no usable {program.binary}.")
    raise EngineUnavailable(
        f"No usable {program.binary} is on PATH or in the usual folders."
        f" {program.install_hint.rstrip('.')}; or set {setting} to its folder."
    )


def _likely_folders(program: Program) -> list[Path]:
    on_path = shutil.which(program.binary)
    folders = [Path(on_path).parent] if on_path else []
    for pattern in program.usual_folders:
        found = glob.glob(pattern)  # noqa: PTH207 (Path.glob takes no absolute pattern)
        found.sort(key=lambda path: [int(n) for n in re.findall(r"\d+", path)], reverse=True)
        folders += map(Path, found)
    return folders


def _version_of(binary: Path) -> str | None:
    try:
        return subprocess.check_output(
            [binary, "--version"], stderr=subprocess.DEVNULL, text=True, timeout=30, env={}
        ).strip()
    except (OSError, subprocess.SubprocessError):
        return None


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
