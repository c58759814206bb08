"""`make soak`: many clients, hostile answers, and processes killed, against a service of its own."""

import argparse
import random
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import cycle, pairwise
from typing import Any, NamedTuple

import docker
import psutil

from bench.rig import own_processes, resident_mb, serving
from bench.soak_sandboxes import Bystanders
from bench.soak_tasks import COPY_GROWTH_BYTES, DIALECTS, MEMORY_MB, task_and_score
from sandbox.runtimes.docker.ownership import LOCK
from sqlsandbox_client import Client, SandboxError

_KILLS = [
    (victim, moment if victim != "worker" else None)
    for moment in ("build", "reset", None)
    for victim in ("postgresql", "mysql", "worker")
]
_COMMANDS = {"worker": "workers.forking", "postgresql": "postgres -D", "mysql": "mysqld --no-def"}
_ROUNDS = 5
_ALLOWED_GROWTH = 1.5
_SETTINGS = {
    "cache_bytes": 2**20,  # It fills in the first round, so that any later growth is a leak.
    "max_held_sandboxes": 4,  # so that most of them rest
    "max_copy_growth_bytes": COPY_GROWTH_BYTES,
    **{f"{name}_memory_mb": MEMORY_MB for name in ("sqlite", "duckdb", "postgresql")},
}


class Usage(NamedTuple):
    memory_mb: int
    descriptors: int
    copies: int
    servers: int
    """Processes or containers."""


class _Watched:
    """A service, and only what it started."""

    def __init__(self, service: Any, runtime: str) -> None:
        self.kills: Counter[str] = Counter()
        self._service = service
        self._docker = docker.from_env() if runtime == "docker" else None

    def kill_now_and_then(self, every_s: float, ended: threading.Event, beside: Bystanders) -> None:
        moments = {"build": beside.in_a_build, "reset": beside.in_a_reset}
        for victim, moment in cycle(_KILLS):
            if ended.wait(every_s):
                return
            if moment is None:
                self._kill(random.sample(found := self._find(victim), bool(found)), victim)
                continue
            found = self._find(victim)  # All, for any of MySQL's servers may be the one at work.
            moments[moment](victim, partial(self._kill, found, f"{victim} in a {moment}"))

    def usage(self) -> Usage:
        time.sleep(1)  # for copies that are being dropped
        pid, descriptors = self._service.process.pid, 0
        for process in own_processes(pid):
            with suppress(psutil.Error):
                descriptors += process.num_fds()
        servers = len(self._find("postgresql") + self._find("mysql"))
        copies = round(self._service.metric("copies"))
        return Usage(round(resident_mb(pid)), descriptors, copies, servers)

    def _kill(self, victims: list[Any], counted_as: str) -> None:
        killed = False
        for victim in victims:
            with suppress(psutil.Error, docker.errors.APIError):
                victim.kill()
                killed = True
        self.kills[counted_as] += killed

    def _find(self, victim: str) -> list[Any]:
        if victim == "worker":  # Not their parent, whose orphans would escape the count of memory.
            forked = self._service.descendants(_COMMANDS[victim])
            parents = psutil.Process(self._service.process.pid).children()
            return [each for each in forked if each not in parents]
        if self._docker is None:
            return list(self._service.descendants(_COMMANDS[victim]))
        own = f"{self._service.home}/engines/{victim}/"
        found = self._docker.containers.list(all=True, filters={"label": LOCK}, ignore_removed=True)
        return [each for each in found if each.labels[LOCK].startswith(own)]


def _faults(client: Client, numbers: range, clients: int) -> Iterator[str]:
    def check(number: int) -> str:
        task, score = task_and_score(number)
        try:
            verdict = (client.test_cases if "test_cases" in task else client.compare)(**task)
        except SandboxError as error:
            return f"{task}: {error}"
        return "" if (verdict["id"], verdict["score"]) == (number, score) else f"{task}: {verdict}"

    with ThreadPoolExecutor(clients) as pool:
        yield from filter(None, pool.map(check, numbers))


def _growth(usages: list[Usage]) -> Iterator[str]:
    """A kill empties things for a while, so the early rounds' most meets the late ones' least."""
    for name, series in zip(Usage._fields, zip(*usages, strict=True), strict=True):
        if min(series[-2:]) > _ALLOWED_GROWTH * max(series[:2]) + (2 if name == "servers" else 8):
            yield f"{name} grew: {series}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.soak", description=__doc__)
    parser.add_argument("--tasks", type=int, default=100_000)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--kill-every-s", type=float, default=8)
    parser.add_argument("--runtime", choices=("local", "docker"), default="local")
    asked = parser.parse_args()
    ended, faults, usages = threading.Event(), [], []
    with serving(runtime=asked.runtime, **_SETTINGS) as (_, service), Client(service.url) as client:
        for dialect in DIALECTS:
            client.execute("SELECT 1", dialect=dialect, db_id="shop")
        watched, started = _Watched(service, asked.runtime), time.monotonic()
        bystanders = Bystanders(service.url, ended)
        bystanders.start(partial(watched.kill_now_and_then, asked.kill_every_s, ended, bystanders))
        for start, end in pairwise(asked.tasks * n // _ROUNDS for n in range(_ROUNDS + 1)):
            for fault in _faults(client, range(start, end), asked.clients):
                faults.append(fault)
                print(fault, flush=True)
            usages.append(watched.usage())
            print(f"{end:,} tasks in {time.monotonic() - started:.0f} s: {usages[-1]}", flush=True)
        ended.set()
        bystanders.join()
        faults += bystanders.faults
        graded, retries = service.metric("verdicts_total"), service.metric("retries_total")
    late = [*_growth(usages), *[f"{graded:.0f} verdicts were given"] * (graded != asked.tasks)]
    summary = (
        f"{len(faults + late)} faults, {retries:.0f} second tries, kills {dict(watched.kills)}"
    )
    print(", ".join(f"{count:,} {what}" for what, count in bystanders.counts.items()))
    print(*late, f"{asked.tasks:,} tasks: {summary}", sep="\n")
    sys.exit(bool(faults + late))


if __name__ == "__main__":
    main()
