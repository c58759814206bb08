"""`sqlsandbox validate`."""

import asyncio
import json
from collections import Counter, deque
from collections.abc import AsyncIterator
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.progress import MofNCompleteColumn

from sandbox.cli import common, task_files
from sandbox.cli.common import BAD_INPUT, FAILED, Data, DialectFlag, RuntimeFlag, Workers, option
from sandbox.cli.progress import prepare, progress_bars
from sandbox.cli.task_files import DbId, IgnoreUnknown, Out, Privileged, Solutions, Tasks, Timeout
from sandbox.settings import Settings

if TYPE_CHECKING:
    from sandbox.benchmarks.entry import Entry
    from sandbox.task_sets.task_set import TaskSet

_AHEAD = 256
_FINDINGS_SHOWN = 20


def validate(
    tasks: Tasks,
    data: Data = None,
    dialect: DialectFlag = None,
    out: Out = None,
    keep: Annotated[Path | None, option("--keep", "Write the sound tasks here.")] = None,
    solutions: Solutions = None,
    db_id: DbId = None,
    timeout_s: Timeout = None,
    privileged: Privileged = False,
    ignore_unknown: IgnoreUnknown = False,
    runtime: RuntimeFlag = None,
    workers: Workers = None,
) -> None:
    """Find broken tasks: failing or ambiguous golds, weak tests, incomplete clean-ups."""
    settings = common.load_settings(data=data, runtime=runtime, workers=workers)
    task_files.check_outputs([out, keep], [tasks, solutions])
    changes = {"timeout_s": timeout_s, "privileged": privileged}
    changes = {name: value for name, value in changes.items() if value not in (None, False)}
    with task_files.open_tasks(
        tasks, dialect=dialect, db_id=db_id, ignore_unknown=ignore_unknown, solutions=solutions
    ) as task_set:
        task_files.introduce(task_set, [])
        common.show_logs()
        counts = common.run(_report(settings, task_set, changes, out, keep))
        common.out.print(f"\n{counts.pop('valid', 0):,} of {len(task_set):,} tasks are sound.")
    for code, count in counts.most_common():
        common.out.print(f"{count:>6,}  {code}")
    raise typer.Exit(
        FAILED if counts["sandbox_error"] else BAD_INPUT if counts["invalid_task"] else 0
    )


async def _report(
    settings: Settings,
    task_set: "TaskSet",
    changes: dict[str, Any],
    out: Path | None,
    keep: Path | None,
) -> Counter[str]:
    from sandbox.task_sets.writing import TaskWriter

    counts: Counter[str] = Counter()
    with ExitStack() as stack:
        lines = out and stack.enter_context(out.open("w", encoding="utf-8"))
        sound = keep and stack.enter_context(TaskWriter(keep))
        async for entry, found in _validations(settings, task_set, changes):
            for finding in found["findings"]:
                if counts.total() - counts["valid"] < _FINDINGS_SHOWN:
                    common.out.print(f"{entry.id}: {finding['code']}: {finding['message']}")
                counts[finding["code"]] += 1
            counts["valid"] += bool(found["valid"])
            if lines:
                lines.write(json.dumps(found) + "\n")
            if sound and found["valid"]:
                sound.add(entry, task_set.format)
    return counts


async def _validations(
    settings: Settings, task_set: "TaskSet", changes: dict[str, Any]
) -> AsyncIterator[tuple["Entry", dict[str, Any]]]:
    """In task order. `valid` is null for a task that could not be checked."""
    from sandbox.authoring import validate as validation
    from sandbox.workers.grader import REFUSALS, Grader, refusal_verdict

    async def check(entry: "Entry") -> tuple["Entry", dict[str, Any]]:
        try:
            found = asdict(
                await grader.submit(validation.validate, entry.task(**changes), bulk=True)
            )
        except REFUSALS as error:
            finding = {"code": refusal_verdict(error, None).status, "message": str(error)}
            found = {"id": entry.id, "valid": None, "findings": [finding]}
        bars.advance(bar)
        return entry, found

    async with Grader(settings) as grader:
        await prepare(grader.pool, [database[:2] for database in task_set.databases()])
        pending: deque[asyncio.Task[tuple[Entry, dict[str, Any]]]] = deque()
        with progress_bars(MofNCompleteColumn()) as bars:
            bar = bars.add_task("Validating", total=len(task_set))
            try:
                for entry in task_set:
                    pending.append(asyncio.create_task(check(entry)))
                    if len(pending) >= _AHEAD:
                        yield await pending.popleft()
                while pending:
                    yield await pending.popleft()
            finally:
                for task in pending:
                    task.cancel()
