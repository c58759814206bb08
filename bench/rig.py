"""What the workloads share: a service, a server for its peers, and a stopwatch."""

import http.client
import json
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import psutil

import dialects
from dialects.host import Server
from sandbox.runtimes.local import LocalHost
from sandbox.settings import Settings
from tests.support.service import Service, scratch_home

Json = dict[str, Any]

_ENGINES = ("postgres", "initdb", "localedef", "mysqld", "sh")
_KEPT_ALIVE_S = 3


class Figure(NamedTuple):
    workload: str
    measured: str
    result: str
    target: str = ""


@dataclass(frozen=True)
class Inputs:
    shared: Path
    critic: Path | None
    mini_dev: Path | None
    release: Path | None
    spider: Path | None


class Caller:
    """The lightest client that there is, so that its own cost hides nothing."""

    def __init__(self, url: str) -> None:
        self._link = http.client.HTTPConnection(url.removeprefix("http://"))
        self._last_used = 0.0

    def __call__(self, path: str, body: Json | None = None, method: str = "POST") -> Any:
        if time.monotonic() - self._last_used > _KEPT_ALIVE_S:
            self._link.close()  # It opens again by itself.
        self._link.request(method, path, None if body is None else json.dumps(body).encode())
        response = self._link.getresponse()
        content = response.read()
        self._last_used = time.monotonic()
        assert response.status < 300, content
        return json.loads(content or b"null")

    def batch(self, items: list[Json]) -> list[Json]:
        return list(self("/v1/batch", {"items": items})["verdicts"])


@contextmanager
def serving(**settings: Any) -> Iterator[tuple[Caller, Any]]:
    with scratch_home() as home, Service(home, **settings) as service:
        yield Caller(service.url), service


@contextmanager
def bare_server(dialect: str) -> Iterator[Server]:
    """From the same binaries, and with the same settings, as the service's own."""
    own = dialects.get(dialect)
    assert own.recipe is not None
    with scratch_home() as home, closing(LocalHost(own, Settings(home=home))) as host:
        yield host.server(own.recipe)


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    outcome = work()
    return time.perf_counter() - started, outcome


def medians(*works: Callable[[], Any], calls: int, rounds: int = 5) -> list[float]:
    """Seconds a call. The works take turns, so that noise falls on all alike."""

    def one_round(work: Callable[[], Any]) -> float:
        return timed(lambda: [work() for _ in range(calls)])[0] / calls

    times = [[one_round(work) for work in works] for _ in range(rounds + 1)]
    return [statistics.median(column) for column in zip(*times[1:], strict=True)]


def against(workload: str, ours: float, theirs: float, target: str = "") -> Figure:
    return Figure(workload, f"{show(ours)} against {show(theirs)}", f"{ours / theirs:.2f}x", target)


def show(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 1 else f"{seconds:.3g} s"


def own_processes(pid: int) -> list[psutil.Process]:
    """A process and all that it started, engines aside."""
    found, root = [], psutil.Process(pid)
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.Error):
            found += [process] * (process.name() not in _ENGINES)
    return found


def resident_mb(pid: int) -> float:
    """Pages that processes share are counted once for each."""
    total = 0
    for process in own_processes(pid):
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total / 1e6


def peak_mb(pid: int, work: Callable[[], Any], every_s: float = 0.02) -> float:
    ended, samples = threading.Event(), [resident_mb(pid)]

    def sample() -> None:
        while not ended.wait(every_s):
            with suppress(psutil.Error):
                samples.append(resident_mb(pid))

    threading.Thread(target=sample).start()
    try:
        work()
    finally:
        ended.set()
    return max(samples)
