"""What a one-row UPDATE costs as its database, or its table, grows."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path

from bench.rig import Figure, Inputs, against, medians, serving

_ROW_BYTES = 230
_SMALL_MB, _LARGE_MB = 9, 460
_SCRIPT = """
CREATE TABLE small (id INTEGER PRIMARY KEY, n INTEGER);
CREATE TABLE large (id INTEGER PRIMARY KEY, n INTEGER, note TEXT);
WITH RECURSIVE k(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM k WHERE n < {rows})
INSERT INTO large SELECT n, n % 1000, n || '{padding}' FROM k;
INSERT INTO small SELECT id, n FROM large WHERE id <= 100;
"""


def _write_database(folder: Path, megabytes: int) -> None:
    script = _SCRIPT.format(rows=megabytes * 10**6 // _ROW_BYTES, padding="w" * 200)
    if folder.name == "sqlite":
        with closing(sqlite3.connect(folder / f"mb{megabytes}.sqlite")) as link:
            link.executescript(script)
    else:
        (folder / f"mb{megabytes}.sql").write_text(script)


def one_row(inputs: Inputs, dialect: str) -> Iterator[Figure]:
    numbers = count(1000)
    with tempfile.TemporaryDirectory() as data, serving(data=data, workers=1) as (call, _):
        (folder := Path(data, dialect)).mkdir()
        for megabytes in (_SMALL_MB, _LARGE_MB):
            _write_database(folder, megabytes)

        def update(megabytes: int, table: str) -> None:
            """The gold is new each time, and so is the answer."""
            sql = f"UPDATE {table} SET n = {next(numbers)} WHERE id = 7"
            task = {"db_id": f"mb{megabytes}", "gold_sql": sql, "pred_sql": f"{sql} AND n = 7"}
            assert call("/v1/compare", {"dialect": dialect, **task})["status"] == "passed"

        def scan() -> None:
            sql = f"SELECT COUNT(*) FROM large WHERE n = {next(numbers)}"
            call("/v1/execute", {"dialect": dialect, "db_id": f"mb{_LARGE_MB}", "sql": sql})

        small, large, in_large_table, scanning = medians(
            partial(update, _SMALL_MB, "small"),
            partial(update, _LARGE_MB, "small"),
            partial(update, _LARGE_MB, "large"),
            scan,
            calls=3,
        )
    workload = f"A one-row UPDATE of a small table on {dialect}: {_LARGE_MB} MB, to {_SMALL_MB} MB"
    yield against(workload, large, small, "at most 2x")
    workload = "The same in the large table: what it adds, to a scan of that table"
    yield against(workload, in_large_table - large, scanning, "at most 4x")
