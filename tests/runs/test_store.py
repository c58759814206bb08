from contextlib import closing

import pytest

import dialects
from sandbox.runs.errors import StoreUnavailable
from sandbox.runs.store import Store
from sandbox.runtimes.local import LocalHost
from sandbox.settings import Settings
from tests.support.service import SLOW, Service, wait_until


@pytest.fixture
def store_url(home, dialect):
    if dialect == "sqlite":
        yield f"sqlite:///{home}/store"
        return
    with closing(LocalHost(dialects.get(dialect), Settings(home=home))) as host:
        address = host.server(dialects.get(dialect).recipe).address
        yield f"postgresql://postgres:{address.password}@/postgres?host={address.socket.rpartition('/')[0]}"


@pytest.mark.dialects("sqlite", "postgresql")
def test_a_run_over_http_is_stored_cancelled_and_annotated(home, store_url):
    tasks = [
        {"id": n, "db_id": "shop", "question": "Which\0?", "gold_sql": "SELECT 'secret'"}
        for n in range(3)
    ]
    with Service(home, store_url=store_url) as service:
        task_set = service.post("/v1/task-sets", 201, tasks=tasks)["id"]
        listed = service.http.get(f"/v1/task-sets/{task_set}/tasks")
        assert (listed.json()["total"], "secret" in listed.text) == (3, False)
        answers = {"0": "SELECT 'secret'", "1": "SELECT 1", "2": SLOW}
        path = (
            "/v1/runs/"
            + service.post(
                "/v1/runs", 201, task_set_id=task_set, predictions=answers, timeout_s=200
            )["id"]
        )
        wait_until(lambda: service.http.get(path).json()["done"] == 2, "two are graded")
        service.post(f"{path}/resume", 409)
        assert service.post(f"{path}/cancel")["status"] == "cancelled"
        wait_until(lambda: not service.metric("busy_workers"), "the slow query has stopped")
        service.post(f"{path}/annotations", 201, id=1, source="model", author="m", approved=True)
        verdicts = service.http.get(f"{path}/verdicts").json()["verdicts"]
        assert [(v["status"], len(v["annotations"])) for v in verdicts] == [
            ("passed", 0),
            ("failed", 1),
        ]
        assert service.http.get(path).json()["summary"]["total"]["accuracy"]["percent"] == 50
        service.post(f"{path}/reviews", 201, id=1, accepted=True)
        assert service.http.get("/v1/reviews/platinum_reviewed.json").json() == [1]


@pytest.mark.dialects("sqlite", "postgresql")
@pytest.mark.slow
def test_runs_are_filtered_paged_compared_and_reviewed(home, store_url):
    tasks = [
        {"id": n, "db_id": "shop", "question": f"Is {n}% _ / odd?", "gold_sql": f"SELECT {n}"}
        for n in range(600)
    ]
    with Service(home, store_url=store_url) as service:
        task_set = service.post("/v1/task-sets", 201, tasks=tasks)["id"]

        def run(wrong):
            answers = {str(n): f"SELECT {n + (n in wrong)}" for n in range(600)}
            started = service.post("/v1/runs", 201, task_set_id=task_set, predictions=answers)
            path = f"/v1/runs/{started['id']}"
            wait_until(lambda: service.http.get(path).json()["status"] == "finished", "it ends")
            return started["id"], path

        def ids(**where):
            found = service.http.get(f"{path}/verdicts", params=where).json()["verdicts"]
            return [verdict["id"] for verdict in found]

        (earlier, _), (later, path) = run({1, 2}), run({2, 3, 599})
        assert [each["id"] for each in service.http.get("/v1/runs").json()["runs"]] == [
            later,
            earlier,
        ]
        assert ids(status="failed") == [2, 3, 599]
        assert ids(status="failed", offset=1, limit=1) == [3]
        assert ids(search="is 59% _ /") == [59]
        assert ids(search="is 5_") == ids(search="\0'") == []
        for approved in (False, True):
            said = {"source": "model", "author": "m", "approved": approved}
            service.post(f"{path}/annotations", 201, id=3, **said)
        assert ids(model_approved=True) == [3]
        [total] = service.http.get(path).json()["summary"]["annotations"]
        assert (total["count"], total["approved"]) == (1, 1)
        service.post(f"{path}/reviews", 201, id=2, accepted=True)
        assert ids(status="failed", reviewed=False) == [3, 599]
        diff = service.http.get(f"{path}/diff", params={"before": earlier}).json()
        flips = [[flip["id"] for flip in diff[kind]] for kind in ("fixed", "broken")]
        assert (diff["compared"], flips) == (600, [["1"], ["3", "599"]])
        assert len(service.http.get(f"{path}/export").text.splitlines()) == 600


@pytest.mark.dialects("sqlite", "postgresql")
def test_a_store_of_a_later_release_is_left_alone(home, store_url):
    settings = Settings(home=home, store_url=store_url)
    with Store(settings) as store:
        store.database.execute("UPDATE sqlsandbox_version SET version_num = '9999'")
    with pytest.raises(StoreUnavailable, match="a newer sqlsandbox wrote it"):
        Store(settings)


@pytest.mark.dialects("postgresql")
def test_a_lost_connection_is_replaced(home, store_url):
    settings = Settings(home=home, store_url=store_url)
    with Store(settings) as store, Store(settings) as other:
        other.database.rows(
            "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity"
            " WHERE pid <> pg_backend_pid() AND backend_type = 'client backend'"
        )
        assert store.runs.count() == 0
        other.database.execute("ALTER ROLE postgres NOLOGIN")
        store.close()
        with pytest.raises(StoreUnavailable, match="not permitted to log in"):
            store.runs.count()
