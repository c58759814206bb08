import pytest

from sandbox.testcases.assertions import NOTE, Assertions


def values_shown(source):
    assertions = Assertions()
    with pytest.raises(AssertionError) as caught:
        exec(assertions.compile(source, "<test>"), {NOTE: assertions.note})
    return assertions.values_at(caught.traceback[-1].lineno + 1)


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("rows = [(2,)]\nassert rows == [(1,)]", "[(2,)] == [(1,)]"),
        ("assert not [1]", "not [1]"),
        ("assert 'a' in 'bc' or 3 < len('ab') < 1 / 0", "'a' in 'bc' or 3 < 2 < ..."),
        ("for n in (2, 1):\n    assert n > 1 and -n", "1 > 1 and ..."),
        ("left = [1, 2]\nassert (\n    left.pop()\n    == left.pop()\n)", "2 == 1"),
        ("def f():\n    assert 1 < 2\n    return 5\nassert f() is None", "5 is None"),
        ("class A:\n    n = 1\n    assert (m := n) == 2", "1 == 2"),
        ("assert False", None),
    ],
)
def test_the_values_of_a_failed_assert(source, shown):
    assert values_shown(source) == shown


def test_long_lists_are_cut_and_say_where_they_differ():
    shown = values_shown("assert [*range(5000)] == [*range(4000), 0]")
    assert len(shown) < 200
    assert shown.endswith("at index 4000, 4000 != 0")


def test_the_values_follow_the_authors_words(lite):
    [test] = lite.run_tests("SELECT 4241 + 1", "assert pred_query_result == [], 'some'")["tests"]
    assert test["message"] == "some (assert [(4242,)] == [])"
