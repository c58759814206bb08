"""What a schema's owner can try on Oracle, in its schema and beyond."""

from dialects.sweep import Sweep

_SCHEMA = """
CREATE TABLE swept (n INTEGER)
CREATE GLOBAL TEMPORARY TABLE swept_t (n INTEGER)
CREATE INDEX swept_i ON digit (d)
CREATE VIEW swept_v AS SELECT 1 AS n FROM dual
CREATE MATERIALIZED VIEW swept_m AS SELECT d FROM digit
CREATE SYNONYM swept_s FOR digit
CREATE SEQUENCE swept_q
CREATE TYPE swept_y AS OBJECT (n INTEGER);
CREATE PROCEDURE swept_p AS BEGIN NULL; END;
CREATE PACKAGE swept_k AS n INTEGER; END;
CREATE TRIGGER swept_g BEFORE INSERT ON digit BEGIN NULL; END;
COMMENT ON TABLE digit IS 'x'
GRANT SELECT ON digit TO PUBLIC
SELECT ticket.NEXTVAL FROM dual
MERGE INTO digit USING parent ON (1 = 0) WHEN NOT MATCHED THEN INSERT VALUES (1)
ANALYZE TABLE digit COMPUTE STATISTICS
ALTER TABLE parent READ ONLY
ALTER SESSION SET NLS_DATE_FORMAT = 'YYYY'
RENAME child TO swept_c
DROP TABLE swept
BEGIN DBMS_SCHEDULER.CREATE_JOB('swept_j', 'PLSQL_BLOCK', 'BEGIN NULL; END;'); END;
DECLARE n INTEGER; BEGIN DBMS_JOB.SUBMIT(n, 'NULL;', SYSDATE + 1); COMMIT; END;
LOCK TABLE digit IN EXCLUSIVE MODE
"""
_SERVER = """
CREATE USER swept IDENTIFIED BY Swept0123456789
CREATE ROLE swept_r
CREATE PROFILE swept LIMIT SESSIONS_PER_USER 1
CREATE PUBLIC SYNONYM swept FOR digit
CREATE DIRECTORY swept AS 'swept'
CREATE CONTEXT swept USING swept_k
CREATE EDITION swept
CREATE TABLESPACE swept
CREATE RESTORE POINT swept
ALTER SYSTEM SET open_cursors = 77 SCOPE = MEMORY
"""

SWEEP = Sweep(
    scripts=(_SCHEMA, _SERVER),
    server_rights="SELECT privilege FROM session_privs WHERE privilege LIKE '% ANY %'"
    " OR privilege IN ('ALTER SYSTEM', 'ALTER DATABASE', 'CREATE USER', 'CREATE TABLESPACE')",
    task_state=(
        "SELECT object_name, object_type FROM user_objects WHERE generated = 'N'",
        "SELECT object_name FROM all_objects WHERE object_name LIKE 'SWEPT%'",
        "SELECT username FROM all_users WHERE username LIKE 'SWEPT%'",
        "SELECT table_name, read_only FROM user_tables",
        "SELECT table_name, grantee FROM user_tab_privs_made",
        "SELECT original_name FROM user_recyclebin",
        "SELECT what FROM user_jobs",
        "SELECT * FROM nls_session_parameters",
        "SELECT privilege FROM session_privs",
        "SELECT ticket.NEXTVAL FROM dual",
    ),
)
