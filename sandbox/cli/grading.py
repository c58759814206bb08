"""Grades a stored run behind a progress bar, and reports it."""

from collections.abc import Iterable
from pathlib import Path

from rich.progress import MofNCompleteColumn

from sandbox.cli import common
from sandbox.cli.common import BAD_INPUT, FAILED, err
from sandbox.cli.progress import prepare, progress_bars
from sandbox.cli.scores import show_summary
from sandbox.cluster import grader_for
from sandbox.runs.export import export_run
from sandbox.runs.runner import grade_run
from sandbox.runs.store import Filter, Run, Store
from sandbox.runs.summary import summarise
from sandbox.settings import Settings

_UNGRADED = Filter(status=["sandbox_error", "invalid_task"])
_CAUSES_SHOWN = 5


def grade_and_report(
    settings: Settings, store: Store, run: Run, out: Path | None, html: Path | None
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
    show_summary(run, summary)
    causes = dict.fromkeys(
        item.verdict["message"] for item in store.verdicts.page(run.id, _UNGRADED) if item.verdict
    )
    for cause in list(causes)[:_CAUSES_SHOWN]:
        err.print(f"Not graded: {cause}", style="yellow")
    if out:
        write(out, export_run(store, run, "jsonl"))
    if html:
        from sandbox.runs.pages.report import standalone_report

        write(html, standalone_report(store, run))
    if "sandbox_error" in summary.statuses or run.status != "finished":
        return FAILED
    return BAD_INPUT if "invalid_task" in summary.statuses else 0


def write(path: Path, parts: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        file.writelines(parts)


async def _grade(settings: Settings, store: Store, run: Run, token: str) -> None:
    async with grader_for(settings) as grader:
        if not settings.ray:  # There, each node builds what it needs.
            await prepare(grader.pool, store.verdicts.databases_pending(run.id))
        with progress_bars(MofNCompleteColumn()) as bars:
            bar = bars.add_task("Grading", total=run.answers, completed=run.done)
            await grade_run(store, grader, run, token, lambda batch: bars.advance(bar, len(batch)))
