import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sqlsandbox_client import (
    AsyncClient,
    Client,
    RequestRefused,
    Sandbox,
    ServiceUnavailable,
    extract_sql,
)
from sqlsandbox_client.rewards import trl, verl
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


FORMS = [
    "{}",
    "```sql\n{}\n```",
    "Here it is:\r\n```\r\n{}\r\n```\r\nI hope it helps.",
    "```SQL {}```",
    "<think>It's hard.\n```sql\nSELECT 0\n```\n</think>\n<answer>{}</answer>",
    "Maybe SELECT 0?</think>\n{}",
    "A draft:\n```sql\nSELECT 0\n```\nBetter:\n```postgresql\n{}\n```\n```text\n1 row\n```",
    "<answer>\n```sql\n{}\n```\n</answer>",
    "```sql\n{}",
]
QUERIES = [
    "SELECT 1",
    "select `a b`\n  from t -- why\nwhere x < 2;",
    "-- first\nUPDATE t SET a = 'it''s';\n\nDELETE FROM u;",
]


@given(st.sampled_from(FORMS), st.sampled_from(QUERIES))
def test_sql_comes_out_of_a_reply_unaltered(form, sql):
    assert extract_sql(form.format(sql)) == sql


@pytest.mark.parametrize(
    ("reply", "sql"),
    [
        ("With pleasure! I cannot.", ""),
        ("<think>SELECT 1", ""),
        ("SELECT '</think>', '```'", "SELECT '</think>', '```'"),
        ("```sql\nSELECT '<answer>x</answer>'\n```", "SELECT '<answer>x</answer>'"),
        ("The query is:\nSELECT 1;\nThis gives one.", "SELECT 1;"),
    ],
)
def test_awkward_replies(reply, sql):
    assert extract_sql(reply) == sql


def test_a_tasks_fault_is_never_a_plain_zero(client):
    replies = ["```sql\nSELECT 1\n```", "no idea", "SELECT " + "1" * 2**21, "SELECT 1"]
    golds = ["SELECT 1"] * 3 + ["SELECT nowhere"]
    scores = verl.compute_score_batch(
        ["x"] * 4, replies, golds, [{"db_id": "shop", "options": None}] * 4
    )
    assert [(each["score"], each["graded"]) for each in scores] == [(1, 1), (0, 1), (0, 1), (0, 0)]
    assert verl.compute_score("x", "SELECT 1", json.dumps(TASK)) == {"score": 1, "graded": 1}
    chats = [[{"role": "assistant", "content": reply}] for reply in replies]
    columns = {
        "db_id": ["shop"] * 4,
        "SQL": golds,
        "test_cases": [None, [], [], []],
        "trainer_state": object(),
    }
    assert trl.execution_reward([""] * 4, chats, **columns) == [1, 0, 0, None]


def test_the_services_fault_raises(home, monkeypatch):
    with Service(home, mysql_bin=home) as service:
        monkeypatch.setenv("SQLSANDBOX_URL", service.url)
        with pytest.raises(ServiceUnavailable, match="MySQL"):
            verl.compute_score("x", "SELECT 1", {**TASK, "dialect": "mysql"})


def test_a_real_inspect_evaluation(client, tmp_path):
    import inspect_ai
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ModelOutput, ModelUsage, get_model

    from sqlsandbox_client.rewards.inspect import sql_execution

    reply = ModelOutput.from_content("mockllm/model", "```sql\nSELECT 1\n```")
    reply.usage = ModelUsage()  # or it would fetch a tokenizer to count with
    samples = [
        Sample("?", target=gold, metadata={"db_id": "shop"})
        for gold in ("SELECT 1", "SELECT 2", "SELEC")
    ]
    task = inspect_ai.Task(dataset=samples, scorer=sql_execution())
    model = get_model("mockllm/model", custom_outputs=[reply] * 3)
    [log] = inspect_ai.eval(task, model=model, log_dir=str(tmp_path), display="none")
    assert log.results.scores[0].metrics["accuracy"].value == 0.5
