import pytest

from tests.support.service import SLOW


@pytest.mark.parametrize(
    ("gold", "expected"),
    [
        ("SELECT name FROM item ORDER BY id LIMIT 1", []),
        ("SELECT name FROM item ORDER BY kind LIMIT 2", []),
        ("SELECT kind FROM item ORDER BY kind LIMIT 1", []),
        ("SELECT COUNT(*) FROM item LIMIT 1", []),
        ("SELECT 'now is the time', name FROM item -- random()", []),
        ("SELECT name FROM item LIMIT 1", ["ambiguous_limit"]),
        ("SELECT name FROM item ORDER BY kind LIMIT 3 OFFSET 1", ["ambiguous_limit"]),
        (
            "SELECT 1 FROM item WHERE id = (SELECT id FROM item ORDER BY kind LIMIT 1)",
            ["ambiguous_limit"],
        ),
        ("SELECT name FROM item WHERE id > 9", ["empty_gold"]),
        ("SELECT 1 FROM item WHERE CURRENT_TIMESTAMP IS NOT NULL", ["nondeterministic"]),
        ("SELECT nowhere FROM item", ["gold_fails"]),
    ],
)
def test_findings_in_a_gold(shop, gold, expected):
    assert shop.findings(gold) == expected


def test_a_slow_gold_and_a_failing_set_up(shop):
    assert shop.findings(SLOW, timeout_s=0.2) == ["gold_slow"]
    assert shop.findings("SELECT 1", preprocess_sql="DROP TABLE nowhere") == ["setup_fails"]


def test_a_clean_up_must_undo_everything(shop):
    set_up = ["CREATE TABLE extra (n INTEGER)", "CREATE INDEX by_d ON digit (d)"]
    assert (
        shop.findings("SELECT 1", preprocess_sql=set_up[:1], clean_up_sql="DROP TABLE extra") == []
    )
    assert shop.findings("SELECT 1", preprocess_sql=set_up, clean_up_sql="DROP TABLE extra") == [
        "cleanup_incomplete"
    ]


def test_tests_must_pass_the_gold_and_fail_other_answers(lite):
    def findings(rows_left, **body):
        query = "execute_queries(['SELECT d FROM digit'], db_name, conn)[0]"
        test = f"def test_case(pred_sqls, sol_sqls, db_name, conn):\n    assert len({query}) {rows_left}"
        return lite.findings("DELETE FROM digit WHERE d > 4", test_cases=[test], **body)

    assert findings("== 5", issue_sql="DELETE FROM digit WHERE d > 5") == []
    assert findings("< 9", issue_sql="DELETE FROM digit WHERE d > 5") == [
        "issue_passes",
        "weak_tests",
    ]
    assert findings("> 0") == ["weak_tests"]
    assert findings("== 4") == ["gold_fails"]


def test_the_clock_is_found_in_other_quotes(lite):
    assert lite.findings('SELECT strftime("%Y", "now")') == ["nondeterministic"]


def test_a_mutant_that_passes_is_shown(shop):
    gold = "DELETE FROM digit WHERE d = 4"
    counted = {"sql": "SELECT COUNT(*) FROM digit", "rows": [[9]]}
    [finding] = shop.post("/v1/validate", gold_sql=gold, checks=[counted])["findings"]
    assert finding["code"] == "weak_tests"
    assert finding["survivor_sql"] == ["DELETE FROM digit WHERE d = 5"]


def test_a_mutant_that_does_what_the_gold_does_is_no_finding(lite):
    left = {"sql": "SELECT MAX(d), COUNT(*) FROM digit", "rows": [[4, 5]]}
    assert lite.findings("DELETE FROM digit WHERE d > 4 AND d < 100", checks=[left]) == []


def test_declared_answers_need_no_gold(lite):
    delete = "DELETE FROM digit WHERE d = {}".format
    task = {"checks": [{"sql": "SELECT COUNT(*) FROM digit", "rows": [[9]]}]}

    def findings(**answers):
        found = lite.post("/v1/validate", **task, **answers)["findings"]
        return [(finding["code"], finding["survivor_sql"]) for finding in found]

    assert (
        findings(right_answers=[delete(99), [delete(1), delete(2)]]) == [("right_fails", None)] * 2
    )
    assert findings(wrong_answers=[delete(99), delete(3)]) == [("wrong_passes", [delete(3)])]
    assert findings(right_answers=delete(1)) == [("weak_tests", [delete(2)])]
