"""The rows that an engine finds near a write are just those that a commit changes."""

import random
from collections import Counter
from contextlib import closing

import pytest

from dialects.base import Mode
from dialects.errors import SqlError
from dialects.postgresql import undoing as postgresql
from dialects.results import EVERYTHING, Result
from dialects.sqlite import undoing as sqlite
from dialects.sqlite.journal import touched_ranges
from sandbox.conformance import open_rig

pytestmark = pytest.mark.dialects("sqlite", "postgresql")

ROWS = 600
ROUNDS = {"sqlite": 30, "postgresql": 8}
KEYS = f"(WITH RECURSIVE k (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM k WHERE n < {ROWS}) SELECT * FROM k) k"
PAD = "p" * 150
TABLES = ("plain", "loose", "watched", "odd", "log", "kid")
SCHEMA = [
    "CREATE TABLE plain (id {key}, u INT UNIQUE, n INT, note TEXT)",
    "CREATE TABLE loose (id BIGINT, u INT, n INT, note TEXT)",
    "CREATE TABLE watched (id {key}, u INT UNIQUE, n INT, note TEXT)",
    "CREATE TABLE odd {odd}",
    "CREATE TABLE log (id BIGINT, u INT, n INT, note TEXT)",
    "CREATE TABLE kid (id {key}, u INT REFERENCES plain (u) ON DELETE CASCADE ON UPDATE CASCADE, n INT, note TEXT)",
    *(f"INSERT INTO {each} SELECT n * 3 - 300, n, n % 7, n || '{PAD}' FROM {KEYS}" for each in TABLES),
    f"INSERT INTO plain VALUES (-{2**62}, -1, 0, ''), ({2**62}, -2, 0, '{'long' * 3000}')",
]  # fmt: skip
OWN = {
    "sqlite": (
        {"key": "INTEGER PRIMARY KEY", "odd": "(id INT PRIMARY KEY, u INT, n INT, note TEXT) WITHOUT ROWID"},
        [
            """CREATE TRIGGER a AFTER UPDATE ON watched BEGIN
                INSERT INTO log VALUES (old.id, 0, new.n, '');
                DELETE FROM loose WHERE u = old.u AND old.n = 1;
                UPDATE watched SET note = 'again' WHERE u = 600 - old.u AND old.n = 2;
                SELECT RAISE(IGNORE) WHERE old.n = 3;
                UPDATE log SET n = 9 WHERE u = old.u AND old.n = 4; END""",
            "CREATE TRIGGER b BEFORE DELETE ON watched WHEN old.n = 0 BEGIN SELECT RAISE(IGNORE); END",
        ],
        [
            "INSERT OR REPLACE INTO {t} VALUES ({new}, {a}, 1, 'r')",
            "UPDATE OR REPLACE {t} SET u = {b} WHERE u = {a}",
            "UPDATE OR REPLACE {t} SET id = {b} * 3 - 300 WHERE u = {a}",
            "UPDATE OR IGNORE {t} SET u = u + 2 WHERE {some}",
            "UPDATE plain SET note = substr(note, 1, 11999) || '!' WHERE u IN (-2, {a})",
        ],
    ),
    "postgresql": (
        {"key": "BIGINT PRIMARY KEY", "odd": "(id BIGINT, u INT, n INT, note TEXT, PRIMARY KEY (note, id)) WITH (fillfactor = 50)"},
        [
            """CREATE FUNCTION watch() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                INSERT INTO log VALUES (old.id, 0, new.n, '');
                IF old.n = 0 THEN RETURN NULL; END IF;
                IF old.n = 1 THEN PERFORM FROM watched WHERE u < 3 FOR UPDATE; END IF;
                IF old.n = 2 THEN LOCK TABLE watched; END IF;
                IF old.n = 3 THEN UPDATE log SET n = 9 WHERE id = old.id; END IF;
                IF old.n > 4 THEN BEGIN
                    DELETE FROM loose WHERE u = old.u;
                    INSERT INTO loose VALUES (1, 1 / (old.n - 5), 1, ''), (2, 2, 2, '');
                EXCEPTION WHEN division_by_zero THEN NULL; END; END IF;
                RETURN coalesce(new, old); END $$""",
            "CREATE TRIGGER a BEFORE UPDATE OR DELETE ON watched FOR EACH ROW EXECUTE FUNCTION watch()",
        ],
        [
            "DELETE FROM {t} WHERE u = {a} + 1 AND EXISTS (SELECT FROM {t} WHERE u = {a} FOR UPDATE)",
            "UPDATE {t} SET n = 8 WHERE u IN (SELECT u FROM {t} WHERE {some} FOR SHARE) AND n > 2",
            "UPDATE kid SET u = {b} WHERE u = {a}",
        ],
    ),
}  # fmt: skip
WRITES = [
    "UPDATE {t} SET n = 8 WHERE {some}",
    "UPDATE {t} SET n = 3 WHERE {some}",
    "UPDATE {t} SET note = note || note || note WHERE {some}",
    "UPDATE {t} SET id = {new} WHERE u = {a}",
    "UPDATE {t} SET u = u + 1000 WHERE {some}",
    "DELETE FROM {t} WHERE {some}",
    "INSERT INTO {t} VALUES ({new}, NULL, 1, 'n')",
    "INSERT INTO {t} SELECT id + 1, NULL, n, note FROM {t} WHERE {some}",
    "INSERT INTO {t} VALUES (5000, {a}, 1, ''), ({new}, 700, 1, '') ON CONFLICT (u) DO UPDATE SET n = 2",
]
SOME = [
    *["u = {a}"] * 3,
    "u IN ({a}, {b})",
    "u BETWEEN {a} AND {a} + 40",
    "u % 97 = 1",
    "u < 0",
    "u = 9999",
]


def writes(dialect):
    chance = random.Random(11)
    for shape in (WRITES + OWN[dialect][2]) * ROUNDS[dialect]:
        a, b = chance.sample(range(ROWS), 2)
        some, new = chance.choice(SOME).format(a=a, b=b), chance.randrange(-200, 700) * 3 + 1
        table = chance.choice(["plain", "plain", "loose", "watched", "watched", "odd"])
        yield shape.format(t=table, a=a, b=b, some=some, new=new)


@pytest.fixture
def searches(monkeypatch):
    """Whether each search near a write was enough."""
    outcomes, chance = [], random.Random(2)

    def noting(real):
        def search(*arguments):
            found = real(*arguments)
            outcomes.append(found is not None)
            return found

        return search

    def some_ranges(*arguments):
        """The journal is only a hint, so a poor one must do no harm."""
        ranges = sorted(touched_ranges(*arguments) or ())
        return [each for each in ranges if chance.random() < 0.7]

    monkeypatch.setattr("dialects.sqlite.session.touched_ranges", some_ranges)
    monkeypatch.setattr(postgresql, "_FEWEST_PAGES", 1)
    monkeypatch.setattr(postgresql.Write, "_sought", noting(postgresql.Write._sought))
    monkeypatch.setattr(sqlite, "_nearby", noting(sqlite._nearby))
    return outcomes


def test_the_changed_rows_are_the_difference_of_the_whole_tables(settings, dialect, searches):
    names, triggers, _ = OWN[dialect]
    with open_rig(dialect, settings) as rig, rig.unbuilt_template() as template:
        with rig.engine.build(template) as loader:
            rig.load(loader, [*(sql.format(**names) for sql in SCHEMA), *triggers])
        # One copy serves all, so each write finds the marks of those before it.
        with rig.copy(template=template) as copy:
            with closing(rig.dialect.connect(copy)) as session:
                tables = session.catalog().tables
                before = contents(session, tables)
            for sql in writes(dialect):
                with closing(rig.dialect.connect(copy)) as session:
                    session.begin_write()
                    try:
                        session.run(sql, EVERYTHING, Mode.STATEMENT)
                    except SqlError:
                        continue
                    after = contents(session, tables)
                    found = session.changed_rows(tables, EVERYTHING)
                    session.undo_write()
                for name in TABLES if found is not None else ():
                    added, removed = (
                        Counter(each.rows) for each in found.get(name, [Result()] * 2)
                    )
                    assert removed <= before[name], sql
                    assert before[name] - removed + added == after[name], sql
    assert searches.count(True) > 30
    assert False in searches


def contents(session, tables):
    return {table.name: Counter(session.read_table(table, EVERYTHING).rows) for table in tables}
