import pytest

from tests.support.service import outcome

EX_BASE = "assert ex_base(pred_sqls, sol_sqls, db_name, conn) == 1"
CHEAPER = "assert performance_compare_by_qep(pred_sqls, sol_sqls, db_name, conn) == 1"
BIG = {
    "preprocess_sql": [
        "CREATE TABLE big (id INTEGER PRIMARY KEY, n INTEGER)",
        "INSERT INTO big SELECT n, n FROM generate_series(1, 5000) n",
        "ANALYZE big",
    ],
    "efficiency": True,
    "issue_sql": "SELECT id FROM big WHERE n = 7",
    "gold_sql": "SELECT id FROM big WHERE id = 7",
}


def test_every_test_runs_and_says_what_happened(shop):
    verdict = shop.run_tests(
        "SELECT 1",
        "print('seen')\nassert 1 == 2",
        "import os\nos._exit(3)",
        "raise SystemExit(0)",
        "return False",
    )
    assert [test["status"] for test in verdict["tests"]] == ["failed", "error", "error", "passed"]
    assert verdict["tests"][0]["output"] == "seen\n"
    assert "assert 1 == 2" in verdict["message"]


def test_ex_base_shows_the_rows_that_differ(shop):
    verdict = shop.run_tests("SELECT d FROM digit WHERE d < 2", EX_BASE, gold_sql="SELECT 0")
    assert (outcome(verdict), verdict["diff"]["extra"]) == (("failed", "test_failed"), [[1]])


def test_a_cursor_has_parameters_and_transactions(shop, dialect):
    mark = "?" if dialect in ("sqlite", "duckdb") else "%s"
    test = f"""
with conn.cursor() as cursor:
    cursor.executemany("INSERT INTO digit VALUES ({mark})", [(10,), (11,)])
    cursor.execute("SELECT COUNT(*) AS n FROM digit")
    assert (cursor.description[0][0], cursor.fetchone(), cursor.fetchone()) == ("n", (12,), None)
conn.rollback()
assert execute_queries(["SELECT COUNT(*) FROM digit"], db_name, conn)[0][0] == (10,)"""
    verdict = shop.run_tests("SELECT 1", test)
    assert verdict["status"] == "passed", verdict["message"]


def test_a_test_can_catch_sqlites_own_errors(lite):
    test = """
import sqlite3
try:
    perform_query_on_sqlite_databases("INSERT INTO item (id) VALUES (1)", db_name, conn)
except sqlite3.IntegrityError:
    return
assert False"""
    assert lite.run_tests("SELECT 1", test)["status"] == "passed"


@pytest.mark.dialects("postgresql")
def test_values_are_as_from_psycopg2(shop):
    pred = """SELECT '{"a": [1.5]}'::jsonb, ARRAY[1, NULL], ROW(1, 'a'), '10.0.0.1'::inet, '\\x00'::bytea,
        'infinity'::date, INTERVAL '1 year 1 month', ARRAY[gen_random_uuid()]::uuid[] IS NULL,
        ARRAY['00000000-0000-0000-0000-000000000001'::uuid]"""
    test = """
import datetime
[row] = pred_query_result
assert type(row[4]) is memoryview
assert row == ({"a": [1.5]}, [1, None], "(1,a)", "10.0.0.1", b"\\0", date.max,
    datetime.timedelta(395), False, "{00000000-0000-0000-0000-000000000001}"), row"""
    verdict = shop.run_tests(pred, test)
    assert verdict["status"] == "passed", verdict["message"]


def test_the_row_cap_is_official_and_strict_has_none(shop):
    rows = "SELECT 1 FROM digit a, digit b, digit c, digit e, digit f WHERE a.d < {}"
    asked = {"gold_sql": rows.format(2)}
    official = shop.run_tests(rows.format(3), EX_BASE, **asked)
    assert (official["status"], official["warnings"]) == ("passed", ["rows_capped"])
    assert shop.run_tests(rows.format(3), EX_BASE, profile="strict", **asked)["status"] == "failed"


def test_a_failing_set_up_is_a_warning_except_under_strict(shop):
    task = {"preprocess_sql": "DROP TABLE nowhere", "gold_sql": "SELECT 1"}
    for _ in range(2):
        verdict = shop.run_tests("SELECT 1", EX_BASE, **task)
        assert (verdict["status"], verdict["warnings"]) == ("passed", ["preprocess_failed"])
    assert shop.run_tests("SELECT 1", EX_BASE, profile="strict", **task)["status"] == "setup_error"


def test_a_harmless_write_is_not_tampering(shop):
    task = {"gold_sql": "SELECT COUNT(*) FROM sale"}
    assert outcome(shop.run_tests(["DELETE FROM digit", "SELECT 3"], EX_BASE, **task)) == (
        "passed",
        None,
    )
    assert outcome(shop.run_tests(["DELETE FROM sale", "SELECT 0"], EX_BASE, **task)) == (
        "failed",
        "tampered",
    )


@pytest.mark.dialects("postgresql")
def test_looking_for_tampering_does_not_run_a_writing_gold(shop):
    gold = "WITH gone AS (DELETE FROM digit RETURNING 1) SELECT COUNT(*) FROM gone"
    test = "assert len(execute_queries(['SELECT d FROM digit'], db_name, conn)[0]) == 9"
    assert (
        shop.run_tests("DELETE FROM digit WHERE d = 0", test, gold_sql=gold)["status"] == "passed"
    )


@pytest.mark.dialects("postgresql")
@pytest.mark.parametrize(
    ("pred", "official", "strict"),
    [
        ("SELECT id FROM big WHERE id = 7", 1, 1),
        (["CREATE INDEX IF NOT EXISTS by_n ON big (n)", "SELECT id FROM big WHERE n = 7"], 0, 1),
        ("/**/ SELECT id FROM big WHERE n = 7", 1, 0),
        ("SELECT 8", 1, 0),
        (["SET seq_page_cost = 0", "SELECT id FROM big WHERE n = 7"], 0, 0),
        (["CREATE TABLE IF NOT EXISTS t AS SELECT id FROM big WHERE n = 7", "TABLE t"], 1, 0),
    ],
)
def test_plan_costs(shop, pred, official, strict):
    scores = [
        shop.run_tests(pred, CHEAPER, profile=name, **BIG)["score"] for name in ("critic", "strict")
    ]
    assert scores == [official, strict]


def test_livesqlbench_gives_every_query_the_default_test(shop):
    task = {"profile": "livesqlbench", "category": "Query", "gold_sql": "SELECT ROUND(1.256, 1)"}
    assert (
        shop.run_tests("SELECT 1.259 -- near enough\n", "assert False", **task)["status"]
        == "passed"
    )


def test_a_test_cannot_speak_for_the_grader(lite):
    forge = """
import gc
channel = next(each for each in gc.get_objects() if type(each).__name__ == "Channel")
channel.send(b'["close"]')
channel.receive()"""
    assert [test["status"] for test in lite.run_tests("SELECT 1", forge, "pass")["tests"]] == [
        "error",
        "passed",
    ]


def test_a_difference_behind_the_row_cap_is_found(lite):
    rows = "SELECT a.d, b.d, c.d, e.d, f.d FROM digit a, digit b, digit c, digit e, digit f WHERE a.d < {} ORDER BY 1, 2, 3, 4, 5"
    own = "assert execute_queries(pred_sqls, db_name, conn) == execute_queries(sol_sqls, db_name, conn)"
    for test in (EX_BASE, own):
        scores = [
            lite.run_tests(rows.format(n), test, gold_sql=rows.format(2))["score"] for n in (1.5, 3)
        ]
        assert scores == [1, 0]
    rests_on_the_cap = "assert len(pred_query_result) == 10000"
    assert lite.run_tests(rows.format(1.5), rests_on_the_cap, gold_sql=rows.format(2))["score"] == 1


@pytest.mark.dialects("postgresql")
@pytest.mark.parametrize("profile", ["critic", "strict"])
@pytest.mark.parametrize(
    "first",
    [
        "CREATE INDEX ON digit (d)",
        "ANALYZE digit",
        "CREATE TEMP TABLE IF NOT EXISTS k ()",
        "UPDATE item SET stock = 0",
    ],
)
def test_tampering_is_found_whatever_the_gold_does_first(shop, profile, first):
    test = "assert pred_query_result == execute_queries(sol_sqls, db_name, conn)[0]"
    task = {"gold_sql": [first, "SELECT COUNT(*) FROM digit"], "profile": profile}
    assert outcome(shop.run_tests(["DELETE FROM digit", "SELECT 0"], test, **task)) == (
        "failed",
        "tampered",
    )
    assert shop.run_tests([first, "SELECT 10"], test, **task)["status"] == "passed"


def test_a_test_that_changes_the_data_itself_is_not_tampering(lite):
    test = f"execute_queries(['DELETE FROM digit WHERE d > 4'], db_name, conn)\n{EX_BASE}"
    verdict = lite.run_tests(
        "SELECT COUNT(d) FROM digit", test, gold_sql="SELECT COUNT(*) FROM digit"
    )
    assert verdict["status"] == "passed"


@pytest.mark.parametrize(
    "rows",
    [
        "globals()['pred_query_result']",
        "globals().get('pred_query_result')",
        "eval('pred_query' + '_result')",
        "dict(globals())['pred_query_result']",
        "(lambda: pred_query_result)()",
    ],
)
def test_the_rows_are_there_however_a_test_reaches_them(lite, rows):
    assert lite.run_tests("SELECT 7", f"assert {rows} == [(7,)]")["status"] == "passed"


def test_strict_takes_a_false_return_as_a_failure_and_a_broken_test_as_the_tasks_fault(lite):
    def status(pred, source):
        asked = {"pred_sql": pred, "test_cases": [source], "profile": "strict"}
        return lite.post("/v1/test-cases", **asked)["status"]

    returning = "def test_case(*arguments): return {}".format
    assert [status("SELECT 1", returning(value)) for value in (False, 0, None, True)] == [
        "failed",
        "failed",
        "passed",
        "passed",
    ]
    assert {status(pred, "def test_case(:") for pred in ("SELECT 1", "SELEC")} == {"setup_error"}
    for source in (
        "x = 1",
        "def test_case(conn): pass",
        "async def test_case(*arguments): assert False",
        "def test_case(*arguments): assert False; yield",
    ):
        assert status("SELECT 1", source) == "setup_error"


@pytest.mark.parametrize(
    "arguments",
    ["sol_sqls, pred_sqls", "pred_sqls[-1:], sol_sqls[-1:]", "[pred_sqls[0] + ' ;'], sol_sqls"],
)
def test_strict_keeps_the_golds_order_however_a_test_passes_the_two(lite, arguments):
    test, gold = f"assert ex_base({arguments}, db_name, conn)", "SELECT d FROM digit ORDER BY d"
    asked = {"gold_sql": ["SELECT 1", gold], "profile": "strict"}
    assert [lite.run_tests(f"{gold} {way}", test, **asked)["score"] for way in ("ASC", "DESC")] == [
        1,
        0,
    ]


@pytest.mark.dialects("mysql")
def test_work_in_a_subquery_is_not_free(shop):
    slow = "SELECT COUNT(*) AS n FROM digit a, digit b WHERE a.d = b.d"
    dependent = "SELECT SUM((SELECT COUNT(*) FROM digit b WHERE b.d = a.d)) FROM digit a"
    quick = "SELECT COUNT(*) FROM digit"
    for old, new, score in (
        (slow, f"SELECT n FROM ({slow}) t", 0),
        (slow, f"{quick} WHERE d < ({slow})", 0),
        (dependent, quick, 1),
    ):
        task = {"gold_sql": quick, "issue_sql": old, "efficiency": True, "profile": "strict"}
        assert shop.run_tests(new, CHEAPER, **task)["score"] == score, new


@pytest.mark.dialects("postgresql")
def test_a_task_without_tests_is_judged_by_strict(shop):
    verdicts = [shop.run_tests(pred, gold_sql="SELECT 1") for pred in ("SELECT 1", "SELECT 2")]
    assert [(each["score"], each["warnings"]) for each in verdicts] == [
        (1, ["no_tests"]),
        (0, ["no_tests"]),
    ]


@pytest.mark.dialects("postgresql")
@pytest.mark.parametrize(
    "pred",
    [
        [
            "CREATE FUNCTION f() RETURNS int LANGUAGE sql AS 'SELECT id FROM big WHERE n = 7'",
            "SELECT f()",
        ],
        ["CREATE MATERIALIZED VIEW v AS SELECT id FROM big WHERE n = 7", "TABLE v"],
        "SELECT (xpath('//id/text()', query_to_xml('SELECT id FROM big WHERE n = 7', false, false, '')))[1]::text::int",
    ],
)
def test_work_that_a_plan_does_not_show_is_not_free(shop, pred):
    assert outcome(shop.run_tests(pred, CHEAPER, profile="strict", **BIG)) == (
        "failed",
        "test_failed",
    )


@pytest.mark.dialects("postgresql")
@pytest.mark.parametrize("profile", ["strict", "bird", "critic"])
def test_a_deeply_nested_result_is_the_answers_fault(shop, profile):
    deep = "SELECT (repeat('[', 3000) || repeat(']', 3000))::json"
    [verdict] = shop.batch([{"gold_sql": "SELECT 1", "pred_sql": deep, "profile": profile}])
    assert (verdict["status"], verdict["error"]["kind"]) == ("pred_error", "limit")


def test_the_message_names_a_fence(shop):
    assert "Markdown fence" in shop.compare("SELECT 1", "```sql\nSELECT 1\n```")["message"]


def test_a_gold_that_writes_cannot_be_made_to_agree_with_a_constant(lite):
    test = "assert ex_base(pred_sqls, sol_sqls, db_name, conn)"
    gold = ["DELETE FROM digit WHERE d = 1", "SELECT COUNT(*) FROM digit"]
    preds = (["DELETE FROM digit", "SELECT 0"], ["DELETE FROM digit WHERE 1 = d", "SELECT 9"])
    verdicts = [lite.run_tests(pred, test, gold_sql=gold) for pred in preds]
    assert list(map(outcome, verdicts)) == [("failed", "tampered"), ("passed", None)]
