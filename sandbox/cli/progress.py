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

_BUILT_AHEAD = 32


def progress_bars(count: ProgressColumn | None = None) -> Progress:
    title = TextColumn("{task.description}", markup=False)
    columns = (title, BarColumn(), count or TaskProgressColumn(), TimeElapsedColumn())
    return Progress(*columns, console=err, transient=True, disable=not err.is_terminal)


async def prepare(
    pool: "Pool", databases: Iterable[tuple[str, str]], *, for_tasks: bool = True
) -> list[Exception]:
    """Build templates. Says why any cannot be, and fails only if none can.

    `for_tasks` leaves all but the first few to be built when their tasks come.
    """
    from sandbox.sources import UnknownDatabase

    faults: dict[str, Exception] = {}
    databases = list(databases)
    first = [each for each in databases if each[1]][: _BUILT_AHEAD if for_tasks else None]
    ready = len(databases) - len(first)
    with progress_bars() as bars:
        for dialect, db_id in first:
            bar = bars.add_task(f"Loading {db_id} into {dialect}", total=None)

            def report(done: int, total: int, bar: TaskID = bar) -> None:
                bars.update(bar, completed=done, total=total)

            try:
                built = await pool.template(dialect, db_id, report)
                if not for_tasks:
                    await pool.describe(built)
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
