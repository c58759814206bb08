"""One `strict` comparison that reads, and one that writes a row, beside an earlier release."""

from collections.abc import Iterator
from functools import partial
from itertools import count

from bench.rig import Caller, Figure, Inputs, against, medians, serving

_TASKS = {
    "reads": ("SELECT COUNT(*) + {} FROM player", 100, "at most 1x"),
    "writes a row": ("UPDATE player SET score = {} WHERE id = 1", 10, "at most 1.2x"),
}


def to_a_release(inputs: Inputs, dialect: str) -> Iterator[Figure]:
    if inputs.release is None:
        return
    numbers, data = count(), inputs.shared / "databases"

    def compare(call: Caller, sql: str) -> None:
        """Each gold is new, so nothing is remembered."""
        gold = sql.format(next(numbers))
        task = {"dialect": dialect, "db_id": "club", "gold_sql": gold, "pred_sql": gold.lower()}
        assert call("/v1/compare", task)["status"] == "passed"

    with (
        serving(data=data, workers=1) as (ours, _),
        serving(data=data, workers=1, command=str(inputs.release)) as (earlier, _),
    ):
        for title, (sql, calls, target) in _TASKS.items():
            times = medians(*(partial(compare, each, sql) for each in (ours, earlier)), calls=calls)
            workload = f"A compare that {title} on {dialect}, to the earlier release"
            yield against(workload, *times, target)
