from datetime import date, datetime
from decimal import Decimal
from itertools import permutations
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dialects.results import Column, Result
from dialects.values import Json
from sandbox.grading.compare import results as strict
from sandbox.grading.compare.cells import FourBytes, Tolerance, normalize
from sandbox.grading.compare.matching import pair_rows
from sandbox.grading.compare.ordering import Ordering
from sandbox.grading.compare.sorting import pair_when_sorted
from sandbox.grading.task import Options

NAN, INF = float("nan"), float("inf")


def judge(gold, pred, ordering=None, **options):
    results = [Result((Column("c", "t"),) * len((rows or gold)[0]), rows) for rows in (gold, pred)]
    return strict.compare(*results, Options(**options), lambda: ordering)


@pytest.mark.parametrize(
    ("gold", "pred", "equal"),
    [
        (1, 1.0, True),
        (1, Decimal("1.000"), True),
        (10**13, 10**13 + 1, False),
        (Decimal(10**13), Decimal(10**13 + 1), False),
        (0.1 + 0.2, Decimal("0.3"), True),
        (1.0, 1.00001, False),
        (Decimal("1.0000000"), Decimal("1.0000001"), False),
        (Decimal("1.00000000000000"), Decimal("1.00000000000001"), True),
        (0.0, 1e-300, True),
        (0, 1e-12, False),
        (0.0, Decimal("1e-13"), False),
        (1e-13, 2e-13, False),
        (12345678.90, 12345690.00, False),
        (2460370.5, 2460372.5, False),
        (1e20, 1e20 * (1 + 1e-13), True),
        (50.0, 50.00004, True),
        (500.0, 500.0002, False),
        (FourBytes(500.0), 500.0002, True),
        (FourBytes(500.0), 500.002, False),
        (Decimal("12345678901234.23"), Decimal("12345678901234.24"), False),
        (NAN, Decimal("NaN"), True),
        (NAN, None, False),
        (INF, INF, True),
        (INF, Decimal("1e400"), False),
        (10**400, 1e308, False),
        (None, 0, False),
        (None, "", False),
        ("3", 3, False),
        ("a", "A", False),
        ("a", b"a", False),
        (True, 1, False),
        (datetime(2024, 3, 1, 0, 0, 0, 1), datetime(2024, 3, 1), False),
        (date(2024, 3, 1), "2024-03-01", False),
        (Json('{"a": 1.0, "b": [2]}'), Json('{"b":[2],"a":1}'), True),
        (Json("[true]"), Json("[1]"), False),
        (Json("[1.0000001]"), Json("[1.0000002]"), False),
        ([0.1 + 0.2, None], [0.3, None], True),
        ([1, 2], [2, 1], False),
        ([[1], []], [[], [1]], False),
    ],
)
def test_cells(gold, pred, equal):
    assert judge([(gold,)], [(pred,)]).passed is equal
    assert judge([(pred,)], [(gold,)]).passed is equal


@pytest.mark.parametrize(
    ("pred", "reason"),
    [
        ([(2,), (1,)], None),
        ([(1,), (2,), (2,)], "duplicates"),
        ([(1.0000000001,), (2,), (1.0,)], "duplicates"),
        ([(1,)], "missing_rows"),
        ([], "missing_rows"),
        ([(1,), (2,), (3,)], "extra_rows"),
        ([(1,), (3,)], "values"),
        ([(1, 1), (2, 2)], "column_count"),
    ],
)
def test_reasons(pred, reason):
    assert judge([(1,), (2,)], pred).reason == reason


def test_equal_rows_may_have_to_give_way_to_a_whole_pairing():
    assert judge([(1.0,), (1.01,)], [(1.01,), (1.02,)], abs_tol=0.011).passed


def test_rows_swap_only_within_their_tie():
    gold = [("a", 1), ("b", 1), ("c", 2)]
    order = Ordering(gold, [0, 2, 3])
    allowed = [rows for rows in permutations(gold) if judge(gold, list(rows), order).passed]
    assert allowed == [tuple(gold), (gold[1], gold[0], gold[2])]


def test_one_permutation_of_columns_must_also_give_the_order():
    gold = [(1, 2), (2, 1)]
    assert judge(gold, [(2, 1), (1, 2)], Ordering(gold), column_order=False).passed
    assert not judge(gold, [(2, 1), (1, 2)], Ordering(gold)).passed


cells = st.one_of(
    st.none(),
    st.sampled_from("ab"),
    st.integers(0, 3),
    st.integers(0, 12).map(lambda n: n / 4 + 0.125),
)
tables = st.lists(st.tuples(cells, cells), max_size=5)


@settings(max_examples=400)
@given(tables, tables)
def test_pairing_is_as_large_as_a_search_of_all_pairings(gold, pred):
    tolerance, rows = Tolerance(absolute=0.6), normalize(gold, pred)
    short, long = sorted([rows.gold, rows.pred], key=len)
    best = max(sum(map(tolerance.equal, short, each)) for each in permutations(long, len(short)))
    missing, extra = pair_rows(rows, tolerance)
    assert (len(missing.rows), len(extra.rows)) == (len(gold) - best, len(pred) - best)
    lonely = [
        n for n, row in enumerate(rows.gold) if not any(tolerance.equal(row, p) for p in rows.pred)
    ]
    assert missing.unmatched == lonely


@given(
    st.lists(st.tuples(st.floats(-1e9, 1e9), st.text(max_size=2), st.floats()), min_size=1),
    st.randoms(),
)
def test_shuffling_and_rounding_noise_change_nothing(gold, random):
    pred = [(a * (1 + random.uniform(-1e-13, 1e-13)), b, c) for a, b, c in gold]
    random.shuffle(pred)
    assert judge(gold, pred).passed
    assert not judge(gold, pred[1:]).passed


@pytest.mark.parametrize("seed", range(4))
def test_sorting_pairs_many_rows_across_its_piles(seed):
    chance = Random(seed)
    gold = [(chance.random(), chance.randrange(9), chance.random()) for _ in range(5000)]
    pred = [(a * (1 - 1e-12), n, b * (1 + 1e-9)) for a, n, b in chance.sample(gold, len(gold))]
    assert pair_when_sorted(gold, pred, Tolerance())
    wrong = chance.randrange(len(pred))
    pred[wrong] = (*pred[wrong][:2], pred[wrong][2] * 1.001)
    assert not pair_when_sorted(gold, pred, Tolerance())
    assert judge(gold, pred).extra == [pred[wrong]]


def test_either_limit_replaces_the_default_rule():
    assert judge([(12345678.9,)], [(12345690.0,)], rel_tol=1e-6).passed
    assert not judge([(0.1 + 0.2,)], [(0.3,)], rel_tol=0).passed
    assert not judge([(12345678.9,)], [(12345679.0,)], abs_tol=0.01).passed


@pytest.mark.parametrize("shift", [0, 1000, 3600])
def test_pairing_close_floats_takes_few_comparisons_a_row(monkeypatch, shift):
    count, calls, equal = 4000, [], Tolerance.equal
    monkeypatch.setattr(Tolerance, "equal", lambda *both: calls.append(1) or equal(*both))
    gold = [(1.7e9 + n, 1.7e9 + n + 60) for n in range(count)]
    pred = [(a + 0.5, b + shift) for a, b in reversed(gold)]
    assert judge(gold, pred, rel_tol=1e-6).passed is (shift < 1700)
    assert len(calls) < 40 * count


@pytest.mark.parametrize(
    ("pred", "f1"),
    [([(2,), (1,)], 1), ([(1,), (1,)], 0.5), ([(1,)], 2 / 3), ([], 0), ([(1, 2)], 0)],
)
def test_overlap_is_the_f1_of_two_multisets(pred, f1):
    assert judge([(1,), (2,)], pred).metrics == {"row_f1": pytest.approx(f1)}
