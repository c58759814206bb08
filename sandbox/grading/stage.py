"""A borrowed copy on which the task's `preprocess_sql` has run."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext
from typing import TypeVar

from dialects.base import Access, Mode, Template
from dialects.errors import ConnectionLost, SqlError
from dialects.results import Catalog, Fetch, Result
from sandbox.copies.connection import Connection
from sandbox.grading import reads
from sandbox.grading.attempt import Attempt, ScriptFailed
from sandbox.grading.memory import Memory
from sandbox.grading.verdict import Phase
from sandbox.grading.volatility import Volatility, may_vary

T = TypeVar("T")

_TEMPLATES_REMEMBERED = 512
_WORTH_A_CHECK_S = 0.001
"""On a private copy it costs a query to learn that nothing has changed."""


_catalogs: Memory[tuple[Catalog, Volatility]] = Memory()
_clean_ups: Memory[bool] = Memory()


def template_facts(attempt: Attempt) -> tuple[Catalog, Volatility]:
    """Call it while no copy is held."""
    template: Template = attempt.lender.template
    if known := _catalogs.get(template):
        return known
    with attempt.colleagues.groundwork(), attempt.lender.borrow(Access.READER) as connection:
        catalog = connection.catalog()
    return _catalogs.put(template, (catalog, Volatility(catalog)), _TEMPLATES_REMEMBERED)


class Stage:
    """A read that is sure to repeat is run once, for as long as the copy is as set-up left it."""

    def __init__(
        self, attempt: Attempt, connection: Connection, mode: Mode, volatility: Volatility | None
    ) -> None:
        self.attempt = attempt
        self.connection = connection
        self.mode = mode
        self._volatility = volatility
        self._changed = False
        self._all_repeat = True
        try:
            self._token = connection.change_token()
        except SqlError as error:
            raise ScriptFailed.of("preprocess", None, error) from None

    def changed(self) -> bool:
        """False only if no data, schema or setting has changed since set-up."""
        self._changed = self._changed or self.connection.change_token() != self._token
        return self._changed

    def can_serve_another(self) -> bool:
        try:
            return bool(self._volatility) and self._all_repeat and not self.changed()
        except (SqlError, ConnectionLost):
            return False

    def clean_up(self) -> None:
        """An unchanged copy is spared, if the outcome is known or can be tried out."""
        attempt, request = self.attempt, self.attempt.request
        if not request.clean_up_sql:
            return
        key = attempt.lender.template, request.preprocess_sql, self.mode, request.clean_up_sql
        unchanged = self.can_serve_another() and not any(map(may_vary, request.clean_up_sql))
        if unchanged and (failed := _clean_ups.get(key)) is not None:
            if failed:
                attempt.warn("cleanup_failed")
            return
        spared = unchanged and self._clean_up_would_succeed()
        error = None if spared else attempt.clean_up(self.connection, self.mode)
        if unchanged and (error is None or (error.code and error.kind not in ("timeout", "limit"))):
            size = 512 + sum(map(len, (*request.preprocess_sql, *request.clean_up_sql)))
            _clean_ups.put(key, error is not None, attempt.settings.cache_bytes // 8, size)

    def stop_remembering(self) -> None:
        self._volatility = None

    def run(self, sql: str, fetch: Fetch, timeout_s: float, *, is_gold: bool = False) -> Result:
        attempt, volatility = self.attempt, self._volatility
        if volatility is None or self._changed:
            return self.connection.run(sql, fetch, self.mode, timeout_s)
        set_up = attempt.request.preprocess_sql
        read = reads.Read(attempt.lender.template, set_up, self.mode, sql, fetch)
        known = reads.recall(read, attempt, is_gold=is_gold)
        if known and 2 * known.seconds < timeout_s and not self.changed():
            return known.result
        on_reader = self.connection.copy.access is Access.READER
        self._all_repeat = self._all_repeat and (on_reader or volatility.repeats(sql))
        with attempt.colleagues.groundwork() if is_gold and set_up else nullcontext():
            started = time.perf_counter()
            result = self.connection.run(sql, fetch, self.mode, timeout_s)
            seconds = time.perf_counter() - started
        worthwhile = on_reader or is_gold or seconds > _WORTH_A_CHECK_S
        if worthwhile and result.columns and volatility.repeats(sql) and not self.changed():
            reads.remember(read, reads.Remembered(result, seconds, is_gold), attempt)
        return result

    def run_script(self, units: Sequence[str], phase: Phase, timeout_s: float) -> Result:
        """The last result, whole: one that is past the limits is an error, never a cut."""
        attempt = self.attempt
        last, last_index = Result(), 0
        for index, sql in enumerate(units):
            fetch = attempt.whole_result._replace(finish=index < len(units) - 1)
            with attempt.running(phase, index):
                result = self.run(sql, fetch, timeout_s, is_gold=phase == "gold")
            if result.columns is not None or self.mode is not Mode.STATEMENT:
                last, last_index = result, index
        if last.truncated:
            raise ScriptFailed.of(phase, last_index, attempt.too_large())
        return last

    def _clean_up_would_succeed(self) -> bool:
        attempt, request = self.attempt, self.attempt.request
        statements = attempt.units(request.clean_up_sql, Mode.STATEMENT)
        if not all(attempt.has_sql([item]) for item in request.clean_up_sql):
            return False  # Some profiles fail an item that has no statement.
        try:
            return self.connection.would_succeed(statements, request.timeout_s)
        except (SqlError, ConnectionLost):
            return False


def on_a_stage(
    attempt: Attempt,
    mode: Mode,
    expected: Sequence[str],
    work: Callable[[Stage], T],
    *,
    remember: bool = True,
    set_up: Callable[[Connection], None] | None = None,
) -> T:
    """As `Attempt.on_a_copy`, after `preprocess_sql`. Raises `ScriptFailed` if that fails.

    A copy that `work` leaves as set-up left it serves the next answer to the same task.
    """
    request = attempt.request
    volatility = None
    if remember and attempt.settings.cache_bytes and not request.privileged:
        try:
            volatility = template_facts(attempt)[1]
        except SqlError:
            volatility = None
        if volatility and not volatility.repeats_after(request.preprocess_sql):
            volatility = None

    def prepare(connection: Connection) -> Volatility | None:
        """Some profiles go on after a set-up that timed out; what follows is then not typical."""
        mishaps = connection.mishaps
        set_up(connection) if set_up else attempt.set_up(connection, mode)
        return volatility if connection.mishaps == mishaps else None

    writes = not all(map(attempt.dialect.looks_harmless, request.preprocess_sql))
    if volatility and writes and all(map(volatility.repeats, expected)):
        key = request.preprocess_sql, request.timeout_s, mode, set_up is None
        with ExitStack() as stack:
            with attempt.colleagues.groundwork():
                prepared = stack.enter_context(attempt.lender.borrow_prepared(key))
                if prepared.note is None:
                    with attempt.noting_warnings() as prepared.note:
                        volatility = prepare(prepared.connection)
            attempt.colleagues.offer(prepared.connection.copy.name)
            for code in prepared.note:
                attempt.warn(code)
            stage = Stage(attempt, prepared.connection, mode, volatility)
            try:
                return work(stage)
            finally:
                prepared.keep = not prepared.connection.sessions_lost and stage.can_serve_another()

    def prepare_and_work(connection: Connection) -> T:
        return work(Stage(attempt, connection, mode, prepare(connection)))

    return attempt.on_a_copy(prepare_and_work, expected=[*request.preprocess_sql, *expected])
