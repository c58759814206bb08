"""A run's scores, and the change between two runs, for a terminal."""

import json
from datetime import datetime
from textwrap import shorten
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter
from rich import box
from rich.table import Table

from sandbox.cli.common import out
from sandbox.files.record import counted
from sandbox.runs.store import Run
from sandbox.runs.summary import Summary, headline_figures

if TYPE_CHECKING:
    from sandbox.runs.diff import RunDiff

_CHANCE = 0.05
_QUESTION_SHOWN = 60


def show_json(run: Run, summary: Summary, **more: Any) -> None:
    """The run as `GET /v1/runs/{id}` gives it."""
    print_json({**vars(run), "summary": summary, **more})


def print_json(content: Any) -> None:
    print(json.dumps(TypeAdapter(Any).dump_python(content), indent=2, default=datetime.isoformat))


def show_summary(run: Run, summary: Summary) -> None:
    total = summary.total
    if total is None:
        out.print(f"Run {run.id} has no verdicts yet.")
        return
    groupings = [name for name in ("difficulty", "category", "dialect") if name in summary.by]
    groups = [
        (label or "(none)", scores)
        for name in groupings
        if name != "dialect" or len(summary.by[name]) > 1
        for label, scores in summary.by[name].items()
    ]
    figures = headline_figures(run, total)
    main = [name for name in figures if not name.endswith(("precision", "recall"))]
    table = Table("", box=box.SIMPLE_HEAD, show_edge=False)
    for title in ("Tasks", *main):
        table.add_column(title, justify="right")
    for label, scores in (*groups, ("total", total)):
        own = headline_figures(run, scores)
        cells = [f"{own[name]:.2f}" if name in own else "" for name in main]
        table.add_row(label, f"{scores.tasks:,}", *cells, style="bold" if scores is total else None)
    out.print(table)
    accuracy = total.accuracy
    out.print(f"\n95% interval of {main[0]}: {accuracy.low:.1f} to {accuracy.high:.1f}.")
    if summary.engines:
        out.print(f"Graded on {', '.join(summary.engines)}.")
    if summary.reasons:
        listed = ", ".join(f"{reason} {count:,}" for reason, count in summary.reasons.items())
        out.print(f"Why answers did not pass: {listed}.")
    if found := total.refutation:
        passes = found.refuted + found.survived + found.skipped
        out.print(
            f"Passes refuted by a counterexample: {found.refuted:,} of {passes:,};"
            f" {found.survived:,} survived and {found.skipped:,} skipped."
        )
    if total.unscored:
        out.print(
            f"{total.unscored:,} have no score and count as 0:"
            f" {total.unscored - total.not_graded:,} by the task's fault,"
            f" {total.not_graded:,} not graded."
        )
    for code, warning in summary.warnings.items():
        answers = counted(warning.count, "answer")
        out.print(f"Warning {code}, for {answers}. {warning.meaning}", style="yellow")
    for sentence in run.pairing:
        out.print(sentence)
    out.print(f"Run {run.id}; see its failures with: sqlsandbox runs show {run.id} --failures 10")


def show_diff(diff: "RunDiff") -> None:
    for note in diff.notes:
        out.print(note, style="yellow")
    if not diff.compared:
        out.print("The runs have no graded task in common.")
        return
    out.print(
        f"{counted(diff.compared, 'task')} in common: {diff.before_percent:.2f} to"
        f" {diff.after_percent:.2f}. {diff.fixed_count:,} fixed and {diff.broken_count:,} broken."
    )
    finding = "is more than chance" if diff.p_value < _CHANCE else "may be chance"
    out.print(
        f"The change, {diff.after_percent - diff.before_percent:+.2f}, {finding}"
        f" (p = {diff.p_value:.3g}; 95% interval {diff.low:+.1f} to {diff.high:+.1f})."
    )
    for name, groups in diff.by.items():
        table = Table("Database" if name == "db_id" else name.capitalize(), box=None)
        for title in ("Tasks", "Before", "After", "Change", "Fixed", "Broken"):
            table.add_column(title, justify="right")
        for label, group in groups.items():
            before, after = group.before_percent, group.after_percent
            scores = f"{before:.2f}", f"{after:.2f}", f"{after - before:+.2f}"
            flips = f"{group.fixed_count:,}", f"{group.broken_count:,}"
            table.add_row(label or "(none)", f"{group.compared:,}", *scores, *flips)
        out.print("", table)
    _show_flips(diff)


def _show_flips(diff: "RunDiff") -> None:
    table = Table("", "Task", "Database", "Before", "After", "Question", box=None)
    for label, flips in (("fixed", diff.fixed), ("broken", diff.broken)):
        for flip in flips:
            sides = (side.reason or "passed" for side in (flip.before, flip.after))
            question = shorten(flip.question or "", _QUESTION_SHOWN, placeholder="...")
            table.add_row(label, flip.id, flip.db_id, *sides, question)
    if table.rows:
        out.print("", table)
    if more := diff.fixed_count + diff.broken_count - len(table.rows):
        out.print(f"{more:,} more flipped; --limit shows them.")
