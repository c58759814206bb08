"""A model's answers, joined to their tasks."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from sandbox.benchmarks import names
from sandbox.files.record import BadFile, Record, Tally, counted
from sandbox.files.records import InputFile
from sandbox.task_sets.answer_files import (
    ANSWER_NAMES,
    AnswerFile,
    answer_record,
    from_values,
    open_answers,
)
from sandbox.task_sets.joining import Join, whole_number
from sandbox.task_sets.pairing import QuestionCheck, label_answers
from sandbox.task_sets.task_set import TaskSet

MAX_ANSWERS = 1024
"""For one task."""


def answer_with_gold(task_set: TaskSet) -> None:
    for entry in task_set:
        if entry.gold_sql:
            task_set.add_answer(entry.position, 0, 0, task_set.format.gold_answer(entry.gold_sql))
    _note_missing(task_set, task_set.name, 0, 1, "has no gold SQL for --pred gold to answer with")


def answer_from_tasks(task_set: TaskSet) -> None:
    """For a task file that holds its predictions."""
    attempts = 1
    for entry in task_set:
        record = Record(f"{task_set.name}, task {entry.id}", entry.record)
        if record.has(*ANSWER_NAMES):
            for attempt, sql in enumerate(_samples(answer_record(record))):
                task_set.add_answer(entry.position, 0, attempt, sql)
                attempts = max(attempts, attempt + 1)
    if_none = "has no pred_sql; name the predictions with --pred FILE, or use --pred gold"
    _note_missing(task_set, task_set.name, 0, attempts, if_none)
    task_set.pairing.append("The answers are in the tasks' own records.")


def answer_from_files(
    task_set: TaskSet, sources: Sequence[InputFile], ignore_unknown: bool
) -> None:
    """Each file adds to the answers that every task has."""
    for file, source in enumerate(sources):
        _add(task_set, open_answers(source, task_set), file, ignore_unknown)


def answer_from_json(task_set: TaskSet, value: Any, name: str, ignore_unknown: bool) -> None:
    """For the content of a predictions file, already parsed."""
    items = value if isinstance(value, list) else [value]
    found = ((f"{name}[{index}]", item) for index, item in enumerate(items))
    _add(task_set, from_values(name, found), 0, ignore_unknown)


def _add(task_set: TaskSet, answers: AnswerFile, file: int, ignore_unknown: bool) -> None:
    labelled = label_answers(answers, task_set, ignore_unknown)
    join = Join(task_set, answers.name)
    questions = QuestionCheck(task_set)
    attempts: set[int] = set()
    for record in labelled.records:
        position = join.position_of(record)
        if position is None:
            continue
        questions.check(record, position)
        for attempt, sql in enumerate(_samples(record), whole_number(record, "attempt") or 0):
            attempts.add(attempt)
            if len(attempts) > MAX_ANSWERS:
                raise record.fault(f"attempt: more than {MAX_ANSWERS} different numbers")
            if not task_set.add_answer(position, file, attempt, sql):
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
    _note_missing(task_set, answers.name, file, len(attempts), "answers none of the tasks")
    how = labelled.how or f"by {join.key}"
    task_set.pairing.append(f"The answers of {PurePath(answers.name).name} were paired {how}.")


def _samples(record: Record) -> list[list[str]]:
    samples: list[list[str]] = record.fields.get("samples") or [record.fields["pred_sql"]]
    if len(samples) > MAX_ANSWERS:
        raise record.fault(f"more than {MAX_ANSWERS} answers to one task")
    return samples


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
