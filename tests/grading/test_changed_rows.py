"""A single write is rolled back, and judged by the rows that it changed. No verdict differs."""

import random

import pytest

from tests.support.service import Service, Shop, scratch_home

pytestmark = pytest.mark.dialects("sqlite", "postgresql")

SCRIPT = """
CREATE TABLE team (id INTEGER PRIMARY KEY, name TEXT UNIQUE);
CREATE TABLE player (id INTEGER PRIMARY KEY, score REAL CHECK (score < 50), note TEXT,
    team INTEGER REFERENCES team ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE bag (n INTEGER);
CREATE TABLE ticket (id {serial}, n INTEGER);
INSERT INTO team VALUES (1, 'a'), (2, 'b'), (3, 'c');
INSERT INTO player VALUES (1, 0.3, 'x', 1), (2, 2, NULL, 1), (3, NULL, 'y', 2);
INSERT INTO bag VALUES (1), (1), (2), (NULL);
"""
SERIAL = {"sqlite": "INTEGER PRIMARY KEY AUTOINCREMENT", "postgresql": "SERIAL"}
WRITES = [
    ["UPDATE player SET score = score + 1 WHERE id = 1", "UPDATE player SET score = 1.3 WHERE score < 1", "UPDATE player SET score = score + 1", "UPDATE player SET score = 99"],
    ["UPDATE player SET note = 'X' WHERE id = 1", "UPDATE player SET note = note", "UPDATE player SET note = 'x ' WHERE id = 1", "UPDATE player SET note = NULL"],
    ["UPDATE player SET team = 3 WHERE id = 3", "UPDATE player SET team = 9 WHERE id = 3", "DELETE FROM team WHERE id = 2", "UPDATE player SET id = id + 10"],
    ["DELETE FROM bag WHERE n = 1", "DELETE FROM bag", "UPDATE bag SET n = 3 - n", "DELETE FROM bag WHERE n < 2", "INSERT INTO bag VALUES (NULL)"],
    ["INSERT INTO team VALUES (4, 'd')", "INSERT INTO team VALUES (4, 'a')", "INSERT INTO team VALUES (4, 'd') RETURNING id", "INSERT INTO team VALUES (1, 'd') ON CONFLICT (id) DO UPDATE SET name = 'd'"],
    ["INSERT INTO ticket (n) VALUES (1)", "INSERT INTO ticket VALUES (1, 1)", "DELETE FROM ticket", "UPDATE nowhere SET n = 1"],
]  # fmt: skip
COMPARED = ("status", "reason", "message", "diff", "warnings", "error")


@pytest.fixture(scope="module")
def plain():
    with scratch_home() as home, Service(home, shortcuts=False) as service:
        yield service


@pytest.fixture
def graded_alike(service, plain, dialect):
    def graded_alike(tasks):
        quick, slow = (Shop(each, dialect, "").batch(tasks) for each in (service, plain))
        for task, *pair in zip(tasks, quick, slow, strict=True):
            first, second = ({key: verdict[key] for key in COMPARED} for verdict in pair)
            assert first == second, (task["gold_sql"], task["pred_sql"])
        return quick

    return graded_alike


def test_verdicts_equal_those_from_a_copy_each(graded_alike, dialect):
    chance = random.Random(3)
    task = {"db_sql": SCRIPT.format(serial=SERIAL[dialect])}
    tasks = [
        {**task, "gold_sql": gold, "pred_sql": f" {pred}"}
        for kind in WRITES
        for gold in (kind[0], chance.choice(kind[1:]))
        for pred in chance.sample(kind, 3)
    ]
    quick = graded_alike(tasks)
    assert {each["status"] for each in quick} >= {"passed", "failed", "gold_error", "pred_error"}


LARGE = """
CREATE TABLE large (id INTEGER PRIMARY KEY, u INTEGER UNIQUE{clash}, note TEXT){storage};
WITH RECURSIVE k (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM k WHERE n < 1100)
INSERT INTO large SELECT 2 * n, n, '{note}' FROM k;
"""
# A row to a page on PostgreSQL. On SQLite a clash removes a row, and the statement does not say so.
LARGE_ON = {
    "sqlite": {"clash": " ON CONFLICT REPLACE", "storage": ""},
    "postgresql": {"clash": "", "storage": " WITH (fillfactor = 10)"},
}
IN_LARGE = [
    ("UPDATE large SET u = 0 WHERE id = 700", "UPDATE large SET u = 0 WHERE u = 350"),
    ("UPDATE large SET u = 0 WHERE id = 700", "UPDATE large SET u = 1000 WHERE id = 700"),
    ("UPDATE large SET id = 7 WHERE u = 900", "UPDATE large SET id = 7 WHERE u = 3"),
    ("DELETE FROM large WHERE u IN (5, 1050)", "DELETE FROM large WHERE u = 5"),
    ("INSERT INTO large VALUES (5, 0, '')", "INSERT INTO large VALUES (5, 1000, '')"),
]


def test_so_do_those_in_a_table_that_is_not_read_whole(graded_alike, dialect):
    script = LARGE.format(note="w" * 500, **LARGE_ON[dialect])
    tasks = [{"db_sql": script, "gold_sql": gold, "pred_sql": pred} for gold, pred in IN_LARGE]
    assert [each["score"] for each in graded_alike(tasks)] == [1, 0, 0, 0, 0]


def test_a_later_task_sees_nothing_of_it(shop):
    for _ in range(3):
        assert shop.compare("DELETE FROM digit", "DELETE FROM digit WHERE d > 0")["score"] == 0
    assert (
        shop.compare(
            ["DELETE FROM sale", "SELECT 10"], ["DELETE FROM sale", "SELECT COUNT(*) FROM digit"]
        )["score"]
        == 1
    )


@pytest.mark.parametrize("field", ["db_sql", "preprocess_sql"])
def test_the_tolerance_does_not_hide_all_that_the_gold_does(service, dialect, field):
    shop = Shop(service, dialect, "" if field == "db_sql" else "shop")
    table = {field: "CREATE TABLE t (x FLOAT); INSERT INTO t VALUES (1000.00001), (3)"}

    def score(gold, pred):
        return shop.compare(f"UPDATE t SET x = {gold}", f"UPDATE t SET x = {pred}", **table)[
            "score"
        ]

    assert [score("ROUND(x)", pred) for pred in ("ROUND(x + 0.1)", "x", "x - 1e-6")] == [1, 0, 0]
    assert score("x * 1.1", "x * 1.1 + 1e-9") == 1
