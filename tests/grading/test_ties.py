"""Order, ties and LIMIT, against what a model of the rows in Python allows."""

import random
from itertools import permutations

import pytest

from tests.support.service import outcome

PASSED = ("passed", None)
ROWS = [("a", 1), ("b", 2), ("c", 2), ("d", 2), ("e", 3), ("f", 3)]
TABLE = " UNION ALL ".join(f"SELECT '{name}' AS name, {score} AS score" for name, score in ROWS)


def listing(names):
    rows = " UNION ALL ".join(f"SELECT '{name}' AS name, {n} AS n" for n, name in enumerate(names))
    return f"SELECT name FROM ({rows}) t ORDER BY n"


def test_an_answer_passes_if_and_only_if_the_gold_could_have_given_it(shop):
    chance, tasks, expected = random.Random(3), [], []
    sorted_ways = [way for way in permutations(ROWS) if [s for _, s in way] == [s for _, s in ROWS]]
    for offset, count in ((0, 1), (0, 2), (1, 2), (2, 3), (3, 1), (0, 6)):
        gold = f"SELECT name FROM ({TABLE}) t ORDER BY score LIMIT {count} OFFSET {offset}"
        allowed = sorted({tuple(n for n, _ in way[offset:][:count]) for way in sorted_ways})
        others = [tuple(chance.choices("abcdef", k=count)) for _ in range(4)]
        for names in (*chance.choices(allowed, k=3), *others):
            tasks.append({"gold_sql": gold, "pred_sql": listing(names)})
            expected.append((float(names in allowed), []))
    assert [(each["score"], each["warnings"]) for each in shop.batch(tasks)] == expected


SPELLINGS = [
    lambda sql: sql.lower(),
    lambda sql: sql.replace(" ", " /* ORDER BY 1 */ ", 3),
    lambda sql: sql.replace("ORDER BY", "ORDER\n-- LIMIT 9\nBY"),
    lambda sql: sql.replace("BY kind", "BY (kind)"),
    lambda sql: sql.replace("BY kind", "BY item.kind"),
    lambda sql: sql.replace("SELECT name", "SELECT name AS label"),
    lambda sql: f"WITH unused AS (SELECT 1 AS n ORDER BY n LIMIT 1) {sql}",
    lambda sql: f"{sql}; -- done",
]


def test_the_spelling_of_a_gold_changes_no_verdict(shop, dialect):
    chance, mark = random.Random(5), "`" if dialect == "mysql" else '"'
    spellings = [*SPELLINGS[:-2], lambda sql: sql.replace("kind", f"{mark}kind{mark}")]
    outermost = [*SPELLINGS[-2:], *[lambda sql: f"(({sql}))"] * (dialect != "sqlite")]
    preds = [
        f"SELECT name FROM item ORDER BY {keys}{cut}"
        for keys in ("kind, id", "kind, id DESC", "id")
        for cut in ("", " LIMIT 1")
    ]
    for cut, expected in (("", [1, 0, 1, 0, 0, 0]), (" LIMIT 1", [0, 1, 0, 1, 0, 0])):
        for _ in range(5):
            gold = f"SELECT name FROM item ORDER BY kind{cut}"
            for spell in (*chance.sample(spellings, 3), chance.choice(outermost)):
                gold = spell(gold)
            verdicts = shop.batch([{"gold_sql": gold, "pred_sql": pred} for pred in preds])
            assert [each["score"] for each in verdicts] == expected, gold
            assert not any(each["warnings"] for each in verdicts), gold


def test_a_limit_in_a_subquery_may_keep_any_tied_row(shop):
    gold = f"SELECT UPPER(name) FROM (SELECT name FROM ({TABLE}) t WHERE score > 1 ORDER BY score LIMIT 1) u"
    scores = [shop.compare(gold, f"SELECT '{name}'")["score"] for name in "ABCDE"]
    assert scores == [0, 1, 1, 1, 0]


def test_sort_keys_that_are_only_close_do_not_tie(shop):
    rows = "(SELECT 'a' AS name, 1.0e0 AS x UNION ALL SELECT 'b', 1.0000000000001e0) t"
    gold = f"SELECT name FROM {rows} ORDER BY x"
    assert outcome(shop.compare(gold, f"{gold} DESC")) == ("failed", "row_order")
    assert shop.compare(f"{gold} LIMIT 1", "SELECT 'b'")["score"] == 0


def test_nulls_swap_within_a_tie(shop):
    gold = "SELECT stock FROM item ORDER BY kind"
    for way in ("ASC", "DESC"):
        assert outcome(shop.compare(gold, f"{gold}, id {way}")) == PASSED


@pytest.mark.parametrize(
    ("options", "pred"),
    [
        ({"order": False}, "SELECT 'saw', 5 UNION ALL SELECT 'fig', 9"),
        ({"column_order": False}, "SELECT 9, 'fig' UNION ALL SELECT 5, 'saw'"),
    ],
)
def test_ties_at_a_limit_hold_under_options(lite, options, pred):
    gold = "SELECT name, stock FROM item ORDER BY stock DESC, kind LIMIT 2"
    assert lite.compare(gold, pred)["score"] == 0
    assert lite.compare(gold, pred, options=options)["score"] == 1


def numbers(*values):
    return " UNION ALL ".join(f"SELECT {value}" for value in values)


EVEN = "FROM digit ORDER BY d % 2 LIMIT"
INNER_LIMITS = [
    (f"SELECT d FROM (SELECT d {EVEN} 2) t", numbers(8, 4), numbers(8, 8), numbers(8, 1)),
    (f"SELECT SUM(d) FROM (SELECT d {EVEN} 2) t", numbers(8), numbers(16), numbers(7)),
    (f"SELECT (SELECT d {EVEN} 1), (SELECT d + 1 {EVEN} 1)", "SELECT 4, 7", "SELECT 4, 6"),
    (f"WITH digit (d) AS ({numbers(10, 12, 14, 15)}), t AS (SELECT d {EVEN} 1) SELECT d FROM t", numbers(12), numbers(15), numbers(2)),
]  # fmt: skip
LIMITS_IN_WRITES = [
    (f"CREATE TEMPORARY TABLE t AS SELECT d {EVEN} 1; SELECT d FROM t", numbers(4), numbers(5)),
    (f"INSERT INTO digit SELECT d {EVEN} 1", "INSERT INTO digit VALUES (4)", "INSERT INTO digit VALUES (5)"),
]  # fmt: skip


def scores(shop, gold, *preds):
    return [
        each["score"] for each in shop.batch([{"gold_sql": gold, "pred_sql": p} for p in preds])
    ]


def test_a_limit_anywhere_in_the_gold_may_keep_any_tied_rows(shop, dialect):
    for gold, right, *wrong in INNER_LIMITS + LIMITS_IN_WRITES * (dialect == "sqlite"):
        assert scores(shop, gold, right, *wrong) == [1] + [0] * len(wrong), gold


@pytest.mark.slow
def test_a_write_may_choose_any_tied_row(shop, dialect):
    cut = "WHERE stock < 9 OR stock IS NULL ORDER BY kind DESC LIMIT 1"
    rows = cut if dialect == "mysql" else f"WHERE id = (SELECT id FROM item {cut})"
    preds = (f"UPDATE item SET name = 'x' WHERE id = {n}" for n in (1, 2, 4))
    assert scores(shop, f"UPDATE item SET name = 'x' {rows}", *preds) == [1, 1, 0]


def test_the_answer_leads_to_its_choice_among_very_many(lite):
    tied = "SELECT a.d * 10 + b.d AS n FROM digit a, digit b ORDER BY a.d = 9 LIMIT 3"
    right, wrong = (lite.compare(f"SELECT n FROM ({tied})", numbers(7, 50, n)) for n in (88, 99))
    assert [(each["score"], each["warnings"]) for each in (right, wrong)] == [
        (1, []),
        (0, ["ties_unknown"]),
    ]


@pytest.mark.dialects("sqlite", "postgresql", "duckdb")
def test_an_offset_may_be_computed(shop):
    gold = f"SELECT d {EVEN} 1 OFFSET (SELECT COUNT(*) + 2 FROM item)"
    assert scores(shop, gold, "SELECT 1", "SELECT 9", "SELECT 8") == [1, 1, 0]


@pytest.mark.dialects("postgresql", "mysql")
def test_rows_tie_though_the_engine_cannot_sort_their_columns(shop, dialect):
    for cell in ("JSON_ARRAY(id)",) if dialect == "mysql" else ("to_json(id)", "point(id, 0)"):
        preds = (f"SELECT {cell} FROM item WHERE id = {n}" for n in (3, 4, 1))
        assert scores(shop, f"SELECT {cell} FROM item ORDER BY kind LIMIT 1", *preds) == [1, 1, 0]
