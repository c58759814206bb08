import json
import re
from pathlib import Path
from xml.etree.ElementTree import fromstring

import pytest

import dialects
from dialects.oracle.script import CLIENT_COMMAND
from dialects.scanning import Scanner, lines_of
from dialects.sqlserver.plans import parse_plan, statement_costs
from sandbox.sources.text import read_blocks, read_lines
from tests.support.mirror import oracle_stand_in
from tests.support.service import Service, Shop

SHIPPED = {
    "postgresql": ("Chinook_PostgreSql.sql", "postgres-sakila-*", 16_044),
    "mysql": ("Chinook_MySql.sql", "mysql-sakila-*", 0),
    "sqlite": ("Chinook_Sqlite.sql", "sqlite-sakila-*", 0),
}


def link(files, folder):
    folder.mkdir(parents=True)
    for file in files:
        (folder / file.name).symlink_to(file)


def row_counts(service, dialect, db_id):
    response = service.http.get(f"/v1/templates/{dialect}/{db_id}")
    assert response.is_success, response.text
    return {name.lower(): count for name, count in response.json()["row_counts"].items()}


@pytest.mark.parametrize("name", SHIPPED)
def test_chinook_and_sakila_load_unedited(shared, home, name):
    chinook, sakila, rentals = SHIPPED[name]
    link([shared / "dumps/chinook" / chinook], home / "data" / name / "chinook")
    link((shared / "dumps/sakila").glob(sakila), home / "data" / name / "sakila")
    with Service(home, data=home / "data") as service:
        assert row_counts(service, name, "chinook")["track"] == 3503
        assert row_counts(service, name, "sakila")["rental"] == rentals
        write = "INSERT INTO actor (actor_id, first_name, last_name, last_update) VALUES (999, 'a', 'b', '2024-03-01')"
        assert Shop(service, name, "sakila").compare(write, write)["status"] == "passed"


@pytest.mark.parametrize("name", ["postgresql", "mysql", "duckdb"])
def test_birds_databases_copy_from_sqlite(shared, home, name):
    link([shared / "databases/sqlite"], home / "data")
    with Service(home, data=home / "data") as service:
        for db_id in ("superhero", "student_club", "toxicology"):
            assert row_counts(service, name, db_id) == row_counts(service, "sqlite", db_id)


def test_chinook_on_the_oracle_stand_in(shared, home):
    link([shared / "dumps/chinook/Chinook_Oracle.sql"], home / "data/oracle/chinook")
    with (
        oracle_stand_in(home) as dsn,
        Service(home, data=home / "data", oracle_runtime="external", oracle_dsn=dsn) as service,
    ):
        assert row_counts(service, "oracle", "chinook")["track"] == 3503
        chinook, count = Shop(service, "oracle", "chinook"), "SELECT COUNT(*) FROM Track"
        assert chinook.compare(count, "SELECT 3503 FROM dual")["status"] == "passed"
        test = "assert ex_base(pred_sqls, sol_sqls, db_name, conn) == 1"
        assert (
            chinook.run_tests("SELECT MAX(TrackId) FROM Track", test, gold_sql=count)["status"]
            == "passed"
        )


def test_sql_server_plans_have_their_recorded_costs(shared):
    recorded = {}
    for names, costs in re.findall(
        r"(?m)^\| ([^|]+) \| (?:estimated|actual) \| ([^|]+) \|",
        (shared / "plans/ORIGIN.md").read_text(),
    ):
        for name in names.split(", "):
            recorded[name] = [float(cost) for cost in re.findall(r"[\d.]+", costs)]
    files = list((shared / "plans/mssql").glob("*.sqlplan"))
    assert {file.stem for file in files} == recorded.keys()
    for file in files:
        text, costs = "".join(read_lines(file.name, file)), recorded[file.stem]
        assert statement_costs(fromstring(re.sub(r"<\?xml.*?>", "", text))) == costs, file.name
        assert parse_plan([text]).cost == (sum(costs) if costs else None), file.name


def scripts_for(name, shared):
    sign = {"sqlserver": "sqlserver|sql-server", "oracle": "oracle"}[name]
    for file in (shared / "dumps").rglob("*.sql"):
        if re.search(sign, str(file.relative_to(shared)), re.I):
            yield "".join(read_blocks(file.name, file, script=True))
    records = [
        json.loads(line)
        for file in Path(shared, "critic/public").glob("*.jsonl")
        for line in file.open()
    ]
    own = {
        r["instance_id"]
        for r in records
        if "dialect" in r and dialects.canonical_name(r["dialect"]) == name
    }
    for record in records:
        for field in ("issue_sql", "preprocess_sql", "clean_up_sql", "pred_sqls"):
            items = record.get(field) or [] if record["instance_id"] in own else []
            yield from [items] if isinstance(items, str) else items


@pytest.mark.parametrize("name", ["sqlserver", "oracle"])
def test_splitting_loses_nothing(shared, name):
    dialect, count = dialects.get(name), 0
    for script in scripts_for(name, shared):
        at = 0
        for statement in [*dialect.split(script), ""]:
            called = (
                re.fullmatch(r"BEGIN (.*); END;", statement) if statement not in script else None
            )
            text = called[1] if called else statement
            start = script.index(text, at) if text else len(script)
            while not only_separates(script[at:start], dialect, name):  # it was found in a comment
                start = script.index(text, start + 1)
            at, count = start + len(text), count + 1
    assert count > 500


def only_separates(gap, dialect, name):
    kept = "".join(
        line for line in lines_of(gap) if not (name == "oracle" and CLIENT_COMMAND.match(line))
    )
    code = "".join(
        token.text for token in Scanner(lines_of(kept), dialect.syntax) if token.kind != "comment"
    )
    return not re.sub(r"(?im)^\s*(GO|/)\s*$|[;\s]", "", code)
