import json
import sqlite3
from collections import Counter
from contextlib import closing
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandbox.benchmarks.entry import Answer
from sandbox.benchmarks.spider import FORMAT, compare
from sandbox.benchmarks.spider_hardness import hardness
from tests.support.service import run_command

TWICE = "FROM (SELECT 1 AS x UNION ALL SELECT 1)"
UP, DOWN = "SELECT 1 AS x UNION ALL SELECT 2", "SELECT 2 UNION ALL SELECT 1"


@pytest.mark.parametrize(
    ("gold", "pred", "status"),
    [
        ("SELECT 1, 'a1'", "SELECT value, 'avalue'", "passed"),
        ("SELECT 'value'", "SELECT 'value'", "failed"),
        ("SELECT 'Value'", "SELECT 'Value'", "passed"),
        ("SELECT 2 > = 1, '!='", "SELECT 1 < = 2, '! ='", "passed"),
        ("SELECT 1", "SELECT 2 >  = 1", "pred_error"),
        (f"SELECT COUNT(distinct x) {TWICE}", "SELECT 2", "passed"),
        ("SELECT 'a DISTINCT'", "SELECT 'a ' || 'DIST' || 'INCT'", "passed"),
        ("SELECT ';'", "SELECT ';'; nonsense", "passed"),
        ("SELECT 2020", "SELECT year ( CurDate ( ) ) ", "passed"),
        ("SELECT 2020", "SELECT YEAR(CURDATE()) AS y", "pred_error"),
        ("SELECT 'ab'", "SELECT CAST(x'61ff62' AS TEXT)", "passed"),
        ("SELECT 1, 2 WHERE 0", "CREATE TABLE t (x)", "passed"),
        (UP, DOWN, "passed"),
        (f"SELECT * FROM ({UP} ORDER BY 1)", DOWN, "failed"),
        (f"{UP} ORDER  BY 1", DOWN, "passed"),
        ("SELECT 1, 'a'", "SELECT 'a', 1.0", "passed"),
        ("SELECT 1, 10", "SELECT 1.0, 10", "failed"),
        ("SELECT 1", "SELECT '1'", "failed"),
        ("SELECT nothing_here", "SELECT 1", "gold_error"),
    ],
)
def test_a_rule(lite, gold, pred, status):
    assert lite.compare(gold, pred, profile="spider")["status"] == status


def test_keep_distinct_leaves_the_sql_whole(lite):
    def status(pred):
        gold, options = f"SELECT DISTINCT x {TWICE}", {"keep_distinct": True}
        return lite.compare(gold, pred, profile="spider", options=options)["status"]

    assert status("SELECT 1") == "passed"
    assert status(f"SELECT x {TWICE}") == "failed"
    assert status("SELECT 1; SELECT 1") == "pred_error"


ROWS = st.lists(st.tuples(*[st.sampled_from([0, 1, None])] * 3), min_size=1, max_size=4)


@given(ROWS, st.data(), st.booleans())
def test_the_search_for_columns_misses_no_permutation(gold, data, ordered):
    columns = data.draw(st.permutations(list(zip(*gold, strict=True))))
    if data.draw(st.booleans()):
        columns[0] = data.draw(st.permutations(columns[0]))
    pred, shape = list(zip(*columns, strict=True)), list if ordered else Counter
    tried = (shape(zip(*each, strict=True)) for each in permutations(columns))
    assert compare(gold, pred, ordered=ordered).passed == (shape(gold) in tried)


@given(st.lists(st.tuples(*[st.sampled_from([1, 10, 0.0, "1", b"1", None])] * 2), min_size=1))
def test_equal_rows_match_only_if_their_values_sort_alike(gold):
    def as_sorted(rows):
        return [sorted(row, key=lambda cell: str(cell) + str(type(cell))) for row in rows]

    pred = [(1.0 if left == 1 else left, right) for left, right in gold]
    assert compare(gold, pred, ordered=True).passed == (as_sorted(gold) == as_sorted(pred))


@pytest.mark.parametrize(
    ("sql", "level"),
    [
        ("SELECT a FROM t WHERE a IS NULL", "easy"),
        ("SELECT a FROM t JOIN u ON t.a = u.a OR t.b = u.b", "easy"),
        ('SELECT a FROM t JOIN u ON t.a = "x" OR t.b = u.b', "medium"),
        ("SELECT a FROM (SELECT a, b FROM t WHERE a IN (SELECT 1))", "easy"),
        ("SELECT a, b FROM t WHERE a NOT LIKE 'x'", "medium"),
        ("SELECT a FROM t WHERE a > 1 GROUP BY a ORDER BY a", "hard"),
        ("SELECT a FROM t WHERE a > (SELECT AVG(a) FROM t)", "hard"),
        ("SELECT a FROM t UNION SELECT a FROM u ORDER BY a LIMIT 1", "hard"),
        ("SELECT COUNT(*) FROM t WHERE a NOT IN (SELECT a FROM u)", "extra"),
        ("SELECT FROM WHERE (", None),
        ("DELETE FROM t", None),
    ],
)
def test_hardness(sql, level):
    assert hardness(sql) == level


def test_its_predictions_file_has_a_line_for_each_answer():
    answers = [(None, Answer(0, 0, sql)) for sql in (["SELECT -- why\n\t'--'"], None)]
    [(_, text)] = FORMAT.prediction_files(answers)
    assert [line.split() for line in text.splitlines()] == [["SELECT", "'--'"], ["SELECT"]]


def test_an_answer_must_pass_on_each_database_of_a_test_suite(home):
    (folder := home / "database/pets").mkdir(parents=True)
    for name, age in (("pets", 3), ("pets1", 3), ("pets2", 4), ("pets3", 5)):
        with closing(sqlite3.connect(folder / f"{name}.sqlite")) as database:
            database.executescript(f"CREATE TABLE pet (age); INSERT INTO pet VALUES ({age})")
    (home / "gold.sql").write_text("SELECT age FROM pet\tpets\n" * 2)
    (home / "pred.txt").write_text("SELECT 3\tignored\n\nSELECT MAX(age) FROM pet\n")
    files = home / "gold.sql", "--pred", home / "pred.txt", "--out", home / "out.jsonl"
    done = run_command(home, "eval", *files, "--profile", "spider", data=folder.parent, workers=1)
    assert done.returncode == 0, done.stderr
    lucky, right = map(json.loads, (home / "out.jsonl").read_text().splitlines())
    assert (lucky["status"], right["status"], right["difficulty"]) == ("failed", "passed", "easy")
    assert lucky["message"].startswith("On pets/pets2.sqlite, the result lacks")
