"""A model's answers, joined to their tasks."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sandbox.benchmarks import names
from sandbox.benchmarks.beaver import folder_records
from sandbox.benchmarks.bird import split_prediction
from sandbox.files.record import BadFile, Record, Tally, counted
from sandbox.files.records import InputFile, records
from sandbox.task_sets.joining import Join, whole_number
from sandbox.task_sets.task_set import TaskSet

MAX_ANSWERS = 1024
"""For one task."""


def answer_with_gold(task_set: TaskSet) -> None:
    for entry in task_set:
        task_set.add_answer(entry.position, 0, 0, entry.gold_sql)


def answer_from_tasks(task_set: TaskSet) -> None:
    """For a task file that holds its predictions."""
    for entry in task_set:
        record = Record(f"{task_set.name}, task {entry.id}", entry.record)
        if record.has(*names.PREDICTION):
            task_set.add_answer(entry.position, 0, 0, _sql(record))
    if_none = "has no pred_sql; name the predictions with --pred FILE, or use --pred gold"
    _note_missing(task_set, task_set.name, 0, 1, if_none)


def answer_from_files(
    task_set: TaskSet, sources: Sequence[InputFile], ignore_unknown: bool
) -> None:
    """Each file adds to the answers that every task has."""
    for file, source in enumerate(sources):
        is_folder = source.path.is_dir()
        stream = (
            folder_records(source, "generated", "pred_sql")
            if is_folder
            else records(source, names.FIELDS)
        )
        _add(task_set, stream, source.name, file, ignore_unknown)


def answer_from_json(task_set: TaskSet, value: Any, name: str, ignore_unknown: bool) -> None:
    """For the content of a predictions file, already parsed: a list of records, or an object."""
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, dict) for item in items):
        raise BadFile(f"{name}: must be a list of objects, or an object from id to SQL")
    stream = (Record(f"{name}[{index}]", item) for index, item in enumerate(items))
    _add(task_set, stream, name, 0, ignore_unknown)


def _add(
    task_set: TaskSet, stream: Iterator[Record], name: str, file: int, ignore_unknown: bool
) -> None:
    join = Join(task_set, name)
    attempts: set[int] = set()
    for record in _answer_records(task_set, stream, name):
        if not record.has(*names.PREDICTION):
            raise record.lacks("pred_sql")
        position = join.position_of(record)
        if position is None:
            continue
        attempt = whole_number(record, "attempt") or 0
        attempts.add(attempt)
        if len(attempts) > MAX_ANSWERS:
            raise record.fault(f"attempt: more than {MAX_ANSWERS} different numbers")
        if not task_set.add_answer(position, file, attempt, _sql(record)):
            identifier = record.get(*names.ID)
            join.repeated.add(position if identifier is None else identifier)
    try:
        join.finish(ignore_unknown)
    except BadFile as error:
        if join.repeated:
            raise BadFile(
                f"{error}; to give a task several answers, number each `attempt`"
            ) from None
        raise
    _note_missing(task_set, name, file, len(attempts), "answers none of the tasks")


def _answer_records(task_set: TaskSet, stream: Iterator[Record], name: str) -> Iterable[Record]:
    """A file that is one object with no field of a record maps each task to its SQL."""
    head = list(itertools.islice(stream, 2))
    if len(head) == 1 and not head[0].has(*names.PREDICTION, *names.ID, "position"):
        mapping = head[0].fields
        key_name = "position" if task_set.format.keyed_by_position else "id"
        others = Tally(key for key, value in mapping.items() if not isinstance(value, str))
        if others and key_name == "position":
            count = counted(others.count, "value")
            task_set.notes.append(f"{name}: no string, so no SQL, in {count}: keys {others}.")
        return (_keyed(name, key_name, key, value) for key, value in mapping.items())
    return itertools.chain(head, stream)


def _keyed(name: str, key_name: str, key: str, value: Any) -> Record:
    place = f"{name}, key {key!r:.60}"
    if isinstance(value, str):
        sql, db_id = split_prediction(value)
        return Record(place, {key_name: key, "pred_sql": sql, "db_id": db_id})
    # BIRD's evaluator takes any other value for an answer with no SQL.
    return Record(place, {key_name: key, "pred_sql": None if key_name == "position" else value})


def _sql(record: Record) -> list[str]:
    value = record.get(*names.PREDICTION)
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str | None) for item in items):
        raise record.fault("pred_sql: must be a string or a list of strings")
    return [split_prediction(item)[0] for item in items if item]


def _note_missing(task_set: TaskSet, name: str, file: int, attempts: int, if_none: str) -> None:
    missing, given = Tally(), 0
    for key, count in task_set.answer_counts(file):
        given += count
        if count < attempts:
            missing.add(key)
    if not given:
        raise BadFile(f"{name}: {if_none}")
    if missing:
        tasks = counted(missing.count, "task")
        task_set.notes.append(
            f"{name}: an answer is missing, and scores 0, for {tasks}: {missing}."
        )
