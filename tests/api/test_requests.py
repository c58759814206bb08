import httpx
import pytest

from sandbox.cli.demo import DATABASES
from tests.support.service import Service, Shop, run_command, scratch_home

TASK = {"db_id": "shop", "gold_sql": "SELECT 1", "pred_sql": "SELECT 1"}


@pytest.fixture(scope="module")
def guarded():
    limits = {
        "max_sql_bytes": 200,
        "max_body_bytes": 2000,
        "max_batch_items": 2,
        "max_result_rows": 50,
    }
    with (
        scratch_home() as home,
        Service(home, api_key="s3cret", mysql_bin=home, **limits) as service,
    ):
        yield service


@pytest.mark.parametrize(
    ("body", "status", "named"),
    [
        ({"pred_sql": 7}, 422, "pred_sql"),
        ({"timeout_s": 0}, 422, "timeout_s"),
        ({"profile": "critic"}, 422, "motherduck"),
        ({"profile": ["bird"]}, 422, "profile"),
        ({"options": {"ordered": True}}, 422, "abs_tol"),
        ({"id": []}, 422, "id"),
        ({"privileged": True}, 422, "throwaway"),
        ({"db_id": "shoq"}, 404, "shop"),
        ({"pred_sql": "é" * 101}, 413, "pred_sql"),
        ({"question": "x" * 2000}, 413, "2,000"),
        ({"dialect": "mysql"}, 503, "SQLSANDBOX_MYSQL_BIN"),
    ],
)
def test_a_bad_request_is_a_problem_that_names_its_cause(guarded, body, status, named):
    response = guarded.http.post("/v1/compare", json={**TASK, **body})
    assert (response.status_code, response.headers["content-type"]) == (
        status,
        "application/problem+json",
    )
    assert named in response.json()["detail"]


@pytest.mark.parametrize("content", [b"", b"{", b"[]", b"\xff", b'{"timeout_s": NaN}', b"[" * 1500])
def test_a_body_that_is_no_json_object(guarded, content):
    assert guarded.http.post("/v1/execute", content=content).status_code == 422


def test_a_missing_gold_never_scores(guarded):
    assert (
        "gold_sql" in guarded.post("/v1/compare", 422, db_id="shop", pred_sql="SELECT 1")["detail"]
    )


def test_a_result_past_the_limit_is_an_error_and_never_a_cut(guarded):
    verdict = Shop(guarded, "sqlite").compare("SELECT 1", "SELECT 1 FROM digit a, digit b")
    assert (verdict["status"], verdict["error"]["kind"]) == ("pred_error", "limit")


def test_a_batch_reports_each_item_and_has_a_limit(guarded):
    verdicts = guarded.post("/v1/batch", items=[{"id": 5}, {**TASK, "dialect": "mysql"}])[
        "verdicts"
    ]
    assert [(v["id"], v["status"], v["score"]) for v in verdicts] == [
        (5, "invalid_task", None),
        (None, "sandbox_error", None),
    ]
    guarded.post("/v1/batch", 413, items=[TASK] * 3)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Authorization": "Bearer wrong"}, 401),
        ({"Authorization": "", "Cookie": "sqlsandbox=s3cret"}, 401),
        ({"Host": "rebound.invalid"}, 403),
        ({"Origin": "http://elsewhere.invalid"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_access(guarded, headers, status):
    assert guarded.http.post("/v1/compare", json=TASK, headers=headers).status_code == status


def test_only_the_probes_need_no_key(guarded):
    with httpx.Client(base_url=guarded.url, trust_env=False) as stranger:
        paths = ["/healthz", "/readyz", "/metrics", "/", "/docs", "/v1/runs"]
        assert [stranger.get(path).status_code for path in paths] == [200, 200, 401, 401, 401, 401]


def test_the_service_leaves_loopback_only_with_a_key(home):
    refused = run_command(home, "serve", "--host", "0.0.0.0")
    assert refused.returncode == 2
    assert "SQLSANDBOX_API_KEY" in refused.stderr


def test_text_that_is_not_utf8_survives_json(lite):
    assert lite.rows("SELECT CAST(x'41ff' AS TEXT), x'00', 1e999") == [["A\udcff", "AA==", "Inf"]]


def test_an_index_counts_for_the_plan_after_it(lite):
    sql = "CREATE INDEX by_d ON digit (d); SELECT d FROM digit WHERE d = 1"
    [plan] = lite.post("/v1/plan", sql=sql)["plans"]
    assert "by_d" in str(plan["root"])


def test_every_example_in_the_description_works(home):
    with Service(home, data=DATABASES) as service:
        ids = {"sandboxes": "", "task-sets": "", "runs": ""}
        for path, methods in service.http.get("/openapi.json").json()["paths"].items():
            if content := methods.get("post", {}).get("requestBody", {}).get("content"):
                example, kind = content["application/json"]["example"], path.split("/")[2]
                if "task_set_id" in example:
                    example["task_set_id"] = ids["task-sets"]
                response = service.http.post(path.replace("{id}", ids.get(kind, "")), json=example)
                assert response.is_success, (path, response.text)
                assert not response.json().get("error"), path
                if path == f"/v1/{kind}" and kind in ids:
                    ids[kind] = response.json()["id"]
        assert all(ids.values())
