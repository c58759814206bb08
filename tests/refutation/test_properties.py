"""Seeded pairs of statements, on a schema with each kind of constraint."""

import sqlite3
from contextlib import closing
from random import Random

import pytest

SCHEMA = """
CREATE TABLE team (id INTEGER PRIMARY KEY, name VARCHAR(12) NOT NULL UNIQUE, founded DATE);
CREATE TABLE player (
    id INTEGER PRIMARY KEY, team_id INTEGER NOT NULL, role VARCHAR(6),
    score INTEGER CHECK (score BETWEEN 0 AND 50), wage DECIMAL(6, 2) NOT NULL,
    FOREIGN KEY (team_id) REFERENCES team (id));
CREATE TABLE game (
    player_id INTEGER NOT NULL, nth INTEGER NOT NULL, goals INTEGER, PRIMARY KEY (player_id, nth),
    FOREIGN KEY (player_id) REFERENCES player (id));
CREATE TABLE card (
    id INTEGER PRIMARY KEY, player_id INTEGER NOT NULL, nth INTEGER NOT NULL,
    FOREIGN KEY (player_id, nth) REFERENCES game (player_id, nth));
"""
ROWS = """
INSERT INTO team VALUES (1, 'Ash', '1990-05-01'), (2, 'O''Elm', '2004-11-30'), (3, 'Fir', NULL);
INSERT INTO player VALUES (1, 1, 'back', 10, 100.50), (2, 1, 'wing', 30, 200), (3, 2, 'back', 30, 90),
    (4, 2, NULL, NULL, 310.25), (5, 3, 'wing', 45, 200);
INSERT INTO game VALUES (1, 1, 0), (1, 2, 3), (2, 1, NULL), (5, 1, 1);
INSERT INTO card VALUES (1, 1, 2), (2, 5, 1);
"""
CARDED = "p.id IN (SELECT player_id FROM card)"
SAME_CONDITIONS = [
    ("p.score > 20", "p.score >= 21", "NOT (p.score <= 20)"),
    ("p.wage BETWEEN 95 AND 250", "p.wage >= 95 AND NOT p.wage > 250"),
    ("p.role IN ('back', 'goal')", "(p.role = 'goal' OR p.role = 'back')"),
    ("p.role IS NOT NULL", "p.role = p.role"),
    ("COALESCE(p.score, 0) < 40", "(p.score IS NULL OR p.score < 40)"),
    ("p.score <= 50", "p.score >= 0"),
    (
        CARDED,
        "EXISTS (SELECT 1 FROM card c JOIN game g ON g.player_id = c.player_id AND g.nth = c.nth"
        " WHERE g.player_id = p.id)",
    ),
    (
        "p.team_id IN (SELECT id FROM team WHERE founded < '2000-01-01')",
        "(SELECT founded FROM team t WHERE t.id = p.team_id) <= '1999-12-31'",
    ),
]
SAME_QUERIES = [
    (
        "SELECT COUNT(*) FROM player p WHERE {}",
        "SELECT COUNT(DISTINCT p.id) FROM team t JOIN player p ON p.team_id = t.id WHERE {}",
        "SELECT COUNT(CASE WHEN {} THEN 1 END) FROM player p",
    ),
    (
        "SELECT p.id, p.role FROM player p WHERE {}",
        "WITH c AS (SELECT * FROM player p WHERE {}) SELECT id, role FROM c ORDER BY id DESC",
    ),
    (
        "SELECT p.id FROM player p WHERE {} ORDER BY p.wage DESC LIMIT 2",
        "SELECT p.id FROM player p WHERE {} ORDER BY p.wage DESC, p.id DESC LIMIT 2",
        "SELECT id FROM (SELECT p.id, ROW_NUMBER() OVER (ORDER BY p.wage DESC) AS n FROM player p"
        " WHERE {}) r WHERE n <= 2 ORDER BY n",
    ),
    (
        "SELECT t.name, SUM(p.wage) FROM player p JOIN team t ON t.id = p.team_id WHERE {}"
        " GROUP BY t.name",
        "SELECT (SELECT name FROM team t WHERE t.id = p.team_id), SUM(p.wage) FROM player p"
        " WHERE {} GROUP BY p.team_id",
    ),
    (
        "SELECT DISTINCT p.role FROM player p WHERE {}",
        "SELECT p.role FROM player p WHERE {} GROUP BY p.role",
    ),
    (
        "UPDATE game SET goals = 7 WHERE player_id IN (SELECT p.id FROM player p WHERE {})",
        "UPDATE game SET goals = CASE WHEN player_id IN (SELECT p.id FROM player p WHERE {})"
        " THEN 7 ELSE goals END",
    ),
    (
        "INSERT INTO game SELECT p.id, 99, p.score FROM player p WHERE {}",
        "INSERT INTO game (nth, goals, player_id) SELECT 99, p.score, p.id FROM player p WHERE {}"
        " ORDER BY p.id DESC",
    ),
]
LUCKY_CONDITIONS = [
    ("p.score > 20", "p.score > 25"),
    ("p.score >= 30", "p.score > 28"),
    ("p.wage < 150", "p.wage <= 150"),
    ("p.role = 'wing'", "p.role <> 'back' AND p.wage = 200"),
    ("p.role = 'back' AND p.wage < 500", "p.role = 'back'"),
    (CARDED, "p.id IN (SELECT player_id FROM game WHERE goals > 0)"),
    ("p.team_id IN (SELECT id FROM team WHERE founded < '2000-01-01')", "p.team_id = 1"),
]
ON_EACH_ENGINE = pytest.mark.dialects(
    "sqlite",
    *(pytest.param(name, marks=pytest.mark.slow) for name in ("postgresql", "mysql", "duckdb")),
)


def searched(service, dialect, pairs, instances):
    """The pairs that pass, each with its refutation."""
    task = {"dialect": dialect, "db_sql": SCHEMA + ROWS, "refute": True, "timeout_s": 180}
    items = [
        task | {"gold_sql": gold, "pred_sql": pred, "seed": n, "refute_instances": instances}
        for n, (gold, pred) in enumerate(pairs)
    ]
    verdicts = service.post("/v1/batch", items=items)["verdicts"]
    assert {each["status"] for each in verdicts} <= {"passed", "failed"}, verdicts
    found = [(*p, v["refutation"]) for p, v in zip(pairs, verdicts, strict=True) if v["score"]]
    assert [each for each in found if each[2]["status"] == "skipped"] == []
    return found


def inserts(tables):
    def literal(cell):
        return "NULL" if cell is None else "'" + str(cell).replace("'", "''") + "'"

    return [
        f"INSERT INTO {name} ({', '.join(table['columns'])}) VALUES ({', '.join(map(literal, row))})"
        for name, table in tables.items()
        for row in table["rows"]
    ]


@ON_EACH_ENGINE
def test_each_counterexample_shows_on_a_new_database(service, dialect):
    count = 24 if dialect == "sqlite" else 6
    chance, pairs = Random(dialect), []
    for _ in range(count):
        shapes = chance.choice(SAME_QUERIES)
        gold, pred = chance.sample(chance.choice(LUCKY_CONDITIONS), 2)
        pairs.append((shapes[0].format(gold), chance.choice(shapes).format(pred)))
    refuted = [each for each in searched(service, dialect, pairs, 200) if each[2]["tables"]]
    assert len(refuted) >= count * 2 / 3
    for gold, pred, found in refuted:
        rows = inserts(found["tables"])
        with closing(sqlite3.connect(":memory:")) as link:  # SQLite checks these only if asked.
            link.executescript(f"PRAGMA foreign_keys = ON; {SCHEMA}{';'.join(rows)}")
        for load in (rows, found["sql"]) if dialect == "sqlite" else (rows,):
            task = {"dialect": dialect, "db_sql": SCHEMA, "preprocess_sql": load}
            looks = [] if found["table"] is None else [f"SELECT * FROM {found['table']}"]
            gave = [service.post("/v1/execute", sql=[sql, *looks], **task) for sql in (gold, pred)]
            shown = [sorted(found[side], key=str) for side in ("gold_result", "pred_result")]
            assert [sorted(each["rows"], key=str) for each in gave] == shown
            assert gave[0]["rows"] != gave[1]["rows"]


@ON_EACH_ENGINE
def test_a_rewriting_is_never_refuted(service, dialect):
    count = 24 if dialect == "sqlite" else 6
    chance, pairs = Random(dialect), []
    for _ in range(count):
        shapes = chance.sample(chance.choice(SAME_QUERIES), 2)
        parts = [chance.sample(same, 2) for same in chance.sample(SAME_CONDITIONS, 2)]
        joint = chance.choice([") AND (", ") OR ("])
        conditions = (f"(({joint.join(side)}))" for side in zip(*parts, strict=True))
        pairs.append(tuple(map(str.format, shapes, conditions)))
    instances = 150 if dialect == "sqlite" else 40
    found = searched(service, dialect, pairs, instances)
    assert len(found) >= count * 2 / 3
    assert [each for each in found if each[2]["status"] != "survived"] == [], [
        e for e in found if e[2]["tables"]
    ]
    assert {each[2]["instances"] for each in found} == {instances}
