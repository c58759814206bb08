"""MySQL's templates and copies. Real SQL names its database, so a copy keeps that name."""

import secrets
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from dialects.base import PASSING, Access, Copy, Engine, Loader, Template
from dialects.errors import (
    ConnectionLost,
    EngineUnavailable,
    LoadError,
    NoRoom,
    SqlError,
    ToolError,
)
from dialects.host import Host
from dialects.mysql.blueprint import delete_blueprint, load_blueprint
from dialects.mysql.catalog import table_names
from dialects.mysql.drafts import Draft
from dialects.mysql.instances import Instance
from dialects.mysql.link import Link
from dialects.mysql.loader import SYSTEM_DATABASES, MySQLLoader
from dialects.mysql.script import file_name, quote
from dialects.mysql.slots import PATIENCE_S, Slot
from dialects.mysql.snapshots import Snapshot
from dialects.values import Row

_LONGEST_NAME = 48
_UNUSED_KEPT = 32


class MySQLEngine(Engine):
    recycles = True

    def __init__(self, host: Host) -> None:
        self._host = host
        self._folder = host.folder / "templates"
        shutil.rmtree(self._folder / "drafts", ignore_errors=True)
        (self._folder / "drafts").mkdir(mode=0o700, parents=True)
        # One for the readers, one for each task or sandbox, and one for a request that overtakes.
        count = host.options.parallel_tasks + 2 if host.starts_servers else 1
        self._slots = [Slot(host, number) for number in range(count)]
        self._instances: list[Instance] = []
        """The one that was used longest ago is first."""
        self._lent: dict[str, Instance] = {}
        self._lock = threading.Lock()
        [(release,)] = self._slots[0].run("SELECT VERSION()")
        if "mariadb" in release.lower():
            raise EngineUnavailable(f"The server is {release}, which is another dialect.")
        self.version = f"MySQL {release}"
        self._has_files = self._slots[0].server.tools is not None
        self.method = "tablespace import" if self._has_files else "replayed rows"
        self.method += ", of the touched tables only" + ("" if host.exclusive else "; renamed")
        for folder in self._folder.glob(f"{PASSING}*"):
            self.remove(Template("mysql", "", "", folder.name))
        for template in self._slots[0].kept.values():
            self._adopt(template)

    def has(self, template: Template) -> bool:
        try:
            blueprint = load_blueprint(self._folder_of(template))
        except (OSError, ValueError):
            return False
        needs_files = any(table.tablespace for table in blueprint.tables)
        whole = not needs_files or (self._has_files and self._snapshot(template).has_files())
        return whole and blueprint.version == self.version

    @contextmanager
    def build(self, template: Template) -> Iterator[Loader]:
        name = template.db_id
        if self._host.exclusive and (name.lower() in SYSTEM_DATABASES or len(name) > _LONGEST_NAME):
            raise LoadError(name, None, "MySQL cannot have a database of that name")
        folder = self._folder / "drafts" / secrets.token_hex(8)
        folder.mkdir()
        trial = Instance(self._slots[0], self._new_name(), template, folder, self._host.prefix)
        snapshot = Snapshot(trial.slot, folder, template.key)
        try:
            with closing(Draft(name, self._slots, self._host.prefix, self._hold_name)) as draft:
                draft.open()
                loader = MySQLLoader(draft)
                yield loader
                database = draft.choose(loader.file)
                delete_blueprint(self._folder_of(template))  # Its files are about to be replaced.
                use_files = self._has_files and None not in (file_name(name), file_name(database))
                with closing(draft.connect(database, PATIENCE_S)) as link:
                    saver = Snapshot(draft.slot, folder, template.key)
                    saver.save(link, database, self.version, use_files=use_files).save(folder)
            trial.make_pristine()  # A template that cannot be copied is not whole.
            shutil.rmtree(self._folder_of(template), ignore_errors=True)
            folder.rename(self._folder_of(template))
        except (ToolError, EngineUnavailable) as error:
            raise LoadError(name, None, str(error)) from None
        finally:
            with suppress(ConnectionLost, ToolError):
                if folder.exists() and self._has_files:
                    snapshot.delete_files()
                trial.drop()
            shutil.rmtree(folder, ignore_errors=True)

    def snapshot(self, copy: Copy, template: Template) -> None:
        assert copy.address is not None
        instance, folder = self._instance_of(copy), self._folder_of(template)
        folder.mkdir()
        use_files = self._has_files and file_name(template.db_id) is not None
        try:
            with closing(Link(copy.address, PATIENCE_S)) as link:
                if use_files and instance.has_drivers:
                    use_files = _can_lock_tables(link)
                link.run("SET lock_wait_timeout = 2")
                snapshot = Snapshot(instance.slot, folder, template.key)
                snapshot.save(link, instance.name, self.version, use_files=use_files).save(folder)
        except ToolError as error:
            raise EngineUnavailable(f"Cannot save the copy: {error}") from None
        finally:
            instance.was_saved = True

    def remove(self, template: Template) -> None:
        for instance in self._reserve([i for i in self._instances if i.template == template]):
            self._discard(instance)
        delete_blueprint(self._folder_of(template))
        if self._has_files:
            self._snapshot(template).delete_files()
        shutil.rmtree(self._folder_of(template), ignore_errors=True)

    def clone(self, template: Template, access: Access) -> Copy:
        with self._lock:
            instance = self._place(template, access, self._slots)
        return self._lend(instance, access)

    def clone_for_drivers(self, template: Template) -> Copy:
        """No two are on one of our servers. Tasks may be, since their locks get other names."""
        with self._lock:
            held = [each.slot for each in self._instances if each.holds_lock_names]
            slots = [s for s in self._slots if s not in held or not self._host.starts_servers]
            instance = self._place(template, Access.PRIVATE, slots)
            instance.holds_lock_names = True
        return self._lend(instance, Access.PRIVATE)

    def _lend(self, instance: Instance, access: Access) -> Copy:
        try:
            instance.make_pristine()
            if access is Access.READER:
                address = instance.add_reader()
            else:
                address = instance.lend(superuser=access is Access.SUPERUSER)
        except BaseException:
            self._release(instance, access)
            raise
        details = {"blueprint": str(instance.folder)}
        copy = Copy(instance.template, secrets.token_hex(8), access, address, details=details)
        self._lent[copy.name] = instance
        return copy

    def recycle(self, copy: Copy, usage: Any) -> None:
        """It waits here for the next `clone`, which may want it as a reader."""
        if instance := self._lent.get(copy.name):
            instance.reset(usage)
            del self._lent[copy.name]
            self._release(instance, copy.access)
            self._trim()

    def drop(self, copy: Copy) -> None:
        assert copy.address is not None
        if (instance := self._lent.get(copy.name)) is None:
            return
        try:
            if copy.access is Access.READER:
                instance.slot.drop_user(copy.address.user)
            else:
                instance.drop()
        finally:
            if self._lent.pop(copy.name, None):
                self._release(instance, copy.access)
        self._trim()

    def size_of(self, copy: Copy) -> int | None:
        instance = self._lent.get(copy.name)
        return instance.size() if instance and copy.access is not Access.READER else None

    def kill(self, copy: Copy) -> None:
        if copy.address and (instance := self._lent.get(copy.name)):
            instance.slot.end_connections(copy.address.user)

    def admit_drivers(self, copy: Copy, connections: int) -> None:
        instance = self._instance_of(copy)
        instance.has_drivers = True
        instance.slot.run(f"ALTER USER {instance.owner} WITH MAX_USER_CONNECTIONS {connections:d}")

    def running_statements(self, copy: Copy) -> dict[int, float]:
        if (instance := self._lent.get(copy.name)) is None:
            return {}
        # Its time is a difference of whole seconds, and so may be up to one too high.
        busy = "SELECT id, time - 1 FROM information_schema.processlist WHERE command <> 'Sleep'"
        return dict(instance.slot.run(f"{busy} AND user = %s", instance.owner))

    def cancel_statement(self, copy: Copy, connection: int) -> None:
        if instance := self._lent.get(copy.name):
            instance.slot.run(f"KILL QUERY {connection:d}")

    def shut_out(self, copy: Copy) -> None:
        if instance := self._lent.get(copy.name):
            instance.slot.run(f"ALTER USER {instance.owner} ACCOUNT LOCK")
            instance.slot.end_connections(instance.owner)

    def inspect(self, sql: str) -> list[Row]:
        return self._slots[0].run(sql)

    def revive(self) -> bool:
        emptied = []
        try:
            for slot in self._slots:
                if slot.revive():
                    emptied.append(slot)
        finally:  # A later server may fail to start.
            with self._lock:
                self._instances = [each for each in self._instances if each.slot not in emptied]
                self._lent = {name: i for name, i in self._lent.items() if i.slot not in emptied}
        return bool(emptied)

    def close(self) -> None:
        try:
            if not self._host.starts_servers:  # Our own drop the unmarked at their next start.
                for instance in self._instances:
                    instance.drop()
        finally:
            lasting = [each for each in self._instances if each.outlasts_restart()]
            first, *others = self._slots
            keeps = self._host.options.keeps_copies
            first.leave({i.owner: i.template for i in lasting if keeps and i.slot is first})
            for slot in others:
                slot.leave({})

    def _instance_of(self, copy: Copy) -> Instance:
        if (instance := self._lent.get(copy.name)) is None:
            raise ConnectionLost("the copy's server has restarted")
        return instance

    def _adopt(self, template: Template) -> None:
        folder = self._folder_of(template)
        instance = Instance(self._slots[0], template.db_id, template, folder, self._host.prefix)
        if self.has(template):
            instance.is_pristine = True
            self._instances.append(instance)
        else:
            instance.drop()

    def _place(self, template: Template, access: Access, slots: list[Slot]) -> Instance:
        """Takes an instance, which may have yet to be made."""
        reads = access is Access.READER
        usable = [
            each
            for each in self._instances
            if each.template == template
            and each.slot in slots
            and (each.unused or (reads and each.readers))
        ]
        # Readers keep to the first server, so that a writer finds the others free.
        usable.sort(key=lambda each: (not each.readers, self._slots.index(each.slot)))
        instance = usable[0 if reads else -1] if usable else self._new_instance(template, slots)
        self._instances = [each for each in self._instances if each is not instance] + [instance]
        instance.readers += reads
        instance.taken = not reads
        return instance

    def _new_instance(self, template: Template, slots: list[Slot]) -> Instance:
        name = template.db_id if self._host.exclusive else self._new_name()
        for slot in slots:
            in_the_way = [
                each for each in self._instances if (each.slot, each.name) == (slot, name)
            ]
            if all(each.unused for each in in_the_way):
                self._instances = [each for each in self._instances if each not in in_the_way]
                return Instance(slot, name, template, self._folder_of(template), self._host.prefix)
        raise NoRoom

    def _hold_name(self, slot: Slot, name: str) -> Callable[[], None] | None:
        if not self._host.starts_servers:
            return None
        holder = Instance(
            slot, name, Template("mysql", "", "", ""), self._folder, self._host.prefix
        )
        holder.taken = True
        with self._lock:
            there = [each for each in self._instances if (each.slot, each.name) == (slot, name)]
            if not all(each.unused for each in there):
                return None
            self._instances = [each for each in self._instances if each not in there] + [holder]
        try:
            holder.drop()
        except BaseException:
            self._forget(holder)
            raise
        return partial(self._forget, holder)

    def _forget(self, instance: Instance) -> None:
        with self._lock:
            self._instances = [each for each in self._instances if each is not instance]

    def _release(self, instance: Instance, access: Access) -> None:
        with self._lock:
            instance.readers -= access is Access.READER
            instance.taken = instance.holds_lock_names = False

    def _reserve(self, instances: list[Instance]) -> list[Instance]:
        with self._lock:
            unused = [each for each in instances if each.unused and each in self._instances]
            for instance in unused:
                instance.taken = True
        return unused

    def _discard(self, instance: Instance) -> None:
        try:
            instance.drop()
        finally:
            self._forget(instance)

    def _trim(self) -> None:
        unused = [each for each in self._instances if each.unused]
        for instance in self._reserve(unused[:-_UNUSED_KEPT]):
            self._discard(instance)

    def _snapshot(self, template: Template) -> Snapshot:
        return Snapshot(self._slots[0], self._folder_of(template), template.key)

    def _folder_of(self, template: Template) -> Path:
        return self._folder / template.key

    def _new_name(self) -> str:
        return f"{self._host.prefix}_c{secrets.token_hex(6)}"


def _can_lock_tables(link: Link) -> bool:
    """Files cannot be exported beside an open transaction, but committed rows can be read."""
    try:
        if tables := table_names(link):
            link.run("SET lock_wait_timeout = 1")
            link.run(f"LOCK TABLES {', '.join(f'{quote(name)} READ' for name in tables)}")
            link.run("UNLOCK TABLES")
    except SqlError:
        return False
    return True
