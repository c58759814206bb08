"""Copies stay within their disk, and a task that fills it costs no other its verdict."""

import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.service import DATA, Service, Shop, source_of, wait_until

MIB = 2**20
SHOP = DATA / "sqlite/shop.sql"
ROWS = "FROM digit a, digit b, digit c, digit e"
FILLER = {
    "sqlite": "hex(randomblob(500))",
    "postgresql": "repeat(md5(random()::text), 30)",
    "mysql": "REPEAT(MD5(RAND()), 30)",
    "duckdb": "repeat(md5(random()::text) || chr(1 + (random() * 99)::int), 30)",
}


@pytest.fixture
def small_disk(home):
    mounting = ["mount", "-t", "tmpfs", "-o", "size=2g,mode=755", "tmpfs", home]
    if subprocess.run(mounting, capture_output=True).returncode:
        pytest.skip("a disk of the test's own needs the right to mount one")
    yield home
    subprocess.run(["umount", "--lazy", home], check=True)


def leave_free(folder, size):
    used = shutil.disk_usage(folder).used
    subprocess.run(["mount", "-o", f"remount,size={used + size}", folder], check=True)


@pytest.mark.slow
def test_a_full_disk_is_a_limit_only_for_a_task_that_meets_it_alone(small_disk, dialect):
    fill = f"CREATE TABLE big AS SELECT {FILLER[dialect]} AS x {ROWS}"
    with Service(small_disk) as service, ThreadPoolExecutor(2) as threads:
        shop, other = Shop(service, dialect), Shop(service, "sqlite")
        assert shop.run_tests(fill, "pass")["status"] == "passed"
        neighbour = threads.submit(other.run_tests, "SELECT 1", "import time\ntime.sleep(6)")
        wait_until(lambda: service.metric("busy_workers"), "the neighbour runs")
        time.sleep(1)  # for the first copy to be dropped
        leave_free(small_disk, 3 * MIB)
        innocent = threads.submit(shop.run_tests, fill, "pass")
        wait_until(lambda: service.metric("retries") or innocent.done(), "it has met the full disk")
        leave_free(small_disk, 120 * MIB)
        assert [each.result()["status"] for each in (neighbour, innocent)] == ["passed"] * 2
        assert service.metric("retries") >= 1

        hog = shop.run_tests(f"{fill}, digit f, digit g", "pass", timeout_s=100)
        assert (hog["status"], hog["error"]["kind"]) == ("pred_error", "limit"), hog

        # An engine frees its files in its own time, and until then the reply is a 503.
        task = {**shop.fields, "pred_sql": fill, "test_cases": [source_of("pass")]}
        verdict = wait_until(
            lambda: (reply := service.http.post("/v1/test-cases", json=task)).is_success and reply,
            "there is room again",
        )
        assert verdict.json()["status"] == "passed"


@pytest.mark.dialects("sqlite", "postgresql")
def test_copies_stay_within_their_bytes(home, dialect):
    with Service(home, max_copies_bytes=1, workers=4) as service, ThreadPoolExecutor(4) as threads:
        shop = Shop(service, dialect)
        shop.rows("DELETE FROM digit")

        def ask(n):
            rows = shop.rows(f"DELETE FROM digit WHERE d < {n}; SELECT COUNT(*) FROM digit")
            return rows, service.metric("copies")

        rows, copies = zip(*threads.map(ask, range(10)), strict=True)
        assert list(rows) == [[[10 - n]] for n in range(10)]
        assert max(copies) == 1


def test_idle_copies_give_way_to_a_task_that_needs_their_disk(small_disk):
    fill = f"CREATE TABLE big AS SELECT hex(zeroblob(500)) AS x {ROWS}"
    with Service(small_disk, workers=1) as service:
        assert service.http.put("/v1/templates/sqlite/other", content=SHOP.read_text()).is_success
        leave_free(small_disk, 60 * MIB)
        for n in range(4):
            Shop(service, "sqlite").compare(
                "SELECT 1", "SELECT 1", preprocess_sql=f"{fill}{' ' * n}"
            )
        larger = f"{fill}, digit f WHERE f.d < 3"
        assert Shop(service, "sqlite", "other").run_tests(larger, "pass")["status"] == "passed"


@pytest.mark.dialects("postgresql")
def test_an_error_that_only_quotes_a_full_disk_gets_no_second_try(home, dialect):
    with Service(home) as service:
        assert Shop(service, dialect).execute("SELECT 'disk full'::int")["status"] == "error"
        assert service.metric("retries") == 0
