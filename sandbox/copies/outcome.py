"""What to run, and the plain values that running it gives."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple

from dialects.base import Mode
from dialects.errors import ErrorKind, SqlError
from dialects.results import Catalog, Result

Phase = Literal["preprocess", "sql", "pred", "gold", "test"]

NO_SQL = SqlError("no_sql", "there is no SQL in it")


@dataclass
class Error:
    phase: Phase
    statement: int | None
    kind: ErrorKind
    code: str | None
    message: str


class ScriptFailed(Exception):
    def __init__(self, error: Error) -> None:
        super().__init__(error.message)
        self.error = error

    @classmethod
    def of(cls, phase: Phase, statement: int | None, cause: SqlError) -> "ScriptFailed":
        return cls(Error(phase, statement, cause.kind, cause.code, cause.message))


class Script(NamedTuple):
    """SQL, whose it is, and how it is sent."""

    items: tuple[str, ...]
    phase: Phase
    timeout_s: float
    mode: Mode = Mode.STATEMENT


class Setup(NamedTuple):
    """What runs on each of a task's copies before and after its own SQL."""

    sql: tuple[str, ...]
    clean_up_sql: tuple[str, ...]
    timeout_s: float
    mode: Mode = Mode.STATEMENT
    on_error: Literal["fail", "stop", "go on"] = "fail"
    """Under the last two, an error is only the warning `preprocess_failed`."""
    now: datetime | None = None
    """Where the clock is pinned."""


class TableRows(NamedTuple):
    checksum: str
    rows: Result | None = None
    """None unless they were read. `Database.rows_after` always gives them."""


@dataclass(frozen=True)
class Changes:
    """What a script committed."""

    before: Catalog
    after: Catalog
    tables: dict[str, TableRows] = field(default_factory=dict)
    """Those that are new, or whose rows differ from before."""


@dataclass(frozen=True)
class Outcome:
    """What one run of a script gave and left."""

    script: Script
    result: Result = field(default_factory=Result)
    """Its last result set."""
    statement: int = 0
    """Which of its statements gave that."""
    error: Error | None = None
    changes: Changes | None = None
    """None if it changed nothing."""
    seconds: float = 0
    held_by: Any = None
    """The `Database` that has its state, if no script can make that again."""

    def checked(self) -> "Outcome":
        """Raises `ScriptFailed` if it has an error."""
        if self.error:
            raise ScriptFailed(self.error)
        return self
