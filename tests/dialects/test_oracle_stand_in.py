"""The Oracle dialect through the real driver, against a stand-in: seerdb's protocol server."""

import sqlite3
from contextlib import closing

import pytest

from sandbox.conformance import CHECKS, open_rig, run_check
from sandbox.settings import EngineSettings, Settings
from tests.support.mirror import oracle_stand_in, postgresql_with_orafce
from tests.support.service import Service, Shop, scratch_home

LACKING = {
    "the-makers-own-scripts-load": "it has no tablespaces",
    "a-burst-of-logins-is-accepted": "it has no limit on processes",
    "cancel": "a break does not interrupt a statement",
    "streaming": "it computes a whole result before it sends a row",
    "plans": "it has no EXPLAIN PLAN",
    "privileges": "every user is one PostgreSQL role",
}


@pytest.fixture(scope="module")
def stand_in(missing):
    if not postgresql_with_orafce():
        missing("the stand-in needs Debian's postgresql and its orafce package")
    with scratch_home() as home, oracle_stand_in(home) as dsn:
        yield home, dsn


@pytest.fixture(scope="module")
def rig(stand_in):
    home, dsn = stand_in
    settings = Settings(home=home, runtime="external", engines={"oracle": EngineSettings(dsn=dsn)})
    with open_rig("oracle", settings) as rig:
        assert rig.engine.method == "replayed script"
        yield rig


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.name)
def test_conformance(rig, check):
    outcome = run_check(check, rig, LACKING)
    if outcome.status == "lacking":
        pytest.skip(outcome.detail)
    assert outcome.status == "passed", outcome.detail


def test_tasks_on_a_database_copied_from_sqlite(stand_in):
    home, dsn = stand_in
    with Service(home, oracle_runtime="external", oracle_dsn=dsn) as service:
        shop = Shop(service, "oracle")
        assert (
            shop.compare("SELECT SUM(price) FROM sale", "SELECT 39.75 FROM dual;")["status"]
            == "passed"
        )
        assert (
            shop.compare("DELETE FROM sale", "DELETE FROM sale WHERE id < 3")["reason"] == "state"
        )
        test = """
rows, failed, timed_out, message = execute_queries(["SELECT price FROM sale WHERE id = 3"], db_name, conn, None, "", True, True)
assert (rows, failed, message) == ([{"PRICE": 0.25}], False, ""), rows
assert ex_base_dict(pred_sqls, sol_sqls, db_name, conn) == 1"""
        verdict = shop.run_tests(
            "SELECT name FROM item", test, gold_sql="SELECT name FROM item ORDER BY id"
        )
        assert verdict["status"] == "passed", verdict["message"]


def test_a_copy_takes_empty_strings_and_any_float(stand_in):
    home, dsn = stand_in
    with closing(sqlite3.connect(":memory:")) as origin:
        origin.executescript("""
            CREATE TABLE odd (code TEXT PRIMARY KEY, word TEXT NOT NULL, far REAL);
            INSERT INTO odd VALUES ('', 'a', 9e999), ('b', '', 1e200);
        """)
        content = origin.serialize()
    with Service(home, oracle_runtime="external", oracle_dsn=dsn) as service:
        response = service.http.put("/v1/templates/oracle/odd", content=content)
        assert response.is_success, response.text
        assert response.json()["row_counts"] == {"ODD": 2}
        assert "odd.word: 1 value became NULL" in "".join(response.json()["notes"])
        rows = Shop(service, "oracle", "odd").rows("SELECT code, word, far FROM odd ORDER BY far")
        assert rows == [["b", None, 1e200], [None, "a", "Inf"]]


@pytest.mark.slow
def test_schema_changes_are_told_apart(stand_in):
    home, dsn = stand_in
    table, index = "CREATE TABLE t (a NUMBER(5) {})", "CREATE {} ON item ({})"
    pairs = [
        (table.format("NOT NULL"), table.format("NOT NULL").lower(), "passed"),
        (table.format("NOT NULL"), table.format(""), "failed"),
        (table.format("DEFAULT 1"), table.format("DEFAULT 2"), "failed"),
        (table.format("PRIMARY KEY"), table.format("NOT NULL"), "failed"),
        (table.format("CHECK (a > 0)"), table.format("CHECK (a > 1)"), "failed"),
        (index.format("INDEX a", "stock"), index.format("INDEX b", "stock"), "passed"),
        (index.format("INDEX a", "stock"), index.format("INDEX a", "id, stock"), "failed"),
        (
            index.format("UNIQUE INDEX a", "stock, id"),
            index.format("INDEX a", "stock, id"),
            "failed",
        ),
    ]
    with Service(home, oracle_runtime="external", oracle_dsn=dsn) as service:
        fields = {
            "dialect": "oracle",
            "db_sql": "CREATE TABLE item (id NUMBER(5), stock NUMBER(5))",
        }
        verdicts = [
            service.post("/v1/compare", **fields, gold_sql=gold, pred_sql=pred)
            for gold, pred, _ in pairs
        ]
    assert [each["status"] for each in verdicts] == [pair[2] for pair in pairs], [
        each["message"] for each in verdicts
    ]
