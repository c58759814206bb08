import json

import pytest

from tests.support.service import SLOW, outcome

PASSED = ("passed", None)


@pytest.mark.parametrize(
    "gold",
    [
        "SELECT name, kind FROM item ORDER BY 2",
        "SELECT name, kind AS k FROM item ORDER BY k ASC",
        "SELECT name, kind FROM item i ORDER BY LOWER(i.kind) -- hidden",
        "WITH x AS (SELECT * FROM item ORDER BY id) SELECT name, kind FROM x ORDER BY kind;",
        "SELECT name, kind FROM item UNION SELECT name, kind FROM item ORDER BY kind",
    ],
)
def test_only_tied_rows_may_swap(shop, gold):
    for keys, expected in (
        ("kind, id", PASSED),
        ("kind, id DESC", PASSED),
        ("id", ("failed", "row_order")),
    ):
        verdict = shop.compare(gold, f"SELECT name, kind FROM item ORDER BY {keys}")
        assert (outcome(verdict), verdict["warnings"]) == (expected, [])


@pytest.mark.dialects("mysql")
def test_the_engines_collation_decides_what_ties(shop):
    both = "SELECT n FROM (SELECT 'a' AS n, 1 AS k UNION ALL SELECT 'A', 2) t ORDER BY n"
    assert {shop.compare(both, f"{both}, k {way}")["status"] for way in ("ASC", "DESC")} == {
        "passed"
    }


@pytest.mark.dialects("postgresql")
def test_an_order_that_cannot_be_found_out_is_demanded_exactly(shop):
    gold = ["PREPARE q AS SELECT name FROM item ORDER BY id", "EXECUTE q"]
    assert outcome(shop.compare(gold, "SELECT name FROM item ORDER BY id")) == PASSED
    verdict = shop.compare(gold, "SELECT name FROM item ORDER BY id DESC")
    assert (verdict["reason"], verdict["warnings"]) == ("row_order", ["ties_unknown"])


@pytest.mark.parametrize(
    ("gold", "right", "wrong"),
    [
        ("DELETE FROM sale WHERE id = 3", "DELETE FROM sale WHERE price < 1", "DELETE FROM sale"),
        ("DROP TABLE digit", "DROP TABLE IF EXISTS digit", "DELETE FROM digit"),
        (
            "ALTER TABLE digit ADD e INT",
            "ALTER TABLE digit ADD e INTEGER",
            "ALTER TABLE digit ADD e TEXT",
        ),
        (
            "DELETE FROM digit",
            "DELETE FROM digit; CREATE TABLE t (n INT)",
            "DELETE FROM digit; DELETE FROM sale",
        ),
        ("DELETE FROM digit", "BEGIN; DELETE FROM digit; COMMIT", "BEGIN; DELETE FROM digit"),
        (
            "DELETE FROM digit",
            "DELETE FROM digit WHERE d < 10",
            "CREATE TEMPORARY TABLE digit (d INTEGER)",
        ),
    ],
)
def test_writes_are_judged_by_the_tables_they_leave(shop, gold, right, wrong):
    assert outcome(shop.compare(gold, right)) == PASSED
    assert outcome(shop.compare(gold, wrong)) == ("failed", "state")


def test_a_failing_write_shows_its_rows(shop):
    diff = shop.compare("UPDATE digit SET d = 70 WHERE d = 7", "DELETE FROM digit WHERE d = 7")[
        "diff"
    ]
    assert (diff["table"], diff["missing"], diff["extra"]) == ("digit", [[70]], [])


@pytest.mark.dialects("postgresql")
def test_a_column_that_the_clock_fills_does_not_fail_a_right_write(shop):
    log = {"preprocess_sql": "CREATE TABLE log (n int, at timestamp DEFAULT clock_timestamp())"}
    right = shop.compare("INSERT INTO log (n) VALUES (1)", "INSERT INTO log (n) SELECT 1", **log)
    assert (outcome(right), right["warnings"]) == (PASSED, ["unstable_columns"])
    wrong = shop.compare("INSERT INTO log (n) VALUES (1)", "INSERT INTO log (n) SELECT 2", **log)
    assert outcome(wrong) == ("failed", "state")


@pytest.mark.parametrize("pred", ["SELECT 1", "SELEC", "", "DROP TABLE digit"])
def test_a_null_score_depends_on_the_task_alone(shop, pred):
    for gold in (
        "SELECT * FROM nowhere",
        "UPDATE digit SET d = d",
        "DROP VIEW IF EXISTS nothing_like_it",
    ):
        assert shop.compare(gold, pred)["status"] == "gold_error"
    for profile in ("strict", "bird", "beaver", "motherduck"):
        assert shop.compare("SELECT d FROM digit", pred, profile=profile)["score"] == 0


@pytest.mark.dialects("sqlite", "mysql")
def test_bird_refuses_two_statements_where_strict_runs_them(shop):
    verdict = shop.compare("SELECT 2", "SELECT 1; SELECT 2", profile="bird")
    assert (verdict["status"], verdict["strict"]["status"]) == ("pred_error", "passed")


@pytest.mark.dialects("postgresql")
def test_bird_reads_one_clock_for_both_sides_as_its_evaluator_does(shop):
    assert shop.compare("SELECT now()", "SELECT CURRENT_TIMESTAMP", profile="bird")["score"] == 1


@pytest.mark.dialects("duckdb")
def test_the_gold_may_run_on_another_engine(shop):
    gold = "SELECT IIF(stock > 5, 'yes', 'no') FROM item WHERE id = 3 AND name GLOB 'f*'"
    pred = "FROM item SELECT stock > 5 WHERE id = 3"
    assert shop.compare(gold, pred, profile="motherduck", gold_dialect="sqlite")["score"] == 1


def test_a_curated_correction_also_passes(lite):
    verdicts = [
        lite.compare("SELECT 1", f"SELECT {n}", platinum_sql=["SELECT 2"]) for n in (1, 2, 3)
    ]
    assert [verdict["match_source"] for verdict in verdicts] == ["gold", "platinum", None]


def test_r_ves_is_zero_unless_the_answer_is_right(lite):
    asked = {"profile": "bird", "r_ves": True}
    assert lite.compare("SELECT 1", "SELECT 2", **asked)["metrics"]["r_ves"] == 0
    assert lite.compare("SELECT 1", "SELECT 1", **asked)["metrics"]["r_ves"] >= 0.25


def test_a_timeout_is_not_remembered_and_leaves_the_copy_usable(shop):
    assert shop.compare("SELECT 1", SLOW, timeout_s=0.2)["status"] == "pred_timeout"
    assert shop.compare("SELECT 1", "SELECT 1")["status"] == "passed"


@pytest.mark.parametrize("text", ["SELECT 1\0; DROP TABLE digit", "SELECT '\ud800'"])
def test_text_that_a_driver_would_cut_is_an_error(shop, text):
    body = json.dumps({**shop.fields, "gold_sql": "SELECT 1", "pred_sql": text})
    assert shop.service.http.post("/v1/compare", content=body).json()["status"] == "pred_error"


@pytest.mark.dialects("mysql")
def test_each_server_knows_the_time_zones(shop):
    """Readers and writers are on different servers."""
    gold = "SELECT HOUR(CONVERT_TZ('2024-07-01 12:00', 'UTC', 'Europe/Paris'))"
    assert shop.rows(gold) == shop.rows(f"DELETE FROM sale; {gold}") == [[14]]


@pytest.mark.dialects("mysql")
def test_a_float_that_is_printed_in_six_digits_matches_its_value(shop):
    table = (
        "CREATE TABLE t (f FLOAT, scaled FLOAT(9, 2));"
        " INSERT INTO t VALUES (1234.5649, 12345.7), (-1000004, 1), (0.1, 2), (1.000005, 3)"
    )
    view = "CREATE VIEW v AS SELECT {} AS n FROM t"
    cases = [
        ("SELECT f FROM t", "SELECT CAST(f AS DOUBLE) FROM t", "passed"),
        ("SELECT f * 1 FROM t ORDER BY 1", "SELECT f FROM t ORDER BY 1", "passed"),
        (view.format("f"), view.format("f * 1"), "passed"),
        ("SELECT f FROM t", "SELECT f * 1.000004 FROM t", "failed"),
        ("SELECT CAST(9.99999 AS FLOAT)", "SELECT CAST(9.99997 AS FLOAT)", "failed"),
        ("SELECT MAX(scaled) FROM t", "SELECT 12345.67", "failed"),
    ]
    own = {"db_id": "", "db_sql": table}
    assert [(*case[:2], shop.compare(*case[:2], **own)["status"]) for case in cases] == cases


@pytest.mark.dialects("mysql")
def test_a_stored_float_is_compared_in_all_its_digits(shop):
    table = "CREATE TABLE t (f FLOAT); INSERT INTO t VALUES (1234567), (0.1), (0), (NULL)"
    gold, own = "UPDATE t SET f = f + 1 WHERE f > 1", {"db_id": "", "db_sql": table}
    answers = {
        "UPDATE t SET f = 1234568 WHERE f > 1": "passed",
        "UPDATE t SET f = f + 4 WHERE f > 1": "failed",
    }
    assert {pred: shop.compare(gold, pred, **own)["status"] for pred in answers} == answers
    assert shop.compare("UPDATE t SET f = f * 1.1", "UPDATE t SET f = f + f / 10", **own)["score"]
