"""The whole `eval` command, from its start to its end, as a user times it."""

import json
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from bench.rig import Figure, Inputs, Json, against, medians, timed
from tests.support.service import COMMAND, environment, scratch_home

_PLAIN_LOOP = """
import json, sqlite3, sys
for task in json.load(open(sys.argv[1])):
    link = sqlite3.connect(f"file:{sys.argv[2]}/{task['db_id']}/{task['db_id']}.sqlite?mode=ro", uri=True)
    assert set(link.execute(task["SQL"])) == set(link.execute(" " + task["SQL"]))
    link.close()
"""
_TO_A_PLAIN_LOOP = {"sqlite": "at most 1x", "postgresql": "at most 1.3x", "mysql": "at most 3x"}


class Evaluation:
    """One task file in one home. Spaces in front make the answers new each time."""

    def __init__(self, home: Path, command: str, data: Path, items: list[Json], field: str) -> None:
        self._home, self._command, self._data = home, command, data
        self._items, self._field = items, field
        self._spaces = count(1)

    def run(self) -> float:
        spaces, tasks = " " * next(self._spaces), self._home / "tasks.jsonl"

        def spaced(sql: str | list[str]) -> str | list[str]:
            return spaces + sql if isinstance(sql, str) else [spaces + each for each in sql]

        records = ({**item, self._field: spaced(item[self._field])} for item in self._items)
        tasks.write_text("".join(json.dumps(record) + "\n" for record in records))
        dialect = self._items[0]["dialect"]
        command = [self._command, "eval", tasks, "--dialect", dialect, "--data", self._data]
        settings = environment(self._home, workers=2)
        seconds, done = timed(lambda: subprocess.run(command, env=settings, capture_output=True))
        assert done.returncode == 0, done.stderr
        return seconds

    def first_and_later(self) -> tuple[float, float]:
        """From a new home, and the middle of three more."""
        return self.run(), statistics.median(self.run() for _ in range(3))


@contextmanager
def evaluation(
    inputs: Inputs, items: list[Json], field: str, command: str = COMMAND
) -> Iterator[Evaluation]:
    with scratch_home() as home:
        yield Evaluation(home, command, inputs.shared / "databases", items, field)


def _golds_as_answers(inputs: Inputs, dialect: str) -> list[Json]:
    tasks = json.loads((inputs.shared / f"mini_dev/mini_dev_{dialect}.json").read_bytes())
    return [{**task, "dialect": dialect, "pred_sql": task["SQL"]} for task in tasks]


def golds(inputs: Inputs) -> Iterator[Figure]:
    tasks, databases = "mini_dev/mini_dev_sqlite.json", "databases/sqlite"
    loop = [sys.executable, "-c", _PLAIN_LOOP, inputs.shared / tasks, inputs.shared / databases]
    for dialect, target in _TO_A_PLAIN_LOOP.items():
        items = _golds_as_answers(inputs, dialect)
        with evaluation(inputs, items, "pred_sql") as ours:
            times = medians(ours.run, lambda: subprocess.run(loop, check=True), calls=1, rounds=3)
        workload = f"`eval` of {len(items)} golds as answers on {dialect}, to a `sqlite3` loop"
        yield against(workload, *times, target)


def four_tasks(inputs: Inputs) -> Iterator[Figure]:
    if inputs.release is None:
        return
    items = _golds_as_answers(inputs, "sqlite")[:4]
    with (
        evaluation(inputs, items, "pred_sql") as ours,
        evaluation(inputs, items, "pred_sql", str(inputs.release)) as earlier,
    ):
        times = medians(ours.run, earlier.run, calls=1)
    yield against("`eval` of four SQLite tasks, to the earlier release", *times, "at most 0.4x")
