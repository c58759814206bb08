"""Overload, and processes that die. Each test kills only what its own service started."""

import asyncio
import json
import random
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection

import psutil
import pytest

import dialects
from dialects.mysql.slots import Slot
from sandbox.grading.task import Request
from sandbox.runtimes.local import LocalHost
from sandbox.settings import Settings
from sandbox.workers.messages import Job
from sandbox.workers.process import Worker, WorkerDied
from sandbox.workers.shared_golds import SharedGolds
from sandbox.workers.spawning import WorkerParent
from tests.support.service import SLOW, Service, Shop, wait_until

SLEEPS = {"postgresql": "SELECT 1 FROM pg_sleep(1.5)", "mysql": "SELECT 1 + SLEEP(1.5)"}


@pytest.fixture
def threads():
    with ThreadPoolExecutor(8) as pool:
        yield pool


@pytest.mark.slow
@pytest.mark.dialects("postgresql", "mysql")
@pytest.mark.parametrize("victim", ["engine", "worker"])
def test_an_innocent_task_survives_a_kill(home, dialect, victim, threads):
    with Service(home) as service:
        shop = Shop(service, dialect)
        shop.compare("SELECT 1", "SELECT 1")
        pending = threads.submit(shop.compare, "SELECT 1", SLEEPS[dialect])
        wait_until(lambda: service.metric("busy_workers"), "it runs")
        sign = (
            "workers.forking"
            if victim == "worker"
            else {"postgresql": "postgres", "mysql": "mysqld"}[dialect]
        )
        for process in service.descendants(sign):
            process.kill()
        assert pending.result()["status"] == "passed"
        assert service.metric("retries") >= 1
        assert shop.compare("DELETE FROM digit", "DELETE FROM digit")["status"] == "passed"


@pytest.mark.dialects("postgresql", "mysql")
def test_a_prediction_that_ends_its_own_connection_scores_zero(shop, dialect):
    pred = {
        "postgresql": "SET ROLE NONE; SELECT pg_terminate_backend(pg_backend_pid())",
        "mysql": "SET @own = CONNECTION_ID(); KILL @own; SELECT 1",
    }[dialect]
    assert shop.compare("SELECT 1", pred)["status"] == "pred_error"


@pytest.mark.dialects("sqlite", "postgresql", "duckdb")
def test_a_query_that_eats_memory_hits_a_limit(home, dialect):
    hungry = {
        "sqlite": "SELECT length(group_concat(hex(zeroblob(1000000)))) FROM digit a, digit b, digit c",
        "postgresql": "SELECT length(string_agg(repeat('x', 1000000), '')) FROM generate_series(1, 900)",
        "duckdb": "SELECT len(list(n)) FROM range(200000000) t (n)",
    }[dialect]
    with Service(home, **{f"{dialect}_memory_mb": 400}) as service:
        verdict = Shop(service, dialect).compare("SELECT 1", hungry)
        assert (verdict["status"], verdict["error"]["kind"]) == ("pred_error", "limit")


@pytest.mark.slow
@pytest.mark.dialects("sqlite", "postgresql", "mysql")
def test_a_write_that_eats_disk_hits_a_limit(home, dialect):
    filler = {"sqlite": "hex(randomblob(500))", "postgresql": "repeat(md5(random()::text), 30)"}
    rows = f"SELECT {filler.get(dialect, 'REPEAT(MD5(RAND()), 30)')} AS x FROM digit a, digit b, digit c, digit e, digit f, digit g, digit h"
    with Service(home, max_copy_growth_bytes=2**25) as service:
        shop = Shop(service, dialect)
        verdict = shop.compare("SELECT 1", f"CREATE TABLE big AS {rows}", timeout_s=100)
        assert (verdict["status"], verdict["error"]["kind"]) == ("pred_error", "limit")
        assert shop.compare("DELETE FROM digit", "DELETE FROM digit")["status"] == "passed"


def test_endless_queries_starve_nobody_and_end_with_their_clients(home):
    endless = json.dumps({"db_id": "shop", "sql": SLOW, "timeout_s": 290})
    with Service(home, max_queue=3) as service:
        shop = Shop(service, "sqlite")
        clients = [HTTPConnection(service.url.removeprefix("http://")) for _ in range(2)]
        for client in clients:
            client.request("POST", "/v1/execute", endless)
        wait_until(lambda: service.metric("busy_workers") == 2, "both workers are busy")
        assert shop.rows("SELECT 1") == [[1]]
        assert service.metric("busy_workers") >= 2
        refused = service.http.post(
            "/v1/batch", json={"items": [{"db_id": "shop", "SQL": "", "pred_sql": ""}] * 2}
        )
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
        for client in clients:
            client.close()
        wait_until(lambda: not service.metric("busy_workers"), "the queries have stopped")


@pytest.mark.dialects("postgresql")
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_the_service_and_sigterm_drains(home, dialect, how, threads):
    with Service(home) as service:
        shop = Shop(service, dialect)
        shop.rows("DELETE FROM digit")
        pending = threads.submit(shop.rows, SLEEPS[dialect])
        wait_until(lambda: service.metric("busy_workers"), "it runs")
        started = psutil.Process(service.process.pid).children(recursive=True)
        service.process.send_signal(how)
        if how == signal.SIGTERM:
            assert pending.result() == [[1]]
        wait_until(
            lambda: not any(p.is_running() and p.status() != "zombie" for p in started),
            "all have ended",
        )
    with Service(home, shortcuts=False) as service:
        copies = "SELECT count(*) FROM pg_database WHERE datname ~ '_c_'"
        assert Shop(service, dialect).rows(copies) == [[1]]


def test_copies_of_many_templates_stay_within_their_budget(home, threads):
    with Service(home, max_copies=3) as service:
        for n in range(8):
            script = f"CREATE TABLE t (n); INSERT INTO t VALUES ({n});"
            assert service.http.put(f"/v1/templates/sqlite/db{n}", content=script).is_success

        def ask(n):
            sql = "SELECT n FROM t" if n % 3 else "UPDATE t SET n = n RETURNING n"
            return Shop(service, "sqlite", f"db{n % 8}").rows(sql), service.metric("copies")

        rows, copies = zip(*threads.map(ask, range(48)), strict=True)
        assert list(rows) == [[[n % 8]] for n in range(48)]
        assert max(copies) <= 3


@pytest.mark.slow
@pytest.mark.dialects("postgresql", "mysql")
def test_busy_workers_let_go_of_readers_that_died_with_the_engine(home, dialect, threads):
    with Service(home) as service:
        shop = Shop(service, dialect)
        answers = [f"SELECT SUM(d) + 0 * {n} FROM digit" for n in range(600)]
        verdicts = threads.map(lambda pred: shop.compare("SELECT 45", pred)["status"], answers)
        wait_until(lambda: service.metric("verdicts_total") > 20, "both workers have readers")
        for process in service.descendants({"postgresql": "postgres", "mysql": "mysqld"}[dialect]):
            process.kill()
        assert set(verdicts) == {"passed"}


def test_workers_never_wait_for_copies_that_they_keep_themselves(home):
    kinds = [
        {"gold_sql": "SELECT 1", "pred_sql": "SELECT 1", "preprocess_sql": "CREATE TABLE t (a)"},
        {"gold_sql": "UPDATE item SET stock = 0", "pred_sql": "DELETE FROM sale"},
        {"gold_sql": "SELECT 2", "pred_sql": "SELECT 2"},
    ]
    chosen = random.Random(3).choices(range(3), k=300)
    with Service(home, max_copies=2, max_task_s=20) as service:
        verdicts = Shop(service, "sqlite").batch([kinds[n] for n in chosen])
    assert [verdict["score"] for verdict in verdicts] == [n != 1 for n in chosen]


def test_a_job_for_a_worker_that_has_died_fails_at_once(settings):
    async def run():
        with closing(WorkerParent()) as parent:
            worker = Worker(parent, settings, SharedGolds(0))
            await worker.ready()
            await worker.close()
        await asyncio.wait_for(worker.run(Job(print, Request(db_id="shop"), ()), ()), 30)

    with pytest.raises(WorkerDied):
        asyncio.run(run())


@pytest.mark.dialects("postgresql")
def test_a_server_comes_back_although_a_query_outlived_it(home, dialect, threads):
    with Service(home) as service:
        shop = Shop(service, dialect)
        shop.rows("SELECT 1")
        endless = threads.submit(shop.compare, "SELECT 1", SLOW, timeout_s=5)
        wait_until(lambda: service.descendants("[local] SELECT"), "it runs")
        [server] = service.descendants("postgres -D")
        server.kill()
        assert shop.compare("DELETE FROM sale", "DELETE FROM sale")["status"] == "passed"
        assert endless.result()["status"] == "pred_timeout"


@pytest.mark.dialects("postgresql")
def test_a_server_that_failed_to_come_back_is_tried_again(home, dialect):
    with Service(home) as service:
        shop = Shop(service, dialect)
        shop.rows("SELECT 1")
        [data] = home.glob("engines/postgresql/**/kept/main/data")
        [server] = service.descendants("postgres -D")
        configuration = (data / "postgresql.conf").read_text()
        (data / "postgresql.conf").write_text("broken")
        server.kill()
        shop.post("/v1/execute", 503, sql="DELETE FROM sale")
        (data / "postgresql.conf").write_text(configuration)
        assert shop.rows("SELECT COUNT(*) FROM sale") == [[3]]


@pytest.mark.dialects("mysql")
def test_a_folder_that_a_crash_left_at_odds_with_its_server_is_cleared(home, dialect):
    with closing(LocalHost(dialects.get(dialect), Settings(home=home))) as host:
        slot = Slot(host, 0)
        folder = str(slot.server.tools.data / "shop")
        for damage in ('mkdir "$0"; touch "$0/t.ibd"', 'touch "$0/stray.ibd"', 'rm -r "$0"'):
            list(slot.server.tools.run(["sh", "-ec", damage, folder]))
            slot.drop_database("shop")
            slot.run("CREATE DATABASE shop")
            slot.run("CREATE TABLE shop.t (n INT)")
        assert slot.run("SHOW TABLES IN shop") == [("t",)]


def test_workers_outlive_their_parent_and_new_ones_still_come(home):
    with Service(home, workers=1) as service:
        shop = Shop(service, "sqlite")
        box = shop.post("/v1/sandboxes", 201)["id"]
        run = partial(service.post, f"/v1/sandboxes/{box}/execute")
        run(sql="CREATE TEMPORARY TABLE mine AS SELECT 7")
        forked = service.descendants("workers.forking")
        [parent] = [each for each in forked if each.ppid() == service.process.pid]
        parent.kill()
        assert run(sql="SELECT * FROM mine")["rows"] == [[7]]
        other = shop.post("/v1/sandboxes", 201)["id"]
        assert (
            service.post(f"/v1/sandboxes/{other}/execute", sql="DELETE FROM digit")["status"]
            == "ok"
        )
        service.process.kill()
        wait_until(
            lambda: not any(p.is_running() and p.status() != "zombie" for p in forked),
            "all have ended",
        )
