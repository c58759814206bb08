"""What a task may have touched.

No one signal finds it all: ALTER clears a table's update time, and text does not show a write
through a function. So a table is restored if either says so, and in doubt everything is.
"""

import re
from dataclasses import dataclass, field

from dialects.mysql.blueprint import Blueprint, words_in
from dialects.mysql.link import Link

_LEAVES_THE_SCHEMA = frozenset(
    [
        "SELECT",
        "WITH",
        "VALUES",
        "TABLE",
        "INSERT",
        "UPDATE",
        "DELETE",
        "REPLACE",
        "SET",
        "DO",
        "SHOW",
        "EXPLAIN",
        "DESCRIBE",
        "DESC",
        "BEGIN",
        "START",
        "COMMIT",
        "ROLLBACK",
        "SAVEPOINT",
        "RELEASE",
        "LOCK",
        "UNLOCK",
    ]
)
_ONLY_READS_AFTER_SELECT = re.compile(
    r"\s*(INSERT|REPLACE|CREATE\s+(TEMPORARY\s+)?TABLE)\b[^'\"#/-]*?(?=\bSELECT\b)", re.I
)
_BEYOND_SIGHT = frozenset({"prepare", "event", "database", "schema", "tablespace", "use"})
_WRITING_READ = frozenset({"update", "delete"})


@dataclass
class Usage:
    written_words: set[str] = field(default_factory=set)
    changed_schema: bool = False
    unknown: bool = False

    def note(self, sql: str, first_word: str, blueprint: Blueprint, *, reads: bool) -> None:
        words = words_in(sql)
        # A version number runs into the word after it: /*!50000ALTER
        self.unknown |= "/*!" in sql
        if reads and words.isdisjoint(_WRITING_READ):
            target = ""
        else:
            target = head[0] if (head := _ONLY_READS_AFTER_SELECT.match(sql)) else sql
        self.written_words |= words_in(target)
        self.written_words.update(
            *(w for w in map(words_in, blueprint.callable_names) if w <= words)
        )
        if first_word not in _LEAVES_THE_SCHEMA:
            self.changed_schema = True
            called = (each.ddl for each in blueprint.definitions if each.kind == "PROCEDURE")
            words = words.union(*map(words_in, called)) if "call" in words else words
            self.unknown |= not words.isdisjoint(_BEYOND_SIGHT)

    def touched_tables(self, link: Link, blueprint: Blueprint) -> set[str]:
        """Those of the template's tables whose rows or definition may have changed."""
        stored = {table.name for table in blueprint.tables}
        if self.unknown:
            return stored
        if not self.written_words and not self.changed_schema:
            return set()
        link.run("SET SESSION information_schema_stats_expiry = 0")
        untouched = link.rows(
            "SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE()"
            " AND table_type = 'BASE TABLE' AND (update_time IS NULL OR engine <> 'InnoDB')"
        )
        replayed = {table.name for table in blueprint.tables if table.tablespace is None}
        updated = stored - replayed - {name for (name,) in untouched}
        return updated | blueprint.reached_from(self.written_words)
