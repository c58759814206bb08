"""The SQL Server dialect at its driver's boundary, against a fake connection. No server runs."""

import re
import struct
from contextlib import closing
from types import SimpleNamespace

import pytest

import dialects
from dialects.base import Access, Copy, Mode, Template
from dialects.errors import ConnectionLost, EngineUnavailable, SqlError
from dialects.host import Address
from dialects.results import EVERYTHING
from dialects.scanning import lines_of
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
    """`answers` maps patterns to results in order: rows, a row count, or an error."""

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
        if isinstance(result := self.results.pop(0), Exception):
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


@pytest.mark.parametrize("may_back_up", [True, False])
def test_a_copy_is_restored_or_else_replayed(driver, tmp_path, may_back_up):
    driver.answers = {
        "@@VERSION": [[("Microsoft SQL Server 2022\nmore",)]],
        "DefaultDataPath": [[("/data/",)]],
        "FILELISTONLY|database_files": [[("it's",)]],
        "database_principals": [[(1,)]],
        **({} if may_back_up else {"^BACKUP": [driver.error(262)]}),
    }
    server = SimpleNamespace(address=ADDRESS, tools=None)
    engine = DIALECT.start(SimpleNamespace(server=lambda _: server, folder=tmp_path, prefix="p"))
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
            "MOVE N'it''s' TO N'/data/.*CREATE USER.*AS SNAPSHOT OF.*FROM DATABASE_SNAPSHOT",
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
