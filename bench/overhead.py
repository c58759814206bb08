"""What the service adds to a bare driver, with nothing remembered."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from typing import Any

import psycopg

from bench import data
from bench.rig import (
    Caller,
    Figure,
    Inputs,
    against,
    bare_server,
    medians,
    peak_mb,
    resident_mb,
    serving,
)
from dialects.host import Server
from dialects.postgresql.server import connection_arguments
from tests.support.service import free_port, wait_until

_EMPTY_APP = """
import sys, fastapi, uvicorn
app = fastapi.FastAPI()
@app.post("/")
async def nothing():
    return {}
uvicorn.run(app, port=int(sys.argv[1]), log_level="error")
"""
_CLUB = {"dialect": "postgresql", "db_id": "club"}
_HUGE = (
    "WITH k AS (SELECT DISTINCT a.d * 100 + b.d * 10 + c.d AS n FROM digit a, digit b, digit c)"
    " SELECT x.n FROM k x, k y, k z"
)
_SETTINGS = "-c jit=off -c max_parallel_workers_per_gather=0"


def connect(server: Server, database: str = "postgres") -> psycopg.Connection[Any]:
    arguments = connection_arguments(server.address) | {"dbname": database, "options": _SETTINGS}
    return psycopg.connect(**arguments, autocommit=True, prepare_threshold=None)


def load(server: Server, database: str, script: bytes) -> None:
    assert server.tools is not None and server.address.socket is not None
    place = server.address.socket.rpartition("/")[0]
    with connect(server) as admin:
        admin.execute(f"CREATE DATABASE {database} TEMPLATE template0 LOCALE 'en_US.UTF-8'")
    psql = [
        "psql",
        "-q",
        f"host={place} user=postgres password={server.address.password} dbname={database}",
    ]
    list(server.tools.run(psql, [script, b";VACUUM (FREEZE, ANALYZE);"]))


@contextmanager
def _empty_app() -> Iterator[Caller]:
    port = free_port()

    def answers() -> Caller | None:
        with suppress(OSError):
            (call := Caller(f"127.0.0.1:{port}"))("/", {})
            return call
        return None

    with subprocess.Popen([sys.executable, "-c", _EMPTY_APP, str(port)]) as process:
        try:
            yield wait_until(answers, "the empty app is up")
        finally:
            process.kill()


def calls(inputs: Inputs) -> Iterator[Figure]:
    with (
        serving(data=inputs.shared / "databases", cache_bytes=0) as (call, service),
        _empty_app() as empty,
    ):
        for dialect in ("postgresql", "sqlite"):
            task = {
                "dialect": dialect,
                "db_id": "club",
                "gold_sql": "SELECT 1",
                "pred_sql": "SELECT 1 + 0",
            }
            times = medians(
                lambda t=task: call("/v1/compare", t), lambda t=task: empty("/", t), calls=500
            )
            yield against(
                f"A trivial compare on {dialect}, to an empty FastAPI app", *times, "at most 4x"
            )

        def read_in_a_sandbox() -> None:
            path = f"/v1/sandboxes/{call('/v1/sandboxes', _CLUB)['id']}"
            call(f"{path}/execute", {"sql": "SELECT 1"})
            call(path, method="DELETE")

        times = medians(
            read_in_a_sandbox, lambda: call("/v1/execute", {**_CLUB, "sql": "SELECT 1"}), calls=200
        )
        yield against("Open a sandbox, read and close, to a plain execute", *times, "at most 5x")
        pid = service.process.pid
        yield Figure(
            "Memory when idle, all processes", "", f"{resident_mb(pid):.0f} MB", "under 300"
        )
        huge = [
            {"dialect": name, "db_id": "club", "sql": _HUGE, "max_rows": 3}
            for name in ("postgresql", "sqlite")
        ]
        peak = peak_mb(pid, lambda: [call("/v1/execute", each) for each in huge])
        yield Figure("Memory while a huge result is cut", "", f"{peak:.0f} MB", "under 600")


def writing(inputs: Inputs) -> Iterator[Figure]:
    update, numbers = "UPDATE player SET score = 0", count()
    with (
        serving(data=inputs.shared / "databases") as (call, _),
        bare_server("postgresql") as server,
    ):
        load(server, "club", (inputs.shared / "databases/postgresql/club.sql").read_bytes())
        with connect(server) as admin:

            def bare() -> None:
                name = f"copy{next(numbers)}"
                admin.execute(f"CREATE DATABASE {name} TEMPLATE club")
                with connect(server, name) as connection:
                    connection.execute(update)
                admin.execute(f"DROP DATABASE {name}")

            times = medians(
                lambda: call("/v1/execute", {**_CLUB, "sql": update}), bare, calls=20, rounds=3
            )
    yield against("A writing task, to a bare clone, connect and drop", *times, "at most 1.5x")


def reading(inputs: Inputs) -> Iterator[Figure]:
    folder = inputs.shared / "databases"
    with ExitStack() as stack:
        one, two = (
            stack.enter_context(serving(data=folder, cache_bytes=0, workers=n))[0] for n in (1, 2)
        )
        server = stack.enter_context(bare_server("postgresql"))
        load(
            server,
            "bird",
            b"".join((folder / f"postgresql/{n}.sql").read_bytes() for n in data.DATABASES),
        )
        connection = stack.enter_context(connect(server, "bird"))
        items = data.mini_dev(inputs.shared, "postgresql", two)

        def bare() -> None:
            for sql in (item[side] for item in items for side in ("SQL", "pred_sql")):
                with suppress(psycopg.Error):
                    connection.execute(sql.encode()).fetchall()

        alone, pair, driver = medians(
            lambda: one.batch(items), lambda: two.batch(items), bare, calls=1, rounds=3
        )
    yield against(
        f"{len(items)} mini_dev verdicts on PostgreSQL, to the bare driver",
        alone,
        driver,
        "at most 1.3x",
    )
    yield against("The same: one worker, to two", alone, pair, "at least 1.7x")
