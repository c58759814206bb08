import asyncio
import json

import pytest

from sqlsandbox_client import (
    AsyncClient,
    Client,
    RequestRefused,
    Sandbox,
    ServiceUnavailable,
)
from tests.support.endpoint import scripted
from tests.support.service import Service, free_port

TASK = {"db_id": "shop", "gold_sql": "SELECT 1"}


def test_both_clients_have_the_same_methods():
    assert {n for n in vars(Client) if n[0] != "_"} == {n for n in vars(AsyncClient) if n[0] != "_"}


def test_a_sandbox_ends_with_its_block(client, tmp_path):
    (tmp_path / "t.csv").write_text("n\n1\n2\n")

    async def count_after_a_delete():
        async with AsyncClient() as other:
            await other.upload_template("sqlite", "mine", tmp_path / "t.csv")
            async with other.sandbox(db_id="mine") as sandbox:
                await sandbox.execute("DELETE FROM t WHERE n = 1")
                return sandbox.id, (await sandbox.execute("SELECT n FROM t"))["rows"]

    sandbox_id, rows = asyncio.run(count_after_a_delete())
    assert rows == [[2]]
    with pytest.raises(RequestRefused, match="was deleted"):
        Sandbox(client, sandbox_id).execute("SELECT 1")
    client.delete_template("sqlite", "mine")


def test_runs_and_reviews(client, tmp_path):
    (tmp_path / "p.json").write_text('{"7": "SELECT 2"}')
    task_set = client.create_task_set([{**TASK, "id": 7, "question": "One?"}])["id"]
    wrong, right = (
        client.run(client.create_run(task_set, each)["id"], wait=True)
        for each in (tmp_path / "p.json", "gold")
    )
    assert client.diff_runs(wrong["id"], right["id"])["fixed_count"] == 1
    assert json.loads(client.export_run(wrong["id"]))["status"] == "failed"
    client.review(wrong["id"], id=7, accepted=True)
    exported = client.export_reviews(task_set)
    client.reopen_review(wrong["id"], 0)
    assert client.import_reviews(task_set_id=task_set, **exported) == {"imported": 1}


def test_a_batch_is_split_to_the_services_limit(home):
    with Service(home, max_batch_items=7, api_key="k") as service:
        items = ({**TASK, "id": n, "pred_sql": f"SELECT {n % 2}"} for n in range(30))
        verdicts = Client(service.url, "k").batch(items)
        assert [(v["id"], v["score"]) for v in verdicts] == [(n, n % 2) for n in range(30)]
        with pytest.raises(RequestRefused, match="api_key="):
            Client(service.url).templates()


@pytest.mark.parametrize(
    ("status", "in_a_sandbox", "tries"),
    [(429, True, 2), (503, False, 2), (503, True, 1), (500, False, 1)],
)
def test_a_call_is_sent_again_only_where_that_is_safe(status, in_a_sandbox, tries):
    seen = []
    with scripted(lambda body: (seen.append(body), (status, {"detail": "busy"}))[1]) as url:
        client = Client(url, retries=1)
        with pytest.raises(ServiceUnavailable, match="busy"):
            (Sandbox(client, "x") if in_a_sandbox else client).execute("DELETE FROM t")
    assert len(seen) == tries


def test_a_service_that_is_down_says_what_to_do():
    with pytest.raises(ServiceUnavailable, match="sqlsandbox serve"):
        Client(f"http://127.0.0.1:{free_port()}", retries=0).templates()
