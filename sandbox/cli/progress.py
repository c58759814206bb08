"""Progress bars, and building templates behind one."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from rich.progress import (
    BarColumn,
    Progress,
    ProgressColumn,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
)

from dialects.errors import EngineUnavailable, LoadError
from sandbox.cli.common import err

if TYPE_CHECKING:
    from sandbox.pool.pool import Pool


def progress_bars(count: ProgressColumn | None = None) -> Progress:
    title = TextColumn("{task.description}", markup=False)
    columns = (title, BarColumn(), count or TaskProgressColumn(), TimeElapsedColumn())
    return Progress(*columns, console=err, transient=True, disable=not err.is_terminal)


async def prepare(pool: "Pool", databases: Iterable[tuple[str, str]]) -> list[Exception]:
    """Build each template. Says why any cannot be, and fails only if none can."""
    from sandbox.sources import UnknownDatabase

    faults: dict[str, Exception] = {}
    ready = 0
    with progress_bars() as bars:
        for dialect, db_id in databases:
            bar = bars.add_task(f"Loading {db_id} into {dialect}", total=None)

            def report(done: int, total: int, bar: TaskID = bar) -> None:
                bars.update(bar, completed=done, total=total)

            try:
                await pool.template(dialect, db_id, report)
                ready += 1
            except (UnknownDatabase, LoadError, EngineUnavailable) as error:
                faults[str(error)] = error
            bars.remove_task(bar)
    found = list(faults.values())
    for fault in found if ready else found[:-1]:
        err.print(str(fault), style="yellow")
    if found and not ready:
        raise found[-1]
    return found
