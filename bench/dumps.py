"""Loading a large dump, against the engine's own client on a server with the same settings."""

import os
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from bench.rig import Figure, Inputs, against, peak_mb, serving, timed
from tests.support.own_clients import own_client

_MEGABYTES = int(os.environ.get("BENCH_DUMP_MB", "1000"))
_ROW_BYTES = 200
_SAMPLED_EVERY_S = 0.25  # more often, and the sampling itself slows the load
_ROWS_A_STATEMENT = 5000  # mysqldump ends a statement at about 1 MB
_TABLE = "CREATE TABLE t (id INTEGER PRIMARY KEY, note VARCHAR(200));\n"
_CLIENTS = {"postgresql": "psql", "mysql": "mysql", "sqlite": "sqlite3"}


def _dump(dialect: str, count: int) -> Iterator[str]:
    """With its rows as pg_dump, mysqldump and `.dump` write them."""
    rows = ((n, f"{n:x}".ljust(_ROW_BYTES - 8, "w")) for n in range(count))
    values = (f"({n},'{note}')" for n, note in rows)
    yield _TABLE
    if dialect == "postgresql":
        yield "COPY t (id, note) FROM stdin;\n"
        yield from (f"{n}\t{note}\n" for n, note in rows)
        yield "\\.\n"
    elif dialect == "mysql":
        while batch := ",".join(islice(values, _ROWS_A_STATEMENT)):
            yield f"INSERT INTO `t` VALUES {batch};\n"
    else:
        yield "BEGIN TRANSACTION;\n"
        yield from (f"INSERT INTO t VALUES{row};\n" for row in values)
        yield "COMMIT;\n"


def loading(inputs: Inputs, dialect: str) -> Iterator[Figure]:
    count = _MEGABYTES * 10**6 // _ROW_BYTES
    with tempfile.TemporaryDirectory() as folder:
        dump = Path(folder, dialect, "big.sql")
        dump.parent.mkdir()
        dump.with_stem("small").write_text(_TABLE)
        with dump.open("w") as file:
            file.writelines(_dump(dialect, count))
        with own_client(dialect) as client:
            theirs, _ = timed(partial(client.load, "big", dump))
        with serving(data=folder, workers=1) as (call, service):
            task = {"dialect": dialect, "sql": "SELECT MAX(id) FROM t"}
            call("/v1/execute", {**task, "db_id": "small"})  # This starts the engine.
            build = partial(service.http.get, f"/v1/templates/{dialect}/big", timeout=None)
            ours, peak = timed(partial(peak_mb, service.process.pid, build, _SAMPLED_EVERY_S))
            first, answer = timed(partial(call, "/v1/execute", {**task, "db_id": "big"}))
            assert answer["rows"] == [[count - 1]]
    workload = f"Building from a {_MEGABYTES:,} MB dump, to its load by `{_CLIENTS[dialect]}`"
    yield against(workload, ours, theirs, "at most 1.3x")
    yield Figure("The same: memory", "", f"{peak:.0f} MB", "under 300")
    yield Figure("The same: the first task after it", "", f"{first:.2f} s", "")
