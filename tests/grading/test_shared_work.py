"""Work that is shared between equal tasks, and between one start of the service and the next."""

import sqlite3
from contextlib import closing

import pytest

from tests.support.service import SLOW, Service, Shop

SLOW_GOLD = "SELECT SUM(a.n + b.n + c.n) FROM t a, t b, t c"


def ran(verdicts):
    return sum("pred" in verdict["timings_ms"] for verdict in verdicts)


@pytest.mark.dialects("sqlite")
def test_copies_of_an_endless_answer_cost_one_timeout(shop):
    task = {"gold_sql": "SELECT 1", "pred_sql": SLOW, "timeout_s": 1, "gold_timeout_s": 60}
    verdicts = shop.batch([{**task, "id": n} for n in range(8)])
    assert [(each["id"], each["status"]) for each in verdicts] == [
        (n, "pred_timeout") for n in range(8)
    ]
    assert ran(verdicts) == 1


@pytest.mark.dialects("sqlite")
def test_copies_of_an_answer_that_varies_each_run(shop):
    verdicts = shop.batch([{"gold_sql": "SELECT 0", "pred_sql": "SELECT random() & 1"}] * 48)
    assert ran(verdicts) == 48
    assert {each["score"] for each in verdicts} == {0, 1}


def test_a_gold_is_remembered_across_a_restart_but_not_a_change(home, tmp_path):
    file = tmp_path / "sqlite" / "numbers.sqlite"
    file.parent.mkdir()

    def change(script):
        with closing(sqlite3.connect(file)) as connection:
            connection.executescript(script)

    def grade(**settings):
        with Service(home, data=tmp_path, workers=1, **settings) as service:
            verdict = Shop(service, "sqlite", "numbers").compare(SLOW_GOLD, "SELECT 3000000")
            return verdict["score"], service.metric("shared_golds")

    change(f"CREATE TABLE t (n); INSERT INTO t VALUES {', '.join(['(1)'] * 100)}")
    assert [grade(), grade()] == [(1, 0), (1, 1)]
    change("UPDATE t SET n = 2 WHERE rowid = 1")
    assert grade() == (0, 0)
