"""What a SQLite connection holds besides its file, and how to give that to another."""

import re

from dialects.base import Ask
from dialects.sqlite.authorizer import pragma_only_reads

_PRAGMA = re.compile(r"\s*PRAGMA\s+(?:main\.)?(\w+)\s*([=(][^;]*)?;?\s*", re.I | re.A)
_MOST_CHANGES = 2_000_000
_STATE = """SELECT last_insert_rowid(), changes(), total_changes(),
    (SELECT foreign_keys FROM pragma_foreign_keys), (SELECT count(*) FROM temp.sqlite_master)"""


def is_plain_pragma(sql: str) -> bool:
    """It sets nothing, or only what `session_state` reads."""
    found = _PRAGMA.fullmatch(sql)
    name = found[1].lower() if found else ""
    return bool(found) and (name == "foreign_keys" or pragma_only_reads(name, found and found[2]))


def session_state(ask: Ask) -> list[str] | None:
    [(rowid, changes, total, foreign_keys, temporary_objects)] = ask(_STATE)
    if temporary_objects or total > _MOST_CHANGES:
        return None
    # The three counters can only be set by changing rows.
    return [
        "CREATE TEMP TABLE counted (n)",
        _changing(total - changes, rowid),
        _changing(changes, rowid),
        "DROP TABLE temp.counted",
        f"PRAGMA foreign_keys = {foreign_keys}",
    ]


def _changing(count: int, rowid: int) -> str:
    return (
        f"WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT {count})"
        f" INSERT OR REPLACE INTO temp.counted (rowid) SELECT {rowid} FROM n"
    )
