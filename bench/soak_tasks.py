"""The soak's tasks. Each follows from its number, and so does the score that it must get."""

import random

from bench.rig import Json
from tests.support.service import SLOW

DIALECTS = {"sqlite": 45, "postgresql": 35, "mysql": 15, "duckdb": 5}
COPY_GROWTH_BYTES = 2**25
MEMORY_MB = 400

_ANSWERS_A_TASK = 16
_TEST = "def test_case(a, b, c, d):\n    assert ex_base(a, b, c, d)"
_DESTRUCTIVE = (
    "DELETE FROM digit",
    "DROP TABLE sale",
    "UPDATE digit SET d = 0; SELECT 0",
    "SELEC",
    "Here is the query:\n```\nSELECT SUM(d) FROM digit\n```",
    "SELECT 45 FROM nowhere",
)
_MANY_ROWS = "FROM digit a, digit b, digit c, digit e, digit f, digit g, digit h"
_GREEDY = {
    "sqlite": (
        "SELECT length(group_concat(hex(zeroblob(1000000)))) FROM digit a, digit b, digit c",
        f"CREATE TABLE big AS SELECT hex(zeroblob(500)) AS x {_MANY_ROWS}",
    ),
    "postgresql": (
        "SELECT length(string_agg(repeat('x', 1000000), '')) FROM generate_series(1, 900)",
        f"CREATE TABLE big AS SELECT repeat('x', 1000) AS x {_MANY_ROWS}",
    ),
    "mysql": (f"CREATE TABLE big AS SELECT REPEAT('x', 1000) AS x {_MANY_ROWS}",),
    "duckdb": ("SELECT len(list(n)) FROM range(200000000) t (n)",),
}
# What would reach past its own copy if it could. Each ends with a wrong result.
_SERVER_WIDE = {
    "sqlite": ("PRAGMA case_sensitive_like = ON", "PRAGMA hard_heap_limit = 1"),
    "duckdb": ("SET GLOBAL memory_limit = '1KB'", "CREATE TEMP TABLE digit AS SELECT 0 AS d"),
    "postgresql": (
        "ALTER ROLE CURRENT_USER SET search_path = nowhere",
        "DO $$ BEGIN EXECUTE format('ALTER ROLE CURRENT_USER IN DATABASE %I SET"
        " statement_timeout = 1', current_database()); END $$",
        "BEGIN; ALTER ROLE CURRENT_USER SET work_mem = '64kB'",
        "SELECT pg_advisory_lock(1)",
        "BEGIN; DELETE FROM digit; PREPARE TRANSACTION 'left'",
    ),
    "mysql": (
        "ALTER DATABASE shop READ ONLY = 1",
        "XA START 'x'; DELETE FROM digit; XA END 'x'; /*!50000 XA */ /*!50000 PREPARE 'x' */",
        "SELECT GET_LOCK('job', 0)",
        "LOCK TABLES digit WRITE",
    ),
}


def task_and_score(number: int) -> tuple[Json, int]:
    """Sixteen numbers in a row are answers to one question, as in training."""
    question, chance = random.Random(-1 - number // _ANSWERS_A_TASK), random.Random(number)
    [dialect] = question.choices(list(DIALECTS), list(DIALECTS.values()))
    task = {
        "id": number,
        "dialect": dialect,
        "db_id": "shop",
        "gold_sql": "SELECT SUM(d) FROM digit",
    }
    total, form = 45, question.random()
    if form < 0.01:
        pred = f"DELETE FROM digit WHERE d < {2 + (right := chance.randrange(2))}"
        return {**task, "gold_sql": "DELETE FROM digit WHERE d < 3", "pred_sql": pred}, right
    if form < 0.06:
        task["test_cases"] = [_TEST]
    elif form < 0.08:
        del task["db_id"]
        rows = ", ".join(f"({d})" for d in range(10))
        table = f"CREATE TABLE digit (d INT); INSERT INTO digit VALUES {rows}"
        task["db_sql"] = f"{table} -- {number // _ANSWERS_A_TASK}"
    if question.random() < 0.1:
        total += (extra := question.randrange(10, 1000))
        task["preprocess_sql"] = f"INSERT INTO digit VALUES ({extra})"
    if chance.random() < 0.1:
        return {**task, **_hostile(chance, dialect)}, 0
    right = chance.randrange(2)
    pred = f"SELECT SUM(d) + {1 - right} FROM digit WHERE d < {total + number}"
    return {**task, "pred_sql": pred}, right


def _hostile(chance: random.Random, dialect: str) -> Json:
    kind = chance.random()
    if kind < 0.03:  # A set-up has the same short time limit as the answer, and could miss it.
        return {"pred_sql": SLOW, "timeout_s": 0.1, "gold_timeout_s": 30, "preprocess_sql": None}
    if kind > 0.8:
        return {"pred_sql": f"{chance.choice(_SERVER_WIDE[dialect])}; SELECT -1"}
    return {"pred_sql": chance.choice(_GREEDY[dialect] if kind < 0.035 else _DESTRUCTIVE)}
