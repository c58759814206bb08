"""A template made into a database on one server."""

import hashlib
import secrets
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from dialects.base import Template
from dialects.errors import EngineUnavailable, SqlError, ToolError
from dialects.host import Address
from dialects.mysql.blueprint import load_blueprint
from dialects.mysql.ledger import Ledger
from dialects.mysql.link import Link
from dialects.mysql.script import file_name, quote
from dialects.mysql.slots import PATIENCE_S, Slot
from dialects.mysql.snapshots import Snapshot
from dialects.mysql.usage import Reach, Usage


class Instance:
    """Readers share one, each with a login that may only SELECT. A private task has one to itself,
    and logs in as the owner, who is also the definer of its views, routines and triggers."""

    def __init__(
        self, slot: Slot, name: str, template: Template, folder: Path, prefix: str
    ) -> None:
        self.slot = slot
        self.name = name
        self.template = template
        self.owner = f"{prefix}_w{hashlib.sha256(name.encode()).hexdigest()[:10]}"
        self.readers = 0
        self.taken = False
        self.holds_lock_names = False
        """It is lent for drivers, whose named locks are the whole server's."""
        self.was_saved = False
        """Taking a snapshot renews its statistics."""
        self.has_drivers = False
        """Others than our sessions have had its login, so anything may have happened."""
        self.folder = folder
        self._prefix = prefix
        self.is_pristine = False
        self._ledger: Ledger | None = None
        self._lock = threading.Lock()

    @property
    def unused(self) -> bool:
        return not (self.readers or self.taken)

    def outlasts_restart(self) -> bool:
        """A table that did not come as an InnoDB file may not be whole after a kill."""
        with suppress(OSError, ValueError):
            if self.unused and self.is_pristine:
                return all(table.tablespace for table in load_blueprint(self.folder).tables)
        return False

    def make_pristine(self) -> None:
        with self._lock:
            if not self.is_pristine:
                self._rebuild()

    def add_reader(self) -> Address:
        user = f"{self._prefix}_r{secrets.token_hex(5)}"
        kinds = {definition.kind for definition in load_blueprint(self.folder).definitions}
        # Without EXECUTE, a function that does not exist is reported as a forbidden one.
        execute = ", EXECUTE" if kinds.isdisjoint(("FUNCTION", "PROCEDURE")) else ""
        self.slot.add_user(user, f"SELECT, SHOW VIEW{execute}", self.name)
        return self.slot.log_in(user, self.name)

    def lend(self, *, superuser: bool = False) -> Address:
        if superuser:
            self.slot.run(f"GRANT ALL ON *.* TO {self.owner} WITH GRANT OPTION")
        self.is_pristine = False
        if self._ledger is None:  # It was made before the server's start.
            with suppress(SqlError), closing(self._connect()) as owner:
                self._ledger = Ledger(owner, load_blueprint(self.folder))
        return self.slot.log_in(self.owner, self.name)

    def size(self) -> int | None:
        """Only its folder shows a table that is still being created."""
        tools, folder = self.slot.server.tools, file_name(self.name)
        if tools and folder:
            with suppress(ToolError, ValueError, IndexError):  # a file went while it was counted
                return 1024 * int(
                    b"".join(tools.run(["du", "-sk", str(tools.data / folder)])).split()[0]
                )
        files = "SELECT SUM(file_size) FROM information_schema.innodb_tablespaces"
        [(size,)] = self.slot.run(f"{files} WHERE SUBSTRING_INDEX(name, '/', 1) = %s", self.name)
        return None if size is None else int(size)

    def reset(self, usage: Usage | None) -> None:
        self.slot.end_connections(self.owner)
        reach = (
            Reach.ANYTHING if usage is None or self.was_saved or self.has_drivers else usage.reach
        )
        if usage is None or self._ledger is None or reach is Reach.ANYTHING:
            return self._rebuild()
        if reach > Reach.SESSION:
            blueprint, objects = load_blueprint(self.folder), reach is Reach.OBJECTS
            try:
                with closing(self._connect()) as owner:
                    named = usage.named_tables(blueprint)
                    names = self._ledger.differing(owner, named, definitions=objects)
                    snapshot = Snapshot(self.slot, self.folder, self.template.key)
                    snapshot.restore(owner, self.name, blueprint, names, objects=objects)
            except (SqlError, ToolError):
                return self._rebuild()
        self.is_pristine = True
        return None

    @contextmanager
    def emptied(self, collation: str) -> Iterator[Link]:
        self.drop()
        self.slot.add_user(self.owner, "ALL", self.name)  # first, since it marks what is ours
        self.slot.run(f"CREATE DATABASE {quote(self.name)} COLLATE {quote(collation)}")
        with closing(self._connect()) as owner:
            yield owner

    def drop(self) -> None:
        self.is_pristine = self.was_saved = self.has_drivers = False
        self.slot.end_connections(self.owner)
        self.slot.end_prepared_transactions(self.owner)
        self.slot.drop_database(self.name)
        self.slot.drop_user(self.owner)

    def _connect(self) -> Link:
        return Link(self.slot.log_in(self.owner, self.name), PATIENCE_S)

    def _rebuild(self) -> None:
        blueprint = load_blueprint(self.folder)
        names = {table.name for table in blueprint.tables}
        try:
            with self.emptied(blueprint.collation) as owner:
                snapshot = Snapshot(self.slot, self.folder, self.template.key)
                snapshot.restore(owner, self.name, blueprint, names, objects=True)
                self._ledger = Ledger(owner, blueprint)
        except (SqlError, ToolError) as error:
            raise EngineUnavailable(f"Cannot copy {self.template.db_id}: {error}") from None
        self.is_pristine = True
