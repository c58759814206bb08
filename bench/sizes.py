"""How costs grow: with a database, a result, the answers to a task, and a run."""

import json
import random
import resource
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from playwright.sync_api import sync_playwright

from bench.rig import (
    Figure,
    Inputs,
    Json,
    against,
    bare_server,
    medians,
    peak_mb,
    serving,
    show,
    timed,
)
from dialects.mysql.link import Link
from dialects.results import Column, Result
from sandbox.grading.compare import results
from sandbox.grading.task import Options
from tests.support.service import COMMAND, DATA, environment, run_command, scratch_home

_ROW_BYTES = 200
_TABLES = 10


def _rows(count: int) -> Iterator[tuple[int, str]]:
    return ((n, f"{n:x}".ljust(_ROW_BYTES - 8, "w")) for n in range(count))


def databases(inputs: Inputs) -> Iterator[Figure]:
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(data=folder, cache_bytes=0) as (call, service),
    ):
        (built := Path(folder, "postgresql")).mkdir()
        reads = []
        for megabytes in (10, 100, 1000):
            with (built / f"mb{megabytes}.sql").open("w") as dump:
                dump.write("CREATE TABLE t (id int PRIMARY KEY, note text);\nCOPY t FROM stdin;\n")
                dump.writelines(
                    f"{n}\t{note}\n" for n, note in _rows(megabytes * 10**6 // _ROW_BYTES)
                )
                dump.write("\\.\n")
            query = "SELECT note FROM t WHERE id = 7"
            task = {
                "dialect": "postgresql",
                "db_id": f"mb{megabytes}",
                "gold_sql": query,
                "pred_sql": query,
            }
            reads.append(partial(call, "/v1/compare", task))
            seconds, peak = timed(partial(peak_mb, service.process.pid, reads[-1]))
            yield Figure(
                f"First task on a {megabytes:,} MB dump, cold",
                show(seconds),
                f"{peak:.0f} MB",
                "under 300",
            )
        small, middle, large = medians(*reads, calls=500)
    yield against("A read-only task on 100 MB, to 10 MB", middle, small)
    yield against("A read-only task on 1 GB, to 10 MB", large, small, "at most 1.2x")


def mysql_reset(inputs: Inputs) -> Iterator[Figure]:
    script = []
    for table in range(_TABLES):
        script.append(
            f"CREATE TABLE t{table} (id INT PRIMARY KEY, n INT, note VARCHAR(200), KEY (n))"
        )
        rows = [
            f"({n}, {n * 7919 % 1000}, '{note}')"
            for n, note in _rows(10**8 // _ROW_BYTES // _TABLES)
        ]
        script += [
            f"INSERT INTO t{table} VALUES {','.join(rows[n : n + 4000])}"
            for n in range(0, len(rows), 4000)
        ]
    with bare_server("mysql") as server, closing(Link(server.address)) as link:
        reload, _ = timed(
            lambda: [link.run(sql) for sql in ("CREATE DATABASE d", "USE d", *script)]
        )
    with tempfile.TemporaryDirectory() as folder, serving(data=folder, workers=1) as (call, _):
        Path(folder, "mysql").mkdir()
        Path(folder, "mysql/big.sql").write_text(";\n".join(script))
        for name, sql, target in (
            ("A one-table UPDATE task", "UPDATE t0 SET n = 0 WHERE id < 100", "at least 20x"),
            (
                "A DDL task",
                "ALTER TABLE t0 ADD e INT; DROP TABLE t1; CREATE VIEW v AS SELECT 1",
                "at least 8x",
            ),
            ("A task after which all is rebuilt", "ALTER DATABASE COLLATE latin1_bin", ""),
        ):
            task = partial(call, "/v1/execute", {"dialect": "mysql", "db_id": "big", "sql": sql})
            [ours] = medians(task, calls=4, rounds=3)  # Each waits for the reset after the last.
            measured = f"{show(ours)} against {show(reload)}"
            yield Figure(
                f"{name} on 100 MB of MySQL, to a reload",
                measured,
                f"{reload / ours:.1f}x faster",
                target,
            )


def _sixteen_answers(question: int) -> list[Json]:
    task = {
        "dialect": "postgresql",
        "db_id": "shop",
        "preprocess_sql": f"CREATE TABLE big AS SELECT generate_series({question}, 200000) AS n",
        "gold_sql": "SELECT COUNT(DISTINCT n % 7) FROM big",
        "clean_up_sql": "DROP TABLE big",
    }
    return [{**task, "pred_sql": f"SELECT {n}"} for n in range(16)]


def many_answers(inputs: Inputs) -> Iterator[Figure]:
    with serving() as (call, _), serving(cache_bytes=0) as (forgetful, _):
        for each in (call, forgetful):
            each.batch(_sixteen_answers(0))
        verdicts = call.batch(_sixteen_answers(1))
        items = [item for question in range(2, 10) for item in _sixteen_answers(question)]
        shared, apart = (timed(partial(each.batch, items))[0] for each in (call, forgetful))
    set_ups = sum("preprocess" in verdict["timings_ms"] for verdict in verdicts)
    gold_ms = [verdict["timings_ms"]["gold"] for verdict in verdicts]
    golds = sum(ms > max(gold_ms) / 4 for ms in gold_ms)
    counts = f"{set_ups} and {golds}"
    yield Figure("16 answers after preprocess_sql: set-ups and gold runs", "", counts, "1 and 1")
    measured = f"{show(shared)} against {show(apart)}"
    workload = "8 such tasks with 16 answers each, to a new copy for each answer"
    yield Figure(workload, measured, f"{apart / shared:.1f}x faster")


def _comparer(count: int) -> Callable[[], None]:
    chance = random.Random(1)
    gold = [(n % 1000, chance.random(), chance.random() * 1e6) for n in range(count)]
    pred = [(n, a * (1 + 1e-9), b * (1 - 1e-9)) for n, a, b in chance.sample(gold, count)]
    left, right = (Result((Column("c", "t"),) * 3, rows) for rows in (gold, pred))

    def compare() -> None:
        assert results.compare(left, right, Options(), lambda: None).passed

    return compare


def _compare_both() -> tuple[float, float, float]:
    small, large = medians(_comparer(100_000), _comparer(1_000_000), calls=1)
    return small, large, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def comparison(inputs: Inputs) -> Iterator[Figure]:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        small, large, peak = pool.submit(_compare_both).result()
    yield against(
        "Comparing 1,000,000 shuffled rows of floats, to 100,000", large, small, "at most 12x"
    )
    yield Figure("The same: memory, both results included", "", f"{peak:.0f} MB", "under 1,000")


def long_runs(inputs: Inputs) -> Iterator[Figure]:
    with scratch_home() as home:
        peaks = []
        for count in (1000, 10_000):
            tasks = (
                {
                    "id": n,
                    "db_id": "shop",
                    "question": f"What is {n}?",
                    "gold_sql": f"SELECT {n}",
                    "pred_sql": f"SELECT {n % 5000}",
                }
                for n in range(count)
            )
            (home / "tasks.jsonl").write_text("".join(json.dumps(task) + "\n" for task in tasks))
            command = [
                COMMAND,
                "eval",
                home / "tasks.jsonl",
                "--data",
                DATA,
                "--html",
                home / "report.html",
            ]
            with subprocess.Popen(
                command, env=environment(home), stdout=subprocess.DEVNULL
            ) as process:
                peaks.append(peak_mb(process.pid, process.wait))
        measured = f"{peaks[1]:.0f} MB against {peaks[0]:.0f} MB"
        yield Figure(
            "Memory of a run of 10,000 tasks, to 1,000", measured, f"{peaks[1] / peaks[0]:.2f}x"
        )
        if chromium := shutil.which("chromium"):
            with sync_playwright() as playwright:
                page = playwright.chromium.launch(executable_path=chromium).new_page()
                seconds, _ = timed(lambda: page.goto((home / "report.html").as_uri()))
                assert page.inner_text("#count") == "10,000 of 10,000"
            yield Figure("Opening its report in Chromium", "", show(seconds), "under 2 s")


def many_tasks(inputs: Inputs) -> Iterator[Figure]:
    def seconds(count: int) -> float:
        with scratch_home() as home:
            tasks, answers = home / "tasks.jsonl", home / "answers.jsonl"
            for path, field in ((tasks, "gold_sql"), (answers, "pred_sql")):
                records = ({"id": n, "db_id": "shop", field: f"SELECT {n}"} for n in range(count))
                path.write_text("".join(json.dumps(record) + "\n" for record in records))
            taken, done = timed(
                lambda: run_command(home, "eval", tasks, "--pred", answers, "--json", data=DATA)
            )
            assert json.loads(done.stdout)["passed"] == count, done.stderr
            return taken

    yield against("`eval` of 50,000 tasks, to 5,000", seconds(50_000), seconds(5000), "at most 12x")
