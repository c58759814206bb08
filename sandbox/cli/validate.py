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
from sandbox.cli.common import (
    BAD_INPUT,
    FAILED,
    GATE_FAILED,
    BadInput,
    Data,
    DialectFlag,
    RuntimeFlag,
    Workers,
    option,
)
from sandbox.cli.progress import prepare, progress_bars
from sandbox.cli.task_files import DbId, IgnoreUnknown, Out, Privileged, Solutions, Tasks, Timeout
from sandbox.grading.registry import profiles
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
    profile: Annotated[
        str | None, option("--profile", "Judge answers by this. By default, as the tasks say.")
    ] = None,
    only: Annotated[
        list[str] | None, option("--only", "Just this task. May repeat.", metavar="ID")
    ] = None,
    fail_on_findings: Annotated[
        bool, option("--fail-on-findings", "Exit 3 if any task has a finding.")
    ] = False,
    refute: Annotated[
        bool, option("--refute", "Also find data that lets a mutant of the gold pass.")
    ] = False,
    solutions: Solutions = None,
    db_id: DbId = None,
    now: task_files.Now = None,
    timeout_s: Timeout = None,
    privileged: Privileged = False,
    ignore_unknown: IgnoreUnknown = False,
    runtime: RuntimeFlag = None,
    workers: Workers = None,
) -> None:
    """Find broken tasks: failing or ambiguous golds, weak tests, incomplete clean-ups."""
    settings = common.load_settings(data=data, runtime=runtime, workers=workers)
    task_files.check_outputs([out, keep], [tasks, solutions])
    changes = {"timeout_s": timeout_s, "privileged": privileged, "profile": profile, "now": now}
    changes["refute"] = refute
    changes = {name: value for name, value in changes.items() if value not in (None, False)}
    if profile and profile not in profiles():
        raise BadInput(f"--profile: must be one of {', '.join(profiles())}.")
    with task_files.open_tasks(
        tasks, dialect=dialect, db_id=db_id, ignore_unknown=ignore_unknown, solutions=solutions
    ) as task_set:
        if only:
            _keep_only(task_set, only)
        task_files.introduce(task_set, [profile] if profile else [])
        common.show_logs()
        counts = common.run(_report(settings, task_set, changes, out, keep))
        common.out.print(f"\n{counts.pop('valid', 0):,} of {len(task_set):,} tasks are sound.")
    for code, count in counts.most_common():
        common.out.print(f"{count:>6,}  {code}")
    if counts["sandbox_error"] or counts["invalid_task"]:
        raise typer.Exit(FAILED if counts["sandbox_error"] else BAD_INPUT)
    raise typer.Exit(GATE_FAILED if fail_on_findings and counts.total() else 0)


def _keep_only(task_set: "TaskSet", ids: list[str]) -> None:
    if unknown := [each for each in ids if not task_set.with_id(each)]:
        raise BadInput(f"--only: {task_set.name} has no task {', '.join(unknown)}.")
    task_set.keep(match.position for each in ids for match in task_set.with_id(each))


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
                    _show_remedy(finding)
                counts[finding["code"]] += 1
            counts["valid"] += bool(found["valid"])
            if lines:
                lines.write(json.dumps(found) + "\n")
            if sound and found["valid"]:
                sound.add(entry, task_set.format)
    return counts


def _show_remedy(finding: dict[str, Any]) -> None:
    if finding.get("add_sql"):
        lines = ["Add these:", *(f"  {sql};" for sql in finding["add_sql"])]
    elif finding.get("counterexample"):
        lines = ["They differ on a database of just these:"]
        lines += (f"  {line}" for line in finding["counterexample"]["sql"].splitlines())
    else:
        return
    for line in lines:
        common.out.print(f"  {line}", soft_wrap=True)


async def _validations(
    settings: Settings, task_set: "TaskSet", changes: dict[str, Any]
) -> AsyncIterator[tuple["Entry", dict[str, Any]]]:
    """In task order. `valid` is null for a task that could not be checked."""
    from sandbox.authoring import validate as validation
    from sandbox.workers.grader import REFUSALS, Grader, refusal_verdict

    async def check(entry: "Entry") -> tuple["Entry", dict[str, Any]]:
        try:
            task = entry.task(**changes)
            if not (task.has_tests or "profile" in changes):
                task = task.model_copy(update={"profile": "strict"})
            found = asdict(await grader.submit(validation.validate, task, bulk=True))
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
