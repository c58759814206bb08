"""A task file, with the files that complete it, as a task set."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dialects
from sandbox.benchmarks import names
from sandbox.benchmarks.base import Format
from sandbox.benchmarks.beaver import FORMAT as FOLDERS
from sandbox.benchmarks.beaver import folder_records
from sandbox.benchmarks.entry import Entry
from sandbox.benchmarks.formats import recognise
from sandbox.files.record import BadFile, Record, Tally, counted
from sandbox.files.records import InputFile, documents_in, records
from sandbox.grading.misspelling import as_spelt_by, misspelling
from sandbox.grading.task import InvalidTask, Task
from sandbox.task_sets.supplements import add_difficulty, add_platinum, add_solutions
from sandbox.task_sets.task_set import TaskSet


@dataclass(frozen=True)
class TaskFiles:
    tasks: InputFile
    solutions: InputFile | None = None
    difficulty: InputFile | None = None
    platinum: InputFile | None = None
    dialect: str | None = None
    """Replaces the file's dialect or, where the file has several, picks that one's tasks."""
    db_id: str | None = None
    """For tasks that name no database."""
    ignore_unknown: bool = False
    """Whether `solutions` may have ids that the tasks lack."""
    profile: str | None = None
    """Decides between formats whose files look alike."""


def read_tasks(files: TaskFiles) -> TaskSet:
    """Raises BadFile."""
    format, stream = _open(files.tasks, files.profile)
    task_set = TaskSet(Path(files.tasks.name).name, format)
    try:
        _fill(task_set, stream, files)
        if files.solutions:
            add_solutions(task_set, files.solutions, files.ignore_unknown)
        if files.difficulty:
            add_difficulty(task_set, files.difficulty)
        _check_ids(task_set, files.tasks)
        if files.platinum:
            add_platinum(task_set, files.platinum)
        if files.dialect:
            _choose_dialect(task_set, files.dialect, files.tasks)
    except BaseException:
        task_set.close()
        raise
    return task_set


def require_solutions(task_set: TaskSet) -> None:
    """A task set without them can be answered, but not graded."""
    unsolved, solved = Tally(), False
    for entry in task_set:
        solved |= entry.has_solution
        if not (entry.has_solution or entry.category in task_set.format.out_of_reach):
            unsolved.add(entry.id)
    if unsolved and not solved:
        advice = task_set.format.without_solutions
        raise BadFile(f"{task_set.name}: no task has a solution to grade by: {advice}")
    if unsolved:
        task_set.notes.append(
            f"No gold SQL and no tests for {counted(unsolved.count, 'task')}: {unsolved}."
        )


def _open(source: InputFile, profile: str | None) -> tuple[Format, Iterator[Record]]:
    files = documents_in(source) if source.path.is_dir() else [source]
    if not files or (source.path / "gold").is_dir():
        return FOLDERS, folder_records(source, "gold", "sql")
    stream = (record for file in files for record in records(file, names.FIELDS))
    first = next(stream, None)
    if first is None:
        raise BadFile(f"{source.name}: the file has no tasks")
    return recognise(first, profile), itertools.chain([first], stream)


def _fill(task_set: TaskSet, stream: Iterator[Record], files: TaskFiles) -> None:
    fallback, origin = _fallback_dialect(files, task_set.format)
    dialect_names = task_set.format.dialect_names
    first: Record | None = None
    for position, record in enumerate(stream):
        first = first or record
        # Numbering or defaulting only some of the records would pair them by luck.
        for field, spellings in (("id", names.ID), ("dialect", dialect_names)):
            if (record.get(*spellings) is None) != (first.get(*spellings) is None):
                lacking = record if record.get(*spellings) is None else first
                raise lacking.fault(f"no {field}, though other tasks have one")
        defaults = {"id": position, "dialect": fallback, "db_id": files.db_id}
        task_set.put(_entry(record, position, task_set.format, defaults))
    if first and first.get(*dialect_names) is None:
        task_set.dialect_origin = origin


def _entry(record: Record, position: int, format: Format, defaults: dict[str, Any]) -> Entry:
    stated = {field: record.get(*spellings) for field, spellings in names.OF_TASK.items()}
    stated["dialect"] = record.get(*format.dialect_names)
    stated = {field: value for field, value in stated.items() if value is not None}
    fields = {**defaults, "profile": format.profile, **stated, "pred_sql": ()}
    own = format.own_fields(record, str(fields["dialect"]))
    if "profile" in stated:
        own.pop("profile", None)
    given = (name for name in record.fields if name not in format.foreign_fields)
    if slip := misspelling(Task, [*as_spelt_by(Task, given), *own]):
        raise record.fault(slip)
    fields |= own
    if stated.get("db_sql"):
        fields["db_id"] = stated.get("db_id", "")
    if fields["db_id"] is None:
        raise BadFile(f"{record.lacks('db_id')}; --db-id names one database for all tasks")
    for label in ("db_id", "category"):
        if isinstance(fields.get(label), str | int):
            fields[label] = str(fields[label]).strip()
    try:
        task = Task.parse(fields)
    except InvalidTask as error:
        raise record.fault(str(error)) from None
    hints = {hint: record.get(*spellings) for hint, spellings in names.HINTS.items()}
    return Entry(
        position=position,
        fields=task.as_stored(name for name in fields if name != "pred_sql"),
        question=record.text(*names.QUESTION),
        evidence=record.text("evidence"),
        difficulty=format.difficulty(record, task.gold_sql),
        hints={hint: value for hint, value in hints.items() if value is not None},
        record=record.fields,
        public_solution=True,
    )


def _fallback_dialect(files: TaskFiles, format: Format) -> tuple[str, str]:
    if files.dialect:
        return files.dialect, "--dialect"
    named = set()
    for word in re.findall(r"[a-z]+", Path(files.tasks.name).stem.lower()):
        try:
            named.add(dialects.canonical_name(word))
        except ValueError:
            continue
    if len(named) == 1:
        return named.pop(), "the file's name"
    return format.dialect, f"the default for {format.title} files"


def _check_ids(task_set: TaskSet, source: InputFile) -> None:
    repeated = Tally(task_set.repeated_ids())
    if repeated and not task_set.format.keyed_by_position:
        raise BadFile(f"{source.name}: {counted(repeated.count, 'repeated id')}: {repeated}")
    if repeated:
        task_set.notes.append(f"Ids that more than one task has: {repeated}.")


def _choose_dialect(task_set: TaskSet, dialect: str, source: InputFile) -> None:
    found = task_set.dialects()
    if len(found) > 1:
        if dialect not in found:
            raise BadFile(f"{source.name}: no {dialect} tasks; it has {', '.join(found)}")
        task_set.keep_dialect(dialect)
    elif dialect not in found:
        task_set.notes.append(f"The records say {next(iter(found))}; they run on {dialect}.")
        for position in range(len(task_set)):
            entry = task_set[position]
            entry.fields["dialect"] = dialect
            task_set.put(entry)
    task_set.dialect_origin = "--dialect"
