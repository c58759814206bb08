"""What all commands share: flags, settings, output and exit codes."""

import asyncio
import logging
import signal
from collections.abc import Coroutine
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer
from pydantic import ValidationError
from pydantic_settings import SettingsError
from rich.logging import RichHandler

import dialects
from sandbox.cli.terminal import Terminal
from sandbox.settings import Runtime, Settings

T = TypeVar("T")

FAILED, BAD_INPUT, GATE_FAILED, INTERRUPTED = 1, 2, 3, 130

out = Terminal()
err = Terminal(stderr=True, soft_wrap=True)


class BadInput(Exception):
    """The message names the cause. The exit code is 2."""


def option(flag: str, help: str, **more: Any) -> Any:
    """Every flag is also a variable."""
    variable = "SQLSANDBOX_" + flag.removeprefix("--").replace("-", "_").upper()
    return typer.Option(flag, help=help, envvar=variable, show_envvar=False, **more)


def dialect_name(spelling: str) -> str:
    try:
        return dialects.canonical_name(spelling)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


Data = Annotated[list[Path] | None, option("--data", "A folder of databases. May repeat.")]
RuntimeFlag = Annotated[Runtime | None, option("--runtime", "Where server engines run.")]
Workers = Annotated[int | None, option("--workers", "Tasks at once; by default, one a core.")]
Ray = Annotated[str | None, option("--ray", "Grade on the Ray cluster at this address.")]
DialectFlag = Annotated[
    str | None, option("--dialect", ", ".join(dialects.NAMES), parser=dialect_name, metavar="NAME")
]


def load_settings(**flags: Any) -> Settings:
    try:
        settings = Settings(**{name: v for name, v in flags.items() if v not in (None, [])})
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()]
        raise BadInput(f"A setting is wrong. {'; '.join(faults)}") from None
    except SettingsError as error:
        raise BadInput(f"A setting is wrong: {error}") from None
    for folder in settings.data:
        if not folder.is_dir():
            raise BadInput(f"--data: {folder} is not a folder.")
    return settings


def show_logs() -> None:
    handler = RichHandler(console=err, show_time=False, show_level=False, show_path=False)
    logging.basicConfig(format="%(message)s", handlers=[handler])
    logging.getLogger("sandbox").setLevel(logging.INFO)


def run(work: Coroutine[Any, Any, T]) -> T:
    """SIGTERM, like Ctrl-C, unwinds `work`, so that engines stop and verdicts are saved."""

    async def interruptible() -> T:
        task = asyncio.current_task()
        assert task is not None
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        return await work

    import uvloop

    try:
        return uvloop.run(interruptible())
    except (KeyboardInterrupt, asyncio.CancelledError):
        raise typer.Exit(INTERRUPTED) from None
