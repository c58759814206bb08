import json
from datetime import date, datetime
from decimal import Decimal
from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dialects.base import Dialect
from dialects.values import Json, json_rows
from sandbox.files.records import InputFile
from sandbox.grading.compare.given_rows import typed_like
from sandbox.grading.compare.results import same_rows
from sandbox.task_sets.tasks import TaskFiles, read_tasks
from tests.support.service import outcome

PASSED = ("passed", None)


def against(shop, rows, pred, **fields):
    return shop.post("/v1/compare", gold_result=rows, pred_sql=pred, **fields)


@pytest.mark.parametrize(
    ("rows", "pred", "options", "expected"),
    [
        ([["12.50", "x", None]], "SELECT 12.5, 'x', NULL", {}, PASSED),
        ([["007"]], "SELECT '7'", {}, ("failed", "values")),
        ([[7]], "SELECT '7'", {}, ("failed", "values")),
        ([["1_0"]], "SELECT 10", {}, ("failed", "values")),
        ([["1"], ["a"]], "VALUES (1), ('a')", {}, PASSED),
        ([[2], [1]], "VALUES (1), (2) ", {}, PASSED),
        ([[2], [1]], "VALUES (1), (2)", {"order": True}, ("failed", "row_order")),
        ([["007", "1.50"]], "SELECT 1.5, '007'", {"column_order": False}, PASSED),
        ([[1]], "SELECT 1, 1", {}, ("failed", "column_count")),
        ([], "SELECT 1, 2 WHERE 0", {}, PASSED),
        ([], "SELECT 1", {}, ("failed", "extra_rows")),
        ([], "DELETE FROM sale WHERE 0", {}, ("failed", "no_result")),
        ([[1]], "DELETE FROM sale; SELECT 1", {}, ("failed", "state")),
    ],
)
def test_a_gold_as_rows(lite, rows, pred, options, expected):
    assert outcome(against(lite, rows, pred, options=options)) == expected


def test_a_result_that_the_service_gave_is_a_gold(shop):
    sql = "SELECT * FROM sale"
    assert outcome(against(shop, shop.rows(sql), sql)) == PASSED


@pytest.mark.parametrize("profile", ["strict", "bird", "beaver", "motherduck", "spider", "defog"])
def test_each_profile_takes_rows_and_other_golds(lite, profile):
    golds = {"gold_result": [["1.50"]], "other_golds": ["SELECT nowhere", "SELECT 2", [[3]]]}
    tasks = [{**golds, "profile": profile, "pred_sql": f"SELECT {n}"} for n in (1.5, 2, 3, 4)]
    *passed, failed = lite.batch(tasks)
    for verdict in passed:
        assert (verdict["match_source"], (verdict["strict"] or verdict)["status"]) == (
            "gold",
            "passed",
        )
    assert (failed["status"], failed["diff"]["missing"]) == ("failed", [["1.50"]])


def test_the_first_gold_that_runs_gives_the_verdict(lite):
    verdict = lite.compare("SELECT nowhere", "SELECT 3", other_golds=["SELECT 1", "SELECT 2"])
    assert verdict["diff"]["missing"] == [[1]]
    assert lite.compare("SELECT nowhere", "?", other_golds=["SELECT 1"])["status"] == "pred_error"


@pytest.mark.parametrize(
    "fields",
    [
        {"gold_result": [1]},
        {"gold_result": [[1], [1, 2]]},
        {"gold_result": [[]]},
        {"gold_result": [[1]], "gold_sql": "SELECT 1"},
        {"other_golds": [None], "gold_sql": "SELECT 1"},
        {"other_golds": [[1]], "gold_sql": "SELECT 1"},
    ],
)
def test_a_malformed_gold_is_refused(lite, fields):
    assert next(iter(fields)) in str(lite.post("/v1/compare", 422, pred_sql="SELECT 1", **fields))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2024-03-02 12:30:00", datetime(2024, 3, 2, 12, 30)),
        ("2024-03-02 00:00:00", date(2024, 3, 2)),
        ("12.50", Decimal("12.5")),
        ("TRUE", True),
        ("A" * 32, UUID("a" * 32)),
        ({"a": [1]}, Json('{"a":[1]}')),
        (["1.50"], [Decimal("1.5")]),
    ],
)
def test_a_cell_is_read_as_the_answers_type(text, value):
    assert same_rows(typed_like([(text,)], [(value,)], by_position=True), [(value,)])


KINDS = [st.integers(), st.floats(), st.decimals(allow_nan=False), st.text(), st.binary()]


@given(
    st.lists(
        st.sampled_from([*KINDS, st.datetimes(), st.booleans()]), min_size=1, max_size=3
    ).flatmap(lambda kinds: st.lists(st.tuples(*(st.none() | kind for kind in kinds)), max_size=4))
)
def test_rows_survive_json(rows):
    sent = json.loads(json.dumps(json_rows(rows, Dialect.float_names)))
    assert same_rows(typed_like(sent, rows, by_position=True), rows)


def test_a_csv_holds_rows_and_other_golds(tmp_path):
    (tmp_path / "t.csv").write_text(
        'db_id,gold_result,other_golds\nshop,"[[1, ""a""]]","[""SELECT 1"", []]"\nshop,[],SELECT 2\n'
    )
    with read_tasks(TaskFiles(InputFile.at(tmp_path / "t.csv"))) as task_set:
        assert all(entry.has_solution for entry in task_set)
        golds = [(entry.task().gold_result, entry.task().other_golds) for entry in task_set]
    assert golds == [([(1, "a")], (("SELECT 1",), [])), ([], (("SELECT 2",),))]
