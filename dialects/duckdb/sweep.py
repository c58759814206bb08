"""Every kind of statement in DuckDB's grammar, its settings, and its functions with effects."""

from dialects.sweep import Sweep, openings, openings_run

_STATEMENTS = """
CREATE SCHEMA s
CREATE TABLE t (n INTEGER)
CREATE INDEX i ON t (n)
CREATE VIEW v AS SELECT 1
CREATE SEQUENCE q
CREATE TYPE e AS ENUM ('a')
CREATE MACRO abs(x) AS 7
CREATE PERSISTENT SECRET swept (TYPE http, BEARER_TOKEN 'x')
ALTER TABLE digit ADD e INTEGER
COMMENT ON TABLE t IS 'x'
INSERT INTO t VALUES (nextval('ticket'))
UPDATE parent SET score = 0
MERGE INTO t USING parent ON false WHEN NOT MATCHED THEN INSERT VALUES (1)
DELETE FROM child
TRUNCATE digit
SELECT 1
WITH k AS (SELECT 1) FROM k
FROM t
TABLE t
VALUES (1)
PIVOT parent ON name USING sum(score)
PIVOT_WIDER parent ON name USING sum(score)
UNPIVOT child ON id, parent_id
PIVOT_LONGER child ON id, parent_id
DESCRIBE t
DESC t
SUMMARIZE t
SHOW TABLES
EXPLAIN ANALYZE DELETE FROM t
PREPARE p AS SELECT 1
EXECUTE p
DEALLOCATE p
CALL pragma_version()
PRAGMA version
SET VARIABLE kept = 1
RESET threads
COPY t TO 'swept.csv'
EXPORT DATABASE 'swept'
IMPORT DATABASE 'swept'
INSTALL swept
FORCE CHECKPOINT
LOAD swept
ATTACH ':memory:' AS more
CONNECT more
DISCONNECT
DETACH more
REGISTER EXTERNAL RESOURCE 'swept' AS swept FROM 'swept'
DESTROY EXTERNAL RESOURCE swept
USE s
ANALYZE
ANALYSE
VACUUM
CHECKPOINT
START TRANSACTION
END
COMMIT
ROLLBACK
ABORT
BEGIN
DROP TABLE main.child
"""
_LISTED = """
SELECT format('{} "{}"({})',
    CASE function_type WHEN 'table' THEN 'CALL' WHEN 'pragma' THEN 'PRAGMA' ELSE 'SELECT' END,
    function_name, array_to_string(['''0''' FOR _ IN parameters IF function_type = 'scalar'], ','))
FROM duckdb_functions() WHERE has_side_effects OR function_type IN ('table', 'pragma')
UNION SELECT format('SET GLOBAL "{}" = 1', name) FROM duckdb_settings()
ORDER BY 1"""

SWEEP = Sweep(
    scripts=(_STATEMENTS,),
    listed=lambda ask: [sql for (sql,) in ask(_LISTED)],
    kinds=lambda ask: openings(ask, [row[0] for row in ask("FROM duckdb_keywords()")]),
    kinds_run=openings_run,
    task_state=(
        "SELECT name, value FROM duckdb_settings() WHERE name NOT SIMILAR TO '.*(dir|path).*'",
        "SELECT schema_name FROM duckdb_schemas()",
        "SELECT table_name, column_name FROM duckdb_columns() WHERE NOT internal",
        "SELECT name FROM duckdb_variables()",
        "SELECT nextval('ticket'), abs(1)",
    ),
)
