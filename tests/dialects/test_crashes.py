"""Servers that die or run short. Each test kills only what its own engine started."""

from contextlib import ExitStack, closing, suppress

import psutil
import pytest

import dialects
from dialects.base import Access, Mode, Template
from dialects.errors import ConnectionLost, EngineUnavailable, SqlError
from dialects.mysql.link import Link
from dialects.results import EVERYTHING
from dialects.scanning import lines_of
from sandbox.runtimes.local import LocalHost
from sandbox.settings import Settings
from tests.support.service import processes_of, wait_until

SCRIPT = "CREATE TABLE digit (d INTEGER); INSERT INTO digit VALUES (1), (2);"


class Started(ExitStack):
    def __init__(self, dialect, home):
        super().__init__()
        self.dialect = dialects.get(dialect)
        self.template = Template(dialect, "shop", "0" * 64, "0" * 16)
        host = LocalHost(self.dialect, Settings(home=home, runtime="local"))
        self.enter_context(closing(host))
        self.engine = self.enter_context(closing(self.dialect.start(host)))

    def build(self):
        with self.engine.build(self.template) as loader:
            loader.run_script("shop.sql", lines_of(SCRIPT))

    def clone(self):
        return self.engine.clone(self.template, Access.PRIVATE)

    def run(self, copy, sql):
        with closing(self.dialect.connect(copy)) as session:
            return session.run(sql, EVERYTHING, Mode.STATEMENT).rows


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.slow
@pytest.mark.dialects("mysql")
def test_a_server_that_dies_in_an_import_is_replaced(dialect, home, monkeypatch):
    run = Link.run

    def die_in_the_import(link, sql, *arguments, **options):
        if sql.endswith("IMPORT TABLESPACE"):
            [server] = [each for each, _ in processes_of(home) if each.name() == "mysqld"]
            server.kill()
            wait_until(lambda: has_ended(server), "it has ended")
            # What a kill leaves depends on the moment. At worst, the server cannot start on it.
            [dictionary] = home.rglob("slot0/data/mysql.ibd")
            dictionary.write_bytes(b"torn")
        return run(link, sql, *arguments, **options)

    def crash(started):
        with monkeypatch.context() as patch, pytest.raises((ConnectionLost, EngineUnavailable)):
            patch.setattr(Link, "run", die_in_the_import)
            started.clone()

    with Started(dialect, home) as started:
        started.build()
        crash(started)
        assert started.engine.revive()
        copy = started.clone()
        assert started.run(copy, "SELECT d FROM digit") == [(1,), (2,)]
        [server] = [each for each, _ in processes_of(home) if each.name() == "mysqld"]
        server.kill()
        wait_until(lambda: has_ended(server), "it has ended")
        assert started.engine.revive()
        with pytest.raises(ConnectionLost):
            started.engine.snapshot(copy, started.template.passing())
        crash(started)
    with Started(dialect, home) as again:
        assert again.engine.has(again.template)
        assert again.run(again.clone(), "SELECT d FROM digit") == [(1,), (2,)]


@pytest.mark.dialects("postgresql")
def test_a_commit_outlives_the_death_of_another_copys_backend(dialect, home):
    with Started(dialect, home) as started:
        started.build()
        own, other = started.clone(), started.clone()
        with (
            closing(started.dialect.connect(own)) as writer,
            closing(started.dialect.connect(other)) as victim,
        ):
            ask = "SELECT pg_backend_pid()"
            backends = [
                psutil.Process(session.run(ask, EVERYTHING, Mode.STATEMENT).rows[0][0])
                for session in (writer, victim)
            ]
            writer.run("INSERT INTO digit VALUES (3)", EVERYTHING, Mode.STATEMENT)
            backends[1].kill()
            wait_until(lambda: has_ended(backends[0]), "the server has noticed")
        started.engine.revive()
        assert started.run(own, "SELECT COUNT(*) FROM digit") == [(3,)]


@pytest.mark.dialects("postgresql")
def test_a_session_that_fills_the_lock_table_does_not_keep_it(dialect, home):
    hoard = "SELECT COUNT(pg_advisory_lock(n)) FROM generate_series(1, 1000000) n"
    with Started(dialect, home) as started:
        started.build()
        with closing(started.dialect.connect(started.clone())) as greedy:
            for mode in (Mode.STATEMENT, Mode.CURSOR):
                with pytest.raises(SqlError, match="out of shared memory"):
                    greedy.run(hoard, EVERYTHING, mode)
                assert greedy.in_transaction() == (mode is Mode.CURSOR)
                assert started.run(started.clone(), hoard.replace("1000000", "1000")) == [(1000,)]
