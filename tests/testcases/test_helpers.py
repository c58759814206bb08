from datetime import datetime
from decimal import Decimal

import pytest

from sandbox.testcases import helpers


@pytest.mark.parametrize(
    ("helper", "sql", "expected"),
    [
        (
            helpers.remove_distinct_words,
            "COUNT(Distinct a), 'distinct', indistinct",
            "COUNT( a), '', indistinct",
        ),
        (
            helpers.remove_distinct_tokens,
            "SELECT DISTINCT COUNT(DISTINCT a)",
            "SELECT COUNT(DISTINCT a)",
        ),
        (helpers.remove_comments, "a /* b\n*/ '--c'\n\n d -- e", "a  '\n d -- e"),
        (helpers.remove_round, "round (ROUND(f(a, b), 2) + 1, 1), c)", "f(a, b) + 1, c)"),
        (helpers.remove_round, "ROUND(a, 2", "ROUND(a, 2"),
    ],
)
def test_text_helpers(helper, sql, expected):
    assert helper([sql]) == [expected]


def test_rounding():
    row = (Decimal("0.125"), 0.125, datetime(2024, 3, 1, 9), {"b": [1.006], "a": 1})
    assert helpers.rounded_results([row]) == [
        (Decimal("0.13"), 0.12, "2024-03-01", '{"a": 1, "b": [1.01]}')
    ]
