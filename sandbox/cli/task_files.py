"""The flags that name a benchmark's files."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sandbox.cli.common import BadInput, err, option

if TYPE_CHECKING:
    from sandbox.task_sets.task_set import TaskSet

Tasks = Annotated[Path, typer.Argument(help="A benchmark's task file, as it is published.")]
Solutions = Annotated[Path | None, option("--solutions", "Gold SQL and tests, joined by id.")]
DbId = Annotated[str | None, option("--db-id", "For tasks that name no database.")]
IgnoreUnknown = Annotated[bool, option("--ignore-unknown", "Skip ids that no task has.")]
Timeout = Annotated[float | None, option("--timeout-s", "For each statement; by default 30.")]
Now = Annotated[str | None, option("--now", "Pin the clock there, in ISO 8601.", metavar="TIME")]
Privileged = Annotated[bool, option("--privileged", "As the superuser of a throwaway container.")]
Out = Annotated[Path | None, option("--out", "Write one JSON line for each task, in order.")]


def open_tasks(
    tasks: Path,
    *,
    dialect: str | None,
    db_id: str | None,
    ignore_unknown: bool,
    profile: str | None = None,
    **supplements: Path | None,
) -> "TaskSet":
    from sandbox.files.records import InputFile
    from sandbox.task_sets.tasks import TaskFiles, read_tasks, require_solutions

    given = {name: InputFile.at(path) for name, path in supplements.items() if path}
    files = TaskFiles(
        InputFile.at(tasks),
        given.get("solutions"),
        given.get("difficulty"),
        given.get("platinum"),
        dialect,
        db_id,
        ignore_unknown,
        profile,
    )
    task_set = read_tasks(files)
    require_solutions(task_set)
    return task_set


def introduce(task_set: "TaskSet", profiles: list[str]) -> None:
    from sandbox.files.record import counted

    engines = ", ".join(task_set.dialects())
    profile = f"; profile {', '.join(profiles)}" if profiles else ""
    tasks = counted(len(task_set), f"{task_set.format.title} task")
    err.print(f"{tasks} on {engines} (from {task_set.dialect_origin}){profile}.")
    for note in task_set.notes:
        err.print(note, style="yellow")


def check_outputs(outputs: list[Path | None], inputs: list[Path | None]) -> None:
    """Before grading, so that no work is lost to a mistyped path."""
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise BadInput(f"{path} is named twice, and would be overwritten.")
        if path.is_dir() or not path.parent.is_dir():
            raise BadInput(f"Cannot write {path}: it must be a file in a folder that exists.")
        taken.add(path.resolve())
