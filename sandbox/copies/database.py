"""A task's database: the one object that decides which copy a script runs on."""

import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from itertools import chain
from typing import Any, TypeVar

import dialects
from dialects.analysis import Query, Variation, Volatility
from dialects.base import Access, Mode, Template
from dialects.errors import ConnectionLost, NeedsPrivateCopy, SqlError
from dialects.results import EVERYTHING, Catalog, Result, RowChanges, Table
from sandbox.copies.cache import Cache, Facts, Prepared, bytes_of
from sandbox.copies.changes import Contents, changes_between, read_contents, read_small_tables
from sandbox.copies.connection import Connection
from sandbox.copies.notes import Notes
from sandbox.copies.outcome import Changes, Outcome, Script, ScriptFailed, Setup
from sandbox.copies.rolled_back import run_rolled_back
from sandbox.copies.task_copy import TaskCopy, setup_key, units_of, whole_result

T = TypeVar("T")

_TABLE_BYTES = 2048


@dataclass
class _Held:
    """The one copy that a job holds. Some engines have no room for a second."""

    database: "Database"
    copy: TaskCopy
    setup_warnings: list[str]
    start: Contents | None = None
    last: Outcome | None = None
    """The run that left it as it is."""
    owes_clean_up: bool = False


@dataclass
class Job:
    """What the databases of one try at a request share."""

    cache: Cache
    notes: Notes
    privileged: bool = False
    readers_refused: bool = False
    cleaned_up: bool = False
    repeats: bool = True
    """False once it has run SQL that may vary, or lent a connection for SQL that it cannot see."""
    held: _Held | None = None
    outcomes: dict[tuple[Template, Setup, Script], Outcome] = field(default_factory=dict)
    rolled_back: dict[Hashable, list[RowChanges | None]] = field(default_factory=dict)

    def do(self, work: Callable[[], T]) -> T:
        """If a reader turns out not to be enough for `work`, it starts again without one."""
        try:
            try:
                return self._with_clean_up(work)
            except NeedsPrivateCopy:
                self.release(clean_up=False)
                self.readers_refused = True
                self.outcomes.clear()
                self.notes.warnings.clear()
                return self._with_clean_up(work)
        finally:
            self.release(clean_up=False)
            self.cache.end_job()

    def release(self, *, clean_up: bool = True) -> None:
        if not (held := self.held):
            return
        self.held, copy, keep = None, held.copy, False
        try:
            if clean_up and held.owes_clean_up and not self.cleaned_up:
                self.cache.lender.clock.renew()
                copy.clean_up()
                self.cleaned_up = True
            keep = copy.repeats and held.database.shares_setup and not copy.connection.sessions_lost
            keep = keep and copy.can_serve_another()
        finally:
            if keep:
                prepared = Prepared(copy.connection, held.setup_warnings)
                self.cache.keep_prepared(copy.setup_key, prepared)
            else:
                self.cache.release(copy.connection)

    def _with_clean_up(self, work: Callable[[], T]) -> T:
        done = work()
        self.release()
        return done


class Database:
    """A task's database after its set-up. Whatever is run on it starts from that state.

    Each script has the task's time limit to itself, so that a slow prediction cannot fail a gold.
    A set-up that fails raises `ScriptFailed`.
    """

    def __init__(self, job: Job, template: Template, offers_reader: bool, setup: Setup) -> None:
        self.dialect = dialects.get(template.dialect)
        self.settings = job.cache.lender.settings
        self.notes = job.notes
        self.setup = setup
        self.for_gold = self
        """The same task's database on the gold's engine."""
        self._job = job
        self._cache = job.cache
        self._template = template
        self._offers_reader = offers_reader

    def with_setup(self, setup: Setup) -> "Database":
        return Database(self._job, self._template, self._offers_reader, setup)

    def statements(self, items: Sequence[str]) -> list[str]:
        return units_of(self.dialect, items)

    def seconds_left(self) -> float:
        return self._cache.lender.seconds_left()

    def renew_time(self) -> None:
        self._cache.lender.clock.renew()

    @property
    def catalog(self) -> Catalog:
        """The template's, before any set-up."""
        facts = self._facts
        if facts.catalog is None:
            with self.notes.inspecting(), self.reader() as connection:
                facts.catalog = connection.catalog()
        return facts.catalog

    @property
    def volatility(self) -> Volatility:
        return self._facts.volatility

    def variation(self, items: Sequence[str]) -> Variation:
        """How two runs of this SQL may differ, by its own doing or the set-up's."""
        return self._setup_variation | self.volatility.of(items)

    def recall(self, key: Hashable) -> Any:
        """What this worker has kept about the database, or None."""
        return self._cache.get((*self._start_key, key)) if self._remembers else None

    def remember(self, key: Hashable, value: object, size: int) -> None:
        """Keep something that follows from the database and `key` alone, and takes `size` bytes."""
        if self._remembers:
            self._cache.put((*self._start_key, key), value, size)

    def run(self, script: Script, *, anew: bool = False) -> Outcome:
        """A job runs a script once. With `anew` it runs again, whatever is known of it."""
        key = self._template, self.setup, script
        self._note_variation(script)
        outcome = None if anew else self._job.outcomes.get(key) or self._cache.get(key)
        if outcome is None:
            outcome = self._run(script, anew=anew)
            self._remember(outcome)
        self._job.outcomes.setdefault(key, outcome)
        if self._is_one_statement(outcome):
            as_statement = script._replace(mode=Mode.STATEMENT)
            self._job.outcomes.setdefault((*key[:2], as_statement), outcome)
        return outcome

    def forget(self, script: Script) -> None:
        """Let go of a script's outcome before the job ends, to save memory."""
        self._job.outcomes.pop((self._template, self.setup, script), None)

    def changed_rows(self, *scripts: Script) -> Iterator[RowChanges | None]:
        """What each would change, if all are single writes that need no copy of their own.

        None stands for one that does more. Raises `ScriptFailed`.
        """
        if not all(map(self._can_roll_back, scripts)):
            return
        for script in scripts:
            self._note_variation(script)
            key = "changed rows", self._template, self.setup, script
            if (known := self._job.rolled_back.get(key) or self._cache.get(key)) is None:
                self._job.release()
                self.renew_time()
                tables = self.catalog.tables
                where = self._template, self.setup, tables
                known = [run_rolled_back(script, *where, self._cache, self.notes)]
                self._job.rolled_back[key] = known
                if script.phase == "gold" and not self.variation(script.items):
                    results = chain.from_iterable((known[0] or {}).values())
                    size = sum(bytes_of(each.rows) for each in results)
                    self._cache.put(key, known, _TABLE_BYTES + len(script.items[0]) + size)
            yield known[0]

    def connect(
        self, expected: Sequence[str] = (), *, clean_up: bool = False, remember: bool = True
    ) -> AbstractContextManager[TaskCopy]:
        """One connection, for several calls. `expected` is SQL that may be sent on it."""
        held = self._pristine(expected, remember=remember)
        held.owes_clean_up |= clean_up
        return self._lent(held)

    def after(self, outcome: Outcome) -> AbstractContextManager[TaskCopy]:
        """One connection to the state that a run left. It runs again if its copy has gone."""
        return self._lent(self._left_by(outcome))

    def rows_after(self, outcome: Outcome, tables: Sequence[Table]) -> list[Result]:
        """The rows that a run left in each table."""
        known = outcome.changes.tables if outcome.changes else {}
        found = {name: each.rows for name, each in known.items() if each.rows}
        if unread := [table for table in tables if table.name not in found]:
            is_held = self._job.held and self._job.held.last is outcome
            if not is_held and known.keys().isdisjoint(table.name for table in unread):
                connection = self._pristine(()).copy.connection
            else:
                connection = self._left_by(outcome).copy.connection
            fetch = whole_result(self.settings)
            fetch = fetch._replace(max_bytes=fetch.max_bytes // len(unread))
            with self.notes.running(outcome.script.phase):
                found |= {table.name: connection.read_table(table, fetch) for table in unread}
        return [found[table.name] for table in tables]

    def probe(self, outcome: Outcome, probe: Script, *, commit: bool = False) -> Outcome:
        """Run `probe` from the state that a run left.

        It is rolled back where that restores the copy for the next probe. With `commit` it never
        is, and its own changes are read.
        """
        self._note_variation(probe)
        held = self._left_by(outcome)
        copy, connection = held.copy, held.copy.connection
        statements = self.statements(probe.items)
        undone = not commit and all(map(self.dialect.can_plan, statements))
        sent = probe._replace(items=tuple(statements), mode=Mode.CURSOR) if undone else probe
        held.last = None
        copy.stop_remembering()
        try:
            with self.notes.running(probe.phase):
                start = read_contents(connection, whole=True) if commit else None
                token = connection.change_token()
            found = Outcome(probe, *copy.run_script(sent))
            if start:
                found = replace(found, changes=self._changes(held, start, probe, with_rows=True))
        except ScriptFailed as failure:
            found = Outcome(probe, error=failure.error)
        if undone and self._undo(connection, token, probe.timeout_s):
            held.last = outcome
        return found

    def try_out(
        self, outcome: Outcome, scripts: Sequence[Sequence[str]], seconds: float
    ) -> list[list[Result] | SqlError]:
        """Each script's results or its error, from the state that a run left, for `seconds`.

        They run in a new session, which has none of that run's settings or temporary objects.
        A transaction that a script leaves open is rolled back.
        """
        held = self._left_by(outcome, private=True)
        held.last = None
        held.copy.stop_remembering()
        held.copy.connection.disconnect()
        return held.copy.try_each(scripts, seconds)

    def adopt(self, other: "Database", script: Script) -> Outcome:
        """All that another database holds, as if `script` had made that from this one."""
        start = self._start_of(self._pristine(()))
        with self.notes.running(script.phase):
            now = read_contents(other._pristine((), remember=False).copy.connection, whole=True)
            changes = changes_between(start, now, {}, self._checksum_in_template)
        return Outcome(script._replace(items=()), changes=changes, held_by=other)

    def changes_from_template(self, contents: Contents) -> Changes:
        catalog = self.catalog
        if self.setup.now:  # Pinning the clock may have rewritten some definitions.
            bare = self.with_setup(self.setup._replace(sql=()))
            catalog = bare._start_of(bare._pristine(None)).catalog
        with self.notes.inspecting():
            start = Contents(catalog, {})
            return changes_between(start, contents, {}, self._checksum_in_template)

    def keep(self) -> TaskCopy:
        """A private copy that outlasts the job, until `give_back`. Its set-up has not run."""
        self._job.release()
        connection = self._open(self._private_access)
        return self.resume(connection)

    def resume(self, connection: Connection) -> TaskCopy:
        """A copy from an earlier job's `keep`."""
        return TaskCopy(connection, self.setup, self._cache, self.notes, None)

    def give_back(self, connection: Connection) -> None:
        self._cache.release(connection)

    @contextmanager
    def reader(self, now: datetime | None = None) -> Iterator[Connection]:
        """The template itself, with no set-up. It may raise `NeedsPrivateCopy` at any call."""
        self._job.release()
        reads = self._offers_reader and not self._job.readers_refused
        access = Access.READER if reads else Access.PRIVATE
        connection = self._cache.open(self._template, access, now)
        try:
            yield connection
        finally:
            self._cache.release(connection)

    @cached_property
    def shares_setup(self) -> bool:
        """Whether one private copy may serve several of the task's answers."""
        return self._remembers and not self._is_harmless(self.setup.sql)

    @cached_property
    def _remembers(self) -> bool:
        return bool(self._cache.budget) and not self._job.privileged and not self._setup_variation

    @cached_property
    def _setup_variation(self) -> Variation:
        return self.volatility.of(self.setup.sql)

    @cached_property
    def _facts(self) -> Facts:
        cache, sql = self._cache, self.dialect.functions.catalog_sql
        if known := cache.facts.get(self._template):
            return known
        with cache.lender.front.shared_setup(), self.reader() as connection:
            try:
                definitions = connection.definitions()
                catalog = definitions or connection.catalog()
                functions = cache.functions.get(self.dialect.name)
                if sql and functions is None:
                    functions = connection.run(sql, EVERYTHING, Mode.STATEMENT, float("inf")).rows
            except SqlError as error:
                raise ScriptFailed.of("preprocess", None, error) from None
        if functions and not self.dialect.recipe:
            cache.functions[self.dialect.name] = functions
        volatility = Volatility(self.dialect, functions or (), catalog)
        facts = Facts(None if definitions else catalog, volatility, {})
        cache.facts[self._template] = facts
        return facts

    @property
    def _private_access(self) -> Access:
        return Access.SUPERUSER if self._job.privileged else Access.PRIVATE

    def _open(self, access: Access) -> Connection:
        return self._cache.open(self._template, access, self.setup.now)

    def _is_harmless(self, items: Sequence[str]) -> bool:
        return all(map(self.dialect.looks_harmless, items))

    def _can_roll_back(self, script: Script) -> bool:
        dialect, setup, items = self.dialect, self.setup, script.items
        has_setup = setup.sql or setup.clean_up_sql or setup.now
        if has_setup or self.for_gold is not self or len(items) != 1:
            return False
        if setup.now:  # The copy that such writes share has the real clock.
            return False
        if not dialect.rolls_back_writes or not Query.of(items[0], dialect).is_one_write:
            return False
        has_run = (self._template, setup, script) in self._job.outcomes
        return self._remembers and not (has_run or self.variation(items) & ~Variation.CLOCK)

    def _note_variation(self, script: Script) -> None:
        if not self._remembers or self.variation((*script.items, *self.setup.clean_up_sql)):
            self._job.repeats = False

    @contextmanager
    def _lent(self, held: _Held) -> Iterator[TaskCopy]:
        self._job.repeats = False
        try:
            yield held.copy
        except ScriptFailed:
            self._job.release()
            raise
        self._job.release()

    def _run(self, script: Script, *, anew: bool) -> Outcome:
        try:
            return self._run_on(self._pristine(script.items), script, anew=anew)
        except NeedsPrivateCopy:
            self._job.release(clean_up=False)
            return self._run_on(self._pristine(None), script, anew=anew)

    def _run_on(self, held: _Held, script: Script, *, anew: bool) -> Outcome:
        copy = held.copy
        held.owes_clean_up |= script.phase == "pred"
        if script.mode is not Mode.CURSOR:
            with self.notes.inspecting():
                copy.connection.end_cursor_transaction(script.timeout_s)
        if not self._is_harmless(self.statements(script.items) if copy.is_private else ()):
            self._start_of(held)
        started = time.perf_counter()
        try:
            result, statement = copy.run_script(script, anew=anew)
            outcome = Outcome(script, result, statement, seconds=time.perf_counter() - started)
            with self.notes.running(script.phase):
                wrote = copy.changed()
            if wrote:
                changes = self._changes(held, held.start, script, with_rows=script.phase == "gold")
                outcome = replace(outcome, changes=changes)
        except ScriptFailed as failure:
            if script.mode is Mode.CURSOR:  # The transaction that it leaves has failed.
                self._job.release()
            return Outcome(script, error=failure.error)
        held.last = outcome
        return outcome

    def _changes(
        self, held: _Held, start: Contents | None, script: Script, *, with_rows: bool
    ) -> Changes:
        connection = held.copy.connection
        self.renew_time()
        start = start or self._cache.get(self._start_key)
        with self.notes.running(script.phase):
            connection.end_transaction(script.timeout_s, commit=script.mode is Mode.CURSOR)
            end = read_contents(connection)
            read = (
                read_small_tables(connection, end, start.checksums) if start and with_rows else {}
            )
        start = start or self._start_of(self._pristine(()))
        with self.notes.inspecting():
            return changes_between(start, end, read, self._checksum_in_template)

    @cached_property
    def _start_key(self) -> tuple[str, Template, object]:
        return "start", self._template, setup_key(self.setup)

    def _start_of(self, held: _Held) -> Contents:
        """What a pristine copy holds."""
        repeats = held.copy.repeats
        held.start = held.start or (self._cache.get(self._start_key) if repeats else None)
        if held.start is None:
            with self.notes.inspecting():
                held.start = read_contents(held.copy.connection)
            if repeats:
                size = _TABLE_BYTES * (len(held.start.catalog.tables) + 1)
                self._cache.put(self._start_key, held.start, size)
        return held.start

    def _checksum_in_template(self, table: Table) -> str:
        checksums = self._facts.checksums
        if table.name not in checksums:
            with self.reader() as connection:
                checksums[table.name] = connection.checksum(table)
        return checksums[table.name]

    def _remember(self, outcome: Outcome) -> None:
        """What a gold writes. Reads are remembered by `TaskCopy`, statement by statement."""
        script, changes, held = outcome.script, outcome.changes, self._job.held
        is_typical = not self.notes.warnings and (held is None or held.copy.repeats)
        if not (changes and script.phase == "gold" and self._remembers and is_typical):
            return
        if not self.variation(script.items) and 2 * outcome.seconds < script.timeout_s:
            size = bytes_of(outcome.result.rows) + _TABLE_BYTES * len(changes.after.tables)
            size += sum(bytes_of(each.rows.rows) for each in changes.tables.values() if each.rows)
            size += sum(map(len, (*script.items, *self.setup.sql)))
            self._cache.put((self._template, self.setup, script), outcome, size)

    def _is_one_statement(self, outcome: Outcome) -> bool:
        """Whether it would have gone just the same, had it been split into statements."""
        items, _, _, mode = outcome.script
        if mode is not Mode.CURSOR or len(items) != 1 or self.variation(items) & Variation.CLOCK:
            return False
        if outcome.error and outcome.error.kind in ("timeout", "no_sql"):
            return True
        is_plain = self._is_harmless(items) or self.dialect.can_plan(items[0])
        refused_by_driver = outcome.error and not outcome.error.code
        return is_plain and not refused_by_driver and len(self.statements(items)) == 1

    def _left_by(self, outcome: Outcome, *, private: bool = False) -> _Held:
        held = self._job.held
        if not (held and held.last is outcome and (held.copy.is_private or not private)):
            script, database = outcome.script, outcome.held_by or self
            held = database._pristine(None if outcome.changes or private else script.items)
            if script.items and outcome.changes:
                held.copy.run_script(script, anew=True)
                with self.notes.running(script.phase):
                    commit = script.mode is Mode.CURSOR
                    held.copy.connection.end_transaction(script.timeout_s, commit=commit)
            held.last = outcome
        self.renew_time()
        return held

    def _undo(self, connection: Connection, token: object, timeout_s: float) -> bool:
        try:
            if not connection.in_transaction():
                return connection.change_token() == token
            connection.end_transaction(timeout_s, commit=False)
        except (SqlError, ConnectionLost):
            return False
        return not connection.sessions_lost

    def _pristine(self, expected: Sequence[str] | None, *, remember: bool = True) -> _Held:
        """The job's copy, as set-up left it. None for `expected` demands a private one."""
        job, setup = self._job, self.setup
        self.renew_time()
        remembers = remember and self._remembers  # which may itself need a copy
        reads = self._offers_reader and not (job.privileged or job.readers_refused)
        reads = reads and expected is not None and self._is_harmless((*expected, *setup.sql))
        reads = reads and self._is_harmless(setup.clean_up_sql)
        if held := job.held:
            same = (held.database._template, held.database.setup) == (self._template, setup)
            if same and (reads or held.copy.is_private) and held.copy.is_pristine():
                held.last = None
                return held
            job.release()
        volatility = self.volatility if remembers else None
        if not (remembers and self.shares_setup):
            access = Access.READER if reads else self._private_access
            return self._set_up(self._open(access), volatility)
        front = self._cache.lender.front
        with front.shared_setup():
            prepared = self._cache.take_prepared(self._template, setup_key(setup))
            connection = prepared.connection if prepared else None
            connection = connection or self._open(Access.PRIVATE)
            held = self._set_up(connection, volatility, prepared)
        front.offer(connection.copy.name)
        return held

    def _set_up(
        self, connection: Connection, volatility: Volatility | None, done: Prepared | None = None
    ) -> _Held:
        copy = TaskCopy(connection, self.setup, self._cache, self.notes, volatility)
        warnings = done.warnings if done else []
        try:
            if self.setup.sql and not done:
                with self.notes.apart() as warnings:
                    copy.set_up()
            copy.mark_start()
        except BaseException:
            self._cache.release(connection)
            raise
        finally:
            for code in warnings:
                self.notes.warn(code)
        self._job.held = _Held(self, copy, warnings)
        return self._job.held
