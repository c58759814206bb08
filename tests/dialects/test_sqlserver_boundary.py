"""The SQL Server dialect at its driver's boundary, against a fake connection. No server runs."""

import re
import struct
from contextlib import closing
from types import SimpleNamespace

import pytest

import dialects
from dialects.base import Access, Copy, Mode, Template
from dialects.errors import ConnectionLost, EngineUnavailable, LoadError, SqlError
from dialects.host import Address
from dialects.results import EVERYTHING
from dialects.scanning import lines_of
from dialects.sqlserver.portable import portable
from dialects.sqlserver.values import CONVERTERS
from dialects.values import Spelled
from sandbox.runtimes.docker.requirements import check_requirements
from sandbox.settings import EngineSettings

DIALECT = dialects.get("sqlserver")
TEMPLATE = Template("sqlserver", "shop", "0" * 64, "0" * 16)
ADDRESS = Address("sa", "p;w}d", "127.0.0.1")
PLAN = """<ShowPlanXML xmlns="urn:x"><StmtSimple StatementType="SELECT" StatementSubTreeCost="2E-1"><QueryPlan>
<RelOp PhysicalOp="Top" EstimatedTotalSubtreeCost="0.2"><Top><RelOp PhysicalOp="Index Seek" EstimateRows="3">
<IndexScan><Object Table="[a]]b]" Index="[i]"/></IndexScan></RelOp></Top></RelOp></QueryPlan></StmtSimple></ShowPlanXML>"""


class FakeDriver:
    """`answers` maps patterns to results in order: rows, a row count, an error, or a function for one."""

    def __init__(self):
        self.answers, self.sent, self.logins = {}, [], []

    def connect(self, text, **_):
        self.logins.append(text)
        return SimpleNamespace(
            cursor=lambda: FakeCursor(self),
            close=lambda: None,
            add_output_converter=lambda *_: None,
        )


class FakeCursor:
    def __init__(self, driver):
        self.driver = driver

    def execute(self, sql):
        self.driver.sent.append(sql)
        self.results = list(
            next((r for sign, r in self.driver.answers.items() if re.search(sign, sql)), [-1])
        )
        self.nextset()
        return self

    def nextset(self):
        if not self.results:
            return False
        result = self.results.pop(0)
        if isinstance(result := result() if callable(result) else result, Exception):
            raise result
        self.rows, self.rowcount = (
            (list(result), -1) if isinstance(result, list) else (None, result)
        )
        self.description = None if self.rows is None else [("c", int)]
        return True

    def fetchmany(self, count):
        taken, self.rows = self.rows[:count], self.rows[count:]
        return taken

    def close(self):
        pass


@pytest.fixture
def driver(monkeypatch, missing):
    try:
        DIALECT.check_driver()
    except EngineUnavailable as reason:
        missing(str(reason))
    import pyodbc

    fake = FakeDriver()
    fake.error = lambda number, state="42000": pyodbc.Error(
        state, f"[{state}] [Driver][SQL Server]It (1) failed. ({number}) (SQLExecDirectW)"
    )
    monkeypatch.setattr(pyodbc, "connect", fake.connect)
    return fake


@pytest.fixture
def session(driver):
    with closing(DIALECT.connect(Copy(TEMPLATE, "c", Access.PRIVATE, ADDRESS))) as session:
        yield session


def test_every_result_is_read(driver, session):
    driver.answers = {
        "batch": [3, [(1,)], -1, [(2,)], 7],
        "late": [[(1,)], driver.error(2627)],
        "gone": [driver.error(0, "08S01")],
    }
    assert [
        session.run("batch", EVERYTHING, mode).rows for mode in (Mode.STATEMENT, Mode.ITEM)
    ] == [[(2,)], [(1,)]]
    with pytest.raises(SqlError) as late:
        session.run("late", EVERYTHING, Mode.ITEM)
    assert (late.value.args, driver.sent[-1]) == (
        ("constraint", "It (1) failed.", "2627"),
        "IF @@TRANCOUNT > 0 ROLLBACK",
    )
    with pytest.raises(ConnectionLost):
        session.run("gone", EVERYTHING, Mode.STATEMENT)
    assert "pwd={p;w}}d}" in driver.logins[0]


def test_nothing_is_sent_for_planning_until_the_server_shows_that_it_plans(driver, session):
    driver.answers = {"SELECT 1": [[(1,)]]}
    with pytest.raises(SqlError, match="estimated plans"):
        session.plan("DELETE FROM t")
    assert "DELETE FROM t" not in driver.sent
    driver.answers = {"SELECT 1|DELETE": [[(PLAN,)]]}
    plan = session.plan("DELETE FROM t")
    seek = plan.root.children[0].children[0]
    assert (plan.cost, seek.op, seek.relation, seek.index, seek.rows) == (
        0.2,
        "Index Seek",
        "a]b",
        "i",
        3,
    )


@pytest.mark.parametrize(
    ("sql", "only_read"),
    [("SELECT updated, 'DROP' FROM [delete]", True), ("SELECT 1DELETE t", False), ("proc", False)],
)
def test_only_plain_queries_spare_a_copy_its_reset(session, sql, only_read):
    session.run(sql, EVERYTHING, Mode.STATEMENT)
    assert bool(session.usage()) is only_read


def start(driver, folder, answers):
    driver.answers = {
        "@@VERSION": [[("Microsoft SQL Server 2022\nmore",)]],
        "DefaultDataPath": [[("/data/",)]],
        "FILELISTONLY|database_files": [[("it's",)]],
        "database_principals": [[(1,)]],
        **answers,
    }
    server = SimpleNamespace(address=ADDRESS, tools=None)
    return DIALECT.start(SimpleNamespace(server=lambda _: server, folder=folder, prefix="p"))


@pytest.mark.parametrize("may_back_up", [True, False])
def test_a_copy_is_restored_or_else_replayed(driver, tmp_path, may_back_up):
    engine = start(driver, tmp_path, {} if may_back_up else {"^BACKUP": [driver.error(262)]})
    with engine.build(TEMPLATE) as loader:
        loader.run_script(
            "s.sql",
            lines_of("CREATE DATABASE x\nGO\nUSE [x]\ngo\nCREATE TABLE t (n INT)\nGO 2 -- twice\n"),
        )
    driver.sent.clear()
    copy = engine.clone(TEMPLATE, Access.PRIVATE)
    renewed = engine.recycle(copy, None)
    sent = "\n".join(driver.sent)
    assert (engine.method == "replayed script", sent.count("CREATE TABLE t")) == (
        (False, 0) if may_back_up else (True, 2)
    )
    assert (renewed is not None, "db_owner" in sent, "DATABASE x" in sent) == (
        may_back_up,
        False,
        False,
    )
    if may_back_up:
        assert re.search(
            "MOVE N'it''s' TO N'/data/.*MAXDOP = 1.*CREATE USER.*AS SNAPSHOT OF.*FROM DATABASE_SNAPSHOT",
            sent,
            re.S,
        )


def test_an_offset_keeps_its_seventh_digit():
    raw = struct.pack("<hHHHHHIhh", 2024, 3, 1, 1, 2, 3, 100, -3, -30)
    assert CONVERTERS[-155](raw) == Spelled("2024-03-01T01:02:03.0000001-03:30")


def test_go_counts_only_alone_on_its_line():
    batch = "SELECT '\nGO\n', [\nGO\n] /* /* */\nGO\n*/; SELECT 1 GO\nGO;\nGO 99999"
    assert DIALECT.split(f"{batch}\r\n go \r\nSELECT 2") == [batch, "SELECT 2"]


@pytest.mark.parametrize(
    ("processor", "gigabytes", "cause"),
    [("aarch64", 8, "only on x86_64"), ("x86_64", 2, "memory"), ("x86_64", 8, "ACCEPT_EULA")],
)
def test_the_image_says_what_it_needs(processor, gigabytes, cause):
    with pytest.raises(EngineUnavailable, match=cause):
        check_requirements(
            DIALECT, EngineSettings(), {"Architecture": processor, "MemTotal": gigabytes * 2**30}
        )


@pytest.mark.parametrize(("number", "kind"), [(911, "undefined_object"), (916, "permission")])
def test_a_refused_database_is_no_lost_connection(driver, session, number, kind):
    driver.answers = {"USE": [driver.error(number, "08004")]}
    with pytest.raises(SqlError) as refusal:
        session.run("USE shop", EVERYTHING, Mode.STATEMENT)
    assert refusal.value.kind == kind


def test_an_open_transaction_is_planned_on_its_own_connection(driver, session):
    driver.answers = {
        "@@TRANCOUNT": [[(1,)]],
        "SELECT (1|e)": [[(PLAN,)]],
        "bad": [driver.error(102)],
    }
    session.run("BEGIN TRAN; ALTER TABLE t ADD e INT", EVERYTHING, Mode.STATEMENT)
    assert session.plan("SELECT e FROM t").cost == 0.2
    with pytest.raises(SqlError):
        session.plan("bad")
    assert (len(driver.logins), driver.sent.count("SET SHOWPLAN_XML OFF")) == (1, 2)
    driver.answers["XML OFF"] = [driver.error(0, "HY008")]
    with pytest.raises(ConnectionLost):
        session.plan("SELECT e FROM t")


def test_a_passing_lock_or_a_refused_snapshot_does_not_cost_the_backups(driver, tmp_path):
    results = [-1, driver.error(1807)]
    engine = start(driver, tmp_path, {r"^CREATE DATABASE \w+$": [results.pop]})
    assert (engine.method, results) == ("backup and database snapshot", [])
    assert start(driver, tmp_path, {"AS SNAPSHOT": [driver.error(1844)]}).method == "backup"


def test_a_refused_backup_names_its_cause(driver, tmp_path):
    engine = start(driver, tmp_path, {"^BACKUP": [driver.error(262)]})
    with pytest.raises(LoadError, match=r"It \(1\) failed"), engine.build(TEMPLATE) as loader:
        loader.restore("shop.bak", tmp_path / "shop.bak")


def test_a_copy_with_full_text_catalogs_is_replaced_and_not_reverted(driver, tmp_path):
    engine = start(driver, tmp_path, {})
    driver.answers |= {"fulltext_catalogs": [[(1,)]], "FROM DATABASE_SNAPSHOT": [driver.error(911)]}
    driver.sent.clear()
    assert engine.recycle(engine.clone(TEMPLATE, Access.PRIVATE), None) is None
    assert "AS SNAPSHOT" not in "".join(driver.sent)


def test_a_kill_finds_work_under_another_login(driver, tmp_path):
    sessions = [[], [(57,)]]
    engine = start(driver, tmp_path, {})
    driver.answers["original_login_name"] = [sessions.pop]
    engine.kill(Copy(TEMPLATE, "c", Access.PRIVATE, ADDRESS))
    assert "KILL 57" in driver.sent


@pytest.mark.parametrize(
    ("batch", "left"),
    [
        ("set nocount on\n\nUSE master\nSELECT 1", "set nocount on\n\nPRINT '';\nSELECT 1"),
        ("CHECKPOINT", ""),
        ('use [a]]b]; USE"c" -- done', ""),
        ("USE x; CREATE VIEW v AS SELECT 1 n", " CREATE VIEW v AS SELECT 1 n"),
        ("IF 1 = 1 CHECKPOINT 5 ELSE USE[x]", "IF 1 = 1 PRINT ''; ELSE PRINT '';"),
        ("if db_name() <> 'pubs' raiserror('no', 22, 127) with log", ""),
        ("CREATE SCHEMA [Sales] AUTHORIZATION [dbo];", "CREATE SCHEMA [Sales];"),
        (
            "EXEC sys.sp_executesql N'CREATE SCHEMA s AUTHORIZATION dbo'",
            "EXEC sys.sp_executesql N'CREATE SCHEMA s'",
        ),
        (
            "DROP DATABASE IF EXISTS x; CREATE DATABASE x\nCREATE TABLE t (n INT)",
            " \nCREATE TABLE t (n INT)",
        ),
        ("INSERT t VALUES ('\nUSE master', 'CREATE SCHEMA s AUTHORIZATION dbo')", None),
        ("SELECT @use a, checkpoint_id, [use] x, user_id FROM t OPTION (USE HINT ('a'))", None),
        ("CREATE PROCEDURE p AS CHECKPOINT; DROP USER u", None),
    ],
)
def test_a_script_loses_only_what_is_about_its_server(batch, left):
    assert portable(batch) == (batch if left is None else left)


def test_an_integer_in_a_variant_is_a_number():
    found = [
        CONVERTERS[t](struct.pack(form, n)) for t, form, n in ((-16, "i", -7), (-28, "B", 200))
    ]
    assert found == [-7, 200]
