"""One entry of a file, and the error for a file that cannot be used."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

_EXAMPLES = 5


class BadFile(Exception):
    """The message names the file, the line where there is one, and the cause."""


@lru_cache(maxsize=1024)
def fold(name: str) -> str:
    """`Question ID`, `question-id` and `questionId` all name the field `question_id`."""
    return re.sub(r"[\s_-]+", "", name).lower()


class Fields:
    """What a table's columns may be called. A table does not say what its cells are."""

    def __init__(
        self, known: Iterable[str], structured: Iterable[str] = (), code: Iterable[str] = ()
    ) -> None:
        self.known = frozenset(map(fold, known))
        """These mark the header."""
        self.structured = frozenset(map(fold, structured))
        """A cell of these may be a list or an object."""
        self.code = frozenset(map(fold, code))
        """A cell of these keeps the spaces around it."""


class _Layout(dict[tuple[str, ...], list[str]]):
    """How records with the same fields spell the names that are asked for."""

    def __init__(self, fields: tuple[str, ...]) -> None:
        self._exact = frozenset(fields)
        self._folded = {fold(name): name for name in fields}

    def __missing__(self, names: tuple[str, ...]) -> list[str]:
        found = (name if name in self._exact else self._folded.get(fold(name)) for name in names)
        self[names] = [spelling for spelling in found if spelling is not None]
        return self[names]


_layout = lru_cache(16)(_Layout)


@dataclass(frozen=True)
class Record:
    """`place` is how a message points at it, such as `tasks.csv, line 7`."""

    place: str
    fields: dict[str, Any]

    @cached_property
    def _layout(self) -> _Layout:
        return _layout(tuple(self.fields))

    def has(self, *names: str) -> bool:
        return bool(self._layout[names])

    def get(self, *names: str) -> Any:
        """The first of these fields that has a value. An exact spelling wins."""
        for spelling in self._layout[names]:
            if (value := self.fields[spelling]) not in (None, ""):
                return value
        return None

    def text(self, *names: str) -> str | None:
        value = self.get(*names)
        return None if value is None else as_text(value)

    def fault(self, cause: str) -> BadFile:
        return BadFile(f"{self.place}: {cause}")

    def lacks(self, name: str) -> BadFile:
        if self.has(name):
            return self.fault(f"{name} is empty")
        return self.fault(f"no {name}; the fields are {examples(list(self.fields), shown=12)}")


def as_text(value: object) -> str:
    """Text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def quoted(value: object) -> str:
    """A user's value for a message: as JSON, and short."""
    return json.dumps(value, ensure_ascii=False, default=str)[:60]


def id_key(identifier: object) -> str:
    """What ids are joined by: a CSV's "7", a JSON file's 7 and a data frame's 7.0 are one id."""
    if isinstance(identifier, float) and identifier.is_integer():
        identifier = int(identifier)
    return str(identifier).strip()


class Tally:
    """Counts things for a message, and keeps the first few."""

    def __init__(self, things: Iterable[object] = ()) -> None:
        self.count = 0
        self._first: list[object] = []
        for thing in things:
            self.add(thing)

    def add(self, thing: object) -> None:
        self.count += 1
        if len(self._first) <= _EXAMPLES:
            self._first.append(thing)

    def __bool__(self) -> bool:
        return self.count > 0

    def __str__(self) -> str:
        return examples(self._first)


def examples(things: Sequence[object], shown: int = _EXAMPLES) -> str:
    listed = ", ".join(as_text(thing)[:60] for thing in things[:shown])
    return f"{listed}, ..." if len(things) > shown else listed or "none"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
