import pytest
from hypothesis import given
from hypothesis import strategies as st

import dialects
from dialects.analysis import Query
from dialects.scanning import Scanner, lines_of

PLAIN = [
    "SELECT 1",
    "SELECT 'a;b', 'it''s'",
    'SELECT 1 AS "x;y"',
    "SELECT /* ; */ 2",
    "SELECT 3 -- ;\n+ 1",
]
OWN = {
    "sqlite": [
        "SELECT [a;b], `c;d`",
        "CREATE TRIGGER t AFTER INSERT ON a BEGIN SELECT CASE WHEN 1 THEN 2 END; DELETE FROM b; END",
    ],
    "duckdb": ["SELECT $$;$$, [1, 2]"],
    "postgresql": [
        r"SELECT E'\';', '\', $a$ $$; $a$, a$b$",
        "SELECT /* /* ; */ ; */ 1",
        "CREATE RULE r AS ON INSERT TO a DO (SELECT 1; SELECT 2)",
        "CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; SELECT 2; END",
        "BEGIN",
    ],
    "mysql": [
        r"SELECT '\';', `a;b`, 1--1 # ;" + "\n+ 1",
        "/*!40101 SET NAMES utf8 */",
        "CREATE PROCEDURE p() BEGIN IF 1 THEN SELECT IF(1, 2, 3); END IF;"
        " CASE WHEN 1 THEN DO 0; END CASE; BEGIN DO CASE WHEN 1 THEN 2 END; END; END",
        "CREATE TRIGGER t BEFORE INSERT ON a FOR EACH ROW IF 1 THEN IF 2 THEN DO 0; END IF; END IF",
        "CREATE TRIGGER t BEFORE INSERT ON a FOR EACH ROW SET NEW.b = IF(1, 2, 3)",
        "BEGIN",
    ],
}
FRAGMENTS = [
    *"'\"`[]();$\\/*-#\n ",
    "--",
    "/*",
    "*/",
    "$$",
    "q'[",
    "BEGIN ",
    "END ",
    "GO",
    "\n/\n",
    "SELECT ",
    "ORDER BY ",
    "LIMIT 1",
    ",",
]


@pytest.mark.parametrize("name", OWN)
@given(data=st.data())
def test_joined_statements_split_back(name, data):
    statements = data.draw(st.lists(st.sampled_from(PLAIN + OWN[name]), max_size=5))
    ends = st.sampled_from([";", ";\r\n", " ;; -- a; b\n", ";/* ; */"])
    script = "".join(sql + data.draw(ends) for sql in statements)
    assert dialects.get(name).split(script) == statements


@pytest.mark.parametrize("name", dialects.NAMES)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join))
def test_any_text_is_scanned_whole_and_split_into_its_own_pieces(name, text):
    dialect = dialects.get(name)
    assert "".join(token.text for token in Scanner(lines_of(text), dialect.syntax)) == text
    assert all(statement in text for statement in dialect.split(text))
    query = Query(text, dialect)
    assert all(text[word.start : word.end].strip() for word in query.words)
    assert (edited := query.sorted_further(["1"], 5)) is None or "5" in edited


def test_mysql_delimiter():
    script = "DELIMITER $$\nSELECT 1; SELECT 2$$\ndelimiter ;\nSELECT 3;"
    assert dialects.get("mysql").split(script) == ["SELECT 1; SELECT 2", "SELECT 3"]
