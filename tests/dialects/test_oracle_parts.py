"""What the stand-in cannot show. The administrator here is a fake, which only records."""

import re

import pytest

import dialects
from dialects.errors import NoRoom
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
