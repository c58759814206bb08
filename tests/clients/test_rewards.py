import json
from datetime import datetime
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandbox.grading.task import Task
from sqlsandbox_client import ServiceUnavailable, Weights
from sqlsandbox_client.rewards import trl, verl
from sqlsandbox_client.rewards.tasks import TASK_FIELDS
from sqlsandbox_client.rewards.weights import parts_of
from tests.support.endpoint import scripted
from tests.support.service import Service

TASK = {"db_id": "shop", "gold_sql": "SELECT 1"}
WEIGHTS = {"well_formed": 1, "runs": 2, "overlap": 4, "right": 8}


def verdict(status, **more):
    return {
        "status": status,
        "score": float(status == "passed"),
        "error": None,
        "metrics": {},
        **more,
    }


def test_every_field_of_a_task_is_passed_on():
    names = set()
    for name, field in Task.model_fields.items():
        if name not in ("id", "pred_sql"):
            names |= {name, *getattr(field.validation_alias, "choices", ())}
    assert names - TASK_FIELDS == set()


def test_a_tables_row_becomes_a_clean_task(monkeypatch):
    sent = []
    answer = 200, {"verdicts": [verdict("passed")]}
    columns = {
        "db_sql": "CREATE TABLE t (n INT)",
        "db_id": float("nan"),
        "gold_result": '[["a", null, 1]]',
        "checks": [{"sql": "SELECT 1", "rows": [[None]], "error": None}],
        "options": {"names": True, "order": None},
        "now": datetime(2024, 3, 2, 12, 30),
        "image": object(),
    }
    with scripted(lambda body: (sent.extend(body["items"]), answer)[1]) as url:
        monkeypatch.setenv("SQLSANDBOX_URL", url)
        reward = partial(trl.execution_reward, refute=True, defaults={"other_golds": ["a", "b"]})
        assert reward(["?"] * 2, ["SELECT 1"] * 2, **{k: [v] * 2 for k, v in columns.items()}) == [
            1,
            1,
        ]
    assert sent == [
        {
            "db_sql": "CREATE TABLE t (n INT)",
            "gold_result": [["a", None, 1]],
            "other_golds": ["a", "b"],
            "checks": [{"sql": "SELECT 1", "rows": [[None]]}],
            "options": {"names": True},
            "now": "2024-03-02T12:30:00",
            "refute": True,
            "image": None,
            "pred_sql": "SELECT 1",
        }
    ]


def test_one_keyword_applies_to_every_row(client):
    reward = partial(trl.execution_reward, db_id="shop", preprocess_sql="DELETE FROM sale")
    replies = [f"SELECT {n % 300}" for n in range(600)]
    scores = reward(replies, replies, gold_sql=["SELECT COUNT(*) FROM sale"] * 600)
    assert scores == [n % 300 == 0 for n in range(600)]


def test_a_misspelt_field_is_not_dropped_in_silence(client):
    replies = ["SELECT 1"]
    for slip in ({"preproces_sql": ["DELETE FROM sale"]}, {"dialct": "duckdb"}):
        with pytest.warns(UserWarning, match="did you mean"):
            assert trl.execution_reward(replies, replies, **TASK, **slip) == [None]
        with pytest.warns(UserWarning, match="did you mean"):
            assert verl.compute_score("x", "SELECT 1", TASK, slip)["graded"] == 0
    with pytest.raises(TypeError, match="did you mean weights"):
        trl.execution_reward(replies, replies, **TASK, weight=WEIGHTS)
    with pytest.raises(TypeError, match="did you mean weights"):
        verl.compute_score("x", "SELECT 1", TASK, reward_weights=WEIGHTS)
    with pytest.raises(TypeError, match="max_turn is neither"):
        trl.SqlEnvironment(max_turn=2)


def test_a_rows_field_wins_over_a_keyword_by_any_of_its_names(client):
    replies = ["SELECT 1"] * 2
    columns = {
        "selected_database": ["shop", None],
        "db_sql": [None, "CREATE TABLE t (n INT)"],
        "sol_sql": replies,
        "instance_id": [1, 2],
    }
    assert trl.execution_reward(replies, replies, db_id="no", gold_sql="BAD", **columns) == [1, 1]


def test_a_reply_cannot_escape_its_zero(client):
    replies = ["", "```sql\nSELECT '\0'\n```", "SELECT '\ud800'", "```sql\n-- none\n```"]
    empty = {"db_id": "shop", "gold_sql": "SELECT 1 WHERE 0", "profile": "bird"}
    assert trl.execution_reward(replies, replies, **empty) == [0] * 4


def test_shaped_rewards(client):
    replies = ["No idea.", "SELECT nothing FROM item", "SELECT 9", "SELECT id FROM item"]
    task = {"db_id": "shop", "gold_sql": "SELECT id FROM item"}
    assert trl.execution_reward(replies, replies, weights=WEIGHTS, **task) == [0, 1, 3, 15]
    half = ["SELECT id FROM item WHERE id = 1 UNION ALL VALUES (2), (8), (9)"]
    assert trl.execution_reward(half, half, weights=WEIGHTS, **task) == [1 + 2 + 4 / 2]
    scores = verl.compute_score("x", "SELECT 9", task, weights=WEIGHTS)
    assert scores == {
        "score": 3,
        "graded": 1,
        "well_formed": 1,
        "runs": 1,
        "overlap": 0,
        "right": 0,
    }
    faulty = verl.compute_score("x", "SELECT 9", "SELEC", db_id="shop", weights=WEIGHTS)
    assert faulty == dict.fromkeys(scores, 0)


def test_a_refuted_answer_earns_what_a_wrong_one_does(client):
    replies = ["SELECT 4", "SELECT 5", "SELECT COUNT(id) FROM item"]
    task = {"db_id": "shop", "gold_sql": "SELECT COUNT(*) FROM item"}
    rewards = trl.execution_reward(replies, replies, weights=WEIGHTS, refute=True, **task)
    assert rewards == [3, 3, 15]
    scores = [verl.compute_score("x", "SELECT 4", task, refute=on)["score"] for on in (False, True)]
    assert scores == [1, 0]


def test_an_answer_gains_nothing_by_blocking_its_search(client):
    replies = ["SELECT 4 WHERE random() IS NOT NULL", "SELECT COUNT(id) FROM item"]
    gold = "SELECT COUNT(*) FROM item"
    for tail, expected in (("", [3, 15]), (" WHERE date('now') > '2001'", [15, 15])):
        task = {"db_id": "shop", "gold_sql": gold + tail, "refute": True}
        assert trl.execution_reward(replies, replies, weights=WEIGHTS, **task) == expected


@given(st.builds(Weights, *[st.floats(0, 9)] * 3, st.floats(0.001, 9)), st.floats(0, 1))
def test_partial_credit_is_below_a_right_answers(weights, overlap):
    right, wrong, refuted = (
        weights.reward(parts_of("SELECT 1", each))
        for each in (
            verdict("passed"),
            verdict("failed", metrics={"row_f1": overlap}),
            verdict("passed", metrics={"row_f1": 1}, refutation={"status": "refuted"}),
        )
    )
    assert refuted <= wrong < right


@pytest.mark.parametrize("weights", [{"right": 0}, {"runs": -1}, {"run": 1}, {"runs": "1"}, 3])
def test_wrong_weights_are_refused(weights):
    with pytest.raises(ValueError, match="weights: "):
        verl.compute_score("x", "SELECT 1", TASK, weights=weights)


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
