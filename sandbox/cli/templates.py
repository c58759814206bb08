"""`sqlsandbox templates`."""

from typing import Annotated

import typer
from rich.table import Table

from sandbox.cli.common import (
    BAD_INPUT,
    FAILED,
    BadInput,
    Data,
    DialectFlag,
    RuntimeFlag,
    load_settings,
    out,
    run,
    show_logs,
)
from sandbox.cli.progress import prepare
from sandbox.settings import Settings

app = typer.Typer(help="The databases that tasks get copies of.", no_args_is_help=True)


@app.command("list")
def list_all(data: Data = None, dialect: DialectFlag = None) -> None:
    """Show the databases that were found or uploaded, and which are built."""
    _show(load_settings(data=data), dialect)


@app.command()
def build(
    db_ids: Annotated[list[str] | None, typer.Argument(help="By default, all.")] = None,
    data: Data = None,
    dialect: DialectFlag = None,
    runtime: RuntimeFlag = None,
) -> None:
    """Build templates now, so that no task waits. With --dialect, SQLite's are copied into it."""
    from dialects.errors import EngineUnavailable
    from sandbox.pool.pool import Pool

    settings = load_settings(data=data, runtime=runtime)

    async def work() -> list[Exception]:
        pool = Pool(settings)
        try:
            return await prepare(pool, _selected(settings, dialect, db_ids or []), for_tasks=False)
        finally:
            await pool.close()

    show_logs()
    faults = run(work())
    _show(settings, dialect)
    if faults:
        ours = any(isinstance(fault, EngineUnavailable) for fault in faults)
        raise typer.Exit(FAILED if ours else BAD_INPUT)


@app.command()
def remove(
    db_ids: list[str], data: Data = None, dialect: DialectFlag = None, runtime: RuntimeFlag = None
) -> None:
    """Delete built templates, and uploads. Nothing under --data is touched."""
    from sandbox.pool.pool import Pool
    from sandbox.pool.records import records_under

    settings = load_settings(data=data, runtime=runtime)

    async def work() -> None:
        pool = Pool(settings)
        stored = {(record.dialect, record.db_id) for record in records_under(settings.home)}
        stored |= {(each.dialect, each.db_id) for each in pool.sources.all() if each.uploaded}
        try:
            for db_id in db_ids:
                found = sorted(d for d, name in stored if name == db_id and dialect in (None, d))
                if not found:
                    raise BadInput(f"No template {db_id!r} is built or uploaded.")
                for each in found:
                    await pool.remove(each, db_id)
                    out.print(f"Removed {db_id} from {each}.")
        finally:
            await pool.close()

    run(work())


def _selected(settings: Settings, dialect: str | None, db_ids: list[str]) -> list[tuple[str, str]]:
    from sandbox.sources import SourceIndex
    from sandbox.sources.formats import SQLITE

    sources = SourceIndex(settings.data, settings.home / "uploads").all()
    if dialect:
        usable = {source.db_id for source in sources if source.dialect in (dialect, SQLITE)}
        found = [(dialect, db_id) for db_id in db_ids or sorted(usable)]
    else:
        found = [(s.dialect, s.db_id) for s in sources if not db_ids or s.db_id in db_ids]
        found += [(SQLITE, db_id) for db_id in db_ids if all(db_id != name for _, name in found)]
    if not found:
        raise BadInput("There are no databases. Pass --data a folder of them.")
    return found


def _show(settings: Settings, dialect: str | None) -> None:
    from sandbox.pool.listing import list_templates
    from sandbox.sources import SourceIndex

    table = Table("Dialect", "db_id", "Source", "Built", "Tables", "Rows", box=None)
    for info in list_templates(SourceIndex(settings.data, settings.home / "uploads"), settings):
        if dialect in (None, info.dialect):
            source = ("upload" if info.uploaded else info.source) + (" (derived)" * info.derived)
            counts = info.row_counts or {}
            sizes = (
                (f"{len(counts)}", f"{sum(filter(None, counts.values())):,}") if info.built else ()
            )
            table.add_row(info.dialect, info.db_id, source, "yes" if info.built else "no", *sizes)
    out.print(table if table.rows else "There are no databases. Pass --data a folder of them.")
