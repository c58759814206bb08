"""Golds that read the clock or chance."""

import random

import pytest

import dialects
from dialects.analysis import Variation, Volatility
from dialects.results import Catalog
from tests.support.service import Shop, outcome

VOLATILE = {
    "postgresql": "SELECT DISTINCT proname::text FROM pg_proc WHERE provolatile = 'v'",
    "duckdb": "SELECT DISTINCT function_name FROM duckdb_functions() WHERE stability = 'VOLATILE'",
    "sqlite": "SELECT DISTINCT name FROM pragma_function_list WHERE type = 's' AND flags & 2048 = 0",
    # MySQL has no such catalog. These are the ones that its manual calls unsafe to replicate.
    "mysql": "SELECT * FROM (VALUES ROW('found_rows'), ROW('get_lock'), ROW('is_free_lock'), ROW('load_file'),"
    " ROW('rand'), ROW('row_count'), ROW('sleep'), ROW('sysdate'), ROW('user'), ROW('uuid'), ROW('uuid_short')) t",
}
CHANCE = {"mysql": "RAND()", "sqlite": "(ABS(RANDOM() % 1000000) / 1e6)"}
CLOCK = {"mysql": "NOW(6)", "sqlite": "strftime('%Y-%m-%d %H:%M:%f', 'now')"}
NOT_COMPARABLE = ("gold_error", "not_comparable")


def volatility_of(shop, dialect):
    found = dialects.get(dialect)
    sql = found.functions.catalog_sql
    rows = shop.rows(sql, max_rows=10_000) if sql else []
    return Volatility(found, map(tuple, rows), Catalog((), frozenset()))


def fault(verdict):
    return verdict["status"], (verdict["error"] or {}).get("kind")


def test_no_function_that_the_engine_calls_volatile_is_taken_to_repeat(shop, dialect):
    volatility, chance = volatility_of(shop, dialect), random.Random(1)
    quote = dialects.get(dialect).quote
    names = [name for (name,) in shop.rows(VOLATILE[dialect], max_rows=10_000)]
    assert len(names) > 5
    for name in names:
        spelt = chance.choice([name, name.upper(), quote(name)]) + chance.choice(
            ["", " ", "/**/", "--\t\n"]
        )
        place = chance.choice(
            ["SELECT {}", "SELECT 1 AS a WHERE 1 = ({})", "WITH k AS (SELECT {}) SELECT 1"]
        )
        assert volatility.of([place.format(f"{spelt}(1)")]), spelt
    assert Variation.CHANCE in volatility.of(["SELECT never_heard_of(1)"])


def test_ordinary_queries_are_taken_to_repeat(shop, dialect):
    volatility = volatility_of(shop, dialect)
    for sql in (
        "SELECT known AS current_bond, 'random()' FROM snow -- now()",
        "WITH a (n) AS (SELECT 1), b (m) AS (SELECT 2) SELECT CAST(SUM(n) AS DECIMAL(8, 2)) FROM a WHERE n IN (1)",
        "SELECT COALESCE(ROUND(AVG(x), 2), 0), RANK() OVER (ORDER BY LOWER(y)) FROM t JOIN u USING (id)",
        "CREATE TABLE t (a VARCHAR(9) CHECK (a <> '')); CREATE INDEX i ON t (a); INSERT INTO t (a) VALUES ('x')",
    ):
        assert not volatility.of([sql]), sql


@pytest.mark.parametrize(
    ("name", "sql"),
    [
        ("sqlite", 'SELECT datetime("now")'),
        ("sqlite", "SELECT unixepoch()"),
        ("sqlite", "SELECT date('n' || 'ow')"),
        ("postgresql", "SELECT $a$ today $a$::date"),
        ("postgresql", "SELECT CAST('n' || 'ow' AS timestamp)"),
        ("postgresql", "SELECT age(DATE '2000-01-01')"),
        ("postgresql", 'SELECT U&"r\\0061ndom"()'),
        ("postgresql", "SELECT current_setting/**/('role')"),
        ("mysql", "SELECT /*!80000 rand() */"),
        ("mysql", "SELECT UTC_TIMESTAMP"),
        ("duckdb", "SELECT 1 FROM digit USING SAMPLE 1"),
    ],
)
def test_the_clock_and_chance_are_seen_in_any_spelling(service, name, sql):
    assert volatility_of(Shop(service, name), name).of([sql])


def test_no_answer_passes_by_luck_or_is_blamed(shop, dialect):
    gold = f"SELECT {CHANCE.get(dialect, 'random()')}"
    for pred in (gold, "SELECT 1", "SELEC"):
        assert fault(shop.compare(gold, pred)) == NOT_COMPARABLE


def test_a_gold_that_reads_the_clock_and_agrees_with_itself_is_compared(shop):
    gold = "SELECT COUNT(*) FROM item WHERE CURRENT_DATE > '2001-01-01'"
    assert [shop.compare(gold, f"SELECT {n}")["score"] for n in (4, 3)] == [1, 0]


@pytest.mark.dialects("sqlite", "postgresql", "duckdb")
def test_a_cell_from_the_clock_must_be_from_the_clock(shop, dialect):
    now = CLOCK.get(dialect, "now()")
    task = {
        "preprocess_sql": "CREATE TABLE log (n int, seen timestamp); INSERT INTO log VALUES (1, '2020-01-01'), (2, NULL)"
    }
    gold = f"UPDATE log SET seen = {now} WHERE n = 1"
    preds = [
        f"UPDATE log SET seen = {now} WHERE n < 2",
        "SELECT 1",
        f"UPDATE log SET seen = {now}",
        "UPDATE log SET seen = '2021-01-01' WHERE n = 1",
    ]
    verdicts = shop.batch([{**task, "gold_sql": gold, "pred_sql": pred} for pred in preds])
    assert list(map(outcome, verdicts)) == [("passed", None), *[("failed", "state")] * 3]


@pytest.mark.dialects("sqlite", "postgresql")
def test_a_cell_from_chance_must_be_new(shop):
    gold = "UPDATE item SET name = random() WHERE id < 3"
    preds = [
        "UPDATE item SET name = random() WHERE kind = 'tool'",
        "UPDATE item SET name = random() WHERE id = 1",
        "UPDATE item SET name = NULL WHERE id < 3",
        "UPDATE item SET name = random()",
    ]
    verdicts = shop.batch([{"gold_sql": gold, "pred_sql": pred} for pred in preds])
    assert [verdict["score"] for verdict in verdicts] == [1, 0, 0, 0]


@pytest.mark.dialects("postgresql", "duckdb")
def test_a_date_that_sqlite_gives_as_text_equals_that_date(shop):
    gold = "SELECT date('2024-02-29', '+1 day'), '2024-03-01 12:30:00'"
    for day, score in (("01", 1), ("02", 0)):
        pred = f"SELECT DATE '2024-03-{day}', TIMESTAMP '2024-03-01 12:30'"
        assert shop.compare(gold, pred, gold_dialect="sqlite")["score"] == score


@pytest.mark.dialects("sqlite")
def test_a_write_to_rows_that_chance_chooses_is_not_comparable(shop):
    chosen = "SELECT d FROM digit ORDER BY random() LIMIT 1"
    for gold in (f"DELETE FROM digit WHERE d = ({chosen})", f"INSERT INTO digit {chosen}"):
        for pred in ("DELETE FROM digit WHERE d = 3", "INSERT INTO digit VALUES (77)"):
            assert fault(shop.compare(gold, pred)) == NOT_COMPARABLE
    gold = "DELETE FROM digit WHERE d = 3 AND random() IS NOT NULL"
    assert shop.compare(gold, "DELETE FROM digit WHERE d = 3")["score"] == 1


@pytest.mark.dialects("postgresql")
def test_an_answer_that_writes_is_scored_after_a_set_up_that_read_the_clock(shop):
    task = {"preprocess_sql": "CREATE TABLE log AS SELECT 1 AS n, clock_timestamp() AS seen"}
    preds = (f"CREATE INDEX ON log (n); SELECT n + {n}, seen FROM log" for n in (0, 1))
    assert [shop.compare("SELECT * FROM log", pred, **task)["score"] for pred in preds] == [1, 0]
