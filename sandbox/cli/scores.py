"""A run's scores, as a table."""

from rich import box
from rich.table import Table

from sandbox.cli.common import out
from sandbox.runs.store import Run
from sandbox.runs.summary import Summary, headline_figures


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
    if total.unscored:
        out.print(
            f"{total.unscored:,} have no score and count as 0:"
            f" {total.unscored - total.not_graded:,} by the task's fault,"
            f" {total.not_graded:,} not graded."
        )
    out.print(f"Run {run.id}; see its failures with: sqlsandbox runs show {run.id} --failures 10")
