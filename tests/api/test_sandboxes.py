import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.service import SLOW, Service, Shop, outcome, scratch_home, wait_until

COUNT = "SELECT COUNT(*) FROM digit"


class Sandbox:
    def __init__(self, shop, **body):
        self.service = shop.service
        self.path = f"/v1/sandboxes/{shop.post('/v1/sandboxes', 201, **body)['id']}"

    def post(self, action, expect=200, **body):
        return self.service.post(f"{self.path}/{action}", expect, **body)

    def run(self, sql, **body):
        return self.post("execute", sql=sql, **body)

    def count(self):
        return self.run(COUNT)["rows"][0][0]


@pytest.fixture
def box(shop):
    box = Sandbox(shop)
    yield box
    assert shop.service.http.delete(box.path).status_code == 204


def test_a_transaction_stays_open_and_blocks_a_checkpoint(box):
    assert box.run("BEGIN; DELETE FROM digit")["in_transaction"]
    assert box.count() == 0
    assert "transaction" in box.post("checkpoints", 409, name="a")["detail"]
    assert not box.run("ROLLBACK")["in_transaction"]
    assert box.count() == 10


def test_checkpoints_can_be_restored_in_any_order(box):
    for name, count in (("start", 10), ("half", 5), ("few", 2)):
        box.run(f"DELETE FROM digit WHERE d >= {count}" if count < 10 else COUNT)
        box.post("checkpoints", name=name)
    for name, count in (("half", 5), ("start", 10), ("few", 2), ("few", 2)):
        box.post("restore", name=name)
        assert box.count() == count
        box.run("DROP TABLE digit")
    assert "half" in box.post("restore", 404, name="other")["detail"]


def test_a_checkpoint_says_if_it_cost_the_session(box):
    box.run("CREATE TEMPORARY TABLE scratch (n INTEGER)")
    lost = box.post("checkpoints", name="a")["lost"]
    assert (box.run("SELECT * FROM scratch")["status"] == "error") == ("temporary_objects" in lost)


def test_a_timeout_says_what_it_cost(box):
    box.run("DELETE FROM digit WHERE d = 0; BEGIN; DELETE FROM digit WHERE d = 1")
    answer = box.run(SLOW, timeout_s=0.3)
    assert (answer["status"], answer["lost"][:1]) == ("timeout", ["transaction"])
    assert box.count() == 9


def test_the_present_state_or_a_final_answer_is_graded(box):
    task = {"gold_sql": "DELETE FROM digit WHERE d < 3"}
    test = "def test_case(pred_sqls, sol_sqls, db_name, conn):\n    assert len(execute_queries(['SELECT d FROM digit'], db_name, conn)[0]) == 7\n    execute_queries(['DELETE FROM digit'], db_name, conn)"
    assert outcome(box.post("grade", **task)) == ("failed", "state")
    box.run("DELETE FROM digit WHERE d < 2")
    assert box.post("grade", **task)["diff"]["extra"] == [[2]]
    box.run("DELETE FROM digit WHERE d = 2")
    assert box.post("grade", **task)["status"] == "passed"
    assert box.post("grade", test_cases=[test])["status"] == "passed"
    assert box.post("grade", gold_sql=COUNT, pred_sql="SELECT 10")["status"] == "passed"
    assert box.post("grade", gold_sql=COUNT)["status"] == "gold_error"
    assert box.count() == 7


@pytest.fixture(scope="module")
def cramped():
    with scratch_home() as home, Service(home, max_held_sandboxes=1) as service:
        yield service


def test_reading_holds_nothing(cramped):
    boxes = [Sandbox(Shop(cramped, "sqlite")) for _ in range(64)]
    assert {box.count() for box in boxes} == {10}
    assert cramped.metric("copies") <= 2


@pytest.mark.dialects("sqlite", "duckdb")
def test_a_connection_that_is_needed_stays_and_looking_needs_none(cramped, dialect):
    holder, other = (Sandbox(Shop(cramped, dialect)) for _ in range(2))
    for needs, ends in (("BEGIN", "COMMIT"), ("CREATE TEMP TABLE t (n INT)", "DROP TABLE t")):
        assert holder.run(f"DELETE FROM digit WHERE d = 0; {needs}")["status"] == "ok"
        other.post("execute", 429, sql="DELETE FROM digit")
        for looking in ("PRAGMA table_info('digit')", "EXPLAIN SELECT * FROM digit"):
            assert other.run(looking)["rows"]
        assert holder.run(ends)["status"] == "ok"
    assert other.run("DELETE FROM digit")["status"] == "ok"
    assert (holder.count(), other.count()) == (9, 0)
    for box in (holder, other):
        cramped.http.delete(box.path)


KEYS = {
    "sqlite": ("INTEGER PRIMARY KEY", "last_insert_rowid() * changes() + 2 - total_changes()"),
    "duckdb": ("INT DEFAULT 2", "2"),
    "postgresql": ("SERIAL", "lastval()"),
    "mysql": ("SERIAL", "LAST_INSERT_ID()"),
}


@pytest.mark.parametrize(
    "name",
    ["sqlite", *(pytest.param(n, marks=pytest.mark.slow) for n in KEYS if n != "sqlite")],
)
def test_sandboxes_take_turns_on_one_worker_and_lose_nothing(cramped, name):
    key, last_key = KEYS[name]
    boxes = [Sandbox(Shop(cramped, name)) for _ in range(2)]
    for n, box in enumerate(boxes):
        insert = f"INSERT INTO note (n) VALUES ({n})"
        answer = box.run(f"CREATE TABLE note (id {key}, n INT); {insert}; {insert}")
        assert answer["status"] == "ok", answer
    for n, box in enumerate(boxes):
        answer = box.run(f"SELECT {last_key}, COUNT(*), MAX(n) FROM note")
        assert (answer["rows"], answer["lost"]) == ([[2, 2, n]], []), answer
    boxes[0].post("checkpoints", name="a")
    boxes[0].run("DELETE FROM note")
    boxes[1].count()
    boxes[0].post("restore", name="a")
    assert boxes[0].run("SELECT COUNT(*) FROM note")["rows"] == [[2]]
    for box in boxes:
        cramped.http.delete(box.path)


STEPS = [
    "INSERT INTO digit VALUES ({n})",
    "UPDATE digit SET d = d + 100 WHERE d = {n}",
    "DELETE FROM digit WHERE d = {n}",
    "CREATE TABLE t{n} AS SELECT * FROM digit",
    "BEGIN; DELETE FROM digit; ROLLBACK",
    *["SELECT {own}, SUM(d), COUNT(*) FROM digit"] * 3,
    "checkpoints",
    "restore",
]
# What to ask, and a write. DuckDB puts one so large in its file, and the others in its log.
OWN_STEP = {
    "sqlite": ("last_insert_rowid(), changes(), total_changes()", "DROP TABLE digit"),
    "duckdb": ("(SELECT COUNT(*) FROM duckdb_tables())", "CREATE TABLE big AS FROM range(500000)"),
}


@pytest.mark.dialects(*OWN_STEP)
def test_sandboxes_that_rest_answer_as_those_that_never_do(service, cramped, dialect):
    own, write = OWN_STEP[dialect]

    def play(service, seed):
        box, chance, seen = Sandbox(Shop(service, dialect)), random.Random(seed), []
        box.run(f"DELETE FROM digit WHERE d = {seed}")
        box.post("checkpoints", name="a")
        for step in (*chance.sample(STEPS, len(STEPS)), write, "SELECT {own}", "restore", STEPS[5]):
            if step.islower():
                box.post(step, name="a")
            else:
                answer = box.run(step.format(n=chance.randrange(10), own=own))
                seen.append([answer[key] for key in ("status", "rows", "lost")])
        service.http.delete(box.path)
        return seen

    with ThreadPoolExecutor(3) as clients:
        resting, held = (
            list(clients.map(play, [each] * 3, range(3))) for each in (cramped, service)
        )
    assert resting == held
    assert {status for seen in held for status, _, _ in seen} == {"ok"}


def test_a_sandbox_that_woke_and_then_needs_its_connection_keeps_it(cramped):
    box, other = (Sandbox(Shop(cramped, "duckdb")) for _ in range(2))
    for each in (box, other, box):
        assert each.run("DELETE FROM digit WHERE d = 0")["status"] == "ok"
    box.run("CREATE TEMP MACRO seven() AS 7")
    other.post("execute", 429, sql=COUNT)
    assert box.run("SELECT seven()")["rows"] == [[7]]
    for each in (box, other):
        cramped.http.delete(each.path)


@pytest.mark.slow
def test_a_mysql_sandbox_rests_with_broken_views_events_and_emoji(cramped):
    box, other = Sandbox(Shop(cramped, "mysql")), Sandbox(Shop(cramped, "sqlite"))
    script = """
        CREATE TABLE gone (n INT); CREATE FUNCTION f(n INT) RETURNS INT RETURN n;
        CREATE VIEW a AS SELECT f(g.n) AS n FROM gone g JOIN digit ON d = g.n;
        CREATE VIEW b AS SELECT n FROM a; CREATE VIEW c AS SELECT d FROM digit;
        DROP TABLE gone; DROP FUNCTION f; ALTER TABLE digit RENAME COLUMN d TO e;
        CREATE EVENT nightly ON SCHEDULE EVERY 1 DAY DO DELETE FROM digit;
        CREATE TABLE mood (m ENUM('?', '😀', 'it''s 😢') DEFAULT '😀', s SET('👍', '👎'),
            t TEXT AS (CONCAT('?😢', 'é😀')), u TEXT DEFAULT (CONCAT('😀')), CHECK (u = '😀'));
        INSERT INTO mood (m, s) VALUES ('it''s 😢', '👎')"""
    assert box.run(script)["status"] == "ok"
    assert other.run("DELETE FROM digit")["status"] == "ok"
    assert box.run("SELECT * FROM b")["error"]["code"] == "1356"
    mended = """
        CREATE FUNCTION f(n INT) RETURNS INT RETURN n; ALTER TABLE digit RENAME COLUMN e TO d;
        CREATE TABLE gone AS SELECT 7 AS n; DROP EVENT nightly; SELECT n FROM b JOIN c ON d = n"""
    assert box.run(mended)["rows"] == [[7]]
    moods = box.run("INSERT INTO mood () VALUES (); SELECT * FROM mood")
    assert moods["rows"] == [["it's 😢", "👎", "?😢é😀", "😀"], ["😀", None, "?😢é😀", "😀"]]
    for each in (box, other):
        cramped.http.delete(each.path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "sql"),
    [
        ("postgresql", "CREATE TABLE t AS SELECT current_user::text AS who"),
        ("postgresql", "CREATE FUNCTION who() RETURNS text LANGUAGE sql AS 'SELECT user::text'"),
        (
            "postgresql",
            "CREATE TABLE t (n SERIAL); INSERT INTO t DEFAULT VALUES; TRUNCATE t RESTART IDENTITY",
        ),
        ("mysql", "ANALYZE TABLE digit UPDATE HISTOGRAM ON d"),
        ("mysql", "ALTER DATABASE shop READ ONLY = 1"),
    ],
)
def test_a_sandbox_stays_with_what_a_snapshot_would_lose(cramped, name, sql):
    box, other = Sandbox(Shop(cramped, name)), Sandbox(Shop(cramped, "sqlite"))
    try:
        assert box.run(sql)["status"] == "ok"
        other.post("execute", 429, sql="DELETE FROM digit")
    finally:
        for each in (box, other):
            cramped.http.delete(each.path)


@pytest.mark.dialects("postgresql", "duckdb")
def test_a_query_draws_from_a_sequence_once(box):
    box.run("CREATE SEQUENCE s")
    assert [box.run("SELECT nextval('s')")["rows"] for _ in range(2)] == [[[1]], [[2]]]


@pytest.mark.slow
@pytest.mark.dialects("postgresql")
def test_a_crash_that_is_over_before_the_next_call_is_still_told(cramped, dialect):
    shop = Shop(cramped, dialect)
    box = Sandbox(shop)
    box.run("CREATE UNLOGGED TABLE kept AS SELECT 1 AS n")
    [checkpointer] = cramped.descendants("checkpointer")
    checkpointer.kill()
    wait_until(lambda: set(cramped.descendants("checkpointer")) - {checkpointer}, "it is back")
    assert "engine restarted" in box.post("execute", 404, sql="SELECT * FROM kept")["detail"]
    assert shop.rows(COUNT) == [[10]]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "victim"), [("sqlite", "workers.forking"), ("mysql", "mysqld")])
def test_a_sandbox_that_has_lost_its_commit_says_so(cramped, name, victim):
    shop = Shop(cramped, name)
    box = Sandbox(shop)
    assert box.run("DELETE FROM digit")["status"] == "ok"
    for process in cramped.descendants(victim):
        process.kill()
    for _ in range(2):
        assert "was lost when" in box.post("execute", 404, sql=COUNT)["detail"]
    assert shop.rows(COUNT) == [[10]]


def test_a_sandbox_expires_by_itself(lite):
    box = Sandbox(lite, ttl_s=0.2)
    expired = lambda: lite.service.http.post(f"{box.path}/execute", json={"sql": COUNT})  # noqa: E731
    wait_until(lambda: expired().status_code == 404, "it expires")
    assert "expired" in expired().json()["detail"]


def test_a_failing_set_up_is_refused(lite):
    assert (
        "nowhere" in lite.post("/v1/sandboxes", 422, preprocess_sql="DROP TABLE nowhere")["detail"]
    )


def test_a_sandbox_keeps_the_template_that_it_began_with(service):
    path = "/v1/templates/sqlite/moving"
    service.http.put(path, content="CREATE TABLE digit (d); INSERT INTO digit VALUES (1);")
    box = Sandbox(Shop(service, "sqlite", "moving"))
    service.http.put(path, content="CREATE TABLE digit (d);")
    box.run("INSERT INTO digit VALUES (2)")
    assert box.count() == 2
    service.http.delete(box.path)
