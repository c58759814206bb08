"""`make bench`: prints one Markdown table."""

import argparse
from functools import partial
from pathlib import Path

from bench import (
    commands,
    comparing,
    dumps,
    many_databases,
    official,
    overhead,
    refutation,
    sizes,
    training,
    writes,
)
from bench.rig import Inputs

WORKLOADS = {
    **{
        f"critic-{name}": partial(official.critic, dialect=name) for name in ("postgresql", "mysql")
    },
    **{
        f"mini-dev-{name}": partial(official.mini_dev, dialect=name)
        for name in ("postgresql", "mysql", "sqlite")
    },
    "spider": official.spider,
    "golds": commands.golds,
    "four-tasks": commands.four_tasks,
    **{
        f"one-row-{name}": partial(writes.one_row, dialect=name)
        for name in ("postgresql", "sqlite")
    },
    **{
        f"compare-{name}": partial(comparing.to_a_release, dialect=name)
        for name in ("postgresql", "mysql", "sqlite", "duckdb")
    },
    "calls": overhead.calls,
    "reading": overhead.reading,
    "writing": overhead.writing,
    "many-answers": sizes.many_answers,
    "mysql-reset": sizes.mysql_reset,
    "databases": sizes.databases,
    **{
        f"dump-{name}": partial(dumps.loading, dialect=name)
        for name in ("postgresql", "mysql", "sqlite")
    },
    "small-databases": many_databases.small_databases,
    **{
        f"episodes-{name}": partial(many_databases.episodes, dialect=name)
        for name in ("sqlite", "duckdb", "postgresql", "mysql")
    },
    "comparison": sizes.comparison,
    "long-runs": sizes.long_runs,
    "many-tasks": sizes.many_tasks,
    "training-step": training.step,
    "episodes": training.episodes,
    **{
        f"refute-{name}": partial(refutation.speed, dialect=name)
        for name in ("sqlite", "postgresql", "mysql", "duckdb")
    },
    "refute-rollouts": refutation.rollouts,
    "refute-shares": refutation.shares,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"by default all: {', '.join(WORKLOADS)}")
    parser.add_argument("--shared", type=Path, default=Path("../shared/data"))
    parser.add_argument("--critic", type=Path, help="a checkout of bird-bench/BIRD-CRITIC-1")
    parser.add_argument("--mini-dev", type=Path, help="a checkout of bird-bench/mini_dev")
    parser.add_argument("--release", type=Path, help="an earlier release's `sqlsandbox` command")
    parser.add_argument("--spider", type=Path, help="a checkout of taoyds/test-suite-sql-eval")
    asked = parser.parse_args()
    if unknown := set(asked.workloads) - WORKLOADS.keys():
        parser.error(f"there is no workload {', '.join(unknown)}")
    if not (asked.shared / "databases").is_dir():
        parser.error(f"--shared: {asked.shared} has no folder `databases`")
    others = asked.critic, asked.mini_dev, asked.release, asked.spider
    inputs = Inputs(asked.shared.resolve(), *others)
    print("| Workload | Measured | Result | Target |\n|---|---|---|---|")
    for name in asked.workloads or WORKLOADS:
        for figure in WORKLOADS[name](inputs):
            print(f"| {' | '.join(figure)} |", flush=True)


if __name__ == "__main__":
    main()
