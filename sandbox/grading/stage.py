"""A borrowed copy on which the task's `preprocess_sql` has run."""

import time
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, TypeVar

from dialects.base import Access, Mode, Template
from dialects.errors import SqlError
from dialects.results import Catalog, Fetch, Result, size_of
from sandbox.grading.attempt import Attempt, ScriptFailed
from sandbox.grading.memory import Memory
from sandbox.grading.verdict import Phase
from sandbox.grading.volatility import Volatility
from sandbox.pool.connection import Connection

T = TypeVar("T")

_TEMPLATES_REMEMBERED = 512
_WORTH_A_CHECK_S = 0.001
"""On a private copy it costs a query to learn that nothing has changed."""
_PYTHON_OVERHEAD = 4


class _Remembered(NamedTuple):
    result: Result
    seconds: float


_catalogs: Memory[tuple[Catalog, Volatility]] = Memory()
_reads: Memory[_Remembered] = Memory()


def template_facts(attempt: Attempt) -> tuple[Catalog, Volatility]:
    """Call it while no copy is held."""
    template: Template = attempt.lender.template
    if known := _catalogs.get(template):
        return known
    with attempt.lender.borrow(Access.READER) as connection:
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
        self._token: Hashable = None
        self._changed = False

    def mark(self) -> None:
        """Set-up has ended."""
        with self.attempt.running("preprocess"):
            self._token = self.connection.change_token()

    def changed(self) -> bool:
        """False only if no data, schema or setting has changed since set-up."""
        self._changed = self._changed or self.connection.change_token() != self._token
        return self._changed

    def stop_remembering(self) -> None:
        self._volatility = None

    def run(self, sql: str, fetch: Fetch, timeout_s: float) -> Result:
        attempt, volatility = self.attempt, self._volatility
        if volatility is None or self._changed:
            return self.connection.run(sql, fetch, self.mode, timeout_s)
        key = attempt.lender.template.key, attempt.request.preprocess_sql, self.mode, sql, fetch
        known = _reads.get(key)
        if known and 2 * known.seconds < timeout_s and not self.changed():
            return known.result
        started = time.perf_counter()
        result = self.connection.run(sql, fetch, self.mode, timeout_s)
        seconds = time.perf_counter() - started
        worthwhile = self.connection.copy.access is Access.READER or seconds > _WORTH_A_CHECK_S
        if worthwhile and result.columns and volatility.repeats(sql) and not self.changed():
            size = len(sql) + sum(map(len, key[1])) + _size_of(result)
            _reads.put(key, _Remembered(result, seconds), attempt.settings.cache_bytes, size)
        return result

    def run_script(self, units: Sequence[str], phase: Phase, timeout_s: float) -> Result:
        """The last result, whole: one that is past the limits is an error, never a cut."""
        attempt = self.attempt
        last, last_index = Result(), 0
        for index, sql in enumerate(units):
            fetch = attempt.whole_result._replace(finish=index < len(units) - 1)
            with attempt.running(phase, index):
                result = self.run(sql, fetch, timeout_s)
            if result.columns is not None or self.mode is not Mode.STATEMENT:
                last, last_index = result, index
        if last.truncated:
            raise ScriptFailed.of(phase, last_index, attempt.too_large())
        return last


def on_a_stage(
    attempt: Attempt,
    mode: Mode,
    expected: Sequence[str],
    work: Callable[[Stage], T],
    *,
    remember: bool = True,
    set_up: Callable[[Connection], None] | None = None,
) -> T:
    """As `Attempt.on_a_copy`, after `preprocess_sql`. Raises `ScriptFailed` if that fails."""
    request = attempt.request
    volatility = None
    if remember and attempt.settings.cache_bytes and not request.privileged:
        try:
            volatility = template_facts(attempt)[1]
        except SqlError:
            volatility = None
        if volatility and not volatility.repeats_after(request.preprocess_sql):
            volatility = None

    def prepared(connection: Connection) -> T:
        if set_up:
            set_up(connection)
        else:
            attempt.set_up(connection, mode)
        stage = Stage(attempt, connection, mode, volatility)
        stage.mark()
        return work(stage)

    return attempt.on_a_copy(prepared, expected=[*request.preprocess_sql, *expected])


def _size_of(result: Result) -> int:
    """From a sample of the rows."""
    sample = result.rows[:: len(result.rows) // 64 + 1]
    row_size = 64 + _PYTHON_OVERHEAD * max(map(size_of, sample), default=0)
    return 512 + len(result.rows) * row_size
