from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import dialects
from sandbox.runs.store import Store, schema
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
    with (
        Store(Settings(home=home, store_url=store_url)) as store,
        store.engine.connect() as connection,
    ):
        context = MigrationContext.configure(
            connection, opts={"version_table": schema.VERSION_TABLE}
        )
        assert compare_metadata(context, schema.metadata) == []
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
