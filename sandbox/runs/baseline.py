"""Earlier verdicts that a run must not fall behind."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self, TypeVar

from sandbox.benchmarks import names
from sandbox.benchmarks.entry import Entry
from sandbox.files.record import BadFile, Record, id_key
from sandbox.files.records import InputFile, records
from sandbox.runs.store import Run, Store
from sandbox.runs.store.verdicts import GRADED

T = TypeVar("T")
_Key = tuple[str, str]


@dataclass(frozen=True)
class _Earlier:
    id: str
    db_id: str | None
    question: str | None
    passed: bool
    """With every one of its answers."""


class Baseline:
    """Tasks are matched by id or, if they have none, by question, so that rows may be added."""

    def __init__(self, name: str, lines: Iterable[Record]) -> None:
        self.name = name
        self._tasks = []
        for _, group in itertools.groupby(
            lines, lambda line: (line.get("position"), line.get("id"))
        ):
            answers = list(group)
            first, passed = answers[0], all(line.get("status") == "passed" for line in answers)
            labels = id_key(first.get("id")), first.text("db_id"), first.text("question")
            self._tasks.append(_Earlier(*labels, passed))

    @classmethod
    def from_file(cls, source: InputFile) -> Self:
        """What `eval --out` wrote. Raises BadFile."""
        return cls(source.name, map(_checked, records(source, names.FIELDS)))

    @classmethod
    def from_run(cls, store: Store, run: Run) -> Self:
        rows = ({**vars(row), "id": row.key} for row in store.verdicts.outline(run.id))
        return cls(f"run {run.id}", (Record("", row) for row in rows if row["status"]))

    def passes(self, entries: Iterable[Entry]) -> tuple[set[int], int]:
        """The positions of the tasks that passed, and how many more passes match no task.

        Raises BadFile if no task is in the baseline, as it could then never fail.
        """
        by_id = _numbered((("id", task.id), task) for task in self._tasks)
        asked = [task for task in self._tasks if task.db_id and task.question]
        by_question = _numbered((_question_key(task), task) for task in asked)
        earlier = dict(itertools.chain(by_id, by_question))

        def key(entry: Entry) -> _Key:
            if asked and entry.question and not entry.has_own_id:
                return _question_key(entry)
            return "id", id_key(entry.id)

        found = {
            entry.position: earlier[label]
            for label, entry in _numbered((key(entry), entry) for entry in entries)
            if label in earlier and earlier[label].db_id in (None, entry.db_id)
        }
        if not found:
            raise BadFile(f"--baseline: {self.name} has none of these tasks.")
        passed = {position for position, task in found.items() if task.passed}
        return passed, sum(task.passed for task in self._tasks) - len(passed)


def _checked(line: Record) -> Record:
    if line.get("id") is None or line.get("status") not in GRADED:
        raise line.fault("not a verdict; a baseline is a file that `eval --out` wrote")
    return line


def _question_key(task: Entry | _Earlier) -> _Key:
    return f"in {task.db_id}", " ".join((task.question or "").split())


def _numbered(pairs: Iterable[tuple[_Key, T]]) -> Iterator[tuple[tuple[_Key, int], T]]:
    """A key may repeat; its nth use matches the nth on the other side."""
    seen: Counter[_Key] = Counter()
    for key, value in pairs:
        seen[key] += 1
        yield (key, seen[key]), value
