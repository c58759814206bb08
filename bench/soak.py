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
from typing import Any, NamedTuple

import psutil

from bench.rig import Json, own_processes, resident_mb, serving
from sqlsandbox_client import Client
from tests.support.service import SLOW

_DIALECTS = {"sqlite": 45, "postgresql": 35, "mysql": 15, "duckdb": 5}
_HOSTILE = ("DELETE FROM digit", "DROP TABLE sale", "UPDATE digit SET d = 0; SELECT 45", "SELEC")
_TEST = "def test_case(a, b, c, d):\n    assert ex_base(a, b, c, d)"
_VICTIMS = ("grading.worker", "postgres -D", "grading.worker", "mysqld --no-defaults")
_ROUNDS = 5
_ALLOWED_GROWTH = 1.5


class Usage(NamedTuple):
    memory_mb: int
    descriptors: int
    copies: int


def _task(number: int) -> tuple[Json, int]:
    """With the score that it must get."""
    chance = random.Random(number)
    [dialect] = chance.choices(list(_DIALECTS), list(_DIALECTS.values()))
    task = {
        "id": number,
        "dialect": dialect,
        "db_id": "shop",
        "gold_sql": "SELECT SUM(d) FROM digit",
    }
    kind, right = chance.random(), chance.randrange(2)
    if kind < 0.003:
        return {**task, "pred_sql": SLOW, "timeout_s": 0.1, "gold_timeout_s": 30}, 0
    if kind < 0.1:
        return {**task, "pred_sql": chance.choice(_HOSTILE)}, 0
    if kind < 0.11:
        writes = {
            "gold_sql": "DELETE FROM digit WHERE d < 3",
            "pred_sql": f"DELETE FROM digit WHERE d < {2 + right}",
        }
        return {**task, **writes}, right
    task["pred_sql"] = f"SELECT COUNT(*) + {34 + right} FROM digit WHERE d < {number + 10}"
    return ({**task, "test_cases": [_TEST]} if kind < 0.15 else task), right


def _kill_now_and_then(
    pid: int, every_s: float, ended: threading.Event, kills: Counter[str]
) -> None:
    """Only processes that this service started."""
    while not ended.wait(every_s):
        sign, found = _VICTIMS[kills.total() % len(_VICTIMS)], []
        for process in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                found += [process] * (
                    sign in " ".join(process.cmdline()) and process.name() != "sh"
                )
        with suppress(psutil.Error, IndexError):
            random.choice(found).kill()
        kills[sign.split()[0]] += 1


def _usage(service: Any) -> Usage:
    time.sleep(1)  # for copies that are being dropped
    pid, descriptors = service.process.pid, 0
    for process in own_processes(pid):
        with suppress(psutil.Error):
            descriptors += process.num_fds()
    return Usage(round(resident_mb(pid)), descriptors, round(service.metric("copies")))


def _faults(client: Client, numbers: range, clients: int) -> Iterator[str]:
    def check(number: int) -> str:
        task, score = _task(number)
        verdict = (client.test_cases if "test_cases" in task else client.compare)(**task)
        return "" if (verdict["id"], verdict["score"]) == (number, score) else f"{task}: {verdict}"

    with ThreadPoolExecutor(clients) as pool:
        yield from filter(None, pool.map(check, numbers))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.soak", description=__doc__)
    parser.add_argument("--tasks", type=int, default=100_000)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--kill-every-s", type=float, default=8)
    asked = parser.parse_args()
    kills: Counter[str] = Counter()
    ended, faults, usages = threading.Event(), [], []
    # A small memory fills in the first round, so that any later growth is a leak.
    with serving(cache_bytes=2**20) as (_, service), Client(service.url) as client:
        for dialect in _DIALECTS:
            client.execute("SELECT 1", dialect=dialect, db_id="shop")
        arguments = service.process.pid, asked.kill_every_s, ended, kills
        threading.Thread(target=_kill_now_and_then, args=arguments, daemon=True).start()
        for turn in range(_ROUNDS):
            faults += _faults(client, range(turn, asked.tasks, _ROUNDS), asked.clients)
            usages.append(_usage(service))
            print(f"Round {turn + 1}: {usages[-1]}", flush=True)
        ended.set()
        graded, retries = service.metric("verdicts_total"), service.metric("retries_total")
    # A kill empties things for a while, so the early rounds' most is set against the late ones' least.
    for name, series in zip(Usage._fields, zip(*usages, strict=True), strict=True):
        if min(series[-2:]) > _ALLOWED_GROWTH * max(series[:2]) + 8:
            faults.append(f"{name} grew: {series}")
    faults += [f"{graded:.0f} verdicts for {asked.tasks} tasks"] * (graded != asked.tasks)
    print(
        *faults[:10],
        f"{asked.tasks:,} tasks, {len(faults)} faults, {retries:.0f} retries, kills {dict(kills)}",
        sep="\n",
    )
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
