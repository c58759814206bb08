"""What the server's catalog showed of a database's tables when they were new."""

from dialects.mysql.blueprint import Blueprint
from dialects.mysql.catalog import table_ddl
from dialects.mysql.link import Link
from dialects.mysql.script import quote

_STATES = """SELECT table_name, auto_increment, UNIX_TIMESTAMP(update_time), UNIX_TIMESTAMP()
    FROM information_schema.tables WHERE table_schema = DATABASE() AND table_type = 'BASE TABLE'"""


class Ledger:
    """An imported table has no update time until it is written to. One that was filled row by row
    has, to the second, so a checksum settles it if that time is not plainly an old one."""

    def __init__(self, link: Link, blueprint: Blueprint) -> None:
        link.run("SET information_schema_stats_expiry = 0, sql_mode = DEFAULT")
        states = link.rows(_STATES)
        self._counters = {name: counter for name, counter, _, _ in states}
        self._checked_at = max((now for *_, now in states), default=0)
        self._definitions = {table.name: table_ddl(link, table.name) for table in blueprint.tables}
        self._checksums = {
            table.name: _checksum(link, table.name)
            for table in blueprint.tables
            if table.tablespace is None
        }

    def differing(self, link: Link, known: set[str], *, definitions: bool) -> set[str]:
        """The tables that cannot be shown to be as they were, `known` included."""
        link.run("SET information_schema_stats_expiry = 0")
        same, since = set(), self._checked_at
        for name, counter, updated, now in link.rows(_STATES):
            self._checked_at = now
            if name in known or name not in self._definitions or counter != self._counters[name]:
                continue
            if definitions and table_ddl(link, name) != self._definitions[name]:
                continue
            if name not in self._checksums:
                is_same = updated is None
            else:
                is_old = updated is not None and updated < since - 1
                is_same = is_old or _checksum(link, name) == self._checksums[name]
            if is_same:
                same.add(name)
        return set(self._definitions) - same


def _checksum(link: Link, table: str) -> int:
    return int(link.rows(f"CHECKSUM TABLE {quote(table)}")[0][1])
