"""`sqlsandbox runs`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from rich.table import Table

from sandbox.cli.common import Data, Ray, RuntimeFlag, Workers, load_settings, option, out
from sandbox.cli.evaluate import AsJson, Html, Junit, WithSolutions
from sandbox.cli.task_files import Out, check_outputs
from sandbox.cli.terminal import printable

if TYPE_CHECKING:
    from sandbox.runs.store import Store

app = typer.Typer(help="Stored runs.", no_args_is_help=True)


def _store() -> "Store":
    from sandbox.runs.store import Store

    return Store(load_settings())


@app.command("list")
def list_all(limit: Annotated[int, option("--limit", "How many.", min=1)] = 20) -> None:
    """Show the newest runs."""
    table = Table("Run", "Name", "Tasks", "Status", "Graded", "Passed", "Started", box=None)
    table.columns[0].no_wrap = True
    with _store() as store:
        for run in store.runs.newest(limit=limit):
            counts = f"{run.done:,}/{run.answers:,}", f"{run.passed:,}"
            started = f"{run.created_at.astimezone():%Y-%m-%d %H:%M}"
            table.add_row(run.id, run.name, run.task_set_name, run.status, *counts, started)
    out.print(table if table.rows else "There are no runs yet; `sqlsandbox eval` makes one.")


@app.command()
def show(
    run_id: str,
    failures: Annotated[int, option("--failures", "Also explain this many.", min=0)] = 0,
    as_json: AsJson = False,
) -> None:
    """Show a run's scores."""
    from sandbox.cli.scores import show_json, show_summary
    from sandbox.runs.store.verdicts import NOT_PASSED
    from sandbox.runs.summary import summarise

    with _store() as store:
        run = store.runs.get(run_id)
        if as_json:
            show_json(run, summarise(store, run))
            return
        out.print(f"{run.name} on {run.task_set_name}: {run.status}")
        for note in run.notes:
            out.print(note, style="yellow")
        show_summary(run, summarise(store, run))
        for item in store.verdicts.page(run.id, NOT_PASSED, limit=failures):
            verdict = item.verdict or {}
            out.print(f"\n{item.entry.id} ({verdict['status']})", style="bold")
            out.print(verdict["message"])


@app.command()
def diff(
    before: str,
    after: str,
    limit: Annotated[int, option("--limit", "List this many fixed, and broken.", min=0)] = 20,
    as_json: AsJson = False,
) -> None:
    """Show what was fixed and broken between two runs, and whether that is more than chance."""
    from sandbox.cli.scores import print_json, show_diff
    from sandbox.runs.diff import diff_runs

    with _store() as store:
        found = diff_runs(store, store.runs.get(before), store.runs.get(after), limit)
    (print_json if as_json else show_diff)(found)


@app.command()
def export(
    run_id: str,
    format: Annotated[
        Literal["jsonl", "csv", "critic", "html"],
        option("--format", "`critic` is BIRD-CRITIC's status file."),
    ] = "jsonl",
    to: Annotated[Path | None, option("--out", "By default, standard output.")] = None,
    with_solutions: WithSolutions = False,
) -> None:
    """Write a run's verdicts."""
    from sandbox.cli.grading import write
    from sandbox.runs.export import export_run
    from sandbox.runs.pages.report import standalone_report

    check_outputs([to], [])
    with _store() as store:
        run = store.runs.get(run_id)
        parts = (
            standalone_report(store, run, with_solutions)
            if format == "html"
            else export_run(store, run, format)
        )
        if to:
            write(to, parts)
        elif sys.stdout.isatty():
            sys.stdout.writelines(map(printable, parts))
        else:
            sys.stdout.buffer.writelines(part.encode(errors="backslashreplace") for part in parts)


@app.command()
def resume(
    run_id: str,
    data: Data = None,
    to: Out = None,
    html: Html = None,
    junit: Junit = None,
    as_json: AsJson = False,
    with_solutions: WithSolutions = False,
    runtime: RuntimeFlag = None,
    workers: Workers = None,
    ray: Ray = None,
) -> None:
    """Grade what a stopped run left, and what could not be graded then."""
    from sandbox.cli.grading import Outputs, grade_and_report

    check_outputs([to, html, junit], [])
    with _store() as store:
        run = store.runs.get(run_id)
        settings = load_settings(
            data=data or store.runs.data(run_id), runtime=runtime, workers=workers, ray=ray
        )
        outputs = Outputs(to, html, junit, as_json, with_solutions)
        raise typer.Exit(grade_and_report(settings, store, run, outputs))


@app.command()
def cancel(run_id: str) -> None:
    """Stop a run, wherever it is being graded. Its verdicts so far stay."""
    with _store() as store:
        out.print(f"Cancelled {store.runs.cancel(run_id).id}.")
