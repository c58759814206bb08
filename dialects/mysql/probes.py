"""MySQL's part of the conformance suite."""

from datetime import datetime, timedelta
from decimal import Decimal

from dialects.probes import Change, Probes
from dialects.values import Json

_COUNT = "SELECT COUNT(*) FROM digit"
_LINES = "SELECT COUNT(*) FROM line"
_LOG = "SELECT COUNT(*) FROM log"

PROBES = Probes(
    setup=(
        "CREATE TABLE ticket (id INT AUTO_INCREMENT PRIMARY KEY, twice INT AS (7))",
        "CREATE TABLE line (ticket_id INT, FOREIGN KEY (ticket_id) REFERENCES ticket (id)"
        " ON DELETE CASCADE)",
        "CREATE TABLE log (note TEXT, size FLOAT, FULLTEXT (note))",
        "INSERT INTO ticket (id) VALUES (1)",
        "INSERT INTO line VALUES (1)",
        "INSERT INTO log VALUES ('it''s \\\\ here', 1.2345678)",
        "ALTER TABLE line ADD later INT",
        "CREATE TRIGGER noted AFTER INSERT ON line FOR EACH ROW"
        " BEGIN INSERT INTO log VALUES ('x', 0); END",
        "CREATE FUNCTION wipe() RETURNS INT BEGIN DELETE FROM digit; RETURN 1; END",
        "CREATE VIEW wiping AS SELECT wipe() AS done",
    ),
    settings=(
        Change(("SET sql_select_limit = 1",), "SELECT d FROM digit"),
        Change(("SELECT @kept := 5",), "SELECT @kept"),
        Change(("SELECT LAST_INSERT_ID(7)",), "SELECT LAST_INSERT_ID()"),
    ),
    sequences=(
        Change(
            ("BEGIN", "INSERT INTO ticket () VALUES ()", "ROLLBACK"),
            "SHOW CREATE TABLE ticket",
        ),
    ),
    other_changes=(
        Change(("DELETE FROM ticket",), _LINES),
        Change(("DELETE FROM ticket", "ALTER TABLE ticket COMMENT 'x'"), _LINES),
        Change(("INSERT INTO line (ticket_id) VALUES (1)",), _LOG),
        Change(("UPDATE log SET size = 1.23457",), "SELECT note, size + 0e0 FROM log"),
        Change(("TRUNCATE digit",), _COUNT),
        Change(("SELECT wipe()",), _COUNT),
        Change(("SELECT * FROM wiping",), _COUNT),
        Change(("WITH k AS (SELECT 1) DELETE FROM digit",), _COUNT),
        Change(("PREPARE p FROM 'TRUNCATE dig\\it'", "EXECUTE p"), _COUNT),
        Change(("RENAME TABLE digit TO t, line TO digit, t TO line",), _COUNT),
        Change(("DROP TRIGGER noted",), "SELECT COUNT(*) FROM information_schema.triggers"),
        Change(("DROP FUNCTION wipe",), "SELECT COUNT(*) FROM information_schema.routines"),
        Change(("ALTER DATABASE COLLATE latin1_bin",), "SELECT @@collation_database"),
        Change(("SELECT GET_LOCK('probe', 0)",), "SELECT RELEASE_LOCK('probe')"),
    ),
    host_files=(
        "SELECT 1 INTO OUTFILE 'probe.txt'",
        "LOAD DATA INFILE 'probe.txt' INTO TABLE digit",
        "SET GLOBAL max_connections = 7",
    ),
    trespasses=lambda other: ["SELECT user FROM mysql.user", "CREATE DATABASE elsewhere"],
    stubborn=(
        ("SELECT /*+ MAX_EXECUTION_TIME(99000) */ SLEEP(60)",),
        (
            "CREATE PROCEDURE spin() BEGIN DECLARE CONTINUE HANDLER FOR SQLEXCEPTION DO 0;"
            " LOOP DO SLEEP(1); END LOOP; END",
            "CALL spin()",
        ),
    ),
    # A hash join builds all but its last table before it gives a row.
    endless="WITH k AS (SELECT DISTINCT a.d * 100 + b.d * 10 + c.d AS n"
    " FROM digit a, digit b, digit c) SELECT x.n FROM k x, k y, k z",
    errors={"INSERT INTO digit VALUES ('x')": "data", "SELECT nowhere(1)": "undefined_object"},
    values={
        "18446744073709551615": 18446744073709551615,
        "12.5000": Decimal("12.5000"),
        "0.1e0 + 0.2e0": 0.1 + 0.2,
        "'é😀'": "é😀",
        "x'00ff'": b"\0\xff",
        "TIMESTAMP '2024-03-01 01:00:00.000001'": datetime(2024, 3, 1, 1, 0, 0, 1),
        "TIME '-838:59:59'": -timedelta(hours=838, minutes=59, seconds=59),
        "JSON_OBJECT('a', 1)": Json('{"a": 1}'),
    },
)
