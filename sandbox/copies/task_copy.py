"""One borrowed copy, from its set-up to its clean-up."""

import hashlib
import math
import time
from collections.abc import Hashable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property

import dialects
from dialects.analysis import Query, Volatility
from dialects.base import Access, Dialect, Mode
from dialects.errors import ConnectionLost, SqlError
from dialects.results import Fetch, Result
from sandbox.copies.cache import Cache, Read, Remembered
from sandbox.copies.connection import Connection
from sandbox.copies.notes import Notes
from sandbox.copies.outcome import NO_SQL, Script, ScriptFailed, Setup
from sandbox.settings import Settings

_PROBED = Fetch(50_000, 2**24)
_READ_ON_BYTES = 2**26
_TIME_TO_READ_ON_S = 10
"""Under a shorter limit, the work of keeping more rows could make a timeout."""
_WORTH_A_CHECK_S = 0.001
"""On a private copy it costs a query to learn that nothing has changed."""


def units_of(dialect: Dialect, items: Sequence[str], mode: Mode = Mode.STATEMENT) -> list[str]:
    """What is sent to the engine, one call each: statements, or the items whole."""
    if mode is Mode.STATEMENT:
        return [statement for item in items for statement in dialect.split(item)]
    return list(items)


def setup_key(setup: Setup) -> Hashable:
    """The same for set-ups that leave the same copy. It is short, as many results are under it."""
    content = setup.sql, setup.timeout_s, setup.mode, setup.on_error, setup.now
    return hashlib.sha256(ascii(content).encode()).digest() if setup.sql or setup.now else None


def whole_result(settings: Settings) -> Fetch:
    return Fetch(settings.max_result_rows, settings.max_result_bytes)


def too_large(settings: Settings) -> SqlError:
    rows, size = settings.max_result_rows, settings.max_result_bytes
    return SqlError("limit", f"its result is over {rows:,} rows or {size:,} bytes")


def _cut(result: Result, cap: int) -> Result:
    is_over = len(result.rows) > cap
    return replace(result, rows=result.rows[:cap], truncated=True) if is_over else result


class TaskCopy:
    """A read that is sure to repeat is run once, for as long as the copy is as set-up left it."""

    def __init__(
        self,
        connection: Connection,
        setup: Setup,
        cache: Cache,
        notes: Notes,
        volatility: Volatility | None,
    ) -> None:
        """Without `volatility`, nothing is remembered."""
        self.connection = connection
        self.setup = setup
        self.notes = notes
        self.settings = cache.lender.settings
        self.dialect = dialects.get(connection.copy.template.dialect)
        self.no_rows = Fetch(0, self.settings.max_result_bytes, finish=True)
        self._cache = cache
        self._volatility = volatility
        self._token: Hashable = None
        self._changed = False
        self._all_repeat = True

    @cached_property
    def setup_key(self) -> Hashable:
        return setup_key(self.setup)

    @property
    def is_private(self) -> bool:
        return self.connection.copy.access is not Access.READER

    def set_up(self) -> None:
        """Raises `ScriptFailed`."""
        setup, mishaps = self.setup, self.connection.mishaps
        for index, sql in enumerate(units_of(self.dialect, setup.sql, setup.mode)):
            try:
                with self.notes.running("preprocess", index):
                    self.connection.run(sql, self.no_rows, setup.mode, setup.timeout_s)
            except ScriptFailed:
                if setup.on_error == "fail":
                    raise
                self.notes.warn("preprocess_failed")
                if setup.on_error == "stop":
                    break
        if self.connection.mishaps != mishaps:  # After a timeout, what follows is not typical.
            self.stop_remembering()

    def mark_start(self) -> None:
        """From here on, `changed` tells of any change."""
        try:
            self._token = self.connection.change_token()
        except SqlError as error:
            raise ScriptFailed.of("preprocess", None, error) from None

    def changed(self) -> bool:
        """False only if no data, schema or setting has changed since set-up."""
        self._changed = self._changed or self.connection.change_token() != self._token
        return self._changed

    def is_pristine(self) -> bool:
        try:
            return not self.changed()
        except (SqlError, ConnectionLost):
            return False

    @property
    def repeats(self) -> bool:
        """Whether another copy, with the same set-up, would hold the same."""
        return self._volatility is not None

    def can_serve_another(self) -> bool:
        return self.repeats and self._all_repeat and self.is_pristine()

    def stop_remembering(self) -> None:
        self._volatility = None

    def run(
        self,
        sql: str,
        fetch: Fetch,
        mode: Mode,
        timeout_s: float,
        *,
        is_gold: bool = False,
        anew: bool = False,
    ) -> Result:
        """One statement or item. With `anew` it really runs, whatever is remembered."""
        connection, volatility = self.connection, self._volatility
        if volatility is None or self._changed:
            return connection.run(sql, fetch, mode, timeout_s)
        read = Read(connection.copy.template, self.setup_key, mode, sql, fetch)
        if not anew and (known := self._recall(read, timeout_s, is_gold)):
            return known
        on_reader = not self.is_private
        self._all_repeat = self._all_repeat and (on_reader or not volatility.of([sql]))
        is_shared = is_gold and self.setup.sql
        with self._cache.lender.front.shared_setup() if is_shared else nullcontext():
            started = time.perf_counter()
            result = connection.run(sql, fetch, mode, timeout_s)
            seconds = time.perf_counter() - started
        worthwhile = result.columns and (on_reader or is_gold or seconds > _WORTH_A_CHECK_S)
        only_reads = worthwhile and self.dialect.looks_like_read(sql)
        if only_reads and not volatility.of([sql]) and not self.changed():
            self._cache.remember(read, Remembered(result, seconds, is_gold))
        return result

    def run_capped(
        self, sql: str, cap: int, mode: Mode, timeout_s: float, *, is_gold: bool, keep_rest: bool
    ) -> Result:
        """The first `cap` rows of a statement that runs to its end.

        With `keep_rest`, a reader remembers the other rows, for a `run` that wants them all.
        """
        read, volatility = self._whole_read(sql, mode), self._volatility
        most_rows, most_bytes, _ = read.fetch
        capped = fetch = Fetch(cap, most_bytes, finish=True)
        if keep_rest and timeout_s >= _TIME_TO_READ_ON_S:
            fetch = Fetch(most_rows, min(most_bytes, _READ_ON_BYTES), finish=True)
        is_safe = not self.is_private and cap < most_rows and self.dialect.looks_like_read(sql)
        repeats = is_safe and volatility and not volatility.of([sql])
        found = self._read_on(read, capped, fetch, timeout_s, is_gold) if repeats else None
        return found or self.run(sql, capped, mode, timeout_s, is_gold=is_gold)

    def known_gold(self, sql: str, mode: Mode) -> Result | None:
        """Its whole result on a reader, if that is remembered."""
        if self.is_private or not self.repeats:
            return None
        return self._recall(self._whole_read(sql, mode), math.inf, is_gold=True)

    def _whole_read(self, sql: str, mode: Mode) -> Read:
        whole = whole_result(self.settings)
        return Read(self.connection.copy.template, self.setup_key, mode, sql, whole)

    def _read_on(
        self, read: Read, capped: Fetch, fetch: Fetch, timeout_s: float, is_gold: bool
    ) -> Result | None:
        """None if the rows past the cap got in the way."""
        cap, cut_read = capped.max_rows, read._replace(fetch=capped)
        for each in (read, cut_read):
            known = self._recall(each, timeout_s, is_gold)
            # A whole read that met the limits was stopped there, perhaps short of an error.
            if known and (each.fetch.finish or not known.truncated):
                return _cut(known, cap)
        started = time.perf_counter()
        try:
            result = self.connection.run(read.sql, fetch, read.mode, timeout_s)
        except SqlError as error:
            if error.kind == "limit" or (error.kind == "data" and not error.code):  # the driver's
                return None
            raise
        if result.truncated:
            if len(result.rows) < cap:
                return None
            read, result = cut_read, _cut(result, cap)
        if result.columns:
            self._cache.remember(read, Remembered(result, time.perf_counter() - started, is_gold))
        return _cut(result, cap)

    def _recall(self, read: Read, timeout_s: float, is_gold: bool) -> Result | None:
        known = self._cache.recall(read, is_gold=is_gold)
        is_valid = known and 2 * known.seconds < timeout_s and not self.changed()
        return known.result if known and is_valid else None

    def run_script(self, script: Script, *, anew: bool = False) -> tuple[Result, int]:
        """The last result and its statement. One past the limits is an error, never a cut."""
        items, phase, timeout_s, mode = script
        if not self.dialect.has_sql(items):
            raise ScriptFailed.of(phase, None, NO_SQL)
        units, whole = units_of(self.dialect, items, mode), whole_result(self.settings)
        last, last_index = Result(), 0
        for index, sql in enumerate(units):
            fetch = whole._replace(finish=True) if index < len(units) - 1 else whole
            with self.notes.running(phase, index):
                result = self.run(sql, fetch, mode, timeout_s, is_gold=phase == "gold", anew=anew)
            if mode is not Mode.STATEMENT or self._is_a_result(result, sql, phase):
                last, last_index = result, index
        if last.truncated:
            raise ScriptFailed.of(phase, last_index, too_large(self.settings))
        return last, last_index

    def try_each(
        self, scripts: Sequence[Sequence[str]], seconds: float
    ) -> list[list[Result] | SqlError]:
        """As many as end within `seconds`."""
        found: list[list[Result] | SqlError] = []
        deadline = time.monotonic() + seconds
        for script in scripts:
            if (left := deadline - time.monotonic()) <= 0:
                break
            try:
                try:
                    results = [
                        self.connection.run(sql, _PROBED, Mode.STATEMENT, left) for sql in script
                    ]
                finally:
                    self.connection.end_transaction(seconds, commit=False)
                found.append([each for each in results if each.columns is not None])
            except SqlError as error:
                found.append(error)
            except ConnectionLost as lost:
                found.append(self.notes.blame(lost))
        return found

    def _is_a_result(self, result: Result, sql: str, phase: str) -> bool:
        if result.columns is None:
            return False
        may_report = self.is_private and phase in ("gold", "pred")
        return not (may_report and Query.of(sql, self.dialect).only_reports)

    def clean_up(self) -> None:
        """An unchanged copy is spared, if the outcome is known or can be tried out."""
        setup, volatility = self.setup, self._volatility
        if not setup.clean_up_sql:
            return
        key = "clean-up", self.connection.copy.template, self.setup_key, setup[1:]
        repeats = volatility and self.can_serve_another() and not volatility.of(setup.clean_up_sql)
        failed = self._cache.get(key) if repeats else None
        if failed is None:
            error = None if repeats and self._clean_up_would_succeed() else self._run_clean_up()
            failed = error is not None
            if repeats and (not error or (error.code and error.kind not in ("timeout", "limit"))):
                self._cache.put(key, failed, 1024 + sum(map(len, setup.clean_up_sql)))
        if failed:
            self.notes.warn("cleanup_failed")

    def _run_clean_up(self) -> SqlError | None:
        setup = self.setup
        try:
            self.connection.end_transaction(setup.timeout_s, commit=False)
            for sql in units_of(self.dialect, setup.clean_up_sql, setup.mode):
                self.connection.run(sql, self.no_rows, setup.mode, setup.timeout_s)
        except SqlError as error:
            return error
        except ConnectionLost as lost:
            return self.notes.blame(lost)
        return None

    def _clean_up_would_succeed(self) -> bool:
        items = self.setup.clean_up_sql
        if not all(self.dialect.has_sql([item]) for item in items):
            return False  # Some profiles fail an item that has no statement.
        try:
            return self.connection.would_succeed(
                units_of(self.dialect, items), self.setup.timeout_s
            )
        except (SqlError, ConnectionLost):
            return False
