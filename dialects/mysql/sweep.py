"""Every kind of statement that MySQL counts, and every function in its help.

Each script leads to another kind of reset.
"""

import re
from collections.abc import Iterator

from dialects.probes import Change
from dialects.sweep import Ask, Sweep

_SHOWN = """BINLOG EVENTS, BINARY LOGS, BINARY LOG STATUS, CHARSET, COLLATION, DATABASES, ENGINES,
    CREATE DATABASE swept, CREATE EVENT e, CREATE FUNCTION wipe, CREATE PROCEDURE p, ERRORS, EVENTS,
    CREATE TABLE digit, CREATE TRIGGER noted, CREATE USER CURRENT_USER, ENGINE InnoDB LOGS, GRANTS,
    ENGINE InnoDB MUTEX, ENGINE InnoDB STATUS, COLUMNS FROM digit, FUNCTION CODE wipe, OPEN TABLES,
    FUNCTION STATUS, KEYS FROM digit, PLUGINS, PRIVILEGES, PROCEDURE CODE p, PROCEDURE STATUS,
    PROCESSLIST, PROFILE, PROFILES, RELAYLOG EVENTS, REPLICAS, REPLICA STATUS, STATUS, TABLES,
    TABLE STATUS, TRIGGERS, VARIABLES, WARNINGS"""
_SESSION = """
SELECT @kept := 1
SET sql_mode = '', NAMES latin1
DO GET_LOCK('swept', 0)
HELP 'swept'
/* nothing */
USE information_schema_of_nobody
EXPLAIN FOR CONNECTION 0
CHECKSUM TABLE digit
HANDLER digit OPEN
HANDLER digit READ FIRST
HANDLER digit CLOSE
CALL nowhere()
SIGNAL SQLSTATE '45000'
RESIGNAL
GET DIAGNOSTICS @n = NUMBER
BEGIN
SAVEPOINT point
ROLLBACK TO point
RELEASE SAVEPOINT point
ROLLBACK
COMMIT
UNLOCK TABLES
""" + "".join(f"SHOW {what.strip()}\n" for what in _SHOWN.split(","))
_ROWS = """
INSERT INTO line (ticket_id) VALUES (1)
INSERT INTO digit SELECT 1
REPLACE INTO parent VALUES (3, 'x', 1)
REPLACE INTO child SELECT 3, 1
UPDATE parent SET score = 1
UPDATE parent, child SET score = 2
DELETE child FROM child, parent
DELETE FROM ticket
LOCK TABLES digit WRITE
"""
_OBJECTS = """
CREATE TABLE t (n INT)
CREATE INDEX i ON digit (d)
CREATE VIEW v AS SELECT 1
CREATE TRIGGER g BEFORE INSERT ON digit FOR EACH ROW DO 0
CREATE FUNCTION f() RETURNS INT RETURN 1
CREATE PROCEDURE p() DO 0
ALTER TABLE parent COMMENT 'x'
ALTER FUNCTION wipe COMMENT 'x'
ALTER PROCEDURE p COMMENT 'x'
RENAME TABLE child TO t1
ANALYZE TABLE parent UPDATE HISTOGRAM ON score
OPTIMIZE TABLE digit
REPAIR TABLE digit
CHECK TABLE digit
TRUNCATE log
DROP INDEX i ON digit
DROP VIEW wiping
DROP TRIGGER noted
DROP FUNCTION f
DROP PROCEDURE p
DROP TABLE line
"""
_SERVER = """
CREATE DATABASE swept
CREATE USER swept
CREATE ROLE swept
CREATE SERVER swept FOREIGN DATA WRAPPER mysql OPTIONS (USER 'swept')
CREATE TABLESPACE swept
CREATE RESOURCE GROUP swept TYPE = USER
CREATE SPATIAL REFERENCE SYSTEM 70000 NAME 'swept' DEFINITION 'swept'
CREATE FUNCTION swept RETURNS STRING SONAME 'swept'
ALTER SERVER swept OPTIONS (USER 'swept')
ALTER RESOURCE GROUP swept DISABLE
ALTER INSTANCE RELOAD KEYRING
SET RESOURCE GROUP swept
SET GLOBAL max_connections = 7
SET PERSIST max_connections = 7
SET ROLE ALL
RENAME USER swept TO swept1
GRANT SELECT ON digit TO swept
GRANT swept TO swept1
REVOKE SELECT ON digit FROM swept
REVOKE swept FROM swept1
REVOKE ALL, GRANT OPTION FROM swept
DROP DATABASE swept
DROP USER swept
DROP ROLE swept
DROP SERVER swept
DROP RESOURCE GROUP swept
DROP SPATIAL REFERENCE SYSTEM 70000
INSTALL PLUGIN swept SONAME 'swept'
INSTALL COMPONENT 'swept'
UNINSTALL PLUGIN swept
UNINSTALL COMPONENT 'swept'
CACHE INDEX digit IN DEFAULT
LOAD INDEX INTO CACHE digit
LOAD DATA INFILE 'swept' INTO TABLE digit
IMPORT TABLE FROM 'swept'
CLONE LOCAL DATA DIRECTORY 'swept'
BINLOG 'swept'
CHANGE REPLICATION FILTER REPLICATE_DO_DB = (swept) FOR CHANNEL 'swept'
CHANGE REPLICATION SOURCE TO SOURCE_DELAY = 0 FOR CHANNEL 'swept'
START REPLICA FOR CHANNEL 'swept'
STOP REPLICA FOR CHANNEL 'swept'
START GROUP_REPLICATION
STOP GROUP_REPLICATION
PURGE BINARY LOGS TO 'swept'
PURGE BINARY LOGS BEFORE '2000-01-01'
RESET PERSIST swept
FLUSH TABLES WITH READ LOCK
LOCK INSTANCE FOR BACKUP
UNLOCK INSTANCE
KILL 0
RESTART
SHUTDOWN
CREATE EVENT e ON SCHEDULE EVERY 1 DAY DO DELETE FROM digit
ALTER EVENT e COMMENT 'x'
DROP EVENT e1
PREPARE s FROM 'ALTER TABLE parent ADD e INT'
EXECUTE s
DEALLOCATE PREPARE s
ALTER USER CURRENT_USER DEFAULT ROLE NONE
ALTER USER USER() IDENTIFIED BY 'Swept-0123456789'
SET PASSWORD = 'Swept-9876543210'
ALTER DATABASE READ ONLY = 1
"""
_XA = """
XA RECOVER
XA COMMIT 'swept'
XA ROLLBACK 'swept'
XA START 'swept'
DELETE FROM digit
XA END 'swept'
/*!50000XA*/ /*!50000PREPARE*/ 'swept'
"""
_COUNTS = "SHOW SESSION STATUS WHERE LEFT(variable_name, 4) = 'Com_'"
# Only a debug build has SHOW PARSE_TREE.
_NOT_FROM_TEXT = re.compile("Com_(admin_commands|stmt_.*|show_parse_tree)")


def _calls(ask: Ask, category: str = "Functions") -> Iterator[str]:
    for _, name, is_category in (row for row in ask(f"HELP '{category}'") if row[2] in "YN"):
        if is_category == "Y":
            yield from _calls(ask, name)
        elif (function := name.removesuffix(" FUNCTION")).isidentifier():
            yield from (f"SELECT {function}({arguments})" for arguments in ("", "0", "'0', 0"))


SWEEP = Sweep(
    scripts=(_SESSION, _ROWS, _OBJECTS, _SERVER, _XA),
    listed=_calls,
    kinds=lambda ask: {name for name, _ in ask(_COUNTS) if not _NOT_FROM_TEXT.fullmatch(name)},
    kinds_run=lambda ask, statements: {name for name, count in ask(_COUNTS) if count != "0"},
    server_rights="SELECT privilege_type FROM information_schema.user_privileges"
    " WHERE privilege_type <> 'USAGE' UNION SELECT role_name FROM information_schema.enabled_roles",
    task_state=(
        "SHOW GRANTS",
        "SHOW EVENTS",
        "SELECT * FROM information_schema.schemata_extensions",
        "SELECT * FROM information_schema.column_statistics",
        "SELECT routine_name, routine_comment FROM information_schema.routines",
        "SELECT trigger_name FROM information_schema.triggers",
        "SELECT table_name, table_comment, auto_increment FROM information_schema.tables"
        " WHERE table_schema = DATABASE()",
        "SELECT table_name, column_name FROM information_schema.columns"
        " WHERE table_schema = DATABASE()",
    ),
    server_state=(
        "XA RECOVER",
        "SHOW GLOBAL VARIABLES WHERE variable_name NOT LIKE 'gtid%'",
        "SHOW PLUGINS",
        "SELECT * FROM information_schema.schemata_extensions",
        "SELECT * FROM information_schema.user_privileges",
        "SELECT * FROM information_schema.schema_privileges",
        "SELECT name FROM information_schema.innodb_tablespaces WHERE name NOT LIKE '%/fts%'",
        "SELECT event_name FROM information_schema.events",
        "SELECT user, user_attributes FROM mysql.user",
        "SELECT server_name FROM mysql.servers",
    ),
    claims=(
        Change(("SELECT GET_LOCK('job', 0)",), "SELECT IS_FREE_LOCK('job')"),
        Change(("XA START 'job'", "DELETE FROM digit", "XA END 'job'", "XA PREPARE 'job'"), "DO 0"),
    ),
)
