"""Right and wrong answers to everyday schema changes, on each real engine."""

import tomllib
from pathlib import Path

import pytest

from tests.support.service import Service, Shop, scratch_home

ENGINES = ("sqlite", "postgresql", "mysql", "duckdb")
CASES = tomllib.loads(Path(__file__).with_name("schema_changes.toml").read_text())


@pytest.fixture(scope="module")
def service():
    with scratch_home() as home, Service(home) as service:
        yield service


@pytest.mark.parametrize(
    ("engine", "name"),
    [(each, name) for each in ENGINES for name in CASES if each in CASES[name].get("on", each)],
)
def test_right_answers_pass_and_wrong_ones_fail(service, engine, name):
    case = CASES[name]
    task = {"gold_sql": case["gold"], "preprocess_sql": case.get("given", [])}
    answers = [*case["right"], *case["wrong"]]
    verdicts = Shop(service, engine).batch({**task, "pred_sql": sql} for sql in answers)
    expected = ["passed"] * len(case["right"]) + ["failed"] * len(case["wrong"])
    assert [each["status"] for each in verdicts] == expected, [each["message"] for each in verdicts]
