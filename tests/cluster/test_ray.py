"""A real Ray cluster of a head and two nodes, all on this machine."""

import json
import subprocess

import pytest
from ray.cluster_utils import Cluster

from sandbox.runs.store import Store
from sandbox.settings import Settings
from tests.support.service import COMMAND, DATA, Service, Shop, environment, run_command, wait_until

pytestmark = pytest.mark.slow

COUNT = "WITH k (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM k LIMIT {}) SELECT COUNT(*) FROM k"
ANSWERS = ["SELECT {}", "SELECT 0", "SELEC", "DELETE FROM digit"]


@pytest.fixture
def cluster(home, monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # which keeps it on loopback
    monkeypatch.setenv("RAY_AUTH_MODE", "disabled")
    small = {
        "object_store_memory": 80 * 2**20,
        "include_dashboard": False,
        "node_ip_address": "127.0.0.1",
    }
    cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, **small})
    try:
        cluster.by_name = {
            name: cluster.add_node(
                num_cpus=1, env_vars={"SQLSANDBOX_HOME": str(home / name)}, **small
            )
            for name in "ab"
        }
        yield cluster
    finally:
        cluster.shutdown()


def gist(path):
    verdicts = map(json.loads, path.read_text().splitlines())
    return [(v["id"], v["status"], v["reason"], v["provenance"]) for v in verdicts]


def test_a_node_is_killed_mid_run_and_the_verdicts_are_those_of_one_process(home, cluster):
    sizes = range(200_000, 200_160)
    tasks = [
        {
            "id": n,
            "db_id": "shop",
            "gold_sql": COUNT.format(n),
            "pred_sql": ANSWERS[n % 4].format(n),
        }
        for n in sizes
    ]
    (home / "tasks.json").write_text(json.dumps(tasks))
    evaluate = ["eval", home / "tasks.json", "--data", DATA, "--out"]
    with (
        subprocess.Popen(
            [COMMAND, *evaluate, home / "spread", "--ray", cluster.address], env=environment(home)
        ) as driver,
        Store(Settings(home=home)) as store,
    ):
        [run] = wait_until(lambda: [run for run in store.runs.newest() if run.done], "it has begun")
        wait_until(lambda: len(list(home.glob("[ab]/parcels/*/shop.sql"))) == 2, "both nodes work")
        cluster.remove_node(cluster.by_name["a"], allow_graceful=False)
        assert (run.done < len(tasks), driver.wait(200)) == (True, 0)
    assert not list(home.glob("engines/*"))
    assert run_command(home, *evaluate, home / "alone").returncode == 0
    assert gist(home / "spread") == gist(home / "alone")


def test_a_service_grades_on_its_nodes_own_engines(home, cluster):
    with Service(home, ray=cluster.address, workers=1) as service:
        shop = Shop(service, "sqlite")
        tasks = [{"gold_sql": COUNT.format(7), "pred_sql": f"SELECT {n}"} for n in range(40)]
        assert [n for n, verdict in enumerate(shop.batch(tasks)) if verdict["score"]] == [7]
        assert "shop" in shop.post("/v1/execute", 404, sql="SELECT 1", db_id="shoq")["detail"]
    assert sorted(path.parents[1].name for path in home.glob("**/engines/sqlite")) == ["a", "b"]
