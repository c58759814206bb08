"""Grades a stored run behind a progress bar, and reports it."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from rich.progress import MofNCompleteColumn

from sandbox.benchmarks.formats import formats
from sandbox.cli import common
from sandbox.cli.common import BAD_INPUT, FAILED, GATE_FAILED, err, out
from sandbox.cli.gate import Gate, show_breach
from sandbox.cli.progress import prepare, progress_bars
from sandbox.cli.scores import show_json, show_summary
from sandbox.cluster import grader_for
from sandbox.runs.export import export_run
from sandbox.runs.runner import OUT_OF_REACH, grade_run
from sandbox.runs.store import Filter, Run, Store
from sandbox.runs.summary import Summary, summarise
from sandbox.settings import Settings

_UNGRADED = Filter(status=["sandbox_error", "invalid_task"])
_CAUSES_SHOWN = 5


@dataclass(frozen=True)
class Outputs:
    """What to write of a run, beside its summary."""

    verdicts: Path | None = None
    html: Path | None = None
    junit: Path | None = None
    as_json: bool = False
    with_solutions: bool = False


def grade_and_report(
    settings: Settings, store: Store, run: Run, outputs: Outputs, gate: Gate | None = None
) -> int:
    """Returns the exit code."""
    common.show_logs()
    try:
        with store.runs.claim(run.id) as token:
            common.run(_grade(settings, store, store.runs.get(run.id), token))
    finally:
        run = store.runs.get(run.id)
        if run.status != "finished" and run.done:
            err.print(
                f"Stopped at {run.done:,} of {run.answers:,}: sqlsandbox runs resume {run.id}"
            )
    summary = summarise(store, run)
    breaches = list(gate.breaches(store, run, summary, outputs.with_solutions)) if gate else []
    if outputs.as_json:
        show_json(run, summary, breaches=breaches)
    else:
        show_summary(run, summary)
    causes = dict.fromkeys(
        item.verdict["message"] for item in store.verdicts.page(run.id, _UNGRADED) if item.verdict
    )
    for cause in list(causes)[:_CAUSES_SHOWN]:
        err.print(f"Not graded: {cause}", style="yellow")
    _write_files(store, run, summary, outputs)
    for breach in breaches:
        show_breach(breach, err if outputs.as_json else out)
    if "sandbox_error" in summary.statuses or run.status != "finished":
        return FAILED
    if summary.total is None or summary.total.unscored == summary.total.answers:
        err.print("No task could be scored.", style="red")
        return FAILED
    if summary.statuses.get("invalid_task", 0) > summary.reasons.get(OUT_OF_REACH, 0):
        return BAD_INPUT
    return GATE_FAILED if breaches else 0


def _write_files(store: Store, run: Run, summary: Summary, outputs: Outputs) -> None:
    if outputs.verdicts:
        write(outputs.verdicts, export_run(store, run, "jsonl"))
    if outputs.junit:
        from sandbox.runs.junit import junit_report

        write(outputs.junit, junit_report(store, run, summary, outputs.with_solutions))
    if outputs.html:
        from sandbox.runs.pages.report import standalone_report

        write(outputs.html, standalone_report(store, run, outputs.with_solutions))


def write(path: Path, parts: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        file.writelines(parts)


async def _grade(settings: Settings, store: Store, run: Run, token: str) -> None:
    async with grader_for(settings) as grader:
        if not settings.ray:  # There, each node builds what it needs.
            skipped = formats()[run.format].out_of_reach
            await prepare(grader.pool, store.verdicts.databases_pending(run.id, but=skipped))
        with progress_bars(MofNCompleteColumn()) as bars:
            bar = bars.add_task("Grading", total=run.answers, completed=run.done)
            await grade_run(store, grader, run, token, lambda batch: bars.advance(bar, len(batch)))
