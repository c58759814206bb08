"""Servers that the service starts, owns and stops, from binaries on this machine."""

import contextlib
import hashlib
import os
import secrets
import shutil
import stat
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from dialects.base import Dialect
from dialects.errors import EngineUnavailable
from dialects.host import Address, Layout, Recipe
from sandbox.home import close_engines
from sandbox.runtimes.base import RuntimeHost
from sandbox.runtimes.local_process import RunRecord, WatchedProcess, end_orphans, flush
from sandbox.runtimes.local_programs import Launcher, tail
from sandbox.runtimes.local_search import bin_setting, find_installation
from sandbox.settings import Settings

_START_TIMEOUT_S = 300
_LONGEST_TEMP_FOLDER = 48  # a socket's whole path must fit in about 100 bytes
_RECORD = "running.json"
_SAVE_FOLDER = 'rm -rf "$1.draft"; cp -Rp "$0" "$1.draft"; mv "$1.draft" "$1"'


class LocalHost(RuntimeHost):
    runtime = "local"

    def __init__(self, dialect: Dialect, settings: Settings) -> None:
        self._launcher = Launcher(find_installation(dialect, settings))
        self._servers: dict[str, LocalServer] = {}
        self._lock = threading.Lock()
        super().__init__(dialect, settings)
        version = hashlib.sha256(self._launcher.installation.description.encode()).hexdigest()[:12]
        self._root = self.folder / "servers" / version
        # Each version has its own templates, and its own record of them.
        self.folder = self.folder / "kept" / version
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._reap()
            self._prepare()
        except BaseException:
            super().close()
            raise

    @classmethod
    def check(cls, dialect: Dialect, settings: Settings, *, fetch: bool = False) -> str:
        installation = find_installation(dialect, settings)
        return f"{installation.description} in {installation.folder}"

    def server(self, recipe: Recipe, name: str = "main", *, keep: bool = True) -> "LocalServer":
        with self._lock:
            if name not in self._servers:
                self._servers[name] = LocalServer(
                    recipe,
                    self._launcher,
                    folder=self._root / ("kept" if keep else "passing") / name,
                    shared=self._root / "shared",
                    keep=keep,
                    memory_mb=self.options.memory_mb,
                )
            server = self._servers[name]
        server.start()
        return server

    def discard(self, name: str) -> None:
        with self._lock:
            server = self._servers.pop(name, None)
        if server:
            server.stop()
        folder = self._root / "kept" / name
        (folder / "password").unlink(missing_ok=True)  # Data without it counts as half made.
        shutil.rmtree(folder, ignore_errors=True)

    def close(self) -> None:
        with self._lock:
            servers, self._servers = self._servers, {}
        with contextlib.ExitStack() as stack:
            stack.callback(super().close)
            for server in servers.values():
                stack.callback(server.stop)

    def _reap(self) -> None:
        for root in list(self._root.parent.glob("*")):
            trusted = True
            for path in list(root.glob(f"*/*/{_RECORD}")):
                record = RunRecord.read(path)
                if record:
                    record.reap()
                # Servers run without fsync, so a reboot under one may have torn its files.
                trusted &= bool(record and record.same_boot())
            shutil.rmtree(root / "passing" if trusted else root, ignore_errors=True)

    def _prepare(self) -> None:
        launcher, home = self._launcher, self.settings.home
        setting = bin_setting(self.dialect)
        launcher.check_reach(home, "Set SQLSANDBOX_HOME to a folder that it can enter.")
        launcher.check_reach(
            launcher.installation.folder, f"Install it elsewhere, and set {setting}."
        )
        for kind in ("kept", "passing"):
            _make_enterable(self._root / kind, below=home)
        launcher.own_folder(self._root / "shared")
        close_engines(home)


@dataclass(frozen=True, slots=True)
class LocalTools:
    launcher: Launcher
    data: PurePosixPath
    shared: PurePosixPath

    def run(self, command: Sequence[str], stdin: Iterable[bytes] = ()) -> Iterator[bytes]:
        return self.launcher.stream(command, stdin)


class LocalServer:
    def __init__(
        self,
        recipe: Recipe,
        launcher: Launcher,
        *,
        folder: Path,
        shared: Path,
        keep: bool,
        memory_mb: int,
    ) -> None:
        assert recipe.program is not None
        self.tools = LocalTools(launcher, PurePosixPath(folder / "data"), PurePosixPath(shared))
        self._recipe = recipe
        self._program = recipe.program
        self._launcher = launcher
        self._folder = folder
        self._shared = shared
        self._keep = keep
        self._memory_mb = memory_mb if recipe.program.limit_each_process else None
        self._lock = threading.RLock()
        self._layout: Layout | None = None
        self._process: WatchedProcess | None = None
        self._started = time.time()

    @property
    def address(self) -> Address:
        if self._layout is None:
            raise EngineUnavailable(f"{self._program.binary} has been stopped.")
        socket = self._layout.run / self._program.socket_name
        return Address(self._recipe.admin_user, self._layout.password, socket=str(socket))

    def alive(self) -> bool:
        process = self._process
        return process is not None and process.alive()

    def start(self) -> None:
        with self._lock:
            if not self.alive():
                self.restart()

    def restart(self) -> None:
        with self._lock:
            self._end_process()
            # One that has run keeps its address, so that the next caller tries to revive it.
            give_up = self._end_process if self._layout else self.stop
            try:
                layout = self._layout = self._layout or self._lay_out()
                if not layout.data.exists():
                    self._initialize(layout)
                end_orphans(self._program.binary, layout.data)
                self._launch(self._program.serve(layout), layout)
                self._wait_for_login()
            except OSError as error:
                give_up()
                raise EngineUnavailable(f"Cannot start {self._program.binary}: {error}.") from None
            except BaseException:
                give_up()
                raise

    def stop(self) -> None:
        with self._lock:
            self._end_process()
            if self._layout:
                shutil.rmtree(self._layout.run, ignore_errors=True)
                self._layout = None
            if not self._keep:
                shutil.rmtree(self._folder, ignore_errors=True)
            elif (record := self._folder / _RECORD).exists():
                _flush_changed(self._folder / "data", since=self._started)
                _flush_changed(self._shared, since=self._started)
                record.unlink()

    def _lay_out(self) -> Layout:
        _make_enterable(self._folder, below=self._folder.parent)
        if (self._folder / _RECORD).exists():
            self._started = 0  # what the last owner wrote was never flushed either
        data, password_file = self._folder / "data", self._folder / "password"
        if not (data.exists() and password_file.exists()):
            shutil.rmtree(data, ignore_errors=True)
            password_file.touch(0o600)
            password_file.write_text(secrets.token_hex(16))
            flush(password_file)
        run = self._launcher.give(Path(tempfile.mkdtemp(prefix="sqlsandbox-", dir=_short_temp())))
        return Layout(data, run, self._shared, password_file.read_text())

    def _initialize(self, layout: Layout) -> None:
        partial = replace(layout, data=self._folder / "partial")
        shutil.rmtree(partial.data, ignore_errors=True)
        self._launcher.own_folder(partial.data)
        first = self._shared / "first_data"
        if first.exists():
            self._run(["cp", "-Rp", f"{first}/.", str(partial.data)], partial)
        else:
            self._run(self._program.initialize(partial), partial)
            if self._program.starts_alike:
                self._run(["sh", "-ec", _SAVE_FOLDER, str(partial.data), str(first)], partial)
        partial.data.rename(layout.data)

    def _run(self, command: Sequence[str], layout: Layout) -> None:
        if self._launch(command, layout).wait(_START_TIMEOUT_S) != 0:
            raise self._failure("could not set up its data folder")
        self._end_process()

    def _launch(self, command: Sequence[str], layout: Layout) -> WatchedProcess:
        self._launcher.own_folder(layout.run)
        for name, text in self._program.files(layout).items():
            (layout.run / name).unlink(missing_ok=True)
            with (layout.run / name).open("x") as file:
                file.write(text)
            self._launcher.give(layout.run / name)
        stop_signal = self._program.stop_signal
        self._process = WatchedProcess(
            self._launcher,
            command,
            log=self._folder / "log",
            socket=layout.run / self._program.socket_name,
            stop_signal=stop_signal,
            memory_mb=self._memory_mb,
        )
        RunRecord.of(self._process.pid, layout.run, stop_signal).write(self._folder / _RECORD)
        return self._process

    def _wait_for_login(self) -> None:
        deadline = time.monotonic() + _START_TIMEOUT_S
        while self.alive():
            try:
                return self._recipe.probe(self.address)
            except Exception as error:
                if time.monotonic() > deadline:
                    raise self._failure(f"accepts no login ({error})") from None
            time.sleep(0.01)
        raise self._failure("stopped as it started")

    def _failure(self, what: str) -> EngineUnavailable:
        with (self._folder / "log").open("rb") as log:
            return EngineUnavailable(f"{self._program.binary} {what}: {tail(log)}")

    def _end_process(self) -> None:
        if self._process:
            self._process.stop()
            self._process = None


def _make_enterable(folder: Path, below: Path) -> None:
    """Whatever the umask. All between `below` and `folder` is of our own making."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for path in (folder, *folder.parents):
        if path == below:
            break
        path.chmod(path.stat().st_mode | stat.S_IXGRP | stat.S_IXOTH)


def _short_temp() -> str:
    folder = Path(tempfile.gettempdir())
    open_to_all = all(path.stat().st_mode & stat.S_IXOTH for path in (folder, *folder.parents))
    return (
        str(folder) if open_to_all and len(os.fsencode(folder)) <= _LONGEST_TEMP_FOLDER else "/tmp"
    )


def _flush_changed(folder: Path, since: float) -> None:
    for place, folders, files in os.walk(folder):
        for path in (f"{place}/{name}" for name in (*folders, *files)):
            with contextlib.suppress(OSError):
                if os.lstat(path).st_mtime >= since:
                    flush(Path(path))
