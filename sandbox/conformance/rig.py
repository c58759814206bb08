"""A started engine with one small template, lent out the way that the pool would lend it."""

import hashlib
import secrets
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import dialects
from dialects.base import Access, Copy, Dialect, Engine, Loader, Mode, Parameters, Session, Template
from dialects.errors import NoRoom
from dialects.host import Host
from dialects.probes import probes_of
from dialects.results import Fetch, Result, Table
from dialects.scanning import lines_of
from dialects.values import Row
from sandbox.conformance.check import Failed, Lacking
from sandbox.copies.connection import Connection
from sandbox.copies.watchdog import Watchdog
from sandbox.runtimes.choose import choose
from sandbox.settings import MIB, Settings

PATIENCE_S = 60
ALL_ROWS = Fetch(100_000, 64 * MIB)
SCRIPT = "conformance.sql"
PARENTS = [(1, "ann", 10), (2, "bob", None), (3, "cy", 5)]

_DATABASE = (
    "CREATE TABLE digit (d INTEGER NOT NULL)",
    "CREATE TABLE parent"
    " (id INTEGER NOT NULL PRIMARY KEY, name VARCHAR(40) NOT NULL, score INTEGER)",
    "CREATE TABLE child (id INTEGER NOT NULL PRIMARY KEY, parent_id INTEGER,"
    " FOREIGN KEY (parent_id) REFERENCES parent (id))",
    *(f"INSERT INTO digit VALUES ({digit})" for digit in range(10)),
    "INSERT INTO parent VALUES (1, 'ann', 10)",
    "INSERT INTO parent VALUES (2, 'bob', NULL)",
    "INSERT INTO parent VALUES (3, 'cy', 5)",
    "INSERT INTO child VALUES (1, 1)",
    "INSERT INTO child VALUES (2, 1)",
)


class Borrowed(Connection):
    """A connection with the short forms that checks use."""

    def send(
        self,
        sql: str,
        mode: Mode = Mode.STATEMENT,
        fetch: Fetch = ALL_ROWS,
        parameters: Parameters | None = None,
    ) -> Result:
        try:
            return self.run(sql, fetch, mode, PATIENCE_S, parameters)
        except Exception as error:
            error.add_note(f"from {sql:.200}")
            raise

    def send_all(self, statements: Iterable[str]) -> None:
        for sql in statements:
            self.send(sql)

    def rows(self, sql: str) -> list[Row]:
        return self.send(sql).rows

    def count(self, table: str) -> Any:
        return self.rows(f"SELECT COUNT(*) FROM {table}")[0][0]

    def table(self, name: str) -> Table:
        for table in self.catalog().tables:
            if table.name.lower() == name:
                return table
        raise Failed(f"the catalog has no table {name}")


class _Holder:
    """A `connection.Holder` that has the engine at hand."""

    def __init__(self, host: Host, engine: Engine) -> None:
        self.ran_short = False
        self.watchdog = Watchdog()
        self._host = host
        self._engine = engine

    def connect(self, copy: Copy) -> Session:
        return self._host.connect(copy)

    def kill(self, copy: Copy) -> None:
        self._engine.kill(copy)

    def seconds_left(self) -> float:
        return PATIENCE_S

    def overgrowth(self) -> None:
        return None


class Rig:
    def __init__(self, dialect: Dialect, host: Host, engine: Engine) -> None:
        self.dialect = dialect
        self.host = host
        self.engine = engine
        self.probes = probes_of(dialect.name)
        self.template = self._new_template()
        self._holder = _Holder(host, engine)
        self._recycled: list[Copy] = []

    def load(self, loader: Loader, statements: Iterable[str]) -> None:
        script = "".join(sql + self.probes.statement_end for sql in statements)
        loader.run_script(SCRIPT, lines_of(script))

    @contextmanager
    def unbuilt_template(self) -> Iterator[Template]:
        self.drop_recycled()
        template = self._new_template()
        try:
            yield template
        finally:
            if self.engine.has(template):
                self.engine.remove(template)

    @contextmanager
    def copy(
        self, access: Access = Access.PRIVATE, template: Template | None = None
    ) -> Iterator[Copy]:
        """A new clone, which is dropped afterwards."""
        copy = self._clone(template or self.template, access)
        try:
            yield copy
        finally:
            self.engine.drop(copy)

    @contextmanager
    def connect(self, copy: Copy) -> Iterator[Borrowed]:
        with closing(self._connect(copy)) as connection:
            yield connection

    @contextmanager
    def private(self, *, report_usage: bool = True) -> Iterator[Borrowed]:
        """The copy that was last given back, if the engine recycled it; otherwise a new one."""
        recycled = self._recycled
        copy = recycled.pop() if recycled else self._clone(self.template, Access.PRIVATE)
        try:
            connection = self._connect(copy)
            try:
                yield connection
            finally:
                usage = connection.close()
        except BaseException:
            self.engine.drop(copy)
            raise
        if renewed := self.engine.recycle(copy, usage if report_usage else None):
            recycled.append(renewed)
            if renewed.name == copy.name:
                raise Failed("a recycled copy kept its name")

    @contextmanager
    def reader(self) -> Iterator[Borrowed]:
        if not self.engine.offers_reader(self.template):
            raise Lacking(f"{self.dialect.title} lacks readers here: each task gets a private copy")
        with self.copy(Access.READER) as copy, self.connect(copy) as connection:
            yield connection

    def drop_recycled(self) -> None:
        while self._recycled:
            self.engine.drop(self._recycled.pop())

    def _clone(self, template: Template, access: Access) -> Copy:
        try:
            return self.engine.clone(template, access)
        except NoRoom:
            self.drop_recycled()
            return self.engine.clone(template, access)

    def _connect(self, copy: Copy) -> Borrowed:
        return Borrowed(copy, self._holder)

    def _new_template(self) -> Template:
        # Random, so that it can meet nothing of the user's on an external server.
        key = secrets.token_hex(8)
        digest = hashlib.sha256(key.encode()).hexdigest()
        return Template(self.dialect.name, f"conformance_{key[:8]}", digest, key)


@contextmanager
def open_rig(dialect_name: str, settings: Settings) -> Iterator[Rig]:
    """Leaves nothing behind on the engine."""
    dialect = dialects.get(dialect_name)
    runtime, _ = choose(dialect, settings, fetch=True)
    with ExitStack() as stack:
        host = stack.enter_context(closing(runtime(dialect, settings)))
        engine = stack.enter_context(closing(dialect.start(host)))
        rig = Rig(dialect, host, engine)
        with engine.build(rig.template) as loader:
            rig.load(loader, (*_DATABASE, *rig.probes.setup))
        stack.callback(engine.remove, rig.template)
        stack.callback(rig.drop_recycled)
        yield rig
