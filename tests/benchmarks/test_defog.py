import pytest

from sandbox.benchmarks.defog import expansions
from sandbox.files.records import InputFile
from sandbox.runs.options import RunOptions
from sandbox.task_sets.predictions import answer_with_gold
from sandbox.task_sets.tasks import TaskFiles, read_tasks

EXACT, SUBSET, FAILED = ("passed", 1), ("passed", 0), ("failed", 0)
PAIRS = "FROM (SELECT 1 AS a, 'y' AS b UNION ALL SELECT 2, 'x') t"
SORTED = {"question": "Sort them."}


def judged(shop, gold, pred, **fields):
    verdict = shop.compare(gold, pred, profile="defog", **fields)
    return verdict["status"], verdict["metrics"].get("exact_match")


def test_a_gold_stands_for_each_subset_smaller_first():
    assert list(expansions(["SELECT {a,b} GROUP BY {}; ;SELECT 1"])) == [
        *("SELECT a GROUP BY a", "SELECT b GROUP BY b", "SELECT a, b GROUP BY a, b", "SELECT 1")
    ]


@pytest.mark.parametrize(
    ("gold", "pred", "fields", "expected"),
    [
        (f"SELECT {{a, b}} {PAIRS}", f"SELECT b {PAIRS}", {}, EXACT),
        (f"SELECT {{a, b}} {PAIRS}", f"SELECT a, b {PAIRS}", {}, EXACT),
        ("SELECT 1; SELECT nowhere", "SELECT 1", {}, EXACT),
        ("SELECT 1; SELECT nowhere", "SELECT 1, 2", {}, ("gold_error", None)),
        ("SELECT {1,2,3,4,5,6,7,8,9,10,11}", "SELECT 1", {}, ("gold_error", None)),
        ("SELECT 1", "SELECT 2 WHERE 0", {}, EXACT),
        ("SELECT 1", "VALUES (1, 1), (1, 1)", {}, EXACT),
        ("VALUES (-100000), (NULL)", "VALUES (-100000), (-99999)", {}, EXACT),
        ("SELECT 1 AS a, 2 AS b", "SELECT 2 AS b, 1 AS a", {}, EXACT),
        ("SELECT 1 AS a, 2 AS b", "SELECT 2 AS a, 1 AS b", {}, SUBSET),
        ("SELECT 1.0", "SELECT 1.000001", {}, SUBSET),
        ("SELECT 1.0", "SELECT 1.0001", {}, FAILED),
        (f"SELECT a, b {PAIRS}", "VALUES (1, 'x', 0), (2, 'y', 0)", {}, FAILED),
        ("VALUES (1), (2)", "VALUES (1, 0), (2, 0), (2, 0)", {}, FAILED),
        ("SELECT 1, 2 WHERE 0", "SELECT 1, 2, 3 WHERE 0", {}, FAILED),
        ("SELECT 1", "SELECT 1 AS a, 2 AS a", {}, FAILED),
        ("VALUES (1), ('a')", "VALUES ('a'), (1)", {}, FAILED),
        ("VALUES (1), (2)", "VALUES (2), (1)", {"question": "Which orders?"}, EXACT),
        ("VALUES (1), (2)", "VALUES (2), (1)", SORTED, FAILED),
        ("VALUES (1), (2)", "VALUES (2), (1)", {"query_category": "order_by"}, FAILED),
        (f"SELECT a {PAIRS} ORDER BY t.a", f"SELECT a {PAIRS} ORDER BY a DESC", SORTED, EXACT),
        (f"SELECT a {PAIRS} ORDER BY a ASC", f"SELECT a {PAIRS} ORDER BY a DESC", SORTED, FAILED),
    ],
)
def test_a_rule(lite, gold, pred, fields, expected):
    assert judged(lite, gold, pred, **fields) == expected


@pytest.mark.dialects("postgresql", "mysql")
def test_decimals_and_names_are_the_drivers(shop, dialect):
    on_mysql = dialect == "mysql"
    swapped = judged(shop, "SELECT 1 AS a, 2 AS b", "SELECT 2 AS b, 1 AS a")
    assert swapped == (SUBSET if on_mysql else EXACT)
    assert judged(shop, "SELECT 1.0", "SELECT 1.000001") == (FAILED if on_mysql else SUBSET)


def test_strict_takes_any_expansion(lite):
    verdict = lite.compare(f"SELECT {{a, b}} {PAIRS}", f"SELECT b {PAIRS}", profile="defog")
    assert verdict["strict"]["status"] == "passed"


def test_its_results_file_is_a_task_file(tmp_path):
    (tmp_path / "t.csv").write_text(
        "db_name,db_type,query_category,query,question,timeout\n"
        'shop,postgres,order_by,"SELECT {a,b}",Why?,0\n'
    )
    with read_tasks(TaskFiles(InputFile.at(tmp_path / "t.csv"))) as task_set:
        answer_with_gold(task_set)
        [entry], [answer] = task_set, task_set.answers()
    assert (entry.dialect, entry.db_id, entry.category) == ("postgresql", "shop", "order_by")
    assert answer.sql == ["SELECT a"]
    strictly = RunOptions(profile="strict").task(entry)
    assert [each.gold_sql[0] for each in strictly.each_gold()] == list(expansions(entry.gold_sql))
