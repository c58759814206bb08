"""What belongs to a whole server is a task's own, and SQL that uses it still gets its verdict."""

from contextlib import ExitStack, closing, contextmanager

import pytest

from sqlsandbox_client import Client
from tests.support.drivers import ask, connect
from tests.support.service import Shop, outcome

mysql = pytest.mark.dialects("mysql")
postgresql = pytest.mark.dialects("postgresql")

PASSED = ("passed", None)
EMPTY_THE_TABLE = ["DELETE FROM digit WHERE d > 0", "SELECT COUNT(*) FROM digit"]


@contextmanager
def sandbox_that_ran(shop, sql):
    path = f"/v1/sandboxes/{shop.post('/v1/sandboxes', 201)['id']}"
    try:
        answer = shop.service.post(f"{path}/execute", sql=sql)
        assert answer["status"] == "ok", answer
        yield answer
    finally:
        shop.service.http.delete(path)


@pytest.fixture
def next_door(shop):
    """Another database, because two copies of one are never on the same MySQL server."""
    path = f"/v1/templates/{shop.fields['dialect']}/next_door"
    shop.service.http.put(path, content="CREATE TABLE digit (d INTEGER);").raise_for_status()
    yield Shop(shop.service, shop.fields["dialect"], "next_door")
    shop.service.http.delete(path)


@mysql
def test_a_read_only_database_ends_with_its_task(shop):
    refused = shop.execute(["ALTER DATABASE shop READ ONLY = 1", "DELETE FROM digit"])
    assert "read only" in refused["error"]["message"]
    for _ in range(3):
        assert shop.rows(EMPTY_THE_TABLE) == [[1]]


@mysql
@pytest.mark.parametrize("prepare", ["XA PREPARE 'c'", "/*!50000XA*/ /*!50000PREPARE*/ 'c'"])
def test_a_prepared_transaction_ends_with_its_task(shop, prepare):
    prepared = ["XA START 'c'", "DELETE FROM digit", "XA END 'c'", prepare]
    assert shop.execute(prepared)["status"] == "ok"
    assert shop.rows(EMPTY_THE_TABLE) == [[1]]
    assert shop.rows([*prepared, "XA COMMIT x'63'", "SELECT COUNT(*) FROM digit"]) == [[0]]


@mysql
def test_a_named_lock_is_its_tasks_own(shop, next_door):
    takers = [
        "SELECT GET_LOCK('job', 0)",
        "SELECT IS_FREE_LOCK('job')",
        "SELECT `get_lock` /* ( */ (CONCAT('j', 'ob'), 0)",
        "SELECT /*!50000 GET_LOCK*/('job', 0)",
        ["SET @q = CONCAT('SELECT GET_', 'LOCK(''job'', 0)')", "PREPARE p FROM @q", "EXECUTE p"],
        ["CREATE FUNCTION take() RETURNS INT RETURN GET_LOCK('job', 0)", "SELECT take()"],
    ]
    with sandbox_that_ran(next_door, "SELECT GET_LOCK('job', 0)") as held:
        assert held["rows"] == [[1]]
        assert [shop.rows(sql) for sql in takers] == [[[1]]] * len(takers)


@mysql
def test_a_named_lock_works_within_its_task(shop):
    asked = "IS_FREE_LOCK('job'), IS_USED_LOCK('JOB') = CONNECTION_ID(), RELEASE_LOCK('job')"
    answer = shop.execute(["DO GET_LOCK('job', 0)", f"SELECT {asked}, 'GET_LOCK(1, 0)'"])
    assert answer["rows"] == [[0, 1, 1, "GET_LOCK(1, 0)"]]
    assert answer["columns"][0]["name"] == "IS_FREE_LOCK('job')"
    assert shop.execute("SELECT GET_LOCK('', 0)")["status"] == "error"


@mysql
@pytest.mark.slow
def test_a_lock_that_a_procedure_prepares_is_its_tasks_own(shop, next_door):
    text = "CONCAT('SELECT GET_LOCK(LOWER(', QUOTE(name), '), 0), ''GET_LOCK(a, b)'' INTO @got, @text')"
    taking = [
        f"CREATE PROCEDURE take(name TEXT) BEGIN SET @q = {text}; PREPARE s FROM @q; EXECUTE s; END",
        "CALL take('job (1, it''s')",
        "SELECT @got, @text, RELEASE_LOCK('job (1, it''s')",
    ]
    with sandbox_that_ran(next_door, taking[:2]):
        assert shop.rows(taking) == [[1, "GET_LOCK(a, b)", 1]]


RUN_BODY = "BEGIN SET @q = text; PREPARE s FROM @q; EXECUTE s; END"
RUN = f"CREATE PROCEDURE run(text TEXT) {RUN_BODY}"


@mysql
def test_a_lock_that_a_procedure_is_handed_is_its_tasks_own(shop, next_door):
    takers = [
        "GET_LOCK(''a'', 0)",
        "`get_lock` /* ( */ (''b'', 0)",
        "/*!GET_LOCK*/(''c'', 0)",
        "/*!50000GET_LOCK(''d'', 0)*/",
        "GET_LOCK(((((((''e'')))))), 0)",
    ]
    taking = [RUN, f"CALL run('SET @got = {' + '.join(takers)}')"]
    with sandbox_that_ran(next_door, taking):
        assert shop.rows([*taking, "SELECT @got, RELEASE_LOCK('a')"]) == [[5, 1]]
        own = {"db_id": "", "db_sql": f"DELIMITER //\n{RUN}//"}
        assert shop.rows([taking[1], "SELECT @got"], **own) == [[5]]


@mysql
def test_a_procedure_that_prepares_runs_and_shows_as_it_was_written(shop):
    shown = "SELECT routine_definition FROM information_schema.routines WHERE routine_name = 'run'"
    assert shop.rows([RUN, "CALL run('SET @n = 1')", f"SELECT @n, ({shown})"]) == [[1, RUN_BODY]]
    assert shop.rows([RUN, "SHOW CREATE PROCEDURE run"])[0][2].endswith(RUN_BODY)
    long = "CONCAT('SELECT 0', REPEAT(' /* is_locked */', 1000), ' + GET_LOCK(1, 0)')"
    assert shop.rows([RUN, f"CALL run({long})"]) == [[1]]


@mysql
def test_a_lock_that_a_driver_takes_is_its_sandboxs_own(shop):
    taken = "SELECT GET_LOCK('migration', 0)"
    with Client(shop.service.url) as client, ExitStack() as stack:

        def driver(box):
            return stack.enter_context(closing(connect("mysql", box.dsn)))

        boxes = [
            stack.enter_context(client.sandbox(dialect="mysql", db_sql=script, connect=True))
            for script in ("CREATE TABLE a (n INT)", "CREATE TABLE b (n INT)")
        ]
        assert [ask(driver(box), taken) for box in boxes] == [[(1,)], [(1,)]]
        assert ask(driver(boxes[0]), taken) == [(0,)]


@mysql
def test_a_procedure_may_hold_an_xa_transaction(shop):
    body = "XA BEGIN 'c'; DELETE FROM digit; XA END 'c'; XA COMMIT 'c' ONE PHASE;"
    script = f"CREATE PROCEDURE p() BEGIN {body} END; CALL p(); SELECT COUNT(*) FROM digit"
    assert shop.rows(script) == [[0]]


@mysql
@pytest.mark.slow
def test_a_task_that_changes_its_password_is_still_judged(shop):
    answer = ["ALTER USER USER() IDENTIFIED BY 'new'", "DELETE FROM digit WHERE d >= 0"]
    assert outcome(shop.compare("DELETE FROM digit", answer)) == PASSED


@postgresql
@pytest.mark.slow
def test_a_scripts_roles_exist_in_its_database_alone(shop):
    script = "CREATE TABLE digit (d INT); CREATE ROLE clerk; GRANT ALL ON digit TO reader"
    own = {"db_id": "", "db_sql": script}
    listed = "SELECT COUNT(*) FROM pg_roles WHERE rolname IN ('clerk', 'reader')"
    uses = [
        "REVOKE ALL ON digit FROM reader",
        'GRANT SELECT (d) ON digit TO PUBLIC, "reader"',
        "CREATE POLICY p ON digit TO Clerk USING (d IN (SELECT 1 FROM digit))",
        "ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO clerk",
    ]
    assert shop.rows([*uses, listed], **own) == [[2]]
    assert shop.rows(listed) == [[0]]
    assert [shop.execute(sql)["error"]["code"] for sql in uses] == ["42704"] * len(uses)
    assert shop.execute("GRANT SELECT ON digit TO CURRENT_USER, pg_monitor")["status"] == "ok"


@postgresql
def test_a_roles_setting_ends_with_its_task(shop):
    shown = "SELECT COUNT(*) FROM pg_db_role_setting WHERE setconfig::text LIKE '%77MB%'"
    altered = "ALTER ROLE CURRENT_USER IN DATABASE postgres SET work_mem = '77MB'"
    assert shop.rows([altered, shown]) == [[1]]
    assert shop.rows(shown) == [[0]]


@postgresql
def test_an_open_alter_role_blocks_no_other_task(shop):
    altering = ["ALTER ROLE CURRENT_USER SET work_mem = '8MB'", "SELECT 1"]
    with sandbox_that_ran(shop, ["BEGIN", *altering]):
        assert outcome(shop.compare(altering, [altering[0], "SELECT 1 AS n"])) == PASSED


@postgresql
@pytest.mark.parametrize(
    ("setting", "right", "wrong"),
    [
        ("datestyle = 'SQL, DMY'", "DATE '2024-03-01'", "DATE '2024-01-03'"),
        ("datestyle = 'Postgres'", "TIMESTAMP '2024-03-01 10:00'", "TIMESTAMP '2024-03-01 11:00'"),
        ("datestyle = 'German'", "ARRAY[DATE '2024-03-01']", "ARRAY[DATE '2024-01-03']"),
        ("intervalstyle = 'iso_8601'", "INTERVAL '1 day 2 hours'", "INTERVAL '1 day'"),
        ("intervalstyle = 'sql_standard'", "INTERVAL '-1 day +2 hours'", "INTERVAL '-1 day'"),
        ("extra_float_digits = -13", "1234.5::float8", "1200::float8"),
        ("bytea_output = 'escape'", "'\\x00ff'::bytea", "'\\x00fe'::bytea"),
        ("datestyle = 'SQL, DMY'", "ROW(1, DATE '2024-03-01')", "ROW(1, '01/03/2024')"),
        ("datestyle = 'German'", "ARRAY[ROW(DATE '2024-03-01')]", "ARRAY[ROW('01.03.2024')]"),
        ("intervalstyle = 'iso_8601'", "ROW(INTERVAL '1 day')", "ROW('P1D')"),
        ("extra_float_digits = -13", "ROW(1234.5::float8)", "ROW(1200::float8)"),
        ("bytea_output = 'escape'", "ROW('ab'::bytea)", "ROW('ab')"),
        ("client_encoding = 'LATIN1'", "chr(233) || chr(8364)", "chr(233)"),
    ],
)
def test_how_postgresql_prints_changes_no_verdict(shop, setting, right, wrong):
    _changes_no_verdict(shop, setting, right, wrong)


@postgresql
def test_showing_a_setting_leaves_the_isolation_level_open(shop):
    shown = "SHOW transaction_isolation"
    script = ["BEGIN", shown, "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE", shown]
    assert shop.rows(script) == [["serializable"]]


@postgresql
def test_a_tables_row_is_printed_in_its_databases_style(shop):
    table = (
        "CREATE TABLE t (d DATE); INSERT INTO t VALUES ('2024-03-01'); CREATE TYPE e AS ENUM ('a')"
    )
    own, style = {"db_id": "", "db_sql": table}, "SET datestyle = 'SQL, DMY'"
    for row in ("t", "array_agg(t)"):
        gold = f"SELECT {row} FROM t"
        answer = [style, "BEGIN", f"{gold} WHERE d = '01/03/2024'"]
        assert outcome(shop.compare(gold, answer, **own)) == PASSED
    as_text = [style, "SELECT t FROM t", "SELECT d::text, 'a'::e FROM t"]
    assert shop.rows(as_text, **own) == [["01/03/2024", "a"]]
    table = "CREATE TABLE u (s TEXT)"
    stores = "INSERT INTO u VALUES (DATE '2024-03-01'::text) RETURNING u"
    assert shop.rows([table, style, stores, "SELECT s FROM u"], **own) == [["01/03/2024"]]


@mysql
@pytest.mark.parametrize(
    "setting",
    [
        "NAMES latin1",
        "CHARACTER SET ascii",
        "character_set_results = utf16",
        "character_set_results = binary",
        "character_set_results = NULL",
        "session_track_system_variables = '', character_set_results = latin1",
    ],
)
def test_how_mysql_prints_changes_no_verdict(shop, setting):
    _changes_no_verdict(shop, setting, "_utf8mb4 x'c3a9e4b8ad', 1.5", "_utf8mb4 x'c3a93f', 1.5")


def _changes_no_verdict(shop, setting, right, wrong):
    printed = [f"SET {setting}", f"SELECT {right}"]
    assert outcome(shop.compare(printed, f"SELECT {right}")) == PASSED
    assert shop.compare(f"SELECT {wrong}", printed)["status"] == "failed"
