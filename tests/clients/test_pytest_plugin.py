import subprocess
import sys

import pytest

from tests.support.service import DATA, PLUGIN, environment, processes_of, wait_until

TESTS = """
import psycopg, pytest, sqlite3

@pytest.mark.parametrize("again", range(2))
def test_fresh(sqlsandbox, again):
    with psycopg.connect(sqlsandbox.dsn) as connection:
        assert connection.execute("DELETE FROM digit").rowcount == 10

@pytest.mark.sqlsandbox(dialect="sqlite", db_sql="CREATE TABLE t (n INT)")
@pytest.mark.parametrize("sqlsandbox", [{"preprocess_sql": "INSERT INTO t VALUES (7)"}], indirect=True)
def test_marked(sqlsandbox):
    assert sqlite3.connect(sqlsandbox.dsn).execute("SELECT n FROM t").fetchall() == [(7,)]
"""


def run_pytest(home, settings, **variables):
    (home / "pytest.ini").write_text(f"[pytest]\n{settings}")
    (home / "test_it.py").write_text(TESTS)
    command = [sys.executable, "-m", "pytest", "--strict-markers", "test_it.py"]
    variables = environment(home, workers=1, **variables) | PLUGIN | {"TMPDIR": str(home)}
    return subprocess.run(command, cwd=home, env=variables, capture_output=True, text=True).stdout


@pytest.mark.slow
@pytest.mark.dialects("postgresql")
def test_each_test_gets_a_fresh_database_with_no_service_started_by_hand(home, dialect):
    settings = f"sqlsandbox_data = {DATA}\nsqlsandbox_db_id = shop\nsqlsandbox_dialect = {dialect}"
    assert "= 3 passed" in run_pytest(home, settings, url="")
    wait_until(lambda: not processes_of(home), "the service has ended")


def test_a_test_with_no_database_is_told_what_to_set(home, service):
    output = run_pytest(home, "", url=service.url)
    assert "Set sqlsandbox_db_id" in output
    assert "1 passed, 2 errors" in output
