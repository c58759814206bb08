"""A run's report. It is streamed, so its size costs no memory."""

from collections.abc import Iterator
from typing import Any

from sandbox.runs.pages.rendering import environment, render
from sandbox.runs.sharing import Sharing
from sandbox.runs.store import Run, Store
from sandbox.runs.summary import headline_figures, is_refuted, summarise

_QUESTION_SHOWN = 200


def served_report(store: Store, run: Run) -> Iterator[str]:
    return render("report.html", notes=run.notes, **_context(store, run))


def standalone_report(store: Store, run: Run, with_solutions: bool = False) -> Iterator[str]:
    """With every task's page inside it. Unless `with_solutions`, it is fit to be shared."""
    return render(
        "report.html",
        standalone=True,
        details=_details(store, run, with_solutions),
        notes=run.notes if with_solutions else [],  # They name local files.
        **_context(store, run),
    )


def _context(store: Store, run: Run) -> dict[str, Any]:
    summary = summarise(store, run)
    figures = headline_figures(run, summary.total) if summary.total else {}
    return {"run": run, "summary": summary, "figures": figures, "rows": _rows(store, run)}


def _rows(store: Store, run: Run) -> Iterator[list[Any]]:
    for row in store.verdicts.outline(run.id):
        question = (row.question or "")[:_QUESTION_SHOWN]
        labels = row.key, row.db_id, row.difficulty or row.category or "", question
        outcome = row.status or "pending", row.reason or "", row.strict_status or ""
        yield [row.position, row.attempt, *labels, *outcome, int(is_refuted(row))]


def _details(store: Store, run: Run, with_solutions: bool) -> Iterator[tuple[str, str]]:
    parts: Any = environment().get_template("parts.html").module
    sharing = Sharing(store, run)
    for page in store.verdicts.pages(run.id):
        said = store.annotations.of(run.id, {item.entry.position for item in page})
        for item in page:
            position, attempt = item.entry.position, item.attempt
            shown, opinions = item, said[position, attempt]
            if not with_solutions:
                shown, opinions = sharing.item(item), sharing.annotations(item, opinions)
            yield f"{position}-{attempt}", str(parts.task_detail(shown, opinions))
