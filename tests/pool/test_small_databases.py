"""Databases that need no build: scripts in `db_sql`, and small SQLite files."""

import http.client
import sqlite3
from contextlib import closing

import httpx
import pytest

from tests.support.service import Service, Shop, outcome, scratch_home, wait_until

PETS = "CREATE TABLE pet (age INT); INSERT INTO pet VALUES (3), (5)"
ENDLESS = "CREATE TABLE t AS WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT MAX(i) AS i FROM n"


def own(service, dialect, script=PETS):
    shop = Shop(service, dialect)
    shop.fields = {"dialect": dialect, "db_sql": script}
    return shop


def test_a_script_is_the_database_of_every_kind_of_request(service, dialect):
    pets = own(service, dialect)
    assert pets.rows("DELETE FROM pet WHERE age = 3; SELECT age FROM pet") == [[5]]
    assert pets.compare("SELECT MIN(age) FROM pet", "SELECT 3")["status"] == "passed"
    other = own(service, dialect, "CREATE TABLE cat (age INT)")
    assert other.execute("SELECT * FROM pet")["error"]["kind"] == "undefined_object"
    broken = own(service, dialect, f"{PETS};\nDROP TABLE nowhere").compare("SELECT 1", "SELECT 1")
    assert (broken["status"], broken["score"]) == ("setup_error", None)
    assert "db_sql, line 2" in broken["message"]


def test_tests_and_sandboxes_take_a_script(service):
    pets = own(service, "sqlite")
    test = "assert execute_queries(['SELECT age FROM pet'], db_name, conn)[0] == [(5,)]"
    assert pets.run_tests("DELETE FROM pet WHERE age = 3", test)["status"] == "passed"
    path = f"/v1/sandboxes/{pets.post('/v1/sandboxes', 201)['id']}"
    service.post(f"{path}/execute", sql="DELETE FROM pet")
    assert service.post(f"{path}/grade", gold_sql="DELETE FROM pet")["status"] == "passed"
    service.http.delete(path)
    assert outcome(pets.compare("DELETE FROM pet WHERE age = 3", "DELETE FROM pet"))[1] == "state"


def test_a_request_has_exactly_one_database(service):
    both = service.post("/v1/execute", 422, sql="SELECT 1", db_id="shop", sql_context=PETS)
    assert "not both" in both["detail"]
    assert "db_id" in service.post("/v1/execute", 422, sql="SELECT 1")["detail"]


def test_a_script_that_is_too_large_for_memory_or_leaves_settings_behind(service):
    large = "CREATE TABLE t AS SELECT zeroblob(3000000) AS b"
    assert own(service, "sqlite", large).rows("SELECT length(b) FROM t") == [[3000000]]
    for script in (f"PRAGMA case_sensitive_like = ON; CREATE TEMP TABLE pet (n); {PETS}", "--"):
        assert own(service, "sqlite", script).rows("SELECT 'a' LIKE 'A'") == [[1]]


@pytest.mark.dialects("sqlite", "duckdb", "postgresql")
def test_an_endless_upload_ends_with_its_sender_and_frees_its_name(service, dialect):
    path = f"/v1/templates/{dialect}/endless"
    assert Shop(service, dialect).rows("SELECT 1")
    with pytest.raises(httpx.TimeoutException):
        service.http.put(path, content=ENDLESS, timeout=httpx.Timeout(60, read=0.5))
    assert service.http.put(path, content=PETS).json()["row_counts"] == {"pet": 2}
    wait_until(lambda: not any((service.home / "uploads/.staging").iterdir()), "it is gone")
    service.http.delete(path)


@pytest.mark.slow
def test_an_upload_that_stalls_is_refused(home):
    with Service(home, max_task_s=1) as service:
        link = http.client.HTTPConnection(service.url.removeprefix("http://"), timeout=120)
        with closing(link):
            link.request("PUT", "/v1/templates/sqlite/stalled", PETS, {"Content-Length": "999"})
            reply = link.getresponse()
            assert (reply.status, b"No more of the upload" in reply.read()) == (422, True)
        assert service.http.get("/v1/templates/sqlite/stalled/schema").status_code == 404


@pytest.mark.slow
def test_small_files_are_read_without_a_build_and_follow_their_changes(tmp_path):
    def write(name, sql):
        with closing(sqlite3.connect(tmp_path / f"{name}.sqlite")) as database:
            database.executescript(sql)

    for number in range(40):
        write(f"d{number}", f"PRAGMA journal_mode = WAL; CREATE TABLE t AS SELECT {number} AS n")
    (tmp_path / "torn.sqlite").write_bytes((tmp_path / "d0.sqlite").read_bytes()[:4200] + b"x" * 99)
    with scratch_home() as home, Service(home, data=tmp_path, max_task_s=5) as service:
        tasks = [
            {"db_id": f"d{n}", "gold_sql": "SELECT n FROM t", "pred_sql": f"SELECT {n + n % 2}"}
            for n in range(40)
        ]
        assert [v["score"] for v in Shop(service, "sqlite").batch(tasks)] == [1, 0] * 20
        assert not list(home.rglob("database.sqlite"))
        first = Shop(service, "sqlite", "d0")
        assert first.rows("UPDATE t SET n = 7; SELECT n FROM t") == [[7]]
        assert first.rows("SELECT n FROM t") == [[0]]
        write("d0", "UPDATE t SET n = 9")
        wait_until(lambda: first.rows("SELECT n FROM t") == [[9]], "the change is seen")
        assert service.http.get("/v1/templates/sqlite/d0").json()["row_counts"] == {"t": 1}
        Shop(service, "sqlite", "torn").post("/v1/execute", 422, sql="SELECT 1")
        verdict = own(service, "sqlite", ENDLESS).compare("SELECT 1", "SELECT 1")
        assert (verdict["status"], verdict["error"]["kind"]) == ("setup_error", "timeout")
