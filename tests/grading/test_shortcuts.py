"""Remembered results, readers and prepared copies never change a verdict."""

import random

import pytest

from tests.support.service import Service, Shop, scratch_home

SET_UPS = [
    {},
    {"preprocess_sql": "INSERT INTO digit VALUES (10)"},
    {"preprocess_sql": "CREATE TABLE extra (n INTEGER)", "clean_up_sql": "DROP TABLE extra"},
    {"preprocess_sql": "DELETE FROM sale", "clean_up_sql": "DROP TABLE nowhere"},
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
TESTS = [
    "assert ex_base(pred_sqls, sol_sqls, db_name, conn)",
    "execute_queries(['DELETE FROM digit'], db_name, conn)\nassert ex_base(pred_sqls, sol_sqls, db_name, conn)",
]
COMPARED = ("status", "reason", "strict", "metrics", "diff", "warnings")


@pytest.fixture(scope="module")
def forgetful():
    with scratch_home() as home, Service(home, cache_bytes=0, workers=1) as service:
        yield service


def test_verdicts_equal_those_from_a_fresh_copy(shop, forgetful, dialect):
    chance, fresh, statuses = random.Random(7), Shop(forgetful, dialect), set()
    for set_up in SET_UPS:
        # With no memory, and a set-up that writes, each task has a private copy of its own.
        private = {
            **set_up,
            "preprocess_sql": set_up.get("preprocess_sql", "UPDATE digit SET d = d"),
        }
        for _ in range(8):
            gold, profile = (
                chance.choice(READS + WRITES[:1]),
                chance.choice(["strict", "bird", "critic"]),
            )
            pred, test = chance.choice([gold, gold, *READS, *WRITES]), chance.choice(TESTS)
            quick, slow = (
                side.run_tests(pred, test, gold_sql=gold, **fields)
                if profile == "critic"
                else side.compare(gold, pred, profile=profile, **fields)
                for side, fields in ((shop, set_up), (fresh, private))
            )
            assert {key: quick[key] for key in COMPARED} == {key: slow[key] for key in COMPARED}, (
                gold,
                pred,
                profile,
            )
            statuses.add(quick["status"])
    assert statuses >= {"passed", "failed", "gold_error"}


def test_many_answers_to_a_task_share_one_set_up(home, dialect):
    task = {"preprocess_sql": "INSERT INTO digit VALUES (10)"}
    with Service(home, workers=1) as service:
        shop = Shop(service, dialect)
        verdicts = [
            shop.compare("SELECT COUNT(*) FROM digit", f"SELECT {n}", **task) for n in range(16)
        ]
        assert [n for n, verdict in enumerate(verdicts) if verdict["score"]] == [11]
        assert sum("preprocess" in verdict["timings_ms"] for verdict in verdicts) == 1


@pytest.mark.dialects("postgresql")
def test_a_gold_that_reads_chance_through_a_view_is_never_remembered(service, dialect):
    script = "CREATE VIEW lucky AS SELECT random() AS n;"
    assert service.http.put(f"/v1/templates/{dialect}/lucky", content=script).is_success
    shop = Shop(service, dialect, "lucky")
    seen = {
        shop.compare("SELECT n FROM lucky", "SELECT 2")["diff"]["missing"][0][0] for _ in range(4)
    }
    assert len(seen) == 4
