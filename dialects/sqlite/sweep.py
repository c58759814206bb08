"""SQLite's statements, and every pragma and function that it lists."""

from collections.abc import Iterator

from dialects.sweep import Ask, Sweep

_STATEMENTS = """
CREATE TABLE t (n)
CREATE TEMP TABLE digit (n)
CREATE VIRTUAL TABLE words USING fts5 (word)
CREATE INDEX i ON t (n)
CREATE VIEW v AS SELECT 1
CREATE TRIGGER g AFTER INSERT ON t BEGIN DELETE FROM child; END
ALTER TABLE parent ADD e
INSERT INTO ticket DEFAULT VALUES
REPLACE INTO t VALUES (1)
UPDATE parent SET score = 0
WITH k AS (VALUES (1)) DELETE FROM main.digit
EXPLAIN SELECT 1
ANALYZE
REINDEX
VACUUM
ATTACH ':memory:' AS more
ATTACH 'file:swept?mode=memory&cache=shared' AS shared
DETACH more
DROP TRIGGER g
DROP VIEW v
DROP INDEX i
SAVEPOINT point
RELEASE point
COMMIT
ROLLBACK
BEGIN EXCLUSIVE
DROP TABLE child
"""
_SETTINGS = """application_id automatic_index auto_vacuum busy_timeout cache_size foreign_keys
    encoding journal_mode max_page_count page_size query_only
    recursive_triggers reverse_unordered_selects user_version writable_schema"""


def _listed(ask: Ask) -> Iterator[str]:
    for name, count in ask("SELECT DISTINCT name, abs(narg) FROM pragma_function_list"):
        yield f'SELECT "{name}"({", ".join("1" * count)})'
    for (name,) in ask("PRAGMA pragma_list"):
        yield f"PRAGMA {name} = {2**30 + 1}"


SWEEP = Sweep(
    scripts=(_STATEMENTS,),
    listed=_listed,
    task_state=(
        "SELECT * FROM sqlite_master",
        "SELECT * FROM sqlite_temp_master",
        "SELECT * FROM sqlite_sequence",
        "SELECT name FROM pragma_database_list",
        "SELECT 'a' LIKE 'A'",
        *(f"PRAGMA {name}" for name in _SETTINGS.split()),
    ),
)
