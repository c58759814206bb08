"""Finding the task that a record of another file belongs to, and never by luck."""

from sandbox.benchmarks import names
from sandbox.files.record import BadFile, Record, Tally, counted, id_key, quoted
from sandbox.task_sets.task_set import TaskSet


class Join:
    """Collects the faults of a whole file, so that one message reports them all."""

    def __init__(self, task_set: TaskSet, name: str) -> None:
        self._task_set = task_set
        self._name = name
        self._unknown = Tally()
        self._elsewhere = Tally()
        self._by_position = False
        self._by_position_alone = False
        self._records = 0
        self.repeated = Tally()

    @property
    def key(self) -> str:
        """What the records so far were joined by."""
        return "position" if self._by_position else "id"

    def position_of(self, record: Record) -> int | None:
        """By `position` if the record has one, else by id. Its id and db_id must agree."""
        self._records += 1
        identifier, position = record.get(*names.ID), whole_number(record, "position")
        if isinstance(identifier, bool | list | dict):
            raise record.fault("id: must be a string or a number")
        if position is not None:
            self._by_position = True
            self._by_position_alone |= identifier is None
            label, matches = position, self._task_set.at(position)
        elif identifier is not None:
            label, matches = identifier, self._task_set.with_id(identifier)
        else:
            raise record.lacks("id")
        if not matches:
            self._unknown.add(label)
            return None
        if len(matches) > 1:
            positions = " and ".join(str(match.position) for match in matches[:5])
            raise record.fault(f"tasks {positions} all have the id {label}; give a position")
        [match] = matches
        if identifier is not None and id_key(identifier) != match.key:
            raise record.fault(f"the task at position {position} has the id {match.key}")
        db_id = (record.text(*names.DB_ID) or match.db_id).strip()
        if db_id != match.db_id:
            self._elsewhere.add(f"{label} ({db_id}, not {match.db_id})")
        return match.position

    def finish(self, ignore_unknown: bool) -> None:
        """Raises BadFile."""
        key = self.key
        faults = []
        if self.repeated:
            faults.append(f"{counted(self.repeated.count, f'repeated {key}')}: {self.repeated}")
        if self._elsewhere:
            count = counted(self._elsewhere.count, "record")
            faults.append(f"another database than the task's in {count}: {self._elsewhere}")
        unknown = f"{counted(self._unknown.count, key)} that no task has: {self._unknown}"
        if self._unknown and not (self._by_position or self._task_set.has_own_ids):
            faults.append(f"{unknown} (the tasks have no ids, so they are numbered from 0)")
        elif self._unknown and ignore_unknown and self._by_position_alone:
            faults.append(f"{unknown} (a part of a set has other positions; give each its id)")
        elif self._unknown and ignore_unknown:
            self._task_set.notes.append(f"{self._name}: ignored {unknown}.")
        elif self._unknown and self._by_position:
            faults.append(f"{unknown} (positions count the tasks from 0)")
        elif self._unknown:
            faults.append(f"{unknown} (if the tasks are a part of its set, use --ignore-unknown)")
        if faults:
            tasks = counted(self._task_set.size_of_file(), "task")
            counts = f"{counted(self._records, 'record')} for {tasks}"
            raise BadFile(f"{self._name}: {counts}: {'; '.join(faults)}")


def whole_number(record: Record, name: str) -> int | None:
    value = record.get(name)
    if value is None:
        return None
    digits = id_key(value)
    if not (digits.isascii() and digits.isdigit() and len(digits) < 10):
        raise record.fault(f"{name}: {quoted(value)} is not a whole number from 0")
    return int(digits)
