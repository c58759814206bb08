"""The search for counterexamples, on four models' answers to mini_dev that pass."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial

from bench import data
from bench.rig import Figure, Inputs, Json, against, serving, show, timed

_TIMED = 60
_TARGETS = {"refuted": "under 100 ms", "survived": "under 500 ms"}
_TITLES = {"refuted": "refutation", "survived": "survivor"}


def speed(inputs: Inputs, dialect: str) -> Iterator[Figure]:
    """One answer at a time, and one to each gold, so that no search is helped by another's."""
    with serving(data=inputs.shared / "databases", workers=1) as (call, _):
        items = _answers(inputs, dialect, "gpt-4")
        passes = [i for i, v in zip(items, call.batch(items), strict=True) if v["score"]]
        times = defaultdict(list)
        for item in passes[:_TIMED]:
            # The spaces make each answer new to the service.
            plain, searched = (
                timed(partial(call, "/v1/compare", item | {"pred_sql": sql, "refute": refute}))
                for sql, refute in (
                    (f" {item['pred_sql']}", False),
                    (f"  {item['pred_sql']}", True),
                )
            )
            if (found := searched[1]["refutation"])["instances"]:
                times[found["status"]].append((searched[0], plain[0]))
        for status, title in _TITLES.items():
            name = f"The median {title} of {len(times[status])} on {dialect}, to a plain verdict"
            target = _TARGETS[status] if dialect == "sqlite" else ""
            ours, theirs = map(statistics.median, zip(*times[status], strict=True))
            yield against(name, ours, theirs, target)


def rollouts(inputs: Inputs) -> Iterator[Figure]:
    """Sixteen spellings of a lucky answer, each of which is searched."""
    with serving(data=inputs.shared / "databases", workers=1) as (call, _):
        first, others = 0.0, 0.0
        for item in data.lucky(inputs.shared):
            call("/v1/compare", item)
            group = [
                item | {"refute": True, "pred_sql": f"/* {n} */ {item['pred_sql']}"}
                for n in range(16)
            ]
            first += timed(partial(call.batch, group[:1]))[0]
            others += timed(partial(call.batch, group[1:]))[0]
        yield against("16 lucky rollouts, to 16 times the first", first + others, 16 * first)


def shares(inputs: Inputs) -> Iterator[Figure]:
    with serving(data=inputs.shared / "databases") as (call, _):
        for model in data.MODELS:
            items = [item | {"refute": True} for item in _answers(inputs, "sqlite", model)]
            seconds, verdicts = timed(partial(call.batch, items))
            found = Counter(v["refutation"]["status"] for v in verdicts if v["score"])
            measured = f"{found['refuted']} of {found.total()}; {found['skipped']} skipped"
            share = f"{found['refuted'] / found.total():.0%}"
            yield Figure(f"Passes of {model} refuted", f"{measured}; {show(seconds)}", share)


def _answers(inputs: Inputs, dialect: str, model: str) -> list[Json]:
    """mini_dev has no DuckDB set. There, those of SQLite's pairs that also pass stand in."""
    items = data.answers_of(inputs.shared, "sqlite" if dialect == "duckdb" else dialect, model)
    return [item | {"dialect": dialect} for item in items]
