"""The files that complete a task file: solutions, difficulties and corrected golds."""

from sandbox.benchmarks import names
from sandbox.benchmarks.motherduck import read_corrections
from sandbox.files.record import BadFile, counted, id_key
from sandbox.files.records import InputFile, records
from sandbox.grading.misspelling import as_spelt_by, misspelling
from sandbox.grading.task import InvalidTask, Task
from sandbox.task_sets.joining import Join
from sandbox.task_sets.task_set import TaskSet

_SOLUTION_FIELDS = (
    "gold_sql",
    "gold_result",
    "other_golds",
    "test_cases",
    "checks",
    "right_answers",
    "wrong_answers",
)


def add_solutions(task_set: TaskSet, source: InputFile, ignore_unknown: bool) -> None:
    join = Join(task_set, source.name)
    solved = bytearray(len(task_set))
    for record in task_set.format.solutions(source):
        if slip := misspelling(Task, as_spelt_by(Task, record.fields)):
            raise record.fault(slip)
        if not any(record.has(*names.OF_TASK[field]) for field in _SOLUTION_FIELDS):
            raise record.lacks("sol_sql")
        position = join.position_of(record)
        if position is None:
            continue
        entry = task_set[position]
        if solved[position]:
            join.repeated.add(entry.id)
        solved[position] = True
        given = {field: record.get(*names.OF_TASK[field]) for field in _SOLUTION_FIELDS}
        rows = given["gold_result"]  # which may be none at all
        given = {field: value for field, value in given.items() if value}
        given |= {} if rows is None else {"gold_result": rows}
        if isinstance(options := record.get("options"), dict):
            given["options"] = entry.fields.get("options", {}) | options
        profile = task_set.format.own_fields(record, entry.dialect).get("profile")
        if profile and "profile" not in entry.record:
            entry.fields["profile"] = profile
        try:
            task = entry.task(**given)
        except InvalidTask as error:
            raise record.fault(str(error)) from None
        entry.fields |= task.as_stored(given)
        entry.public_solution = False
        entry.record |= {name: v for name, v in record.fields.items() if v or name in given}
        task_set.put(entry)
    join.finish(ignore_unknown or source.path.is_dir())  # A folder holds the whole benchmark's.


def add_difficulty(task_set: TaskSet, source: InputFile) -> None:
    """BIRD's gold file has no ids, so its difficulty file goes with it line by line."""
    size, count = len(task_set), 0
    for count, record in enumerate(records(source, names.FIELDS), 1):
        if count > size:
            continue
        entry = task_set[count - 1]
        if not record.has("difficulty"):
            raise record.lacks("difficulty")
        db_id, identifier = record.text(*names.DB_ID), record.get(*names.ID)
        if db_id and db_id != entry.db_id:
            raise record.fault(f"is for {db_id}, but task {count} is for {entry.db_id}")
        if isinstance(identifier, str | int | float):
            if entry.has_own_id and id_key(identifier) != id_key(entry.id):
                raise record.fault(f"has the id {identifier}, but task {count} has {entry.id}")
            entry.fields["id"] = identifier
        entry.difficulty = record.text("difficulty")
        entry.question = entry.question or record.text(*names.QUESTION)
        entry.evidence = entry.evidence or record.text("evidence")
        entry.record = record.fields | entry.record
        task_set.put(entry)
    if count != size:
        raise BadFile(f"{source.name}: {counted(count, 'record')} for {counted(size, 'task')}")


def add_platinum(task_set: TaskSet, source: InputFile) -> None:
    """The published file covers all of BIRD, so corrections for other tasks are no fault."""
    if not task_set.has_own_ids and task_set.format.keyed_by_position:
        raise BadFile(f"{source.name}: corrections are joined by id, and the tasks have no ids")
    used = total = 0
    for correction in read_corrections(source):
        matches = task_set.with_id(correction.question_id)
        positions = [match.position for match in matches if match.db_id == correction.db_id]
        for position in positions:
            entry = task_set[position]
            others = entry.fields.get("platinum_sql", [])
            entry.fields["platinum_sql"] = [*others, correction.platinum_sql]
            task_set.put(entry)
        used += bool(positions)
        total += 1
    task_set.notes.append(f"{source.name}: {used} of its {total} corrections are for these tasks.")
