"""The `sqlsandbox` command. Each command imports what it needs, so that help is quick."""

import io
import sys
from importlib import import_module
from typing import Annotated

import typer

from sandbox import __version__
from sandbox.cli.common import BAD_INPUT, FAILED, BadInput, err, out

_COMMANDS = {
    "demo": "demo",
    "serve": "serve",
    "eval": "evaluate",
    "validate": "validate",
    "shell": "shell",
    "doctor": "doctor",
}
"""The name of each one's module, and of its function there."""
_GROUPS = ("engines", "templates", "runs")


def application(only: str | None = None) -> typer.Typer:
    """With `only` that command, if there is such a one."""
    app = typer.Typer(
        help="Run and grade SQL on real engines, each task on a pristine copy of its database.",
        epilog="Every flag is also a variable: --data is SQLSANDBOX_DATA.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    app.callback()(_options)
    names = [*_COMMANDS, *_GROUPS]
    for name in [only] if only in names else names:
        module = import_module(f"sandbox.cli.{_COMMANDS.get(name, name)}")
        if name in _GROUPS:
            app.add_typer(module.app, name=name)
        else:
            app.command(name)(getattr(module, _COMMANDS[name]))
    return app


def _show_version(asked: bool) -> None:
    if asked:
        out.print(__version__)
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # Its encoding may lack a user's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        application(only=next(iter(sys.argv[1:]), None))()
    except Exception as error:
        if (code := _exit_code(error)) is None:
            raise
        if isinstance(error, OSError) and error.filename:
            err.print(f"{error.filename}: {error.strerror}", style="red")
        else:
            err.print(str(error), style="red")
        sys.exit(code)


def _exit_code(error: Exception) -> int | None:
    from dialects.errors import ConnectionLost, EngineUnavailable, LoadError
    from sandbox.files.record import BadFile
    from sandbox.grading.task import InvalidTask
    from sandbox.pool.errors import Overloaded
    from sandbox.runs.errors import Conflict, NotFound, StoreUnavailable
    from sandbox.sandboxes.sandbox import NoSuchSandbox
    from sandbox.sources import UnknownDatabase
    from sandbox.workers.messages import SandboxFault

    if isinstance(
        error, BadInput | BadFile | InvalidTask | UnknownDatabase | LoadError | NotFound | Conflict
    ):
        return BAD_INPUT
    ours = (EngineUnavailable, ConnectionLost, SandboxFault, Overloaded, StoreUnavailable, OSError)
    return FAILED if isinstance(error, (*ours, NoSuchSandbox)) else None
