"""`sqlsandbox demo`."""

import tomllib
from pathlib import Path
from typing import TYPE_CHECKING

import typer
from rich.padding import Padding
from rich.text import Text

from sandbox.cli.common import FAILED, RuntimeFlag, load_settings, out, run
from sandbox.cli.counterexamples import describe
from sandbox.settings import Settings

if TYPE_CHECKING:
    from sandbox.grading.verdict import Verdict

_FOLDER = Path(__file__).with_name("demo_data")
DATABASES = _FOLDER / "databases"
_EXPECTED = {"right": ("passed",), "wrong": ("failed", "refuted")}


def demo(runtime: RuntimeFlag = None) -> None:
    """Grade a right and a wrong answer to each of a few small tasks."""
    settings = load_settings(data=[DATABASES], runtime=runtime)
    as_expected = run(_show(settings))
    out.print("Next: `sqlsandbox serve`, or `sqlsandbox eval --help` for a benchmark's files.")
    raise typer.Exit(0 if as_expected else FAILED)


async def _show(settings: Settings) -> bool:
    import dialects
    from dialects.errors import EngineUnavailable
    from sandbox.runtimes.choose import choose
    from sandbox.task_sets import intake
    from sandbox.workers.grader import Grader

    as_expected = True
    async with Grader(settings) as grader:
        for record in tomllib.loads((_FOLDER / "tasks.toml").read_text(encoding="utf-8"))["task"]:
            dialect = dialects.get(record["dialect"])
            out.print(Text.assemble((record["question"], "bold"), (f"  ({dialect.title})", "dim")))
            try:
                choose(dialect, settings)  # A demo downloads no image.
                for answer in ("right", "wrong"):
                    task = intake.either({**record, "db_id": "demo", "pred_sql": record[answer]})
                    verdict = await grader.grade(task)
                    _show_verdict(record[answer], verdict)
                    as_expected &= _outcome(verdict) in _EXPECTED[answer]
            except EngineUnavailable as reason:
                out.print(Padding(Text(f"Skipped. {reason}", "yellow"), (0, 2), expand=False))
            out.print()
    return as_expected


def _outcome(verdict: "Verdict") -> str:
    found = verdict.refutation
    return found.status if found and found.status == "refuted" else verdict.status


def _show_verdict(sql: str, verdict: "Verdict") -> None:
    outcome, message = _outcome(verdict), verdict.message
    if verdict.refutation and verdict.refutation.tables:
        message = f"It passes, but only by luck. {describe(verdict.refutation)}"
    mark = Text(f"{outcome:<8}", "green" if outcome == "passed" else "red")
    out.print(Text.assemble("  ", mark, sql.strip().replace("\n", "\n" + " " * 10)))
    out.print(Padding(Text(message, "dim"), (0, 0, 0, 10), expand=False))
