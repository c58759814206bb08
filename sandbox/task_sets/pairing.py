"""Which task each answer is for, when a file does not say. What is unclear is refused."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from sandbox.files.record import BadFile, Record, Tally, counted, id_key, quoted
from sandbox.task_sets.answer_files import AnswerFile
from sandbox.task_sets.task_set import TaskSet

_SUBSET = "if the tasks are a part of the answers' set, use --ignore-unknown"
_FEWEST_NUMBERED = 3
"""Of two records, a score of 1 and one of 0 would look like numbers out of order."""
_SEARCHED = 50
"""So many prompts that lack their own question are searched for another's."""


class Labelled(NamedTuple):
    records: Iterable[Record]
    """Each has an `id` or a `position`."""
    how: str | None = None
    """For the summary, unless the labels are the file's own."""


class _Task(NamedTuple):
    position: int
    key: str
    db_id: str
    question: str


def label_answers(answers: AnswerFile, task_set: TaskSet, ignore_unknown: bool) -> Labelled:
    """Raises BadFile."""
    if answers.shape == "labelled":
        return Labelled(answers.records)
    pairing = _Pairing(answers, task_set, ignore_unknown)
    return pairing.by_keys() if answers.shape == "keyed" else pairing.in_order()


class QuestionCheck:
    """Ids and order can fit by chance, as row numbers do. An answer's question can show that."""

    def __init__(self, task_set: TaskSet) -> None:
        self._task_set = task_set

    def check(self, record: Record, position: int) -> None:
        """Raises BadFile if it answers another task than the one at `position`."""
        if not (asked := _plain(record.text("question"))):
            return
        task = self._task_set[position]
        if asked != _plain(task.question) and asked in self._ids:
            raise record.fault(
                f"would be paired with task {task.id}, but has the question of task"
                f" {self._ids[asked]}; correct its id, or leave out the ids to pair by question"
            )

    @cached_property
    def _ids(self) -> dict[str, object]:
        return {_plain(entry.question): entry.id for entry in self._task_set.of_file()}


class _Pairing:
    def __init__(self, answers: AnswerFile, task_set: TaskSet, ignore_unknown: bool) -> None:
        self._answers = answers
        self._records = list(answers.records)
        self._task_set = task_set
        self._ignore_unknown = ignore_unknown
        # Of a file with several dialects, answers in order may be for the chosen one alone.
        for_chosen = answers.shape == "ordered" and len(self._records) == len(task_set)
        self._tasks = [
            _Task(entry.position, id_key(entry.id), entry.db_id, _plain(entry.question))
            for entry in (task_set if for_chosen else task_set.of_file())
        ]

    def by_keys(self) -> Labelled:
        keys = [id_key(record.fields["key"]) for record in self._records]
        others = [record for record in self._records if record.has("other")]
        if not self._task_set.format.keyed_by_position:
            if others:
                raise others[0].fault("pred_sql: must be a string or a list of strings")
            return self._with("id", keys, "by their keys, as ids")
        if others:  # BIRD's evaluator takes any other value for an answer with no SQL.
            self._task_set.notes.append(
                f"{self._answers.name}: no string, so no SQL, in {counted(len(others), 'value')}:"
                f" keys {Tally(record.fields['key'] for record in others)}."
            )
        if self._keys_are_ids(keys):
            return self._with("id", keys, "by their keys, as the tasks' ids")
        return self._with("position", keys, "by their keys, as positions from 0")

    def in_order(self) -> Labelled:
        asked = [_plain(record.text("question")) for record in self._records]
        has_questions = all(asked) and all(task.question for task in self._tasks)
        fits = len(asked) == len(self._tasks)
        if has_questions and not (fits and self._questions_allow_order(asked)):
            return self._by_question(asked)
        if fits:
            if not has_questions:
                self._check_order(asked)
            checked = ", checked by their questions" * has_questions
            return self._with(
                "position", (task.position for task in self._tasks), f"in order{checked}"
            )
        numbers = list(map(str, range(len(asked))))
        if self._ignore_unknown and self._cover_the_ids(numbers) and self._is_numbered_set(numbers):
            return self._with("id", numbers, "in order, each task's id being its answer's place")
        raise self._misfit(self._cause_of_count())

    def _check_order(self, asked: Sequence[str]) -> None:
        """Refuses what shows that the records are not the tasks' answers in order."""
        if self._answers.unit == "pair" and all(q.startswith(("select ", "with ")) for q in asked):
            raise self._misfit("each pair begins with SQL; give records with pred_sql")
        count = len(self._tasks)
        ids = [task.key for task in self._tasks]
        numberings = [ids, *(list(map(str, range(first, first + count))) for first in (0, 1))]
        labels = [record.get("labels") or {} for record in self._records]
        for name in labels[0] if count >= _FEWEST_NUMBERED else ():
            given = [each.get(name) for each in labels]
            if given not in numberings and any(set(given) == set(each) for each in numberings):
                raise self._misfit(
                    f"{name} numbers them in another order than the file's;"
                    " give each answer its task's id, or its position from 0"
                )

    def _keys_are_ids(self, keys: Sequence[str]) -> bool:
        """Where a format's keys are positions, people also write the tasks' ids."""
        given = set(keys)
        by_position = {str(task.position): task for task in self._tasks}
        by_id = {task.key: task for task in self._tasks}
        if given <= by_position.keys():
            if not given <= by_id.keys() or all(by_id[k] is by_position[k] for k in given):
                return False
            as_id, as_position = (self._databases_agree(keys, to) for to in (by_id, by_position))
            if as_id != as_position or given == by_position.keys():
                return as_id and not as_position
            raise self._misfit(
                "its keys fit both the tasks' ids and their positions;"
                " give records with question_id and pred_sql"
            )
        if given <= by_id.keys():
            return True
        if self._ignore_unknown and self._mostly_ids(given):
            if not _could_be_places(given) or self._is_numbered_set(keys) or self._is_an_end(keys):
                return True
            raise self._misfit(
                "its keys may be places in a larger set, and not ids, as in mini_dev;"
                " give records with question_id and pred_sql, or the whole set's tasks"
            )
        unknown = Tally(key for key in keys if key not in by_id and key not in by_position)
        cause = f"{counted(unknown.count, 'key')} that no task has as id or position: {unknown}"
        if not unknown:
            cause = "its keys mix ids and positions"
        advice = "a part of a set needs its ids among the keys" if self._ignore_unknown else _SUBSET
        raise self._misfit(f"{cause}; {advice}")

    def _mostly_ids(self, keys: set[str]) -> bool:
        found = sum(task.key in keys for task in self._tasks)
        return self._task_set.has_own_ids and 2 * found > len(self._tasks)

    def _cover_the_ids(self, keys: Sequence[str]) -> bool:
        return self._task_set.has_own_ids and {task.key for task in self._tasks} <= set(keys)

    def _is_numbered_set(self, keys: Sequence[str]) -> bool:
        """Whether they count up to the last task of the set in which each id is a place."""
        return max(map(int, keys)) + 1 == self._task_set.format.size_of_numbered_set

    def _is_an_end(self, keys: Sequence[str]) -> bool:
        """Ids that are just the first keys or the last, in order, do not fit by chance."""
        ids = [task.key for task in self._tasks]
        named = all(record.has("db_id") for record in self._records)
        return named and ids in (keys[: len(ids)], keys[-len(ids) :])

    def _databases_agree(self, keys: Sequence[str], tasks: dict[str, _Task]) -> bool:
        return all(
            record.get("db_id") in (None, tasks[key].db_id)
            for key, record in zip(keys, self._records, strict=True)
        )

    def _questions_allow_order(self, asked: Sequence[str]) -> bool:
        """A prompt may wrap its question, and a few may be reworded; none may be another's."""
        known = {task.question for task in self._tasks}
        pairs = list(zip(asked, self._tasks, strict=True))
        if any(question != task.question and question in known for question, task in pairs):
            return False
        reworded = Tally(task.key for question, task in pairs if task.question not in question)
        if 2 * reworded.count >= len(pairs):
            return False
        odd = [(question, task) for question, task in pairs if task.question not in question]
        if any(task.question in question for question, _ in odd[:_SEARCHED] for _, task in odd):
            return False
        if reworded:
            self._task_set.notes.append(
                f"{self._answers.name}: the question is worded otherwise for"
                f" {counted(reworded.count, 'task')}: {reworded}."
            )
        return True

    def _by_question(self, asked: Sequence[str]) -> Labelled:
        tasks: defaultdict[str, list[_Task]] = defaultdict(list)
        for task in self._tasks:
            tasks[task.question].append(task)
        labelled, unknown, seen = [], Tally(), Counter[int]()
        for question, record in zip(asked, self._records, strict=True):
            found = tasks.get(question, [])
            if len(found) > 1 and record.get("db_id"):
                found = [task for task in found if task.db_id == record.get("db_id")]
            if len(found) > 1:
                raise record.fault(
                    f"tasks {Tally(task.key for task in found)} ask this; give each answer an id"
                )
            if not found:
                unknown.add(quoted(record.get("question")))
                continue
            position = found[0].position
            seen[position] += 1
            if seen[position] > 1 and not record.has("attempt"):
                raise record.fault("its question is answered twice; give each answer an id")
            labelled.append(Record(record.place, {**record.fields, "position": position}))
        strangers = f"{counted(unknown.count, 'question')} that no task has: {unknown}"
        if unknown and not (self._ignore_unknown and labelled):
            raise self._misfit(f"{strangers}; {_SUBSET if labelled else 'is it for other tasks?'}")
        if unknown:
            self._task_set.notes.append(f"{self._answers.name}: ignored {strangers}.")
        return Labelled(labelled, "by their questions")

    def _cause_of_count(self) -> str:
        if len(self._records) < len(self._tasks):
            cause = "an answer was left out, or the file was cut short"
        elif self._ignore_unknown:
            cause = "nothing says which of them are for these tasks; give each answer an id"
        elif self._answers.unit == "line":
            cause = f"an answer may span several lines; or, {_SUBSET}"
        else:
            cause = _SUBSET
        return f"{self._answers.caution}; {cause}".removeprefix("; ")

    def _misfit(self, cause: str) -> BadFile:
        given = counted(len(self._records), self._answers.unit)
        tasks = counted(len(self._tasks), "task")
        return BadFile(f"{self._answers.name}: cannot pair {given} with {tasks}: {cause}")

    def _with(self, field: str, labels: Iterable[object], how: str) -> Labelled:
        pairs = zip(self._records, labels, strict=True)
        return Labelled((Record(r.place, {**r.fields, field: label}) for r, label in pairs), how)


def _could_be_places(keys: set[str]) -> bool:
    """Places run on, though a few may be missing. The ids of a drawn set are far apart."""
    if not all(key.isdecimal() and len(key) < 10 for key in keys):
        return False
    numbers = list(map(int, keys))
    return 2 * len(numbers) > max(numbers) - min(numbers)


def _plain(question: str | None) -> str:
    return " ".join((question or "").casefold().split())
