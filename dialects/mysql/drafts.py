"""The databases that a source fills, under the names that it gives them, and the login for it."""

import secrets
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from dialects.errors import LoadError, SqlError, StartAgain, several_databases
from dialects.mysql import catalog
from dialects.mysql.defining import define
from dialects.mysql.link import Link
from dialects.mysql.names import requalified
from dialects.mysql.script import quote
from dialects.mysql.slots import Slot

_COLLATION = "utf8mb4_0900_ai_ci"
_EVENTS = "SELECT event_name FROM information_schema.events WHERE event_schema = DATABASE()"
_MOST_DATABASES = 500
_LONGEST_NAME = 64

Reserve = Callable[[Slot, str], Callable[[], None] | None]
"""Keeps a name on a server from all others, until its result is called; None if it is in use."""


class Draft:
    """A server has one database of each name, so it moves on if a task there has one that it needs.

    On the last server, and on one that is not ours, such a database gets another name.
    """

    slot: Slot
    link: Link

    def __init__(self, db_id: str, slots: Sequence[Slot], prefix: str, reserve: Reserve) -> None:
        self.db_id = db_id
        self.current = db_id
        self.real_names: dict[str, str] = {}
        """By the source's name for each database."""
        self._slots = list(slots)
        self._prefix = prefix
        self._reserve = reserve
        self._user = f"{prefix}_l{secrets.token_hex(5)}"
        self._mentioned: set[str] = set()
        self._releases: list[Callable[[], None]] = []

    def open(self) -> None:
        """On the next server that it has not tried."""
        self.slot, self.current, self._mentioned = self._slots.pop(0), self.db_id, set()
        with suppress(StartAgain):
            self.link = self.connect(self._provide(self.db_id))

    def connect(self, database: str, patience_s: float | None = None) -> Link:
        return Link(self.slot.log_in(self._user, database), patience_s)

    def close(self) -> None:
        names, self.real_names = self.real_names, {}
        try:
            if hasattr(self, "link"):
                self.link.close()
            if names:
                self.slot.end_connections(self._user)
                for name in names.values():
                    self.slot.drop_database(name)
                self.slot.drop_user(self._user)  # last, since it marks what is ours
        finally:
            while self._releases:
                self._releases.pop()()

    def mention(self, name: str) -> str:
        """The real name of a database that the source names. Raises `StartAgain` if it moved."""
        self._mentioned.add(name)
        return self.real_names.get(name) or self._provide(name)

    def is_empty(self, name: str) -> bool:
        sources = (("tables", "table_schema"), ("routines", "routine_schema"))
        find = "SELECT 1 FROM information_schema.{} WHERE {} = %s LIMIT 1"
        real = self.real_names[name]
        return not any(self.link.rows(find.format(*source), real) for source in sources)

    def renamed(self, sql: str, sql_mode: str) -> str:
        for name, real in self.real_names.items():
            if real != name:
                sql = requalified(sql, name, real, partial(self._tables, real), sql_mode)
        return sql

    def choose(self, file: str) -> str:
        """The real name of the database to keep, whose SQL then no longer depends on a name."""
        filled = [name for name in self.real_names if not self.is_empty(name)]
        named = [name for name in filled if name.lower() == self.db_id.lower()]
        named = sorted(self._mentioned.intersection(named), key=lambda name: name != self.db_id)
        if len(filled) > 1 and not named:
            names = [name if name in self._mentioned else "one with no name" for name in filled]
            raise several_databases(file, self.db_id, names)
        real = self.real_names[(named or filled or [self.db_id])[0]]
        self.slot.run(f"CREATE DATABASE IF NOT EXISTS {quote(real)}")
        self.link.close()  # with all that the source left in its session
        self.link = self.connect(real)
        for (event,) in self.link.rows(_EVENTS):  # On the user's own server they would run.
            self.link.run(f"DROP EVENT {quote(event)}")
        self._check_views(file, real)
        self._unqualify(real)
        return real

    def _provide(self, name: str) -> str:
        if len(self.real_names) == _MOST_DATABASES:
            raise SqlError("limit", f"it names over {_MOST_DATABASES} databases; dump only one")
        if not 0 < len(name) <= _LONGEST_NAME or not name.isprintable() or name.endswith(" "):
            raise SqlError("syntax", f"a database cannot have the name `{name:.80}`")
        release = None if name.startswith(self._prefix) else self._reserve(self.slot, name)
        if release:
            self._releases.append(release)
        elif self._slots and not name.startswith(self._prefix):
            self.close()
            self.open()
            raise StartAgain
        real = name if release else f"{self._prefix}_c{secrets.token_hex(6)}"
        self.real_names[name] = real
        self.slot.add_user(self._user, "ALL", real)
        self.slot.run(f"CREATE DATABASE {quote(real)} COLLATE {_COLLATION}")
        return real

    def _tables(self, database: str) -> dict[str, set[str]]:
        tables = defaultdict(set)
        find = "SELECT table_name, column_name FROM information_schema.columns"
        for table, column in self.link.rows(f"{find} WHERE table_schema = %s", database):
            tables[table.lower()].add(column.lower())
        return dict(tables)

    def _check_views(self, file: str, database: str) -> None:
        others = {real: name for name, real in self.real_names.items() if real != database}
        find = "SELECT view_name, table_schema FROM information_schema.view_table_usage"
        for view, other in self.link.rows(f"{find} WHERE view_schema = %s", database):
            if other in others:
                cause = f"the view {view} reads the database {others[other]}, and a template is one"
                raise LoadError(file, None, f"{cause} database; remove the view or move its tables")

    def _unqualify(self, database: str) -> None:
        def unqualified(each: catalog.Definition) -> catalog.Definition:
            if database == self.db_id and each.kind != "VIEW":  # Its copies have that name too.
                return each
            tables, mode = partial(self._tables, database), each.sql_mode or ""
            return replace(each, ddl=requalified(each.ddl, database, None, tables, mode))

        found = catalog.definitions(self.link)
        plain = list(map(unqualified, found))
        if plain != found:  # All are made again, so that triggers keep their order.
            for each in found:
                self.link.run(f"DROP {each.kind} {quote(each.name)}")
            define(self.link, plain)
