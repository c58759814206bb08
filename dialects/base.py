"""The contract that each engine's folder fulfils.

A `Dialect` holds facts and pure functions. Its `Engine` lives in the front process, holds the
administrator's login, and makes templates and copies. A `Session` lives in a worker and is one
unprivileged connection to one copy. `errors` lists all that they may raise.
"""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from dialects.errors import EngineUnavailable, LoadError, SqlError
from dialects.functions import Functions
from dialects.host import Address, Host, Recipe
from dialects.results import Catalog, Fetch, Plan, Result, Table
from dialects.scanning import Syntax, first_word, has_sql
from dialects.values import Row

if TYPE_CHECKING:
    import sqlalchemy

PASSING = "z"
"""Starts the key of a snapshot, which an engine deletes when it starts."""

_DISK_FULL = re.compile(r"No space left on device|\bdisk (is )?full", re.I)

Parameters = Sequence[Any] | Mapping[str, Any]


class Access(Enum):
    READER = auto()
    """Reused from task to task. It answers exactly as a private copy would, or not at all."""
    PRIVATE = auto()
    """One task's own, with a throwaway login that may change anything in it and nothing else."""
    SUPERUSER = auto()
    """As PRIVATE, with every privilege. Only on a server that is thrown away afterwards."""


class Mode(Enum):
    STATEMENT = auto()
    """One statement from `Dialect.split`, committed by itself unless the script began a
    transaction. Gives its last result set."""
    ITEM = auto()
    """Text sent whole, as BIRD-CRITIC's evaluator sends it, then committed or rolled back."""
    CURSOR = auto()
    """Text sent whole, as a DB-API cursor sends it: the transaction is left open."""


@dataclass(frozen=True, slots=True)
class Template:
    dialect: str
    db_id: str
    digest: str
    """Hex SHA-256 of the source."""
    key: str
    """Within a dialect, unique to `db_id` and `digest`; 16 characters of [a-z0-9]."""

    def passing(self) -> "Template":
        """A name for a snapshot of one of its copies."""
        return replace(self, key=PASSING + os.urandom(8).hex()[1:])


@dataclass(frozen=True, slots=True)
class Copy:
    """All that a worker needs to connect. It never holds the administrator's login."""

    template: Template
    name: str
    """Unique for as long as the engine runs: a recycled copy gets a new name."""
    access: Access
    address: Address | None = None
    path: Path | None = None
    """An embedded engine's file. Its session can reach nothing outside that file's folder."""
    details: Mapping[str, Any] = field(default_factory=dict)
    image: bytes | None = field(default=None, repr=False)
    """In place of `path`, the content of a small file. Its session can reach no folder at all."""


@dataclass(frozen=True, slots=True)
class Storage:
    """What SQLAlchemy does not know about holding tables that are copied into an engine."""

    types: Mapping[str, str] = field(default_factory=dict)
    """By kind of value, where SQLAlchemy's type is too small, or cannot be compared."""
    longest_key: int = 0
    """Text of up to this many characters goes in a VARCHAR if it is in a key."""
    prefers_short_text: bool = False
    """And also if it is not, because the type for long text cannot be compared."""
    exact_collation: str | None = None
    """One that tells all strings apart, where the default does not."""
    decimal_digits: int = 38
    holds_nul: bool = False
    """Whether text may contain U+0000."""
    holds_nan: bool = True
    """Whether a float may be NaN or infinite."""
    folds_names: bool = False
    """Whether a name in quotes differs from the same name without."""
    adds_keys: bool = True
    """False where only CREATE TABLE can declare a foreign key."""
    unchecked_key: Callable[[str], str] = str
    """From ALTER TABLE ADD FOREIGN KEY to the form that lets the present rows break it."""


class Session(ABC):
    """Used by one thread, except for `cancel` and `abandon`.

    On a reader, every method leaves the copy and the connection as new, by the engine's own
    proof. A statement that would do otherwise raises `NeedsPrivateCopy`.
    """

    @abstractmethod
    def run(
        self, sql: str, fetch: Fetch, mode: Mode, parameters: Parameters | None = None
    ) -> Result:
        """Send `sql` untouched and stream its rows. Only a test's cursor passes `parameters`,
        in the style of the benchmark's driver."""

    @abstractmethod
    def plan(self, sql: str, *, analyze: bool = False, default_settings: bool = False) -> Plan:
        """Plan one statement. It runs only under `analyze`."""

    @abstractmethod
    def end_transaction(self, *, commit: bool) -> None:
        """Does nothing if none is open."""

    @abstractmethod
    def in_transaction(self) -> bool: ...

    @abstractmethod
    def change_token(self) -> Hashable:
        """Equal at two moments only if no data, schema or setting changed between them."""

    def would_succeed(self, statements: Sequence[str]) -> bool:
        """True only if the engine can tell, and leave the copy as it was."""
        return False

    @abstractmethod
    def catalog(self) -> Catalog: ...

    def changed_tables(self) -> frozenset[str] | None:
        """Every table whose rows may differ from the template's; None for all of them."""
        return None

    @abstractmethod
    def read_table(self, table: Table, fetch: Fetch) -> Result:
        """The table's own stored rows, whatever settings, rules or policies the task left."""

    @abstractmethod
    def checksum(self, table: Table) -> str:
        """The count of rows, a colon, and a digest of what `read_table` would give in any order."""

    def reusable(self) -> bool:
        """Whether a reader may serve another task. If not, its copy is thrown away."""
        return False

    def usage(self) -> Any:
        """What `Engine.recycle` should know of this session. Asked just before `close`."""
        return None

    @abstractmethod
    def cancel(self) -> None:
        """From another thread: ask the running statement to stop. Must not block for long."""

    def abandon(self) -> None:  # noqa: B027 (optional: `Engine.kill` usually suffices)
        """From another thread: make the running call raise `ConnectionLost` at once."""

    @abstractmethod
    def close(self) -> None:
        """Never raises."""


class Loader(ABC):
    """Fills a template that nobody can see yet. What it is given is as untrusted as a task."""

    @abstractmethod
    def run_script(self, file: str, lines: Iterable[str]) -> None:
        """Stream a script or dump; `lines` keep their ends, and may be a `Script`.

        Raises `LoadError` or `StartAgain`.
        """

    def restore(self, file: str, path: Path) -> None:
        """Load a file in the engine's own format: one of `Dialect.native_suffixes`."""
        raise LoadError(file, None, "this engine can only load SQL scripts")

    @abstractmethod
    def execute(self, sql: str) -> Result:
        """Run one statement of our own making. Raises `SqlError`."""

    @abstractmethod
    def insert(self, table: str, columns: Sequence[str], rows: Iterable[Row]) -> None:
        """Stream rows in the fastest way. Names come quoted. Raises `SqlError`."""

    @abstractmethod
    def abandon(self) -> None:
        """From another thread: make the running call fail soon."""


class Engine(ABC):
    """A started engine, with no copy left from an earlier owner. Called from many threads."""

    version: str
    """For a verdict's provenance, such as `PostgreSQL 14.12`."""
    method: str
    """How copies are made, in a few words."""
    snapshot_disconnects = False
    """The copy's session must be closed for `snapshot`."""
    recycles = False
    """A used copy comes back from `recycle`, so none need be cloned ahead."""
    readers_are_free = False
    """Cloning a reader never blocks, and it needs no `drop`."""

    @abstractmethod
    def has(self, template: Template) -> bool: ...

    @abstractmethod
    def build(self, template: Template) -> AbstractContextManager[Loader]:
        """Publishes the template if the block ends well, and otherwise leaves no trace."""

    def build_in_memory(self, template: Template) -> AbstractContextManager[Loader] | None:
        """As `build`, for a small template that need not outlast the engine; None if it cannot."""
        return None

    def bytes_in_memory(self, template: Template) -> int:
        """Not 0 only after `build_in_memory`. Removing such a template never blocks."""
        return 0

    @abstractmethod
    def remove(self, template: Template) -> None:
        """Called once the template has no copies."""

    def snapshot(self, copy: Copy, template: Template) -> None:
        """Make `template` from a private copy that has no open transaction."""
        raise EngineUnavailable(f"{self.version} cannot take checkpoints by {self.method}.")

    def offers_reader(self, template: Template) -> bool:
        return True

    @abstractmethod
    def clone(self, template: Template, access: Access) -> Copy:
        """Raises `NoRoom` if a copy must be given back first, `ConnectionLost` if it is down."""

    def recycle(self, copy: Copy, usage: Any) -> Copy | None:
        """Make a used private copy pristine, where that beats cloning; otherwise drop it.

        `usage` is from `Session.usage`, or None if anything at all may have happened.
        """
        self.drop(copy)
        return None

    @abstractmethod
    def drop(self, copy: Copy) -> None:
        """End its connections and delete it, with its login."""

    def size_of(self, copy: Copy) -> int | None:
        """The bytes on disk that it has to itself now, if that is known."""
        return None

    def kill(self, copy: Copy) -> None:  # noqa: B027 (optional: embedded engines have `abandon`)
        """End all that runs on the copy, in a way that no SQL can resist. The copy stays."""

    def inspect(self, sql: str) -> list[Row]:
        """Run one of `Sweep.server_state`, as the administrator."""
        raise EngineUnavailable(f"{self.version} has no administrator to ask.")

    def revive(self) -> bool:
        """After a lost connection: restart what died, and wait until logins work.

        True if anything was down, so that copies made before can no longer be trusted.
        """
        return False

    def close(self) -> None:  # noqa: B027 (optional: the host stops the servers)
        """Called once all copies are dropped."""


class Dialect(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    """As its makers write it."""
    syntax: ClassVar[Syntax]
    sqlglot_name: ClassVar[str]
    recipe: ClassVar[Recipe | None] = None
    """None for an embedded engine, which runs inside a process of ours."""
    native_suffixes: ClassVar[tuple[str, ...]] = ()
    """File endings that `Loader.restore` takes."""
    include_command: ClassVar[re.Pattern[str] | None] = None
    """Finds where a script has its client read a `file`, if the loader follows that."""
    read_words: ClassVar[frozenset[str]] = frozenset({"SELECT", "WITH", "VALUES"})
    command_words: ClassVar[frozenset[str] | None] = None
    """What statements start with. To other text a reader gives its syntax error, or no answer."""
    plannable_words: ClassVar[frozenset[str]] = read_words | {"INSERT", "UPDATE", "DELETE"}
    runs_batches: ClassVar[bool] = False
    """Whether the benchmarks' driver takes several statements in one string."""
    has_plan_costs: ClassVar[bool] = True
    functions: ClassVar[Functions] = Functions()
    limit_clause: ClassVar[str] = "LIMIT {count} OFFSET {offset}"
    other_cuts: ClassVar[tuple[str, ...]] = ()
    """Ways to cut a result that do not follow its ORDER BY."""
    reversed_sort: ClassVar[str] = "DESC"
    """The exact opposite of the default order, for NULL too."""
    exact_sort_key: ClassVar[str | None] = None
    """Sorts a result's text column by its bytes, where a collation may take `a` for `A`."""
    four_byte_floats: ClassVar[frozenset[str]] = frozenset()
    """The names that results give to such types."""
    has_time_types: ClassVar[bool] = True
    copies_a_worker: ClassVar[int] = 1
    """How many private copies of one database a worker may hold, idle ones included."""
    shortage_codes: ClassVar[frozenset[str]] = frozenset()
    """Of the errors that mean a lack of something that all copies share."""
    storage: ClassVar[Storage] = Storage()
    float_names: ClassVar[Mapping[str, str]] = {
        "nan": "NaN",
        "inf": "Infinity",
        "-inf": "-Infinity",
    }

    @abstractmethod
    def split(self, script: str) -> list[str]:
        """The statements of a script, leaving out those that hold only comments."""

    def has_sql(self, items: Iterable[str]) -> bool:
        """Whether there is anything but comments, semicolons and white space."""
        return any(has_sql(item, self.syntax) for item in items)

    def looks_like_read(self, sql: str) -> bool:
        return first_word(sql, self.syntax) in self.read_words

    def looks_harmless(self, sql: str) -> bool:
        """A read, or no statement at all, as a model's prose is.

        It is a guess at which copy to try first, and a wrong one costs only time.
        """
        word, commands = first_word(sql, self.syntax), self.command_words
        return word in self.read_words or (commands is not None and word not in commands)

    def can_plan(self, statement: str) -> bool:
        """False for what has no plan by nature, such as DDL."""
        return first_word(statement, self.syntax) in self.plannable_words

    def is_shortage(self, error: Exception) -> bool:
        """Whether another task may have caused it, by filling the disk or a shared memory."""
        if isinstance(error, SqlError) and error.kind != "limit":  # Its text may quote the SQL.
            return error.code in self.shortage_codes
        code = getattr(error, "code", None)
        return code in self.shortage_codes or bool(_DISK_FULL.search(str(error)))

    def quote(self, identifier: str) -> str:
        return '"' + identifier.replace('"', '""') + '"'

    def type_family(self, declared: str) -> str:
        """The same for all spellings of a column's type."""
        return declared.lower()

    def benchmark_rows(self, result: Result) -> list[Row]:
        """The rows as the benchmarks' driver gives them. Raises `SqlError` where it would."""
        return result.rows

    def benchmark_cost(self, plan: Plan) -> float | None:
        """The cost that BIRD-CRITIC reads from the plan."""
        return plan.cost

    @abstractmethod
    def sqlalchemy_dialect(self) -> "sqlalchemy.Dialect":
        """Writes the DDL when tables are copied into this engine."""

    @abstractmethod
    def check_driver(self) -> None:
        """Raises `EngineUnavailable`, with the install command, if the driver is missing."""

    @abstractmethod
    def start(self, host: Host) -> Engine: ...

    @abstractmethod
    def connect(self, copy: Copy) -> Session: ...
