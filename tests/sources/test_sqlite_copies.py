import random
import sqlite3
from contextlib import closing
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dialects
from sandbox.sources.tables.naming import Names, same
from tests.support.service import Shop

on_other_engines = pytest.mark.dialects("postgresql", "mysql", "duckdb")
NUMBERS = count()
LONG = "a_question_so_long_that_it_is_cut_" * 2


@pytest.fixture
def copy(service, dialect, tmp_path):
    db_id = f"copied{next(NUMBERS)}"
    path = f"/v1/templates/{dialect}/{db_id}"

    def copy(origin):
        origin.commit()
        response = service.http.put(path, content=origin.serialize())
        assert response.status_code == 200, response.text
        shop = Shop(service, dialect, db_id)
        shop.schema = service.http.get(f"{path}/schema").json()
        assert shop.schema["notes"] == response.json()["notes"]
        shop.notes = "\n".join(shop.schema["notes"])
        return shop

    yield copy
    service.http.delete(path)


@pytest.fixture
def origin():
    with closing(sqlite3.connect(":memory:")) as connection:
        yield connection


@on_other_engines
def test_odd_values_and_names(copy, origin, dialect):
    origin.executescript(f"""
        CREATE TABLE Parent (Code TEXT PRIMARY KEY, day DATE, mixed INTEGER, price NUMERIC(5, 2));
        INSERT INTO Parent VALUES ('a', '2024-03-01', 7, 1.5), ('A', NULL, 'seven', 2);
        CREATE TABLE child (id INTEGER PRIMARY KEY, code REFERENCES parent, raw BLOB);
        INSERT INTO child VALUES (1099511627776, 'a', x'00ff');
        CREATE INDEX by_day ON Parent (day);
        CREATE TABLE odd (id INTEGER PRIMARY KEY, n INT NOT NULL, day DATE, seen DATETIME, word TEXT, big);
        INSERT INTO odd VALUES (0, 9, '2024-02-31', '2024-01-01T10:00', 'NA', 9007199254740993),
            (1, 100, '2024-02-01', '2024-01-01 10:00:00+02:00', x'6869', 0.5),
            (2, 'unknown', '2024-02-02', '2024-01-01 10:00:00.5', 'b', 1), (3, '', '', '', '', 2);
        CREATE TABLE {LONG} (xmin, db_row_id, "", "end ", "😀", {LONG}1 CHECK ({LONG}1 > 0), {LONG}2 REFERENCES odd, "Été", "été", lateral);
        INSERT INTO {LONG} VALUES (1, 2, 3, 4, 5, 6, 1, 8, 9, 10);
        CREATE VIEW renamed AS SELECT XMIN + {LONG}2 AS total FROM {LONG};
    """)
    shop = copy(origin)
    assert shop.rows("SELECT * FROM Parent ORDER BY price") == [
        ["a", "2024-03-01", "7", "1.50"],
        ["A", None, "seven", "2.00"],
    ]
    assert shop.rows("SELECT * FROM child") == [[2**40, "a", "AP8="]]
    assert shop.rows("SELECT id, n, day, word FROM odd ORDER BY id") == [
        [0, 9, None, "NA"],
        [1, 100, "2024-02-01", "hi"],
        [2, None, "2024-02-02", "b"],
        [3, None, None, ""],
    ]
    assert shop.rows("SELECT id FROM odd WHERE seen IS NOT NULL ORDER BY seen") == [[1], [0], [2]]
    assert shop.rows("SELECT id FROM odd WHERE big - 9007199254740992 = 1") == [[0]]
    assert shop.rows("SELECT total FROM renamed") == [[2]]
    assert "odd.n: 2 values ('unknown', '') became NULL" in shop.notes
    assert "Parent.mixed: it mixes numbers and text" in shop.notes
    assert 'the column "" is named "unnamed"' in shop.notes
    assert "Left out" not in shop.notes
    child = next(table for table in shop.schema["tables"] if table["name"] == "child")
    assert child["primary_key"] == ["id"]
    assert [key["table"].lower() for key in child["foreign_keys"]] == ["parent"]
    assert any("by_day" in each["name"] for each in shop.schema["objects"])


@on_other_engines
def test_utf_16_and_keys_of_times(copy, origin):
    origin.executescript("""
        PRAGMA encoding = 'UTF-16';
        CREATE TABLE t (twice DATETIME PRIMARY KEY, once DATETIME UNIQUE, n INT, word TEXT);
        INSERT INTO t VALUES ('2024-01-01 10:00', '2024-01-01 10:00:00.000001', 'NA', 'é'),
            ('2024-01-01T10:00:00', '2024-01-01 10:00:00.000002', 5, 'b');
    """)
    shop = copy(origin)
    assert shop.schema["notes"] == [
        "t.twice: it is a key that spells one time in two ways, so it is text.",
        "t.n: 1 value ('NA') became NULL in a column of type integer.",
    ]
    sql = "SELECT word FROM t WHERE twice = '2024-01-01 10:00' AND EXTRACT(HOUR FROM once) = 10"
    assert shop.rows(sql) == [["é"]]


@on_other_engines
def test_a_key_of_bytes_is_kept_beside_one_that_is_lost(copy, origin):
    origin.executescript("""
        CREATE TABLE t (id BLOB PRIMARY KEY, mixed UNIQUE, n INT UNIQUE);
        INSERT INTO t VALUES (x'00', 1, 1), (x'0000', '1', 2);
        CREATE TABLE u (id BLOB REFERENCES t);
    """)
    shop = copy(origin)
    assert shop.notes.count("Left out") == 1
    assert "Left out the unique key of t (mixed)" in shop.notes
    for sql in ("SELECT id, 'x', n + 2 FROM t WHERE n = 1", "VALUES ('ab', 'x', 1)"):
        assert shop.execute(f"INSERT INTO t {sql}")["error"]["kind"] == "constraint"


@on_other_engines
def test_a_wide_table_a_catalogs_name_and_a_blank_foreign_key(copy, origin, dialect):
    origin.executescript(f"""
        CREATE TABLE pg_class (id INTEGER PRIMARY KEY); INSERT INTO pg_class VALUES (7);
        CREATE TABLE pg_film (id TEXT NOT NULL REFERENCES pg_class); INSERT INTO pg_film VALUES ('');
        CREATE TABLE wide (code TEXT PRIMARY KEY, {", ".join(f"q{n} TEXT" for n in range(300))});
        INSERT INTO wide VALUES ('a'{", 'yes'" * 300});
        CREATE TABLE t (id INTEGER PRIMARY KEY, code TEXT REFERENCES wide);
        CREATE TABLE t_id_seq (next_val INT);
        CREATE VIEW v AS SELECT id FROM (SELECT id FROM pg_class);
    """)
    shop = copy(origin)
    assert shop.notes.count("Left out") == (dialect == "mysql")
    assert shop.rows("INSERT INTO t (code) VALUES ('a'); SELECT id FROM t") == [[1]]
    assert ('"pg_class" is named "pg_class_2"' in shop.notes) == (dialect == "postgresql")
    assert "pg_film.id: 1 value ('') became NULL" in shop.notes
    assert shop.rows("UPDATE wide SET q299 = 'no'; SELECT q299 FROM wide") == [["no"]]
    assert shop.rows("SELECT q299, v.id, f.id FROM wide, v, pg_film f") == [["yes", 7, None]]


@on_other_engines
def test_rules_are_kept_or_listed(copy, origin, dialect):
    origin.executescript("""
        CREATE TABLE item (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            name TEXT NOT NULL DEFAULT "it's" CHECK (name NOT LIKE 'X%'), -- a, comment (
            stock INT DEFAULT '4' CHECK (stock >= 0) CHECK (no_such_thing IS NULL OR TRUE),
            no_such_thing INT DEFAULT 'none' CHECK (typeof(no_such_thing) <> 'blob' AND zeroblob(1) NOT NULL),
            made DATETIME DEFAULT (datetime('now')),
            half INT AS (stock / 2),
            sold BOOLEAN DEFAULT FALSE
        );
        INSERT INTO item (id, name, stock, no_such_thing) VALUES (1, 'pen', 5, 0), (7, 'ink', 0, 0);
        DELETE FROM item WHERE id = 7;
        CREATE TABLE part (id INTEGER PRIMARY KEY, item_id INT REFERENCES item ON DELETE SET NULL, n CHECK (n > 0));
        PRAGMA ignore_check_constraints = ON;
        INSERT INTO part VALUES (1, 1, -1);
        CREATE TABLE word (a TEXT, b TEXT, c TEXT, d TEXT, PRIMARY KEY (a, b, c, d)) WITHOUT ROWID;
        INSERT INTO word VALUES ('o', '', '', ''), ('ø', '', '', '');
        CREATE VIEW a_top (Label) AS SELECT I.NAME || "!" FROM z_base i WHERE NOT sold;
        CREATE VIEW z_base AS SELECT * FROM main.item WHERE name LIKE 'P%' AND stock / 2 = 2;
        CREATE VIEW cut AS SELECT CAST(stock + 0.9 AS INTEGER) AS n FROM item;
        CREATE VIEW broken AS SELECT * FROM gone;
        CREATE TRIGGER watch AFTER INSERT ON part BEGIN SELECT 1; END;
    """)
    shop = copy(origin)
    added = "SELECT id, name, stock, half, sold FROM item WHERE id > 1 AND made IS NOT NULL"
    for _ in range(2):
        sql = f"INSERT INTO item (no_such_thing) VALUES (1); {added}"
        assert shop.rows(sql) == [[8, "it's", 4, 2, 0]]
    for sql in (
        "UPDATE item SET stock = -1",
        "UPDATE item SET name = 'xylophone'",
        "INSERT INTO word VALUES ('o', '', '', '')",
        "INSERT INTO part VALUES (2, 99, 1)",
    ):
        assert shop.execute(sql)["error"]["kind"] == "constraint", sql
    assert shop.rows("SELECT label FROM a_top") == [["pen!"]]
    assert shop.rows("SELECT COUNT(*) FROM word WHERE a = 'o'") == [[1]]
    if "Left out the view cut: it would give other rows" not in shop.notes:
        assert shop.rows("SELECT n FROM cut") == [[5]]
    if dialects.get(dialect).storage.adds_keys:
        assert shop.rows("DELETE FROM item; SELECT item_id FROM part") == [[None]]
    else:
        assert "Left out ON DELETE SET NULL" in shop.notes
    for what in (
        "default of item.no_such_thing",
        "check of part (n > 0)",
        "view broken",
        "trigger watch",
    ):
        assert f"Left out the {what}" in shop.notes


NAMES = ["order", "Group", "xmin", "", "a b%", "Été", "été", "x:y", 'q"', "end ", LONG, LONG + "x"]
KEYS = ["a", "A", "a ", "á", "ss", "ß", "", "b", "B", "NA", "o'", "\\", None]
VALUES = {
    "INTEGER": lambda pick: pick.choice([pick.randint(-120, 120), pick.randint(0, 2**40)]),
    "": lambda pick: pick.randint(-120, 120),
    "REAL": lambda pick: pick.randint(-999, 999) / 8,
    "NUMERIC(8, 2)": lambda pick: pick.randint(-999, 999) / 4,
    "DATE": lambda pick: f"{pick.randint(1900, 2030)}-0{pick.randint(1, 9)}-1{pick.randint(0, 9)}",
    "TEXT": lambda pick: "".join(pick.choices("abc019", k=pick.randint(1, 4))),
}


def fill_randomly(origin, pick, table):
    """Returns each column's declared type, and the odd value that a few of its rows hold."""
    names = pick.sample(NAMES, 4)
    types = pick.choices(list(VALUES), k=4)
    odd = [None if kind == "TEXT" else pick.choice([None, "", "n/a", "lost"]) for kind in types]
    quote = dialects.get("sqlite").quote
    columns = ", ".join(f"{quote(name)} {kind}" for name, kind in zip(names, types, strict=True))
    key = pick.choice(["PRIMARY KEY", "UNIQUE"])
    origin.execute(f"CREATE TABLE {table} (n INTEGER, code TEXT {key}, {columns})")
    for n, code in enumerate(pick.sample(KEYS, pick.randint(7, len(KEYS)))):
        cells = [VALUES[kind](pick) for kind in types]
        if n < 3:
            cells = [pick.choice([cell, other]) for cell, other in zip(cells, odd, strict=True)]
        origin.execute(f"INSERT INTO {table} VALUES (?, ?, ?, ?, ?, ?)", [n, code, *cells])
    return [(quote(name), kind, value) for name, kind, value in zip(names, types, odd, strict=True)]


@on_other_engines
@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, 3))])
def test_simple_queries_agree_on_random_databases(copy, origin, dialect, seed):
    pick = random.Random(seed)
    tables = {f"t{n}": fill_randomly(origin, pick, f"t{n}") for n in range(4)}
    shop = copy(origin)
    assert "Left out" not in shop.notes

    def agree(sql, theirs, numeric=False):
        found = shop.rows(theirs)
        if numeric:
            found = [[float(cell) for cell in row] for row in found]
        assert found == [list(row) for row in origin.execute(sql)], sql

    for table in shop.schema["tables"]:
        name = table["name"]
        sql = f"SELECT a.n, b.n FROM {name} a JOIN {name} b ON a.code = b.code ORDER BY 1, 2"
        agree(sql, sql)
        for (ours, kind, odd), column in zip(tables[name], table["columns"][2:], strict=True):
            ours = ours if odd is None else f"NULLIF({ours}, '{odd}')"
            theirs = dialects.get(dialect).quote(column["name"])
            numeric = kind not in ("TEXT", "DATE")
            for query in (
                "SELECT n FROM {t} WHERE {c} IS NOT NULL ORDER BY {c}, n",
                "SELECT MIN({c}), MAX({c}), COUNT(DISTINCT {c})"
                + ", SUM({c})" * numeric
                + " FROM {t}",
            ):
                agree(query.format(t=name, c=ours), query.format(t=name, c=theirs), numeric)


@pytest.mark.parametrize("engine", ["postgresql", "mysql", "sqlserver", "oracle", "duckdb"])
@given(st.lists(st.sampled_from(NAMES) | st.text("aAéÉ_2 😀", max_size=140), unique_by=same))
def test_names_fit_and_stay_apart(engine, wanted):
    storage = dialects.get(engine).storage
    names = Names(storage, storage.reserved_columns)
    changed = names.add(wanted)
    given = [names[name] for name in wanted]
    assert len({n.casefold() if storage.ignores_name_case else n for n in given}) == len(wanted)
    for name in given:
        assert 0 < len(name.encode() if storage.names_in_bytes else name) <= storage.longest_name
        assert name not in storage.reserved_columns
    assert all(same(names[name]) == same(name) for name in wanted if name not in changed)
