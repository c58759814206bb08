import pytest

from tests.support.service import outcome, source_of

COUNT = "SELECT COUNT(*) FROM digit"


def statuses(shop, pred, *checks, **body):
    verdict = shop.post("/v1/test-cases", pred_sql=pred, checks=checks, **body)
    return [test["status"] for test in verdict["tests"]]


def test_each_check_starts_from_what_the_answer_left(shop):
    emptied = {"sql": f"DELETE FROM digit; {COUNT}", "rows": [[0]]}
    refused = {"sql": "DELETE FROM digit; SELECT * FROM nowhere", "error": "undefined_object"}
    five = {"sql": COUNT, "rows": [[5]]}
    found = statuses(shop, "DELETE FROM digit WHERE d > 4", five, emptied, refused, five)
    assert found == ["passed"] * 4


@pytest.mark.dialects("postgresql")
def test_a_check_moves_no_sequence_for_the_next_and_meets_deferred_constraints(shop):
    answer = "CREATE SEQUENCE s; ALTER TABLE digit ADD UNIQUE (d) DEFERRABLE INITIALLY DEFERRED"
    first = {"sql": "SELECT nextval('s')", "rows": [[1]]}
    twice = {"sql": "INSERT INTO digit VALUES (1)", "error": "constraint"}
    assert statuses(shop, answer, first, first, twice) == ["passed"] * 3


def test_only_the_last_statement_may_give_the_error_and_only_of_that_kind(lite):
    again = "INSERT INTO item (id) VALUES (1)"
    checks = [again, f"{again}; {again}", "INSERT INTO nowhere VALUES (1)", COUNT]
    found = statuses(lite, "SELECT 1", *({"sql": sql, "error": "constraint"} for sql in checks))
    assert found == ["passed", "failed", "failed", "failed"]


def test_order_counts_only_with_an_order_by(lite):
    query, rows = "SELECT d FROM digit WHERE d < 2", [[1], [0]]
    checks = [query, f"{query} ORDER BY d", f"{query} ORDER BY d DESC", f"{query} LIMIT 1"]
    found = statuses(lite, "SELECT 1", *({"sql": sql, "rows": rows} for sql in checks))
    assert found == ["passed", "failed", "passed", "failed"]


@pytest.mark.dialects("postgresql")
@pytest.mark.parametrize(
    ("value", "right", "wrong"),
    [
        ("20.10", 20.1, 20.11),
        ("20.10", "20.1", "twenty"),
        ("'007'::text", "007", 7),
        ("DATE '2024-03-01'", "2024-03-01", "2024-03-02"),
        ("TIMESTAMPTZ '2024-03-01 12:00Z'", "2024-03-01 12:00:00", "2024-03-01"),
        ("""'{"b": 1, "a": 2}'::jsonb""", {"a": 2, "b": 1}, {"a": 2}),
        ("ARRAY[1, 2]", [1, 2], [2, 1]),
        ("INTERVAL '1 day'", "P1D", "P2D"),
        ("NULL", None, ""),
    ],
)
def test_values_are_read_by_their_columns_type(shop, value, right, wrong):
    checks = ({"sql": f"SELECT {value}", "rows": [[cell]]} for cell in (right, wrong))
    assert statuses(shop, "SELECT 1", *checks) == ["passed", "failed"]


@pytest.mark.parametrize("profile", ["strict", "critic", "livesqlbench"])
def test_checks_count_beside_tests_that_write(lite, profile):
    test = source_of("execute_queries(['DELETE FROM digit'], db_name, conn)")
    task = {"test_cases": [test], "checks": [{"sql": COUNT, "rows": [[9]]}], "profile": profile}
    right, wrong = lite.batch(
        {**task, "pred_sql": f"DELETE FROM digit WHERE d < {bound}"} for bound in (1, 2)
    )
    assert right["status"] == "passed"
    assert outcome(wrong) == ("failed", "test_failed")
    assert "check_1: it gave [[8]], and should give [[9]]" in wrong["message"]


def test_checks_judge_a_sandbox_and_leave_it_alone(lite):
    path = f"/v1/sandboxes/{lite.post('/v1/sandboxes', 201)['id']}"
    checks = [{"sql": f"DELETE FROM digit WHERE d = 1; {COUNT}", "rows": [[8]]}] * 2
    assert lite.post(f"{path}/grade", checks=checks)["status"] == "failed"
    lite.post(f"{path}/execute", sql="DELETE FROM digit WHERE d = 0")
    assert lite.post(f"{path}/grade", checks=checks)["status"] == "passed"
    assert lite.post(f"{path}/execute", sql=COUNT)["rows"] == [[9]]
    lite.service.http.delete(path)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"checks": [{"sql": COUNT}]}, "give rows or error"),
        ({"checks": [{"sql": COUNT, "row": []}]}, "use sql, rows, error"),
        ({"checks": [{"sql": COUNT, "error": "unique"}]}, "'constraint'"),
        ({"checks": [{"sql": "-- soon", "rows": []}]}, "no SQL"),
        ({"checks": [{"sql": COUNT, "rows": [[1], [1, 2]]}]}, "equally long"),
        ({"check": []}, "did you mean checks"),
        ({"wrong_answer": []}, "did you mean wrong_answers"),
    ],
)
def test_a_bad_check_is_refused(lite, fields, cause):
    assert cause in str(lite.post("/v1/test-cases", 422, pred_sql="SELECT 1", **fields))


@pytest.mark.dialects("sqlite", "postgresql")
def test_a_temporary_table_cannot_stand_in_for_the_stored_one(shop):
    five = {"sql": COUNT, "rows": [[5]]}
    kept = "CREATE TEMP TABLE {} AS SELECT d FROM digit WHERE d > 4"
    assert statuses(shop, kept.format("digit"), five) == ["failed"]
    helped = kept.format("x") + "; DELETE FROM digit WHERE d IN (SELECT d FROM x)"
    assert statuses(shop, helped, five) == ["passed"]
    assert statuses(shop, kept.format("x"), {**five, "sql": "SELECT COUNT(*) FROM x"}) == ["passed"]


@pytest.mark.dialects("duckdb")
def test_a_macro_cannot_answer_for_a_check(shop):
    five = {"sql": COUNT, "rows": [[5]]}
    assert statuses(shop, "CREATE MACRO count_star() AS max(5)", five) == ["failed"]
