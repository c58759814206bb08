"""The table that `doctor --conformance` prints."""

from collections import Counter

from rich.table import Table
from rich.text import Text

import dialects
from sandbox.cli.common import err, out
from sandbox.conformance import CHECKS, run_checks
from sandbox.settings import Settings

_STYLES = {"passed": "green", "failed": "bold red", "lacking": "yellow"}


def show_conformance(dialect: str, settings: Settings) -> bool:
    """Whether no check failed. Raises `EngineUnavailable` if the engine cannot be started."""
    title = dialects.get(dialect).title
    table = Table("Check", "Result", "Detail", title=f"{title} conformance")
    totals: Counter[str] = Counter()
    with err.status(f"Starting {title}") as progress:
        for name, status, detail in run_checks(dialect, settings):
            totals[status] += 1
            table.add_row(name.replace("-", " "), Text(status, _STYLES[status]), Text(detail))
            progress.update(f"Checking {title}: {totals.total()} of {len(CHECKS)}")
    out.print(table)
    out.print(", ".join(f"{totals[status]} {status}" for status in _STYLES))
    return not totals["failed"]
