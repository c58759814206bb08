"""Remembered results, readers and prepared copies never change a verdict."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.service import SLOW, Service, Shop, scratch_home, source_of, wait_until

SET_UPS = [
    {},
    {"preprocess_sql": "INSERT INTO digit VALUES (10)"},
    {"preprocess_sql": "CREATE TABLE extra (n INTEGER)", "clean_up_sql": "DROP TABLE extra"},
    {"preprocess_sql": "DELETE FROM sale", "clean_up_sql": "DROP TABLE nowhere"},
    {
        "preprocess_sql": ["CREATE TABLE extra (n INTEGER)", "INSERT INTO extra VALUES (1)"],
        "clean_up_sql": ["DROP TABLE extra", "DROP TABLE extra"],
    },
    {"preprocess_sql": "CREATE TEMPORARY TABLE digit (d INTEGER)"},
]
READS = [
    "SELECT COUNT(*) FROM digit",
    "SELECT 10",
    "SELECT 11",
    "SELECT COUNT(*) FROM sale",
    "SELECT COUNT(*) FROM extra",
    "SELECT name FROM item ORDER BY kind",
    "SELECT name FROM item ORDER BY kind, id DESC",
]
WRITES = [
    "DELETE FROM digit WHERE d = 3",
    "WITH k AS (SELECT 3 AS n) DELETE FROM digit WHERE d IN (SELECT n FROM k)",
    ["INSERT INTO digit VALUES (10)", "SELECT COUNT(*) FROM digit"],
    ["DELETE FROM sale", "SELECT 0"],
]
FAULTS = [
    "Sorry, I cannot.",
    "SELECT 10;\n```",
    "; DELETE FROM digit",
    "SELECT divide(d, 2) FROM digit",
    "SELECT (SELECT d FROM digit)",
]
TESTS = [
    "assert ex_base(pred_sqls, sol_sqls, db_name, conn)",
    "execute_queries(['DELETE FROM digit'], db_name, conn)\nassert ex_base(pred_sqls, sol_sqls, db_name, conn)",
]
COUNT = "SELECT COUNT(*) FROM digit"
ADDS = "INSERT INTO digit VALUES (0) RETURNING d"
WORK = "SELECT COUNT(DISTINCT d) FROM digit, generate_series(1, 3000)"
LONG_SET_UP = {"preprocess_sql": "CREATE TABLE big AS SELECT generate_series(1, 3000000) AS n"}
COMPARED = ("status", "reason", "strict", "metrics", "diff", "warnings", "error", "tests")


@pytest.fixture(scope="module")
def forgetful():
    with scratch_home() as home, Service(home, shortcuts=False, workers=1) as service:
        yield service


def answers(set_up, chance):
    for gold in (chance.choice(READS + WRITES[:1]), chance.choice([READS[0], READS[4]])):
        task = {
            **set_up,
            "gold_sql": gold,
            "profile": chance.choice(["strict", "bird", "critic"]),
        }
        if task["profile"] == "critic":
            task["test_cases"] = [source_of(chance.choice(TESTS))]
        for choices in chance.sample([[task["gold_sql"]], READS, WRITES, FAULTS, FAULTS], 5):
            yield {**task, "pred_sql": chance.choice(choices)}


def test_verdicts_equal_those_from_a_fresh_copy(shop, forgetful, dialect):
    chance = random.Random(7)
    tasks = [task for set_up in SET_UPS for task in answers(set_up, chance)]
    quick, slow = shop.batch(tasks), Shop(forgetful, dialect).batch(tasks)
    for task, *pair in zip(tasks, quick, slow, strict=True):
        first, second = ({key: verdict[key] for key in COMPARED} for verdict in pair)
        assert first == second, task
    assert {each["status"] for each in quick} >= {"passed", "failed", "gold_error", "pred_error"}


@pytest.mark.dialects("postgresql")
def test_engines_that_load_the_same_script_share_no_result(home, dialect):
    gold = "SELECT COUNT(*) FROM item WHERE name LIKE 'AXE'"
    with Service(home, workers=1) as service:
        assert Shop(service, "sqlite").compare(gold, "SELECT 1")["status"] == "passed"
        assert Shop(service, dialect).compare(gold, "SELECT 0")["status"] == "passed"


def set_ups(verdicts):
    return sum("preprocess" in verdict["timings_ms"] for verdict in verdicts)


def test_answers_that_come_one_by_one_share_one_set_up(shop):
    task = {"preprocess_sql": "INSERT INTO digit VALUES (16)"}
    verdicts = [shop.compare(COUNT, f"SELECT {n}", **task) for n in range(16)]
    assert [n for n, verdict in enumerate(verdicts) if verdict["score"]] == [11]
    assert set_ups(verdicts) == 1


@pytest.mark.dialects("postgresql")
def test_a_batch_of_answers_shares_one_set_up_through_faults_and_clean_ups(shop):
    task = {**LONG_SET_UP, "gold_sql": "SELECT 3", "clean_up_sql": "DROP TABLE big"}
    preds = ["SELECT 1 / 0", "No idea.", *(f"SELECT {n}" for n in range(14))]
    verdicts = shop.batch([{**task, "pred_sql": pred} for pred in preds])
    assert [verdict["score"] for verdict in verdicts] == [0] * 5 + [1] + [0] * 10
    assert set_ups(verdicts) == 1


@pytest.mark.dialects("postgresql")
def test_an_endless_answer_does_not_hold_up_its_siblings(home, dialect):
    task = {"preprocess_sql": "INSERT INTO digit VALUES (10)", "timeout_s": 250}
    with ThreadPoolExecutor(1) as threads, Service(home) as service:
        shop = Shop(service, dialect)
        shop.compare(COUNT, COUNT, **task)
        endless = threads.submit(shop.compare, COUNT, SLOW, **task)
        wait_until(lambda: service.metric("busy_workers"), "it runs")
        assert shop.compare(COUNT, "SELECT 11", **task)["status"] == "passed"
        assert not endless.done()
        service.process.kill()


@pytest.mark.dialects("postgresql")
@pytest.mark.parametrize(
    ("set_up", "pred"),
    [
        (f"CREATE FUNCTION f() RETURNS int LANGUAGE sql AS '{ADDS}'", "SELECT 1 / f()"),
        ("CREATE TABLE a ()", f"WITH k AS ({ADDS}) SELECT 1 / d FROM k"),
        ("CREATE TABLE b ()", f"WITH k AS ({ADDS}) SELECT ('no' || d)::regtype FROM k"),
        ("CREATE SEQUENCE s", "SELECT setval('s', 100, false) / 0"),
    ],
)
def test_a_read_that_fails_after_writing_spoils_its_copy(shop, set_up, pred):
    """A sequence stays moved, and dead rows would raise the costs of the next answer's plans."""
    verdicts = [shop.compare(COUNT, sql, preprocess_sql=set_up) for sql in (pred, COUNT)]
    assert (verdicts[0]["status"], set_ups(verdicts)) == ("pred_error", 2)


@pytest.mark.dialects("postgresql")
def test_a_remembered_read_does_not_hide_a_failed_transaction(shop):
    test = f"""
{TESTS[0]}
try:
    conn.cursor().execute("SELECT 1 / 0")
except Exception:
    assert not ex_base(pred_sqls, sol_sqls, db_name, conn)"""
    assert shop.run_tests(COUNT, test, gold_sql="SELECT 10")["status"] == "passed"


@pytest.mark.dialects("postgresql")
def test_an_answers_warning_does_not_stay_with_the_copy(shop):
    task = {"preprocess_sql": "CREATE TABLE u (a int); INSERT INTO u VALUES (1)"}
    refused = shop.compare("SELECT 1", "SELECT lo_import('none')", profile="bird", **task)
    assert refused["warnings"] == ["needs_privilege"]
    assert shop.compare("SELECT 1", "SELECT 1", **task)["warnings"] == []


@pytest.mark.dialects("postgresql")
def test_nothing_is_remembered_after_a_set_up_that_timed_out(shop):
    task = {"preprocess_sql": "INSERT INTO digit SELECT max(n) FROM generate_series(1, 3000000) n"}
    test = f"assert execute_queries([{WORK!r}], db_name, conn)[0] == [({{}},)]"
    hurried = shop.run_tests("SELECT 1", test.format(10), timeout_s=0.15, **task)
    assert "preprocess_failed" in hurried["warnings"]
    assert shop.run_tests("SELECT 1", test.format(11), **task)["status"] == "passed"


def test_a_slow_gold_outlives_the_worker_that_ran_it(home):
    gold = (
        "SELECT COUNT(*) FROM digit a, digit b, digit c, digit e, digit f, digit g WHERE a.d < g.d"
    )
    with Service(home) as service:
        shop = Shop(service, "sqlite")
        shop.compare(gold, "SELECT 0")
        for worker in service.descendants("workers.forking"):
            worker.kill()
        assert shop.compare(gold, "SELECT 450000")["status"] == "passed"
        assert service.metric("shared_golds") == 1


def test_prose_and_unknown_functions_need_no_private_copy(home, dialect):
    with Service(home, workers=1) as service:
        shop = Shop(service, dialect)
        errors = [
            shop.compare(COUNT, pred)["error"] for pred in ("Sorry.", "SELECT divide(4, 2, 1)")
        ]
        assert errors[0]["kind"] == "syntax"
        assert errors[1]["kind"] != "permission"
        assert service.metric("copies") == 1


@pytest.mark.dialects("postgresql")
def test_a_gold_that_reads_chance_through_a_view_is_never_remembered(service, dialect):
    script = "CREATE VIEW lucky AS SELECT random() AS n;"
    assert service.http.put(f"/v1/templates/{dialect}/lucky", content=script).is_success
    shop = Shop(service, dialect, "lucky")
    for _ in range(2):
        assert shop.compare("SELECT n FROM lucky", "SELECT 2")["error"]["kind"] == "not_comparable"
