import json
import string

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from sandbox.files.record import fold
from sandbox.grading.misspelling import misspelling, spellings
from sandbox.grading.task import Task
from tests.support.service import wait_until

TASK = {"db_id": "shop", "gold_sql": "SELECT 1", "pred_sql": "SELECT 1"}
NAMES = {name for field in Task.model_fields for name in spellings(Task, field)}
DECISIVE = sorted(
    field
    for field in Task.model_fields.keys() - {"clean_up_sql", "external_data", "question"}
    if len(fold(field)) >= 5  # A shorter name is one slip away from ordinary words.
)
LONE = "\ud83d"


def send(service, path, body):
    return service.http.post(path, content=json.dumps(body))


@given(st.sampled_from(DECISIVE), st.data(), st.sampled_from(string.ascii_lowercase))
def test_any_slip_in_an_absent_field_is_caught(field, data, letter):
    at = data.draw(st.integers(0, len(field) - 2))
    head, (a, b), tail = field[:at], field[at : at + 2], field[at + 2 :]
    middles = [b, a + letter + b, b + a] + [letter + b] * (a != "_")
    typed = head + data.draw(st.sampled_from(middles)) + tail
    assume(typed not in NAMES)
    assert "did you mean" in misspelling(Task, [typed])
    assume(fold(typed) != fold(field))
    assert f"mean {field}?" not in (misspelling(Task, [typed, field]) or "")


def test_benchmarks_other_fields_are_no_slips():
    others = "question query evidence difficulty version gold_tables sub_sqls oracle_sql res"
    assert misspelling(Task, [*others.split(), "cleanup_sql", "ids", "sql_prompt"]) is None


@pytest.mark.parametrize(
    ("path", "slip", "meant"),
    [
        ("/v1/compare", "preproces_sql", "preprocess_sql"),
        ("/v1/compare", "profle", "profile"),
        ("/v1/compare", "testCases", "test_cases"),
        ("/v1/test-cases", "test_case", "test_cases"),
        ("/v1/execute", "timeout", "timeout_s"),
        ("/v1/validate", "dailect", "dialect"),
        ("/v1/sandboxes", "preprocess_sqls", "preprocess_sql"),
        ("/v1/runs", "prediction", "predictions"),
    ],
)
def test_a_misspelt_field_is_a_422_that_names_the_right_one(service, path, slip, meant):
    answer = send(service, path, {**TASK, slip: "x"})
    assert (answer.status_code, answer.json()["detail"].split()[-1]) == (422, f"{meant}?")


@pytest.mark.parametrize("depth", [600, 100_000])
@pytest.mark.parametrize("path", ["/v1/compare", "/v1/batch", "/v1/task-sets"])
def test_deep_json_is_a_422(service, path, depth):
    body = json.dumps(TASK)[:-1] + ', "external_data": ' + "[" * depth + "]" * depth + "}"
    answer = service.http.post(path, content=body)
    assert (answer.status_code, "nested more than" in answer.text) == (422, True)


@pytest.mark.parametrize("path", ["/v1/compare", "/v1/test-cases", "/v1/execute", "/v1/validate"])
def test_a_lone_surrogate_in_any_field_gets_an_ordinary_answer(service, path):
    texts = dict.fromkeys((*Task.model_fields, "sql", LONE), f"SELECT '{LONE}'")
    objects = {name: {LONE: LONE} for name in ("options", "conditions")}
    for name, value in (*texts.items(), *objects.items()):
        answer = send(service, path, {**TASK, "sql": "SELECT 1", name: value})
        assert answer.status_code in (200, 404, 422), (name, answer.text)
        assert answer.json().get("status") != "sandbox_error", (name, answer.text)


def test_a_lone_surrogate_goes_through_a_run(service):
    labels = dict.fromkeys(("id", "question", "evidence", "difficulty", LONE), LONE)
    tasks = [{**TASK, **labels, "pred_sql": f"SELECT '{LONE}'"}]
    task_set = send(service, "/v1/task-sets", {"tasks": tasks}).json()["id"]
    run = send(service, "/v1/runs", {"task_set_id": task_set}).json()["id"]
    wait_until(lambda: service.http.get(f"/v1/runs/{run}").json()["done"], "it is graded")
    exports = (f"/export?format={format}" for format in ("jsonl", "csv", "html", "critic"))
    for rest in ("/verdicts", f"/diff?before={run}", *exports):
        assert service.http.get(f"/v1/runs/{run}{rest}").status_code == 200
    for page in (f"/runs/{run}", f"/runs/{run}/tasks/0", f"/v1/task-sets/{task_set}/tasks"):
        assert service.http.get(page).status_code == 200
    for path, body in (
        (
            f"/v1/runs/{run}/annotations",
            {"id": LONE, "source": "model", "author": "m", "reasoning": LONE},
        ),
        (f"/v1/runs/{run}/reviews", {"id": LONE, "accepted": False, "reason": LONE}),
        (f"/v1/task-sets/{task_set}/predictions", {"predictions": {LONE: LONE}}),
    ):
        assert send(service, path, body).status_code < 500
