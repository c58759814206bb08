from datetime import datetime
from decimal import Decimal

import pytest

from sandbox.benchmarks.bird import reward_for
from sandbox.grading.profile import profile_named

beaver, bird, motherduck = map(profile_named, ("beaver", "bird", "motherduck"))


@pytest.mark.parametrize(
    ("gold", "pred", "ex", "soft_f1"),
    [
        ([], [], 1, 1),
        ([(1,)], [(1.0,), (1,)], 1, 1),
        ([(Decimal("0.1"),)], [(0.1,)], 0, 0),
        ([(1,), (2,)], [(2,), (1,)], 1, 0),
        ([(1, "a")], [("a", 1)], 0, 1),
        ([(1, "a"), (2, "b")], [(1, "x")], 0, 1 / 3),
        ([(1,)], [([1],)], 0, 0),
    ],
)
def test_bird(gold, pred, ex, soft_f1):
    assert bird.compare(gold, pred).metrics == {"ex": ex, "soft_f1": pytest.approx(soft_f1)}


def test_bird_never_matches_nan_even_from_memory():
    rows = [(float("nan"),)]
    assert not bird.compare(rows, rows).passed


@pytest.mark.parametrize(
    ("gold", "pred", "passed"),
    [
        ([(1,), (None,)], [("1.0",), ("nan",)], True),
        ([(1,)], [(1.0,)], False),
        ([(" a ",)], [("a",), ("a",)], True),
        ([(datetime(2024, 3, 1),)], [("2024-03-01",)], True),
        ([], [], True),
    ],
)
def test_beaver(gold, pred, passed):
    assert beaver.compare(gold, pred).passed is passed


@pytest.mark.parametrize(
    ("gold", "pred", "passed", "reason"),
    [
        ([("Yes", " A", "3")], [(True, "a", 3.0)], True, None),
        ([(33.33,)], [(100 / 3,)], True, None),
        ([(33.33,)], [(33.35,)], False, "values"),
        ([("a",)], [(7, "a")], True, "extra_columns"),
        ([("a",)], [("a",), ("a",)], True, "extra_duplicates"),
        ([("a",), ("a",), ("b",)], [("b",), ("a",)], True, "implicit_distinct"),
        ([("a",), ("a",)], [("a",)], True, "aggregated"),
        ([("a", 1)], [("a",)], False, "column_count"),
    ],
)
def test_motherduck(gold, pred, passed, reason):
    found = motherduck.compare(gold, pred)
    assert (found.passed, found.reason) == (passed, reason)


@pytest.mark.parametrize(
    ("ratio", "reward"), [(2, 1.25), (1, 1), (0.5, 0.75), (0.25, 0.5), (0.2, 0.25)]
)
def test_r_ves_drops_outliers(ratio, reward):
    assert reward_for([ratio] * 99 + [1000])["r_ves"] == reward
