"""A read that passes the evaluator's row cap runs once, and serves capped and whole alike."""

import random

import pytest

from tests.support.service import Service, Shop, scratch_home, source_of

NUMBERS = """(SELECT a.d + 10 * b.d + 100 * c.d + 1000 * e.d + 10000 * f.d AS n
    FROM digit a, digit b, digit c, digit e, digit f WHERE f.d < 3) numbers"""
MOST_ROWS, MOST_BYTES = 20_000, 2**20
WIDE = "w" * 120
TESTS = [
    "assert ex_base(pred_sqls, sol_sqls, db_name, conn)",
    "assert len(pred_query_result) == 10000",
    "assert pred_query_result == execute_queries(sol_sqls, db_name, conn)[0]",
]
COMPARED = ("status", "reason", "message", "diff", "warnings", "error", "tests")


def query(count, cell="n"):
    return f"SELECT {cell} FROM {NUMBERS} WHERE n < {count} ORDER BY n"


def late(cell):
    return query(12_000, f"CASE WHEN n > 11000 THEN {cell} END")


QUERIES = [
    *map(query, (9_999, 10_000, 10_001, 12_000, MOST_ROWS + 1)),
    query(12_000, "n % 10000"),
    query(12_000, "n / 4.0"),
    query(12_000, f"'{WIDE}'"),
    query(16_000, f"CASE WHEN n > 10000 THEN '{WIDE * 2}' END"),
]
# What only the engine, the driver or our own limits find wrong, and only past the cap.
LATE_FAULTS = {
    "postgresql": [
        late("1 / (n - n)"),
        late(f"'{'[' * 200}{']' * 200}'::json"),
        late("DATE '12000-01-01'"),
    ],
    "sqlite": [late("CAST(x'ff' AS TEXT)"), late("abs(-9223372036854775807 - 1 + n - n)")],
}


@pytest.fixture(scope="module")
def services():
    limits = {"max_result_rows": MOST_ROWS, "max_result_bytes": MOST_BYTES, "workers": 1}
    with (
        scratch_home() as first,
        scratch_home() as second,
        # So little that most results are kept for their job alone.
        Service(first, cache_bytes=2**21, **limits) as quick,
        Service(second, shortcuts=False, **limits) as plain,
    ):
        yield quick, plain


@pytest.mark.dialects(*LATE_FAULTS)
@pytest.mark.slow
def test_verdicts_equal_those_from_running_each_read_again(services, dialect):
    chance, queries = random.Random(5), QUERIES + LATE_FAULTS[dialect]
    tasks = [
        {"gold_sql": gold, "pred_sql": f" {pred}", "test_cases": [source_of(test)]}
        for pred in queries
        for gold, test in ((pred, TESTS[0]), (chance.choice(queries), chance.choice(TESTS)))
    ]
    quick, slow = (Shop(each, dialect).batch(tasks) for each in services)
    for task, *pair in zip(tasks, quick, slow, strict=True):
        first, second = ({key: verdict[key] for key in COMPARED} for verdict in pair)
        assert first == second, task
    assert {each["status"] for each in quick} >= {"passed", "failed", "pred_error"}


@pytest.mark.dialects(*LATE_FAULTS)
def test_a_read_that_was_stopped_at_the_limit_does_not_hide_a_later_fault(dialect):
    fault = {"postgresql": "1 / (n - n)", "sqlite": "abs(-9223372036854775807 - 1 + n - n)"}
    numbers = "WITH RECURSIVE k (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM k WHERE n < 90000)"
    sql = f"{numbers} SELECT CASE WHEN n > 80000 THEN {fault[dialect]} END FROM k"
    with scratch_home() as home, Service(home, max_result_rows=MOST_ROWS, workers=1) as service:
        shop = Shop(service, dialect)
        shop.findings(sql, test_cases=[source_of(TESTS[1])])  # which runs it without the cap
        verdict = shop.run_tests(sql, TESTS[1])
    assert verdict["status"] == "pred_error"
    assert verdict["error"]["kind"] == "data"
