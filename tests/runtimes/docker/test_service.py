"""The whole service on the docker runtime: superusers' tasks, and deaths in mid-task."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlsplit

import httpx
import pytest

from sqlsandbox_client import Client
from tests.support.containers import Service, require_image, wait_until
from tests.support.drivers import connect

pytestmark = pytest.mark.slow

SERVERS = ["postgresql", "mysql"]
SLOW = {"postgresql": "SELECT 7 FROM pg_sleep({})", "mysql": "SELECT 7 + SLEEP({})"}
SLEEPERS = {
    "postgresql": """psql -U postgres -Atc "SELECT 'asleep' FROM pg_stat_activity
        WHERE wait_event = 'PgSleep'" """,
    "mysql": """MYSQL_PWD=$MYSQL_ROOT_PASSWORD mysql -uroot -Ne "SELECT 'asleep'
        FROM information_schema.processlist WHERE state = 'User sleep'" """,
}
ADMINISTRATION = {
    "postgresql": """
        CREATE ROLE auditor; GRANT pg_monitor TO auditor;
        ALTER SYSTEM SET work_mem = '77MB';
        CREATE FUNCTION noted() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END';
        CREATE EVENT TRIGGER on_ddl ON ddl_command_start EXECUTE FUNCTION noted();
        SELECT (SELECT count(*) FROM pg_event_trigger),
            (SELECT count(*) FROM pg_file_settings WHERE setting = '77MB'),
            (SELECT count(*) FROM pg_roles WHERE rolname = 'auditor')""",
    "mysql": """
        CREATE ROLE auditor; GRANT SELECT ON *.* TO auditor;
        SET GLOBAL max_connections = 777; SET PERSIST div_precision_increment = 7;
        SELECT @@global.max_connections = 777, @@global.div_precision_increment = 7,
            (SELECT count(*) FROM mysql.user WHERE user = 'auditor')""",
}
TRACES = {
    "postgresql": """SELECT (SELECT count(*) FROM pg_event_trigger)
        + (SELECT count(*) FROM pg_roles WHERE rolname = 'auditor')
        + (current_setting('work_mem') = '77MB')::int""",
    "mysql": "SELECT (@@global.max_connections = 777) + (@@div_precision_increment = 7)",
}
# A new cluster has another identifier, and tables that are loaded again get other ids.
IDENTITY = """SELECT system_identifier::text, (SELECT max(oid)::int FROM pg_class)
    FROM pg_control_system()"""


@pytest.fixture(scope="module")
def service(module_home):
    service = Service(module_home)
    yield service
    service.stop()
    assert module_home.passing() == set()


@pytest.fixture(params=SERVERS)
def engine(request, service):
    require_image(request.param)
    service.rows(request.param, "SELECT 1")
    return request.param


def sleeping_container(home, engine):
    def find():
        for container in home.containers(engine):
            if container.status == "running" and not container.name.endswith("relay"):
                output = container.exec_run(["sh", "-c", SLEEPERS[engine]]).output
                if b"asleep" in output.splitlines():
                    return container
        return None

    return wait_until(find, "the task is running")


def check_verdicts(service, engine):
    task = {"preprocess_sql": "CREATE TABLE made (n int); INSERT INTO made VALUES (1), (2)"}
    task["gold_sql"] = "SELECT count(*) FROM made"
    assert service.post("compare", engine, pred_sql="SELECT 2", **task)["status"] == "passed"
    assert service.post("compare", engine, pred_sql="SELECT 3", **task)["status"] == "failed"


def test_a_privileged_task_administers_a_server_that_nobody_else_meets(service, engine):
    service.rows(engine, "SELECT 1", privileged=True)  # The first also makes what all later share.
    before = service.home.passing()
    assert service.rows(engine, ADMINISTRATION[engine], privileged=True) == [[1, 1, 1]]
    wait_until(lambda: service.home.passing() <= before, "the throwaway is gone")
    assert service.rows(engine, TRACES[engine]) == [[0]]


def test_one_privileged_task_leaves_nothing_for_the_next(service):
    for _ in range(2):
        service.rows("postgresql", "CREATE ROLE only_once", privileged=True)


def test_a_driver_reaches_its_copy_through_the_services_address(service, engine):
    with (
        Client(service.url) as client,
        client.sandbox(dialect=engine, db_id="shop", connect=True) as box,
    ):
        assert urlsplit(box.dsn).hostname == "127.0.0.1"
        with closing(connect(engine, box.dsn)) as connection:
            connection.cursor().execute("DELETE FROM sale")
            connection.commit()
        assert box.grade(gold_sql="TRUNCATE sale")["status"] == "passed"


def test_an_ordinary_task_may_not_administer(service, engine):
    execution = service.post("execute", engine, sql="CREATE ROLE auditor")
    assert execution["error"]["kind"] == "permission"


def test_a_task_whose_container_is_killed_is_graded_all_the_same(service, engine):
    task = {"pred_sql": SLOW[engine].format(3), "gold_sql": "SELECT 7"}
    with ThreadPoolExecutor() as background:
        verdict = background.submit(service.post, "compare", engine, **task)
        victim = sleeping_container(service.home, engine)
        victim.kill()
        assert not verdict.done()
        assert verdict.result()["status"] == "passed"
    assert victim.id not in service.home.passing()
    check_verdicts(service, engine)


def test_a_killed_service_is_cleared_up_and_keeps_its_templates(service):
    home = service.home
    template = service.rows("postgresql", IDENTITY)
    with ThreadPoolExecutor() as background:
        slow = {"sql": SLOW["postgresql"].format(200), "timeout_s": 250, "privileged": True}
        answer = background.submit(service.post, "execute", "postgresql", **slow)
        sleeping_container(home, "postgresql")
        service.process.kill()
        service.process.wait()
        assert isinstance(answer.exception(), httpx.TransportError)
    orphans = {container.id for name in SERVERS for container in home.containers(name)}

    service.start()
    check_verdicts(service, "postgresql")
    assert orphans and orphans.isdisjoint(home.passing())
    assert service.rows("postgresql", IDENTITY) == template


def test_templates_survive_an_orderly_restart(service):
    template = service.rows("postgresql", IDENTITY)
    service.stop()
    assert service.home.passing() == set()
    service.start()
    assert service.rows("postgresql", IDENTITY) == template
