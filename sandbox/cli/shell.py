"""`sqlsandbox shell`."""

import asyncio
import os
import shutil
import signal
from contextlib import aclosing, suppress
from typing import TYPE_CHECKING, Annotated

import typer

import dialects
from dialects.errors import EngineUnavailable
from sandbox.cli.common import Data, DialectFlag, RuntimeFlag, err, load_settings, run, show_logs
from sandbox.cli.demo import DATABASES
from sandbox.cli.progress import prepare
from sandbox.settings import Settings

if TYPE_CHECKING:
    from dialects.base import Dialect
    from dialects.dsn import ClientCommand


def shell(
    db_id: Annotated[str, typer.Argument(metavar="DB", help="The database's name.")],
    data: Data = None,
    dialect: DialectFlag = None,
    runtime: RuntimeFlag = None,
    simple: Annotated[
        bool, typer.Option("--simple", help="Use the simple prompt, not the engine's client.")
    ] = False,
) -> None:
    """Open the engine's own client, or else a simple prompt, on a throwaway copy."""
    settings = load_settings(data=data, runtime=runtime, workers=1)
    settings = settings.model_copy(update={"data": settings.data or (DATABASES,)})
    engine = dialects.get(dialect or _dialect_of(db_id, settings))
    show_logs()
    raise typer.Exit(run(_open(db_id, engine, settings, simple=simple)))


def _dialect_of(db_id: str, settings: Settings) -> str:
    """The default, unless the database was written only for other engines."""
    from sandbox.sources import SourceIndex

    sources = SourceIndex(settings.data, settings.home / "uploads").all()
    having = {source.dialect for source in sources if source.db_id == db_id}
    return next((name for name in (dialects.DEFAULT, *dialects.NAMES) if name in having), None) or (
        dialects.DEFAULT
    )


async def _open(db_id: str, dialect: "Dialect", settings: Settings, *, simple: bool) -> int:
    from sandbox.cli.prompt import prompt
    from sandbox.sandboxes.registry import Sandboxes
    from sandbox.sandboxes.sandbox import LONGEST_LIFE_S, SandboxRequest
    from sandbox.workers.grader import Grader

    program = None if simple else _find_client(dialect, settings)
    place = {"dialect": dialect.name, "db_id": db_id, "connect": program is not None}
    times = {"timeout_s": settings.max_task_s, "ttl_s": LONGEST_LIFE_S}
    request = SandboxRequest.parse(place | times)
    async with Grader(settings) as grader, aclosing(Sandboxes(grader)) as sandboxes:
        await prepare(grader.pool, [(dialect.name, db_id)])
        sandbox = await sandboxes.open(request)
        err.print(f"This is a copy of {db_id} on {dialect.title}. It is deleted when you leave.")
        if program and sandbox.for_drivers:
            return await _run_client(program, dialect.client_command(sandbox.for_drivers))
        return await prompt(sandboxes, sandbox)


def _find_client(dialect: "Dialect", settings: Settings) -> str | None:
    """The one beside the server comes first, since it is of the same version."""
    from sandbox.runtimes.local_search import find_installation

    folders = os.get_exec_path()
    with suppress(EngineUnavailable):
        folders.insert(0, str(find_installation(dialect, settings).folder))
    return dialect.client and shutil.which(dialect.client, path=os.pathsep.join(folders))


async def _run_client(program: str, command: "ClientCommand") -> int:
    # Ctrl-C is the client's, which stops its statement. An ignored signal would be inherited.
    before = signal.signal(signal.SIGINT, lambda *_: None)
    client = await asyncio.create_subprocess_exec(
        program, *command.arguments, env={**os.environ, **command.environment}
    )
    try:
        return await client.wait()
    finally:
        signal.signal(signal.SIGINT, before)
        if client.returncode is None:
            client.terminate()
