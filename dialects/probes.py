"""The SQL that the conformance suite cannot write portably. Each folder's `probes.py` has `PROBES`.

Probes run on this database, which is small enough for any engine:

    digit (d)                  0 to 9
    parent (id, name, score)   (1, 'ann', 10), (2, 'bob', NULL), (3, 'cy', 5); id is the key
    child (id, parent_id)      (1, 1), (2, 1); parent_id refers to parent
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto
from importlib import import_module
from typing import Any, NamedTuple

from dialects.base import Copy
from dialects.errors import ErrorKind


class Capability(StrEnum):
    """What a check may need, and an engine or a stand-in for one may lack."""

    READERS = auto()
    PRIVILEGES = auto()
    """Refusing a login the host's files and other copies."""
    TEMPORARY_TABLES = auto()
    SETTINGS = auto()
    SEQUENCES = auto()
    TRANSACTIONS = auto()
    PARAMETERS = auto()
    STREAMING = auto()
    """Sending a result's first rows before its last is known."""
    CANCEL = auto()
    KILL = auto()
    ERROR_CODES = auto()
    NATIVE_TYPES = auto()
    CATALOG = auto()
    CHANGE_TRACKING = auto()
    PLANS = auto()


class Change(NamedTuple):
    """Statements that succeed on a private copy, and a query whose answer they alter."""

    statements: tuple[str, ...]
    question: str


class Cell(NamedTuple):
    """A value that a loader is given for a column of some type, and what a query then finds."""

    type: str
    given: Any
    stored: Any


class Doubts(NamedTuple):
    """What is known of an engine only from reading, for a run on the real one to settle."""

    script: Change | None = None
    """Written as the maker's own samples are. Once it is loaded, its question gives 1."""
    cells: tuple[Cell, ...] = ()
    logins: int = 0
    """So many, one straight after another, may be more than the server keeps up with."""
    cancel_is_polled: bool = False


def cross_join(count: int) -> str:
    """A FROM list with 10 ** `count` rows, in which the tables are t0, t1 and so on."""
    return ", ".join(f"digit t{n}" for n in range(count))


_HIDE_DIGIT = Change(("CREATE TEMPORARY TABLE digit (d INTEGER)",), "SELECT COUNT(*) FROM digit")
_SLOW_SUM = " + ".join(f"t{n}.d * t{n + 1}.d" for n in range(0, 12, 2))


@dataclass(frozen=True, kw_only=True)
class Probes:
    lacks: Mapping[Capability, str] = field(default_factory=dict)
    """What the engine itself lacks, and why. The fields that go with it may stay empty."""

    statement_end: str = ";\n"
    """Follows each statement of a script."""
    setup: tuple[str, ...] = ()
    """Further statements for the template, for the probes below to use."""
    begin: tuple[str, ...] = ("BEGIN",)
    placeholder: str = "%s"
    """For a positional parameter."""
    add_column: str = "ALTER TABLE digit ADD e INTEGER"

    temporary_table: Change | None = _HIDE_DIGIT
    """Where the engine allows, it hides `digit`."""
    settings: tuple[Change, ...] = ()
    sequences: tuple[Change, ...] = ()
    other_changes: tuple[Change, ...] = ()
    """The engine's own traps: writes that look like reads, cascades, triggers, routines."""

    host_files: tuple[str, ...] = ()
    """Each tries to use a file or program of the host's, and fails with kind `permission`."""
    trespasses: Callable[[Copy], Sequence[str]] = lambda other: ()
    """Each tries to read or change another copy, and fails."""

    slow: str = f"SELECT SUM(({_SLOW_SUM}) * 1.0) FROM {cross_join(12)}"
    """Works for hours to give one number."""
    stubborn: tuple[tuple[str, ...], ...] = ()
    """Scripts whose last statement never ends, and that do all they can to escape a deadline."""
    endless: str = f"SELECT t0.d FROM {cross_join(10)}"
    """Has more rows than anyone could wait for, and gives the first at once."""

    errors: Mapping[str, ErrorKind] = field(default_factory=dict)
    """Statements that fail, beyond the portable ones."""
    values: Mapping[str, Any] = field(default_factory=dict)
    """Expressions, and the cell that each must give: equal, and of the same type."""
    doubts: Doubts = field(default_factory=Doubts)


def probes_of(dialect: str) -> Probes:
    probes: Probes = import_module(f"dialects.{dialect}.probes").PROBES
    return probes
