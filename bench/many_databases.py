"""Thousands of small databases, as in training sets, and hundreds of sandboxes at once."""

import json
import random
import sqlite3
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

from bench.rig import Caller, Figure, Inputs, against, resident_mb, serving, show, timed
from tests.support.service import run_command, scratch_home

DATABASES = 2000
_TABLES = 10
_ROWS = 20
_SANDBOXES = {"sqlite": 256, "duckdb": 256, "postgresql": 64, "mysql": 64}
_CLIENTS = 8
_LOOP = """
import json, sqlite3, sys
passed = 0
for task in map(json.loads, open(sys.argv[1])):
    if "db_sql" in task:
        database = sqlite3.connect(":memory:")
        database.executescript(task["db_sql"])
    else:
        database = sqlite3.connect(f"{sys.argv[2]}/{task['db_id']}/{task['db_id']}.sqlite")
    gold, pred = (database.execute(task[side]).fetchall() for side in ("gold_sql", "pred_sql"))
    passed += sorted(gold) == sorted(pred)
    database.close()
print(passed)
"""


def small_databases(inputs: Inputs) -> Iterator[Figure]:
    """Whole commands from a new home. The tasks are shuffled, and half of the answers are right."""
    with scratch_home() as folder:
        write_tasks(folder)
        for name, how in (("files", "in files"), ("scripts", "in `db_sql`")):
            tasks, out = folder / f"{name}.jsonl", folder / "verdicts.jsonl"
            loop = [sys.executable, "-c", _LOOP, tasks, folder / "data"]
            theirs, passed = timed(partial(subprocess.check_output, loop))
            with scratch_home() as home:
                arguments = "--data", folder / "data", "--dialect", "sqlite", "--out", out
                ours, ended = timed(partial(run_command, home, "eval", tasks, *arguments))
            assert ended.returncode == 0, ended.stderr
            assert out.read_text().count('"passed"') >= int(passed) == DATABASES
            title = f"{2 * DATABASES:,} tasks on {DATABASES:,} SQLite databases {how}"
            yield against(f"{title}, against a `sqlite3` loop", ours, theirs, "at most 8x")


def write_tasks(folder: Path) -> None:
    scripts = [_script(random.Random(number)) for number in range(DATABASES)]
    for number, script in enumerate(scripts):
        (place := folder / "data" / f"d{number}").mkdir(parents=True)
        with closing(sqlite3.connect(place / f"d{number}.sqlite")) as database:
            database.executescript(f"PRAGMA synchronous = OFF; BEGIN; {script}; COMMIT")
    order = random.Random(0).sample(range(2 * DATABASES), 2 * DATABASES)
    gold = "SELECT a.name, SUM(b.amount) FROM t0 a JOIN t1 b ON b.id = a.id GROUP BY a.name"
    with (folder / "files.jsonl").open("w") as files, (folder / "scripts.jsonl").open("w") as own:
        for number in order:
            database, is_wrong = divmod(number, 2)
            pred = gold.replace("SUM(b.amount)", f"SUM(b.amount + {is_wrong})")
            task = {"id": number, "gold_sql": gold, "pred_sql": pred}
            print(json.dumps({**task, "db_id": f"d{database}"}), file=files)
            print(json.dumps({**task, "db_sql": scripts[database]}), file=own)


def _script(chance: random.Random) -> str:
    statements = []
    for table in range(_TABLES):
        rows = (f"({n}, 'n{chance.randrange(9)}', {chance.randrange(999)})" for n in range(_ROWS))
        statements += [
            f"CREATE TABLE t{table} (id INTEGER PRIMARY KEY, name TEXT, amount INT)",
            f"INSERT INTO t{table} VALUES {', '.join(rows)}",
        ]
    return ";\n".join(statements)


def episodes(inputs: Inputs, dialect: str) -> Iterator[Figure]:
    """Each sandbox writes; once all have, each must still see its own row and no other."""
    count = _SANDBOXES[dialect]
    with serving() as (call, service), ThreadPoolExecutor(_CLIENTS) as clients:
        fields = {"dialect": dialect, "db_id": "shop"}
        paths = [f"/v1/sandboxes/{call('/v1/sandboxes', fields)['id']}" for _ in range(count)]

        def write(number: int) -> None:
            sql = f"INSERT INTO digit VALUES ({10 + number})"
            assert Caller(service.url)(f"{paths[number]}/execute", {"sql": sql})["status"] == "ok"

        def read(number: int) -> None:
            sql = "SELECT d FROM digit WHERE d > 9"
            answer = Caller(service.url)(f"{paths[number]}/execute", {"sql": sql})
            assert answer["rows"] == [[10 + number]], answer

        list(clients.map(write, range(count)))
        seconds, _ = timed(lambda: list(clients.map(read, range(count))))
        megabytes = resident_mb(service.process.pid)
    measured = f"{megabytes:,.0f} MB resident; a call to each takes {show(seconds / count)}"
    target = "under 1,500 MB" if count == _SANDBOXES["sqlite"] else ""
    yield Figure(f"Sandboxes that have written, {dialect}", measured, f"{count} open", target)
