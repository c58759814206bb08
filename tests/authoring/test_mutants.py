import pytest
from hypothesis import given
from hypothesis import strategies as st

import dialects
from dialects.results import Table, TableColumn
from sandbox.authoring.mutants import MOST_MUTANTS, mutants

POSTGRESQL = dialects.get("postgresql")
ITEM = Table("item", "item", (TableColumn("id", "int"), TableColumn("kind", "text")))
SAMPLES = {ITEM: [(10, "tool"), (20, "food")]}


def made_from(*gold):
    found = mutants(gold, POSTGRESQL, SAMPLES)
    return [" ".join("; ".join(mutant.sql).split()) for mutant in found]


@pytest.mark.parametrize(
    ("gold", "expected"),
    [
        ("DELETE FROM item WHERE id = 10", "DELETE FROM item WHERE id = 9"),
        ("DELETE FROM item WHERE id = 10", "DELETE FROM item WHERE id = 20"),
        ("DELETE FROM item WHERE kind = 'tool'", "DELETE FROM item WHERE kind = 'food'"),
        ("DELETE FROM item WHERE id = 10", "DELETE FROM item"),
        ("DELETE FROM item", "-- DELETE FROM item SELECT 1"),
        ("DELETE FROM item", 'DROP TABLE "item"'),
        ("SELECT '2024-02-29 10:00'", "SELECT '2024-03-01 10:00'"),
        ("SELECT a WHERE b BETWEEN c AND d AND e ORDER BY f", "SELECT a WHERE e ORDER BY f"),
        ("SELECT (SELECT a WHERE b OR (c AND d))", "SELECT (SELECT a WHERE b )"),
        ("ALTER TABLE t ADD CHECK (a AND b)", "ALTER TABLE t ADD CHECK ( b)"),
        ("CREATE UNIQUE INDEX u ON t (a)", "CREATE INDEX u ON t (a)"),
        ("CREATE TABLE t (a INT, CONSTRAINT u UNIQUE (a))", "CREATE TABLE t (a INT )"),
        ("ALTER TABLE t ADD a INT NOT NULL", "ALTER TABLE t ADD a INT"),
        ("DO $a$ BEGIN UPDATE t SET n = 1; END $a$", "DO $a$ BEGIN UPDATE t SET n = 2; END $a$"),
        ("DO $$ BEGIN UPDATE t SET n = 1; END $$", "DO $$ BEGIN END $$"),
        ("CREATE f AS 'SELECT ''a'' WHERE b'", "CREATE f AS 'SELECT ''a'' '"),
        ("CREATE f AS 'SELECT ''a'', ''b'''", "CREATE f AS 'SELECT ''a'', ''bx'''"),
    ],
)
def test_a_kind_of_mutant(gold, expected):
    assert expected in made_from(gold)


def test_each_statement_is_left_out():
    assert {"DROP VIEW a", "DROP VIEW b"} < set(made_from("DROP VIEW a", "DROP VIEW b"))


def test_sizes_positions_and_comments_are_no_constants():
    gold = "SELECT a::DECIMAL(8, 2) /* 5 WHERE x */ FROM t ORDER BY 1"
    assert made_from(gold) == [f"-- {gold} SELECT 1"]


def test_a_long_gold_gets_a_few_of_each_kind():
    found = made_from(f"INSERT INTO item VALUES {'(1), ' * 5000}(1)", "DELETE FROM item WHERE id")
    assert len(found) <= MOST_MUTANTS
    assert any(sql.endswith("DELETE FROM item") for sql in found)


PIECES = "where and check unique not null set , ( ) ; begin = 1 'a' ' $$ $ case end id".split()


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=12).map(" ".join))
def test_any_text_has_mutants_that_differ_from_it(gold):
    found = mutants([gold], POSTGRESQL, SAMPLES)
    assert found and (gold,) not in [mutant.sql for mutant in found]
