"""The external runtime, against servers that the local runtime starts for the test."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

import dialects
from dialects.mysql.link import Link
from dialects.postgresql.server import connection_arguments
from sandbox.runtimes.local import LocalHost
from sandbox.settings import Settings
from sqlsandbox_client import Client
from tests.support.drivers import REFUSED, connect, count
from tests.support.service import Service, Shop

pytestmark = pytest.mark.dialects("postgresql", "mysql")


@pytest.fixture
def server(home, dialect):
    own = dialects.get(dialect)
    with closing(LocalHost(own, Settings(home=home))) as host:
        yield host.server(own.recipe).address


def administer(dialect, address, sql):
    if dialect == "mysql":
        with closing(Link(address)) as link:
            return link.rows(sql)
    with psycopg.connect(**connection_arguments(address), autocommit=True) as connection:
        cursor = connection.execute(sql)
        return cursor.fetchall() if cursor.description else []


def external(home, dialect, address, **more):
    dsn = f"{dialect}://{address.user}:{address.password}@/?socket={address.socket}"
    return Service(home, runtime="external", **{f"{dialect}_dsn": dsn}, **more)


def test_a_shared_server_keeps_what_is_not_ours(home, dialect, server):
    listing = (
        "SHOW DATABASES"
        if dialect == "mysql"
        else "SELECT datname FROM pg_database WHERE datname !~ '_t_'"
    )
    administer(dialect, server, "CREATE DATABASE shop")
    before = administer(dialect, server, listing)
    with external(home, dialect, server) as service:
        shop = Shop(service, dialect)
        assert shop.execute("DROP DATABASE shop")["error"]["kind"] == "permission"
        assert shop.compare("DELETE FROM sale", "TRUNCATE sale")["status"] == "passed"
        assert shop.rows("SELECT COUNT(*) FROM sale") == [[3]]
        with Client(service.url) as client, client.sandbox(**shop.fields, connect=True) as box:
            connection = connect(dialect, box.dsn)
            assert server.password not in box.dsn
            assert count(connection, "sale") == 3
        with closing(connection), pytest.raises(REFUSED):
            count(connection, "sale")
        with pytest.raises(REFUSED):
            connect(dialect, box.dsn)
    assert sorted(administer(dialect, server, listing)) == sorted(before)


@pytest.mark.dialects("mysql")
def test_on_an_exclusive_server_the_name_is_real_and_writers_take_turns(home, dialect, server):
    with (
        external(home, dialect, server, mysql_exclusive=True) as service,
        ThreadPoolExecutor(4) as pool,
    ):
        shop, count = Shop(service, dialect), "SELECT COUNT(*) FROM shop.digit"
        scripts = [count, count, f"DELETE FROM digit WHERE d = 0; {count}"] * 8
        assert list(pool.map(shop.rows, scripts)) == [[[10]], [[10]], [[9]]] * 8
