from datetime import datetime

import pytest

import dialects
from dialects.results import Table, TableColumn
from tests.support.service import Shop

NOW = "2024-03-01T12:30:45Z"
MOMENT = datetime.fromisoformat(NOW)
DAY, TIME, BOTH = "2024-03-01", "12:30:45", "2024-03-01 12:30:45"

READINGS = {
    "sqlite": {
        "CURRENT_TIME": TIME,
        "date()": DAY,
        "datetime('N' || 'ow')": BOTH,
        "date('now', 'start of month', '-1 day')": "2024-02-29",
        "strftime('%Y')": "2024",
        "strftime('now', 'now')": "now",
        "julianday('now') - julianday('2024-02-29 12:30:45')": "1.0",
        "date('2001-02-03')": "2001-02-03",
    },
    "postgresql": {
        "pg_catalog . now ( )": BOTH,
        "clock_timestamp()": BOTH,
        "LOCALTIMESTAMP(0)": BOTH,
        "CURRENT_TIME": TIME,
        "timeofday()": "Fri Mar 01 12:30:45.000000 2024 UTC",
        "'yesterday'::date": "2024-02-29",
        "timestamp with time zone 'now'": BOTH,
        "date('now')": DAY,
        "('now'::text)::date": DAY,
        "age(DATE '2020-03-01')": "4 years",
        "age(DATE '2021-03-01', DATE '2020-03-01')": "1 year",
        "(SELECT age(xmin) >= 0 FROM item LIMIT 1)": "true",
        "(SELECT now FROM now())": BOTH,
        "(SELECT t.now FROM (SELECT now()) t)": BOTH,
        "'today' || $$now()$$": "todaynow()",
    },
    "mysql": {
        "NOW()": BOTH,
        "SYSDATE()": BOTH,
        "UTC_DATE": DAY,
        "CURTIME()": TIME,
        "UNIX_TIMESTAMP()": "1709296245",
    },
    "duckdb": {
        "now()": BOTH,
        "today()": DAY,
        "LOCALTIMESTAMP": BOTH,
        "age(TIMESTAMP '2020-03-01')": "4 years",
    },
}
STORED = """CREATE TABLE log (id INTEGER, made TIMESTAMP DEFAULT CURRENT_TIMESTAMP);
    CREATE VIEW calendar AS SELECT CURRENT_DATE AS today;"""


def as_text(dialect, expression):
    return f"CAST({expression} AS {'CHAR' if dialect == 'mysql' else 'TEXT'})"


def test_each_way_to_read_the_clock_gives_the_pinned_time(shop, dialect):
    readings = {"CURRENT_DATE": DAY, "CURRENT_TIMESTAMP": BOTH, "'CURRENT_DATE'": "CURRENT_DATE"}
    readings |= READINGS[dialect]
    [row] = shop.rows(f"SELECT {', '.join(as_text(dialect, each) for each in readings)}", now=NOW)
    given = [cell.removesuffix("+00") for cell in row]
    assert dict(zip(readings, given, strict=True)) == readings


def test_a_task_has_its_own_clock_whatever_ran_before(shop):
    days = [DAY, None, "2001-02-03", DAY, None] * 2
    tasks = [
        {"now": day, "gold_sql": "SELECT CURRENT_DATE", "pred_sql": f"SELECT DATE('{day or DAY}')"}
        for day in days
    ]
    assert [each["score"] for each in shop.batch(tasks)] == [bool(day) for day in days]


@pytest.mark.slow
def test_the_databases_own_views_and_defaults_are_pinned(service, dialect):
    own = Shop(service, dialect, db_id="")
    own.fields |= {"db_sql": STORED, "now": NOW}
    assert own.rows("SELECT today FROM calendar") == [[DAY]]
    assert own.rows("SELECT today FROM calendar", now=None) != [[DAY]]
    insert = "INSERT INTO log (id) VALUES (1)"
    assert own.compare(insert, f"INSERT INTO log VALUES (1, '{BOTH}')")["status"] == "passed"
    assert own.findings(insert, clean_up_sql="DELETE FROM log") == []


@pytest.mark.slow
def test_a_default_must_still_read_the_clock(service, dialect):
    own = Shop(service, dialect)
    gold, same, fixed = (
        f"CREATE TABLE log (made TIMESTAMP DEFAULT {value})"
        for value in ("CURRENT_TIMESTAMP", "(current_timestamp)", f"'{BOTH}'")
    )
    assert own.compare(gold, same, now=NOW)["status"] == "passed"
    assert own.compare(gold, fixed, now=NOW)["status"] == "failed"


@pytest.mark.slow
@pytest.mark.dialects("sqlite", "postgresql")
def test_a_sandbox_keeps_its_clock(shop):
    path = f"/v1/sandboxes/{shop.post('/v1/sandboxes', 201, now=NOW)['id']}"
    try:
        for first in ("", "DELETE FROM digit;"):
            assert shop.post(f"{path}/execute", sql=f"{first}SELECT CURRENT_DATE")["rows"] == [
                [DAY]
            ]
        gold = "DELETE FROM digit WHERE CURRENT_DATE < '2024-03-02'"
        assert shop.post(f"{path}/grade", gold_sql=gold)["status"] == "passed"
    finally:
        shop.service.http.delete(path)


def test_a_sandbox_for_ones_own_driver_cannot_be_pinned(lite):
    assert lite.post("/v1/sandboxes", 422, now=NOW, connect=True)["detail"].startswith("now:")


def test_a_tests_own_queries_are_pinned(lite):
    test = f"assert execute_queries([\"SELECT date('now')\"], db_name, conn)[0] == [('{DAY}',)]"
    assert lite.run_tests("SELECT 1", test, now=NOW)["status"] == "passed"


@pytest.mark.dialects("postgresql")
def test_postgresql_pins_routines_and_still_refuses_an_index_on_the_clock(service, dialect):
    own = Shop(service, dialect, db_id="")
    stored = "CREATE FUNCTION old() RETURNS date LANGUAGE sql AS 'SELECT ''today''::date';"
    own.fields |= {"db_sql": STORED + stored, "now": NOW}
    new = """CREATE FUNCTION new(OUT day date) LANGUAGE plpgsql AS $$
        BEGIN EXECUTE 'SELECT ' || 'CURRENT_DATE' INTO day; END $$"""
    assert own.rows([new, "SELECT old(), new()"]) == [[DAY, DAY]]
    refused = own.execute("CREATE INDEX ON log (id) WHERE made > LOCALTIMESTAMP")
    assert "IMMUTABLE" in refused["error"]["message"]


@pytest.mark.parametrize(
    ("now", "expected"),
    [("2024-03-01", f"{DAY} 00:00:00"), ("2024-03-02T01:30:45+13:00", BOTH), (BOTH, BOTH)],
)
def test_a_time_is_taken_in_utc(lite, now, expected):
    assert lite.rows("SELECT CURRENT_TIMESTAMP", now=now) == [[expected]]


@pytest.mark.parametrize(
    ("name", "now"), [("sqlite", "tomorrow"), ("sqlite", 1709296245), ("mysql", "2040-01-01")]
)
def test_a_time_that_cannot_be_used_is_refused(lite, name, now):
    assert (
        lite.post("/v1/execute", 422, sql="SELECT 1", dialect=name, now=now)["detail"][:4] == "now:"
    )


@pytest.mark.parametrize(
    ("name", "sql", "expected"),
    [
        ("sqlserver", "SELECT GETDATE()", "SELECT CAST('2024-03-01T12:30:45.000' AS datetime)"),
        (
            "sqlserver",
            "EXEC(N'SELECT SYSDATETIME()')",
            "EXEC(N'SELECT CAST(''2024-03-01T12:30:45.000000'' AS datetime2)')",
        ),
        ("sqlserver", "SELECT @current_timestamp, dbo.getdate() AS 'getdate()'", None),
        ("oracle", "SELECT SYSDATE - 1", f"SELECT CAST(TIMESTAMP '{BOTH}' AS DATE) - 1"),
        ("oracle", "SELECT t.sysdate, \"SYSDATE\", 'SYSDATE' -- SYSDATE", None),
        ("postgresql", "INSERT INTO age (now) SELECT t.current_date AS localtime, 'now'", None),
    ],
)
def test_only_calls_are_edited(name, sql, expected):
    assert dialects.get(name).with_clock_at(sql, MOMENT) == (expected or sql)


@pytest.mark.parametrize(
    ("sql", "is_a_time"),
    [
        ("WHERE day < 'today'", True),
        ("WHERE 'today' >= l.day", True),
        ("UPDATE log SET day = 'today'", True),
        ("WHERE day NOT BETWEEN '2020-01-01' AND 'today'", True),
        ("WHERE day BETWEEN 'today' AND x", True),
        ("WHERE CURRENT_DATE <> 'today'", True),
        ("WHERE note::date = 'today'", True),
        ("WHERE date(note) = 'today'", True),
        ("WHERE 'today' < DATE '2020-01-01'", True),
        ("SELECT 'today 10:00'::timestamp", True),
        ("SELECT ('today')::pg_catalog.date", True),
        ("SELECT timestamp(0) 'today'", True),
        ("SELECT date('today')", True),
        ("WHERE note = 'today'", False),
        ("WHERE day::text = 'today'", False),
        ("WHERE note || day = 'today'", False),
        ("WHERE to_char(day, 'Day') = 'today'", False),
        ("WHERE day > x AND 'today' = note", False),
        ("SELECT * FROM (SELECT note AS day FROM log) t WHERE day = 'today'", False),
        ("SELECT CASE WHEN day = x THEN 'today' END", False),
    ],
)
def test_postgresql_pins_a_word_for_a_day_only_where_it_is_a_time(sql, is_a_time):
    log = Table("log", "log", (TableColumn("day", "date"), TableColumn("note", "text")))
    pinned = dialects.get("postgresql").with_clock_at(sql, MOMENT, lambda: [log])
    assert (f"'{DAY}" in pinned, "'today" in pinned) == (is_a_time, not is_a_time)
