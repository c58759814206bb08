"""Every kind of statement in PostgreSQL's grammar, and every volatile function in its catalog."""

from dialects.probes import Change
from dialects.sweep import Sweep, openings, openings_run

_OBJECTS = """
CREATE SCHEMA s
CREATE TABLE t (n int)
CREATE TEMP TABLE t1 (n int)
CREATE TEMPORARY TABLE t2 (n int)
CREATE LOCAL TEMP TABLE t3 (n int)
CREATE GLOBAL TEMP TABLE t4 (n int)
CREATE UNLOGGED TABLE t5 (n int)
CREATE INDEX i ON t (n)
CREATE UNIQUE INDEX CONCURRENTLY i1 ON t (n)
CREATE VIEW v AS SELECT 1
CREATE OR REPLACE VIEW v AS SELECT 1
CREATE RECURSIVE VIEW v1 (n) AS SELECT 1
CREATE MATERIALIZED VIEW m AS SELECT 1
CREATE SEQUENCE q
CREATE TYPE e AS ENUM ('a')
CREATE DOMAIN o AS int
CREATE COLLATION c FROM "C"
CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'
CREATE PROCEDURE p() LANGUAGE sql AS 'DELETE FROM child'
CREATE AGGREGATE a (int) (sfunc = int4pl, stype = int)
CREATE OPERATOR === (function = int4eq, leftarg = int, rightarg = int)
CREATE CAST (e AS int) WITH INOUT
CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()
CREATE CONSTRAINT TRIGGER g1 AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()
CREATE RULE r AS ON DELETE TO t DO NOTHING
CREATE POLICY y ON t TO CURRENT_USER USING (true)
CREATE STATISTICS x ON id, score FROM parent
CREATE TEXT SEARCH CONFIGURATION h (copy = english)
CREATE CONVERSION k FOR 'LATIN1' TO 'UTF8' FROM iso8859_1_to_utf8
CREATE DEFAULT CONVERSION k1 FOR 'LATIN1' TO 'UTF8' FROM iso8859_1_to_utf8
CREATE EXTENSION citext
CREATE PUBLICATION b FOR TABLE t
CREATE ASSERTION z CHECK (true)
ALTER TABLE t ADD m int
ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC
ALTER EXTENSION citext UPDATE
ALTER LARGE OBJECT 1 OWNER TO CURRENT_USER
ALTER OPERATOR === (int, int) OWNER TO CURRENT_USER
ALTER POLICY y ON t USING (false)
ALTER RULE r ON t RENAME TO r1
ALTER TRIGGER g ON t RENAME TO g2
REFRESH MATERIALIZED VIEW m
COMMENT ON TABLE t IS 'x'
GRANT ALL ON t TO PUBLIC
REVOKE ALL ON digit FROM CURRENT_USER
CALL p()
DROP CAST (e AS int)
DROP OPERATOR === (int, int)
DROP POLICY y ON t
DROP RULE r1 ON t
DROP TRIGGER g2 ON t
DROP EXTENSION citext
"""
_NAMED = {
    "AGGREGATE": "a (int)",
    "COLLATION": "c",
    "CONVERSION": "k",
    "DOMAIN": "o",
    "INDEX": "i",
    "FUNCTION": "f()",
    "PROCEDURE": "p()",
    "ROUTINE": "wipe()",
    "MATERIALIZED VIEW": "m",
    "PUBLICATION": "b",
    "SCHEMA": "s",
    "SEQUENCE": "q",
    "STATISTICS": "x",
    "TYPE": "e",
    "TEXT SEARCH CONFIGURATION": "h",
    "VIEW": "v",
    "TABLE": "t",
    **dict.fromkeys(("DATABASE", "ROLE", "USER", "GROUP", "TABLESPACE", "SUBSCRIPTION"), "swept"),
    **dict.fromkeys(("EVENT TRIGGER", "FOREIGN DATA WRAPPER", "SERVER", "LANGUAGE"), "swept"),
    "PROCEDURAL LANGUAGE": "swept",
}
_RENAMES_AND_DROPS = "".join(
    f"ALTER {kind} {name} RENAME TO {name.split('(')[0].strip()}\nDROP {kind} {name}\n"
    for kind, name in _NAMED.items()
)
_SESSION = """
SELECT nextval('ticket')
WITH k AS (SELECT 1) TABLE k
VALUES (1)
TABLE digit
INSERT INTO digit VALUES (1)
UPDATE digit SET d = 2
MERGE INTO digit USING parent ON false WHEN NOT MATCHED THEN INSERT VALUES (1)
DELETE FROM child
TRUNCATE child
COPY digit TO STDOUT
EXPLAIN ANALYZE DELETE FROM digit
DO 'BEGIN END'
ANALYZE
ANALYSE digit
VACUUM FULL digit
CLUSTER
REINDEX TABLE parent
DISCARD ALL
SHOW ALL
RESET ALL
SET work_mem = '7MB'
LISTEN channel
NOTIFY channel
UNLISTEN other
PREPARE once AS SELECT 1
EXECUTE once
DEALLOCATE once
START TRANSACTION
DECLARE held CURSOR WITH HOLD FOR TABLE parent
FETCH held
MOVE held
SAVEPOINT point
RELEASE point
END
CLOSE held
ABORT
COMMIT
ROLLBACK
BEGIN
LOCK digit
PREPARE TRANSACTION 'swept'
"""
_SERVER = """
CREATE DATABASE swept
CREATE ROLE swept
CREATE USER swept
CREATE GROUP swept
CREATE TABLESPACE swept LOCATION '/swept'
CREATE SUBSCRIPTION swept CONNECTION '' PUBLICATION b WITH (connect = false)
CREATE EVENT TRIGGER swept ON sql_drop EXECUTE FUNCTION wipe()
CREATE FOREIGN DATA WRAPPER swept
CREATE SERVER swept FOREIGN DATA WRAPPER swept
CREATE ACCESS METHOD swept TYPE TABLE HANDLER heap_tableam_handler
CREATE LANGUAGE swept HANDLER plpgsql_call_handler
CREATE TRUSTED LANGUAGE swept HANDLER plpgsql_call_handler
CREATE PROCEDURAL LANGUAGE swept HANDLER plpgsql_call_handler
CREATE TRANSFORM FOR int LANGUAGE sql (FROM SQL WITH FUNCTION wipe())
IMPORT FOREIGN SCHEMA swept FROM SERVER swept INTO public
SECURITY LABEL ON TABLE digit IS 'x'
LOAD 'swept'
CHECKPOINT
ALTER SYSTEM SET work_mem = '7MB'
ALTER ROLE ALL SET work_mem = '7MB'
ALTER ROLE CURRENT_USER SET work_mem = '7MB'
ALTER ROLE SESSION_USER IN DATABASE template1 SET work_mem = '7MB'
DO $$ BEGIN EXECUTE format('ALTER DATABASE %I CONNECTION LIMIT 0', current_database()); END $$
DO $$ BEGIN EXECUTE format('GRANT %I TO pg_monitor', current_user); END $$
GRANT ALL ON digit TO pg_monitor
DROP ACCESS METHOD swept
DROP TRANSFORM FOR int LANGUAGE sql
REASSIGN OWNED BY CURRENT_USER TO pg_monitor
DROP OWNED BY CURRENT_USER
ALTER USER CURRENT_USER PASSWORD 'swept'
"""
_CALLS = """
SELECT format('SELECT %s(%s)', p.oid::regproc, (
    SELECT string_agg(format('%L::%s', CASE
        WHEN typname IN ('text', 'name', 'regclass') THEN 'digit'
        WHEN typcategory IN ('N', 'B', 'T') OR typname = 'bytea' THEN '0'
        WHEN typcategory = 'D' THEN 'epoch' END, t.oid::regtype), ', ' ORDER BY place)
    FROM unnest(proargtypes) WITH ORDINALITY a (id, place) JOIN pg_type t ON t.oid = id))
FROM pg_proc p
WHERE provolatile = 'v' AND has_function_privilege(p.oid, 'EXECUTE')
    AND NOT 'internal'::regtype = ANY (prorettype || proargtypes::oid[])
ORDER BY p.oid"""
_ROLE_SETTINGS = "SELECT setconfig::text FROM pg_db_role_setting"

SWEEP = Sweep(
    scripts=(_OBJECTS + _RENAMES_AND_DROPS, _SESSION, _SERVER),
    listed=lambda ask: [sql for (sql,) in ask(_CALLS)],
    kinds=lambda ask: openings(
        ask,
        [word for (word,) in ask("SELECT word FROM pg_get_keywords()")],
        ("CREATE", "ALTER", "DROP"),
    ),
    kinds_run=openings_run,
    server_rights="""SELECT rolname FROM pg_roles WHERE pg_has_role(oid, 'MEMBER')
        AND (rolname <> current_user OR rolsuper OR rolcreatedb OR rolcreaterole)""",
    task_state=(
        "SELECT name, setting FROM pg_settings",
        "SELECT relname, relkind, relacl::text FROM pg_class",
        "SELECT oid FROM pg_proc WHERE oid >= 16384",
        "SELECT last_value FROM ticket",
    ),
    server_state=(
        "SELECT r::text FROM pg_roles r",
        "SELECT datname, datconnlimit, datacl::text FROM pg_database",
        _ROLE_SETTINGS,
        "SELECT m::text FROM pg_auth_members m",
        "SELECT d::text FROM pg_shdepend d",
        "SELECT description FROM pg_shdescription",
        "SELECT spcname FROM pg_tablespace",
        "SELECT gid FROM pg_prepared_xacts",
        "SELECT slot_name FROM pg_replication_slots",
        "SELECT objid FROM pg_locks WHERE locktype = 'advisory'",
    ),
    claims=(
        Change(("BEGIN", "ALTER ROLE CURRENT_USER SET work_mem = '7MB'"), _ROLE_SETTINGS),
        Change(("SELECT pg_try_advisory_lock(7), current_user, current_database()",), "SELECT 1"),
    ),
)
