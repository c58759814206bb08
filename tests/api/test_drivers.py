"""Sandboxes with `connect`, used through real drivers."""

import re
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import psycopg
import pymysql
import pytest
import sqlalchemy

from sandbox.sandboxes.drivers import MAX_CONNECTIONS
from sqlsandbox_client import Client, RequestRefused
from tests.support.drivers import REFUSED, ask, connect, count
from tests.support.service import SLOW, outcome, wait_until

on_servers = pytest.mark.dialects("postgresql", "mysql")
GOLD = "DELETE FROM digit WHERE d < 3"


@pytest.fixture
def opened(shop):
    with Client(shop.service.url) as client, ExitStack() as stack:
        yield lambda **fields: stack.enter_context(
            client.sandbox(**{**shop.fields, "connect": True, **fields})
        )


def is_refused(dialect, dsn):
    with suppress(*REFUSED), closing(connect(dialect, dsn)):
        return False
    return True


def templates_on(service):
    """As the administrator sees them."""
    [data] = service.home.glob("engines/postgresql/**/kept/main/data")
    folder = (data / "postmaster.pid").read_text().splitlines()[4]
    password = (data.parent / "password").read_text()
    with psycopg.connect(host=folder, port=5432, user="postgres", password=password) as connection:
        return [
            n
            for (n,) in ask(connection, "SELECT datname FROM pg_database")
            if re.search("_t_[^z]", n)
        ]


def test_what_a_driver_commits_is_graded(dialect, opened, shop):
    box = opened()
    with closing(connect(dialect, box.dsn)) as connection:
        ask(connection, GOLD)
        connection.commit()
        ask(connection, "BEGIN")
        ask(connection, "DELETE FROM digit")
        assert box.grade(gold_sql=GOLD)["status"] == "passed"
    assert box.execute("DELETE FROM digit WHERE d = 9")["statements"][0]["row_count"] == 1
    with closing(connect(dialect, box.dsn)) as connection:
        assert count(connection, "digit") == 6
    box.close()
    assert shop.rows("DELETE FROM sale; SELECT COUNT(*) FROM digit") == [[10]]


@pytest.mark.dialects("sqlite", "postgresql", "mysql")
def test_sqlalchemy_migrates_and_a_restore_gives_a_new_login(dialect, opened):
    box, migration = opened(), "ALTER TABLE digit ADD e INTEGER"
    box.checkpoint("start")
    engine = sqlalchemy.create_engine(box.sqlalchemy_url, poolclass=sqlalchemy.NullPool)
    with engine.begin() as connection:
        assert "digit" in sqlalchemy.inspect(connection).get_table_names()
        connection.exec_driver_sql(migration)
    assert box.grade(gold_sql=migration)["status"] == "passed"
    before = box.dsn
    box.restore("start")
    with closing(connect(dialect, box.dsn)) as connection:
        assert ask(connection, "SELECT * FROM digit WHERE d = 0") == [(0,)]
    assert dialect == "sqlite" or is_refused(dialect, before)


@pytest.mark.dialects("sqlite")
def test_a_file_in_wal_mode_is_graded_and_may_outlive_its_sandbox(dialect, opened):
    box = opened()
    with closing(connect(dialect, box.dsn)) as connection:
        connection.executescript(f"PRAGMA journal_mode = WAL; {GOLD}")
        assert outcome(box.grade(gold_sql="DELETE FROM digit")) == ("failed", "state")
        assert box.grade(gold_sql=GOLD)["status"] == "passed"
        box.close()
        wait_until(lambda: not Path(box.dsn).exists(), "the file is gone")


@pytest.mark.dialects("duckdb")
def test_a_file_that_a_driver_has_open_is_an_error_and_no_loss(dialect, opened):
    box = opened()
    with closing(connect(dialect, box.dsn)) as connection:
        ask(connection, GOLD)
        assert "lock" in box.execute("SELECT 1")["error"]["message"]
    assert box.execute("SELECT COUNT(*) FROM digit")["rows"] == [[7]]


@pytest.mark.dialects("postgresql")
def test_a_postgresql_login_reaches_no_other_database(dialect, opened, service):
    mine, other = opened(), opened()
    name = urlsplit(other.dsn).path[1:]
    templates = templates_on(service)
    assert templates
    with closing(connect(dialect, mine.dsn)) as connection:
        assert ask(connection, "SHOW TimeZone") + ask(connection, "SHOW jit") == [
            ("UTC",),
            ("off",),
        ]
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            ask(connection, "SELECT pg_read_file('PG_VERSION')")
    for database in (name, "postgres", "template0", "template1", *templates):
        with pytest.raises(psycopg.OperationalError, match=r"permission denied|not currently"):
            connect(dialect, mine.dsn, database)


@pytest.mark.dialects("postgresql")
def test_a_driver_has_the_settings_that_the_dump_gave_its_database(dialect, opened):
    dump = """CREATE DATABASE app; ALTER DATABASE app SET search_path = "a b", public;
        ALTER DATABASE app SET app.tenant = 'one & two';
        \\connect app
        CREATE SCHEMA "a b"; CREATE TABLE "a b".t AS SELECT 1 AS n"""
    box = opened(db_id="", db_sql=dump)
    with closing(connect(dialect, box.dsn)) as connection:
        assert ask(connection, "SELECT current_setting('app.tenant') FROM t") == [("one & two",)]


@pytest.mark.dialects("mysql")
def test_a_mysql_login_reaches_no_other_database(dialect, opened):
    mine, other = opened(), opened()
    other.execute("DELETE FROM digit")
    with closing(connect(dialect, mine.dsn)) as connection:
        seen = {name for (name,) in ask(connection, "SHOW DATABASES")}
        assert seen - {"information_schema", "performance_schema"} == {"shop"}
        assert count(connection, "digit") == 10
        with pytest.raises(pymysql.OperationalError, match="denied"):
            count(connection, "mysql.user")
    ports = (f":{urlsplit(box.dsn).port}/" for box in (mine, other))
    assert is_refused(dialect, mine.dsn.replace(*ports))


@on_servers
def test_the_login_dies_with_its_sandbox(dialect, opened):
    box, other = opened(), opened()
    with closing(connect(dialect, box.dsn)) as connection:
        box.close()
        with pytest.raises(REFUSED):
            count(connection, "digit")
    assert is_refused(dialect, box.dsn)
    ports = (f":{urlsplit(each.dsn).port}/" for each in (box, other))
    assert is_refused(dialect, box.dsn.replace(*ports))


@pytest.mark.slow
@on_servers
def test_the_login_dies_when_its_sandbox_expires(dialect, opened):
    for ttl_s in (2, 8, 32):  # A busy machine may need longer to open it.
        with suppress(RequestRefused, *REFUSED):
            box = opened(ttl_s=ttl_s)
            connection = connect(dialect, box.dsn)
            break
    wait_until(partial(is_refused, dialect, box.dsn), "the login is refused")
    with closing(connection), pytest.raises(REFUSED):
        wait_until(lambda: count(connection, "digit") < 0, "the connection ends")


@on_servers
def test_a_driver_has_a_tasks_limits(dialect, opened):
    box = opened(timeout_s=0.2)
    lift = {"postgresql": "SET statement_timeout = 0", "mysql": "SET max_execution_time = 0"}
    with closing(connect(dialect, box.dsn)) as connection:
        ask(connection, lift[dialect])
        with pytest.raises(REFUSED):
            ask(connection, SLOW)
    assert box.execute("SELECT COUNT(*) FROM digit", timeout_s=30)["rows"] == [[10]]
    with ExitStack() as stack, pytest.raises(REFUSED, match=r"too many|max_user_connections"):
        for _ in range(MAX_CONNECTIONS + 1):
            stack.enter_context(closing(connect(dialect, box.dsn)))


@pytest.mark.slow
@pytest.mark.dialects("postgresql")
def test_a_statement_that_ignores_a_cancel_is_killed(dialect, opened):
    box = opened(timeout_s=0.2)
    stubborn = """DO $$ BEGIN LOOP BEGIN PERFORM pg_sleep(9);
        EXCEPTION WHEN query_canceled THEN NULL; END; END LOOP; END $$"""
    box.execute(GOLD, timeout_s=30)
    with closing(connect(dialect, box.dsn)) as connection, pytest.raises(REFUSED):
        ask(connection, stubborn)
    assert box.execute("SELECT COUNT(*) FROM digit", timeout_s=30)["rows"] == [[7]]


@pytest.mark.dialects("postgresql")
def test_the_port_is_no_wider_than_the_services_and_only_there_on_request(opened, service):
    def listening():
        sockets = psutil.Process(service.process.pid).net_connections("tcp")
        return {tuple(each.laddr) for each in sockets if each.status == psutil.CONN_LISTEN}

    before, plain, box = listening(), opened(connect=False), opened()
    assert listening() - before == {("127.0.0.1", urlsplit(box.dsn).port)}
    with pytest.raises(AttributeError, match="connect=True"):
        _ = plain.dsn
    box.close()
    assert listening() <= before
