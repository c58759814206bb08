"""What a task may have touched.

The server counts each kind of statement that a session runs, however it was spelled or reached, and
those counts decide how much of a reset is needed. The task's words only add tables to those that
the catalog shows as changed: ALTER clears a table's update time, but has to name the table.
"""

import re
from dataclasses import dataclass, field
from enum import IntEnum, auto

from dialects.mysql.blueprint import Blueprint, words_in
from dialects.mysql.link import Link

_COUNTS = "SHOW SESSION STATUS WHERE LEFT(variable_name, 4) = 'Com_' AND value <> '0'"
_ENDS_WITH_THE_SESSION = re.compile(
    "select|set_option|do|show_.*|help|explain_other|checksum|ha_.*|change_db|empty_query"
    "|begin|commit|rollback|(release_|rollback_to_)?savepoint|(un)?lock_tables"
    "|call_procedure|(re)?signal|get_diagnostics"
)
_WRITES_ROWS = re.compile("(insert|replace)(_select)?|(update|delete)(_multi)?")
_CHANGES_OBJECTS = re.compile(
    "(create|alter|drop|rename)_(table|index|view|trigger|function|procedure)"
    "|truncate|analyze|optimize|repair|check"
)
_LEAVES_THE_SCHEMA = re.compile(
    "SELECT|WITH|VALUES|TABLE|INSERT|UPDATE|DELETE|REPLACE|SET|DO|SHOW|EXPLAIN|DESC(RIBE)?"
    "|BEGIN|START|COMMIT|ROLLBACK|SAVEPOINT|RELEASE|(UN)?LOCK"
)
_ONLY_READS_AFTER_SELECT = re.compile(
    r"\s*(INSERT|REPLACE|CREATE\s+(TEMPORARY\s+)?TABLE)\b[^'\"#/-]*?(?=\bSELECT\b)", re.I
)
_BEYOND_SIGHT = frozenset({"prepare", "event", "database", "schema", "tablespace", "use"})
_WRITING_READ = frozenset({"update", "delete"})


class Reach(IntEnum):
    """How far a session's statements can have reached."""

    SESSION = auto()
    ROWS = auto()
    OBJECTS = auto()
    ANYTHING = auto()


def statement_kinds(link: Link) -> set[str]:
    """Those that the session has run, by the server's names. Its last use."""
    link.run("SET sql_select_limit = DEFAULT")
    return {name.removeprefix("Com_") for name, _ in link.rows(_COUNTS)}


def reach_of(kind: str) -> Reach:
    known = {
        Reach.SESSION: _ENDS_WITH_THE_SESSION,
        Reach.ROWS: _WRITES_ROWS,
        Reach.OBJECTS: _CHANGES_OBJECTS,
    }
    return next((reach for reach, kinds in known.items() if kinds.fullmatch(kind)), Reach.ANYTHING)


@dataclass
class Usage:
    reach: Reach = Reach.ANYTHING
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
        if not _LEAVES_THE_SCHEMA.fullmatch(first_word):
            self.changed_schema = True
            called = (each.ddl for each in blueprint.definitions if each.kind == "PROCEDURE")
            words = words.union(*map(words_in, called)) if "call" in words else words
            self.unknown |= not words.isdisjoint(_BEYOND_SIGHT)

    def named_tables(self, blueprint: Blueprint) -> set[str]:
        """Those of the template's tables that its text can have written to."""
        if self.unknown:
            return {table.name for table in blueprint.tables}
        return blueprint.reached_from(self.written_words)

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
        return updated | self.named_tables(blueprint)
