"""`sqlsandbox engines`."""

import re
from typing import Annotated

import typer

import dialects
from dialects.base import Dialect
from dialects.errors import EngineUnavailable
from sandbox.cli.common import BadInput, err, load_settings, out
from sandbox.settings import VERSION_PATTERN, Settings

app = typer.Typer(help="Get database servers for the local runtime.", no_args_is_help=True)


@app.command()
def install(
    names: Annotated[
        list[str],
        typer.Argument(metavar="ENGINE...", help="postgresql or mysql; postgresql@16 for another."),
    ],
) -> None:
    """Put conda-forge's build in the home. The default version is the benchmarks'."""
    from sandbox.runtimes.local_search import wanted_version

    settings = load_settings()
    for dialect, version in [_parse(name) for name in names]:
        _install(dialect, version or wanted_version(dialect, settings), settings)


@app.command()
def path(name: Annotated[str, typer.Argument(metavar="ENGINE")]) -> None:
    """Print the folder of the binaries that the local runtime would run."""
    from sandbox.runtimes.local_search import find_installation

    dialect, version = _parse(name)
    settings = load_settings()
    folder = find_installation(dialect, _with_version(settings, dialect, version)).folder
    out.print(str(folder), soft_wrap=True)


def _parse(text: str) -> tuple[Dialect, str | None]:
    name, at, version = text.partition("@")
    try:
        dialect = dialects.get(dialects.canonical_name(name))
    except ValueError as error:
        raise BadInput(str(error)) from None
    if dialect.recipe is None:
        raise BadInput(f"{dialect.title} needs no server; `sqlsandbox doctor` shows if it is here.")
    if dialect.recipe.program is None:
        raise BadInput(f"{dialect.title} runs only in Docker or on a server of your own.")
    if at and not re.fullmatch(VERSION_PATTERN, version):
        raise BadInput(
            f"{text}: give the version in numbers, as in {name}@{dialect.recipe.version}."
        )
    return dialect, version or None


def _with_version(settings: Settings, dialect: Dialect, version: str | None) -> Settings:
    own = settings.engine(dialect.name)
    own = own.model_copy(update={"version": version or own.version})
    return settings.model_copy(update={"engines": {dialect.name: own}})


def _install(dialect: Dialect, version: str, settings: Settings) -> None:
    from rich.progress import BarColumn, MofNCompleteColumn, Progress

    from sandbox.runtimes.local_search import GET_INSTALLER, bin_setting, find_installation

    try:
        from sandbox.runtimes import local_install
    except ModuleNotFoundError:
        raise EngineUnavailable(f"Installing an engine needs: {GET_INSTALLER}") from None

    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), "packages")
    with Progress(*columns, console=err, transient=True, disable=not err.is_terminal) as progress:
        bar = progress.add_task(f"{dialect.title} {version}", total=None)

        def report(done: int, total: int) -> None:
            if not (done or err.is_terminal):
                err.print(f"Fetching {total} packages for {dialect.title} {version}")
            progress.update(bar, completed=done, total=total)

        found = local_install.install(dialect, version, settings.home, report)
    out.print(f"{dialect.title} {found.version} is in {found.folder}", soft_wrap=True)
    if settings.engine(dialect.name).bin:
        out.print(f"To use it, unset {bin_setting(dialect)}.")
        return
    try:
        in_use = find_installation(dialect, settings) == found
    except EngineUnavailable:
        in_use = False
    if not in_use:
        out.print(f"To use it, set SQLSANDBOX_{dialect.name.upper()}_VERSION={version}.")
