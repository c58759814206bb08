"""The steps that every kind of task is made of: borrow a copy, set up, run, clean up."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TypeVar

from dialects.base import Access, Mode
from dialects.errors import ConnectionLost, NeedsPrivateCopy, SqlError
from dialects.results import Fetch
from dialects.scanning import has_sql
from sandbox.copies.connection import Connection, Lender
from sandbox.grading.colleagues import Colleagues
from sandbox.grading.task import Request
from sandbox.grading.verdict import Error, Phase, Status, Verdict
from sandbox.settings import Settings

T = TypeVar("T")

_CULPRITS: dict[Phase, tuple[str, Status, Status]] = {
    "preprocess": ("The task's preprocess_sql", "setup_error", "setup_error"),
    "gold": ("The gold SQL", "gold_error", "gold_timeout"),
    "pred": ("The prediction", "pred_error", "pred_timeout"),
}


class ScriptFailed(Exception):
    def __init__(self, error: Error) -> None:
        super().__init__(error.message)
        self.error = error

    @classmethod
    def of(cls, phase: Phase, statement: int | None, cause: SqlError) -> "ScriptFailed":
        return cls(Error(phase, statement, cause.kind, cause.code, cause.message))

    def verdict(self) -> Verdict:
        who, on_error, on_timeout = _CULPRITS[self.error.phase]
        cause = self.error.message.strip().partition("\n")[0].rstrip(".")
        status = on_timeout if self.error.kind == "timeout" else on_error
        return Verdict(status=status, message=f"{who} failed: {cause:.300}.", error=self.error)


@dataclass
class Attempt:
    """One try at a request, in a worker. It gathers the warnings and timings as it goes."""

    request: Request
    lender: Lender
    colleagues: Colleagues
    settings: Settings
    last: bool = False
    """An earlier try lost its connection, and this one runs alone: a second loss is the SQL's."""
    gold_lender: Lender | None = None
    """Where the gold runs on another engine than the prediction."""
    warnings: list[str] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)
    timings_ms: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.dialect = self.lender.dialect
        self.whole_result = Fetch(self.settings.max_result_rows, self.settings.max_result_bytes)
        self.no_rows = Fetch(0, self.settings.max_result_bytes, finish=True)

    def for_gold(self) -> "Attempt":
        """This attempt on the gold's engine, with the same warnings and timings."""
        return replace(self, lender=self.gold_lender) if self.gold_lender else self

    def warn(self, code: str) -> None:
        if code not in self.warnings:
            self.warnings.append(code)

    @contextmanager
    def noting_warnings(self) -> Iterator[list[str]]:
        """Gives those of this block alone, once it has ended."""
        earlier, own = self.warnings[:], list[str]()
        self.warnings.clear()
        try:
            yield own
        finally:
            own += self.warnings
            self.warnings[:] = dict.fromkeys([*earlier, *own])

    def units(self, items: Sequence[str], mode: Mode) -> list[str]:
        """What is sent to the engine, one call each: statements, or the items whole."""
        if mode is Mode.STATEMENT:
            return [statement for item in items for statement in self.dialect.split(item)]
        return list(items)

    def is_one_statement(self, item: str) -> bool:
        return ";" not in item.rstrip().removesuffix(";") or len(self.dialect.split(item)) == 1

    def has_sql(self, items: Sequence[str]) -> bool:
        return any(has_sql(item, self.dialect.syntax) for item in items)

    def on_a_copy(self, work: Callable[[Connection], T], *, expected: Sequence[str]) -> T:
        """Do `work` on the reader if the `expected` SQL looks as if it only reads.

        If it turns out to need more, it starts again on a private copy. Borrow one copy at a
        time: some engines have no room for two.
        """
        if self.request.privileged:
            access = Access.SUPERUSER
        else:
            access = Access.PRIVATE
            if all(map(self.dialect.looks_harmless, expected)):
                warnings = list(self.warnings)
                try:
                    with self.lender.borrow(Access.READER) as connection:
                        return work(connection)
                except NeedsPrivateCopy:
                    self.warnings[:] = warnings
        with self.lender.borrow(access) as connection:
            return work(connection)

    @contextmanager
    def running(self, phase: Phase, statement: int | None = None) -> Iterator[None]:
        """Time a call to the engine, and turn its failure into `ScriptFailed`."""
        started = time.perf_counter()
        try:
            yield
        except SqlError as error:
            if error.kind == "permission":
                self.warn("needs_privilege")
            raise ScriptFailed.of(phase, statement, error) from None
        except ConnectionLost as lost:
            raise ScriptFailed.of(phase, statement, self.blame(lost)) from None
        finally:
            elapsed = (time.perf_counter() - started) * 1000
            self.timings_ms[phase] = self.timings_ms.get(phase, 0) + elapsed

    def blame(self, lost: ConnectionLost) -> SqlError:
        """The error to report in place of a lost connection. Raises it again on a first try."""
        if not self.last:
            raise lost
        self.losses.append(str(lost))
        return SqlError("other", f"it lost its connection twice ({lost})")

    def too_large(self) -> SqlError:
        rows, size = self.settings.max_result_rows, self.settings.max_result_bytes
        return SqlError("limit", f"its result is over {rows:,} rows or {size:,} bytes")

    def set_up(self, connection: Connection, mode: Mode = Mode.STATEMENT) -> None:
        mode = mode if mode is Mode.STATEMENT else Mode.ITEM
        for index, sql in enumerate(self.units(self.request.preprocess_sql, mode)):
            with self.running("preprocess", index):
                connection.run(sql, self.no_rows, mode, self.request.timeout_s)

    def clean_up(self, connection: Connection, mode: Mode = Mode.STATEMENT) -> SqlError | None:
        mode = mode if mode is Mode.STATEMENT else Mode.ITEM
        try:
            if self.request.clean_up_sql:
                connection.end_transaction(self.request.timeout_s, commit=False)
            for sql in self.units(self.request.clean_up_sql, mode):
                connection.run(sql, self.no_rows, mode, self.request.timeout_s)
        except (SqlError, ConnectionLost) as error:
            failure = error if isinstance(error, SqlError) else self.blame(error)
            self.warn("cleanup_failed")
            return failure
        return None
