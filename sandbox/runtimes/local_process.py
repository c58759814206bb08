"""A server's process, which does not outlive the service however that ends."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil

from sandbox.runtimes.local_programs import Launcher

_STOP_TIMEOUT_S = 20
_CLOCK_SLACK_S = 2

# The watcher leads the server's process group and reads a pipe that only the service holds.
# It signals its own group, so it can never hit a recycled process id.
_WATCHER = f"""
trap '' HUP INT QUIT TERM PIPE
echo; read -r _
[ "$0" != KILL ] || rm -rf "${{1%/*}}"
kill -s "$0" 0
waited=0
while [ "$waited" -lt {_STOP_TIMEOUT_S * 10} ] && [ -S "$1" ]; do
    sleep 0.1; waited=$((waited + 1))
done
rm -rf "${{1%/*}}"
[ "$waited" -lt {_STOP_TIMEOUT_S * 10} ] || kill -s KILL 0
"""
_LIMITED = 'ulimit -c 0; ulimit -d "$0" 2>/dev/null; exec "$@"'


class WatchedProcess:
    def __init__(
        self,
        launcher: Launcher,
        command: Sequence[str],
        *,
        log: Path,
        socket: Path,
        stop_signal: signal.Signals,
        memory_mb: int | None,
    ) -> None:
        self._stop_signal = stop_signal
        self._watcher = launcher.start(
            ["/bin/sh", "-c", _WATCHER, stop_signal.name.removeprefix("SIG"), str(socket)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        assert self._watcher.stdout
        self._watcher.stdout.readline()
        limit = str(memory_mb * 1024) if memory_mb else "unlimited"
        log.touch(0o600)
        with log.open("wb") as output:
            self._server = launcher.start(
                ["/bin/sh", "-c", _LIMITED, limit, *command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=self._watcher.pid,
            )
        self.pid = self._server.pid

    def alive(self) -> bool:
        return self._server.poll() is None

    def wait(self, timeout_s: float) -> int | None:
        """The exit code, or None while it still runs."""
        try:
            return self._server.wait(timeout_s)
        except subprocess.TimeoutExpired:
            return None

    def stop(self) -> None:
        self._server.send_signal(self._stop_signal)
        if self.wait(_STOP_TIMEOUT_S) is None:
            _kill_tree(psutil.Process(self.pid))
            self._server.wait()
        self._watcher.kill()
        self._watcher.communicate()


@dataclass(frozen=True, slots=True)
class RunRecord:
    """On disk while a server runs. One that is found at a start tells of an unclean stop."""

    pid: int
    started: float
    booted: float
    run_folder: str
    stop_signal: int

    @classmethod
    def of(cls, pid: int, run_folder: Path, stop_signal: int) -> "RunRecord":
        started = psutil.Process(pid).create_time()
        return cls(pid, started, psutil.boot_time(), str(run_folder), stop_signal)

    @classmethod
    def read(cls, path: Path) -> "RunRecord | None":
        try:
            return cls(**json.loads(path.read_text()))
        except (ValueError, TypeError):
            return None

    def write(self, path: Path) -> None:
        draft = path.with_suffix(".new")
        draft.touch(0o600)
        draft.write_text(json.dumps(asdict(self)))
        flush(draft)
        draft.replace(path)
        flush(path.parent)

    def same_boot(self) -> bool:
        return abs(self.booted - psutil.boot_time()) < _CLOCK_SLACK_S

    def reap(self) -> None:
        """End the process, if that id still means the same one, and delete its run folder."""
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(self.pid)
            if self.same_boot() and abs(process.create_time() - self.started) < _CLOCK_SLACK_S:
                process.send_signal(self.stop_signal)
                if not _ends(process):
                    _kill_tree(process)
        shutil.rmtree(self.run_folder, ignore_errors=True)


def end_orphans(binary: str, data: Path) -> None:
    """A killed server's children run their queries on, and no new one can start beside them."""
    folder = str(data.resolve())
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.name() == binary and process.cwd() == folder:
                process.kill()
                _ends(process)


def _ends(process: psutil.Process) -> bool:
    for _ in range(_STOP_TIMEOUT_S * 10):
        with contextlib.suppress(psutil.TimeoutExpired):
            process.wait(0.1)
        if not process.is_running() or process.status() == psutil.STATUS_ZOMBIE:
            return True
    return False


def _kill_tree(root: psutil.Process) -> None:
    for process in [*root.children(recursive=True), root]:
        with contextlib.suppress(psutil.Error):
            process.kill()


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
