"""What a dialect may ask of the place where its engine runs. Runtimes implement this."""

import signal
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from dialects.base import Copy, Session

_RECOVERY_S = 60


@dataclass(frozen=True, slots=True)
class Address:
    """Where a server listens and how to log in: `socket`, or else `host` and `port`."""

    user: str
    password: str = field(repr=False)
    host: str | None = None
    port: int | None = None
    socket: str | None = None
    """The path of the socket file."""
    database: str | None = None
    parameters: Mapping[str, str] = field(default_factory=dict)
    """A DSN's query string, for the driver."""
    own: bool = False
    """A server that we started, which no other machine can reach."""


@dataclass(frozen=True, slots=True)
class Layout:
    """The places that a local server is given. All belong to the user that it runs as."""

    data: Path
    run: Path
    """Private and short, for the socket and for `Program.files`."""
    shared: Path
    """The same for all servers of the host: `Tools.shared`."""
    password: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class Program:
    """How to run a server from binaries on this machine. A command starts with a bare name."""

    binary: str
    usual_folders: tuple[str, ...]
    """Glob patterns, tried after the setting and PATH."""
    packages: tuple[str, ...]
    """Its packages on conda-forge, the server's first."""
    initialize: Callable[[Layout], Sequence[str]]
    serve: Callable[[Layout], Sequence[str]]
    socket_name: str
    files: Callable[[Layout], Mapping[str, str]] = lambda layout: {}
    """Written into `Layout.run` before either command, by name."""
    accepts: Callable[[str], bool] = lambda version: True
    """Whether the output of `binary --version` shows the right product."""
    stop_signal: signal.Signals = signal.SIGTERM
    """SIGKILL if the engine leaves its data whole or never uses it again. For containers too."""
    limit_each_process: bool = False
    """The server forks for each connection, so the memory limit can apply to each."""
    starts_alike: bool = False
    """A new data folder holds no password, so further servers can start from a copy of it."""


@dataclass(frozen=True, slots=True)
class Image:
    """How to run a server from a container image, using only what its documentation promises."""

    name: str
    """With `{version}` in its tag."""
    port: int
    data_path: str
    environment: Callable[[str], Mapping[str, str]]
    """From the administrator's password."""
    arguments: tuple[str, ...] = ()
    tool_user: str | None = None
    """Who runs `Tools`, if not the image's default user."""
    capabilities: tuple[str, ...] = ()
    """Those that the entry point needs; all others are dropped."""
    min_memory_mb: int = 0
    start_timeout_s: float = 120
    licence: str | None = None
    """Where to read the terms that the user must accept before it may start."""
    machines: tuple[str, ...] = ()
    """The only processors that it runs on, if it does not run on all."""


@dataclass(frozen=True, slots=True)
class Recipe:
    """A server that a dialect wants, in each form that it comes in."""

    admin_user: str
    probe: Callable[[Address], None]
    """Logs in and out. Raises until the server is ready."""
    version: str
    """The default: the benchmarks' own, where that can be had."""
    program: Program | None = None
    image: Image | None = None


@dataclass(frozen=True, slots=True)
class EngineOptions:
    """The user's settings that a dialect applies itself."""

    memory_mb: int = 2048
    extensions: tuple[str, ...] = ()
    parallel_tasks: int = 2
    keeps_copies: bool = False
    """Pristine copies may stay for the next start."""


class Tools(Protocol):
    """Programs and files beside a server. Paths are as the server sees them."""

    @property
    def data(self) -> PurePosixPath: ...

    @property
    def shared(self) -> PurePosixPath:
        """A folder that all servers of the host can use, and that survives a restart."""

    def run(self, command: Sequence[str], stdin: Iterable[bytes] = ()) -> Iterator[bytes]:
        """Run a program as the server's user and stream its output.

        Raises `ToolError`, or `ConnectionLost` if the server's container has ended.
        """


class Server(Protocol):
    @property
    def address(self) -> Address:
        """The administrator's login. It may change at a restart."""

    @property
    def tools(self) -> Tools | None: ...

    def alive(self) -> bool:
        """Whether the process or container is running. An external server always is."""

    def restart(self) -> None:
        """Start again on the same data, and wait until a login works."""

    def stop(self) -> None:
        """Stop, and delete the data unless it was to be kept."""


class Host(Protocol):
    """One engine's home. One process holds it at a time, so all that is in it is that one's."""

    @property
    def folder(self) -> Path:
        """For the engine's own files on this machine. It survives a restart."""

    @property
    def prefix(self) -> str:
        """Starts the name of each database and role that the engine makes. Stable; [a-z0-9_]."""

    @property
    def options(self) -> EngineOptions: ...

    @property
    def starts_servers(self) -> bool:
        """False where `server` always gives the same one, which the user runs."""

    @property
    def exclusive(self) -> bool:
        """Nobody else uses the server, so names without the prefix may be taken too."""

    def server(self, recipe: Recipe, name: str = "main", *, keep: bool = True) -> Server:
        """A server that is ready for logins; `keep` saves its data for the next start."""

    def discard(self, name: str) -> None:
        """Stop a server of ours, if it runs, and delete the data that it was to keep."""

    def connect(self, copy: "Copy") -> "Session":
        """A session as a task would get it: for an embedded engine, in a confined process."""

    def close(self) -> None:
        """Stop every server and let go of the folder."""


def revive_server(
    server: Server, recipe: Recipe, restart: Callable[[], object] | None = None
) -> bool:
    """Wait until a login works, restarting the server if it died. True if it was down."""
    deadline = time.monotonic() + _RECOVERY_S
    was_down = False
    while server.alive():
        try:
            recipe.probe(server.address)
        except Exception:  # Each driver has its own errors.
            if time.monotonic() > deadline:
                break
            was_down = True
            time.sleep(0.05)
        else:
            return was_down
    (restart or server.restart)()
    return True
