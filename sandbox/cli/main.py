"""The `sqlsandbox` command. Each command imports what it needs, so that help is quick."""

import io
import sys
from typing import Annotated

import typer

from sandbox import __version__
from sandbox.cli import demo, doctor, engines, evaluate, runs, serve, shell, templates, validate
from sandbox.cli.common import BAD_INPUT, FAILED, BadInput, err, out

app = typer.Typer(
    help="Run and grade SQL on real engines, each task on a pristine copy of its database.",
    epilog="Every flag is also a variable: --data is SQLSANDBOX_DATA.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("demo")(demo.demo)
app.command("serve")(serve.serve)
app.command("eval")(evaluate.evaluate)
app.command("validate")(validate.validate)
app.command("shell")(shell.shell)
app.command("doctor")(doctor.doctor)
app.add_typer(engines.app, name="engines")
app.add_typer(templates.app, name="templates")
app.add_typer(runs.app, name="runs")


def _show_version(asked: bool) -> None:
    if asked:
        out.print(__version__)
        raise typer.Exit


@app.callback()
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
        app()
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
