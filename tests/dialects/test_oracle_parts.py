"""What the stand-in cannot show. The administrator and the driver here are fakes."""

import re
from types import SimpleNamespace
from unittest.mock import MagicMock

import oracledb
import pytest

import dialects
from dialects.errors import ConnectionLost, NoRoom
from dialects.host import Address
from dialects.oracle.admin import Admin
from dialects.oracle.loader import OracleLoader
from dialects.oracle.plans import parse_plan
from dialects.oracle.pluggables import Pluggables


def test_scripts_split_as_in_sql_plus():
    block = "CREATE OR REPLACE PROCEDURE p AS BEGIN x := 4\n/ 2; END;"
    script = f"REM it's\nSET ECHO OFF\nUPDATE t\nSET a = q'[';]';\n{block}\n/\nEXEC p(1)\nSET TRANSACTION READ ONLY\n/\nexit"
    expected = ["UPDATE t\nSET a = q'[';]'", block, "BEGIN p(1); END;", "SET TRANSACTION READ ONLY"]
    assert dialects.get("oracle").split(script) == expected


def test_a_plans_cost_is_its_first_steps():
    plan = parse_plan(
        [
            (0, None, "MERGE STATEMENT", None, None, 1, 9),
            (1, 0, "INDEX", "RANGE SCAN", "BY_D", None, None),
        ]
    )
    [step] = plan.root.children
    assert (plan.cost, step.op, step.index, step.cost) == (9, "INDEX RANGE SCAN", "BY_D", None)
    assert dialects.get("oracle").benchmark_cost(plan) is None


class FakeAdmin:
    def __init__(self):
        self.existing = set()

    def run(self, *statements, container=None):
        for verb, name in re.findall(
            r"(CREATE|DROP) PLUGGABLE DATABASE (\w+)", "\n".join(statements)
        ):
            (self.existing.add if verb == "CREATE" else self.existing.remove)(name)
            assert (len(self.existing) <= 15, len(name) <= 30) == (True, True)  # FREEPDB1 is one
        return []

    def add_user(self, user, container):
        assert container in self.existing


def test_pluggable_databases_stay_within_the_cap(monkeypatch):
    monkeypatch.setattr(Pluggables, "log_in", lambda self, name: name)
    pluggables, loads = Pluggables(FakeAdmin(), "SQLSANDBOX_12345678", "/data"), []
    for key in "abcdefgg":
        pluggables.drop(pluggables.clone(key, loads.append))
    for _ in range(8):
        pluggables.clone("a", loads.append)
    assert len(loads) == 8  # each once, and `a` again after it had been dropped
    with pytest.raises(NoRoom):
        pluggables.clone("a", loads.append)


ADDRESS = Address("system", "x", "127.0.0.1")


@pytest.fixture
def driver(monkeypatch):
    connection, cursor = MagicMock(), MagicMock(description=None, warning=None)
    connection.cursor().__enter__.return_value = cursor
    cursor.getimplicitresults.return_value = cursor.fetchmany.return_value = []
    monkeypatch.setattr(oracledb, "connect", MagicMock(return_value=connection))
    return SimpleNamespace(connect=oracledb.connect, connection=connection, cursor=cursor)


def test_a_busy_listener_is_asked_again_and_the_administrator_stays_connected(driver):
    busy = oracledb.OperationalError(
        "DPY-6000: Listener refused connection. (Similar to ORA-12516)"
    )
    driver.connect.side_effect = [busy, driver.connection, oracledb.DatabaseError("ORA-01017")]
    admin = Admin(SimpleNamespace(address=ADDRESS))
    admin.run("one", container="P")
    admin.run("two")
    sent = [call.args[0].split()[-1] for call in driver.cursor.execute.call_args_list]
    assert (driver.connect.call_count, sent) == (2, ["P", "one", "CDB$ROOT", "dual", "two"])
    driver.cursor.execute.side_effect = OSError("the server restarted")
    with pytest.raises(ConnectionLost, match="01017"):
        admin.run("three")


def test_iso_times_are_put_in_the_form_that_the_session_reads(driver):
    types = (oracledb.DB_TYPE_DATE, oracledb.DB_TYPE_TIMESTAMP, oracledb.DB_TYPE_VARCHAR)
    driver.cursor.description = [SimpleNamespace(name="c", type_code=each) for each in types]
    times = ("2020-03-10T12:00:00.0", "2020-03-10T12:00:00.050", "2020-03-10T12:00:00")
    OracleLoader(ADDRESS).insert("t", "abc", [times])
    assert driver.cursor.executemany.call_args.args[1] == [
        ("2020-03-10 12:00:00", "2020-03-10 12:00:00.050", times[2])
    ]


@pytest.mark.parametrize(
    ("banner", "cores"),
    [
        ("Oracle Database 23ai Free Release 23.0.0.0.0 - Develop, Learn, and Run for Free", 2),
        ("Oracle Database 21c Express Edition Release 21.0.0.0.0 - Production", 2),
        ("Oracle Database 19c Enterprise Edition Release 19.0.0.0.0 - Production", None),
    ],
)
def test_a_free_edition_has_two_cores(banner, cores):
    admin = Admin(SimpleNamespace(address=ADDRESS))
    admin.run = lambda _: [(banner,)]
    assert admin.licensed_cores() == cores
