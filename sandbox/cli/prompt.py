"""A simple SQL prompt, for an engine whose own client is not installed."""

import asyncio
import sys
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from rich.table import Table

import dialects
from dialects.base import Dialect
from sandbox.cli.common import FAILED, err, out
from sandbox.grading.task import ExecuteRequest, InvalidTask
from sandbox.sandboxes.registry import Sandboxes
from sandbox.sandboxes.sandbox import Sandbox
from sandbox.workers.execution import Execution

_LEAVING = ("exit", "quit", "\\q", ".quit", ".exit")


async def prompt(sandboxes: Sandboxes, sandbox: Sandbox) -> int:
    """The exit code is not 0 if a statement of a piped script failed."""
    dialect, is_typed, failed = dialects.get(sandbox.request.dialect), sys.stdin.isatty(), False
    if is_typed:
        with suppress(ImportError):
            import readline  # noqa: F401 (gives `input` its editing and history)
        err.print("End a statement with a semicolon. Leave with Ctrl-D.")
    async for sql in _statements(dialect, f"{sandbox.request.db_id}> " if is_typed else ""):
        try:
            request = ExecuteRequest.parse(sandbox.with_own_fields({"sql": sql}))
            answer = await sandboxes.use(sandbox.id, partial(Sandbox.run, request=request))
        except InvalidTask as refusal:
            err.print(str(refusal), style="red")
            failed = True
        else:
            assert isinstance(answer, Execution)
            _show(answer)
            failed |= answer.error is not None
    return FAILED if failed and not is_typed else 0


async def _statements(dialect: Dialect, label: str) -> AsyncIterator[str]:
    text = ""
    if not label:
        text = await asyncio.wrap_future(_in_daemon(sys.stdin.read))
    while label:
        try:
            shown = "> ".rjust(len(label)) if text else label
            line = await asyncio.wrap_future(_in_daemon(partial(input, shown)))
        except EOFError:
            break
        if not text and line.strip(" ;").lower() in _LEAVING:
            break
        text += f"{line}\n"
        statements = dialect.split(text)
        # More text would start another statement only if the last one has ended.
        if len(dialect.split(f"{text}SELECT 1")) > len(statements):
            text = ""
            for sql in statements:
                yield sql
    for sql in dialect.split(text):
        yield sql


def _in_daemon(read: Callable[[], str]) -> Future[str]:
    """An executor's thread would keep the command from ending while it waits for input."""
    future: Future[str] = Future()

    def work() -> None:
        future.set_running_or_notify_cancel()
        try:
            future.set_result(read())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future


def _show(answer: Execution) -> None:
    if answer.error:
        return err.print(answer.error.message, style="red")
    count = answer.statements[-1].row_count
    if answer.columns:
        table, count = Table(box=None, pad_edge=False), len(answer.rows)
        for column in answer.columns:
            table.add_column(column.name, overflow="fold")
        for row in answer.rows:
            table.add_row(*("NULL" if cell is None else str(cell) for cell in row))
        out.print(table)
    rows = f"{count:,} row{'s' * (count != 1)}" if count is not None else "done"
    return out.print(f"(the first {rows})" if answer.truncated else f"({rows})")
