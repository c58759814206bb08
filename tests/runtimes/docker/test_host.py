"""How a server's container is confined, as its own kernel and the daemon tell it."""

import ipaddress
import socket
from contextlib import closing
from dataclasses import replace

import psutil
import psycopg
import pytest

import dialects
from dialects.errors import ConnectionLost, EngineUnavailable, ToolError
from sandbox.runtimes.docker import DockerHost, networks
from sandbox.settings import MIB, EngineSettings

POSTGRESQL = dialects.get("postgresql")
MEMORY_MB = 512


@pytest.fixture(scope="module")
def host(module_home):
    engines = {"postgresql": EngineSettings(memory_mb=MEMORY_MB)}
    with closing(DockerHost(POSTGRESQL, module_home.settings(workers=1, engines=engines))) as host:
        yield host


@pytest.fixture(scope="module")
def server(host):
    return host.server(POSTGRESQL.recipe)


@pytest.fixture(scope="module")
def throwaway(host):
    with closing(host.throwaway()) as throwaway:
        yield throwaway.server(POSTGRESQL.recipe)


@pytest.fixture(params=["server", "throwaway"])
def either(request):
    return request.getfixturevalue(request.param)


def shell(server, script):
    return b"".join(server.tools.run(["sh", "-c", script])).decode().strip()


def container_of(server):
    return server.tools.client.containers.get(server.tools.container)


def network_of(server):
    (name,) = container_of(server).attrs["NetworkSettings"]["Networks"]
    return server.tools.client.networks.get(name)


def connect(address, **changes):
    login = {name: getattr(address, name) for name in ("host", "port", "user", "password")}
    return psycopg.connect(**login | changes, autocommit=True)


def test_memory_cpu_and_processes_are_limited(either):
    limits = container_of(either).attrs["HostConfig"]
    assert limits["Memory"] == limits["MemorySwap"] == 2 * MEMORY_MB * MIB
    assert limits["NanoCpus"] == 10**9
    assert (
        shell(either, "cat /sys/fs/cgroup/pids.max || cat /sys/fs/cgroup/pids/pids.max") == "2048"
    )


def test_a_greedy_backend_fails_without_ending_its_neighbour(server):
    with connect(server.address) as neighbour, connect(server.address) as greedy:
        with pytest.raises(psycopg.errors.OutOfMemory):
            greedy.execute(f"SELECT repeat('x', {MEMORY_MB * MIB})")
        assert neighbour.execute("SELECT 1").fetchall() == [(1,)]


def test_the_server_has_no_capability_and_can_gain_none(either):
    status = dict(line.split(":", 1) for line in shell(either, "cat /proc/1/status").splitlines())
    assert int(status["CapPrm"], 16) == 0
    assert int(status["CapBnd"], 16).bit_count() == len(POSTGRESQL.recipe.image.capabilities)
    assert int(status["NoNewPrivs"]) == 1
    assert "0" not in status["Uid"].split()


def test_the_only_network_is_internal(either):
    routes = [line.split() for line in shell(either, "cat /proc/net/route").splitlines()[1:]]
    assert {route[0] for route in routes} == {"eth0"}
    assert network_of(either).attrs["Internal"]
    assert container_of(either).attrs["HostConfig"]["Dns"] == ["127.0.0.1"]


def test_nothing_of_this_machine_is_mounted(either):
    assert {mount["Type"] for mount in container_of(either).attrs["Mounts"]} == {"volume"}


def test_only_a_relay_publishes_a_port_and_only_on_loopback(module_home, server, throwaway):
    published = [
        (container.name.rpartition("-")[2], binding["HostIp"])
        for container in module_home.containers("postgresql")
        for bindings in container.ports.values()
        for binding in bindings or ()
    ]
    assert set(published) == {("relay", "127.0.0.1")}


def test_a_login_needs_the_password(either):
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        connect(either.address, password="wrong")


def test_a_throwaway_shares_no_network_volume_or_password(server, throwaway):
    def volumes(server):
        return {mount["Name"] for mount in container_of(server).attrs["Mounts"]}

    assert network_of(server).id != network_of(throwaway).id
    assert volumes(server).isdisjoint(volumes(throwaway))
    assert server.address.password != throwaway.address.password


def test_this_machine_has_no_address_on_a_throwaways_network(throwaway):
    subnet = ipaddress.ip_network(network_of(throwaway).attrs["IPAM"]["Config"][0]["Subnet"])
    own = [a for each in psutil.net_if_addrs().values() for a in each if a.family == socket.AF_INET]
    assert own
    assert not [a for a in own if ipaddress.ip_address(a.address) in subnet]


def test_a_tool_streams_both_ways(server):
    chunks = [bytes(range(256)) * 4096] * 8
    assert b"".join(server.tools.run(["cat"], chunks)) == b"".join(chunks)


def test_a_tool_that_fails_with_its_input_unread_says_why(server):
    with pytest.raises(ToolError, match="no such thing"):
        list(server.tools.run(["sh", "-c", "echo no such thing >&2; exit 3"], [b"x" * 8 * MIB]))


def test_a_killed_server_restarts_on_its_data(server):
    with connect(server.address) as connection:
        connection.execute("CREATE TABLE survivor AS SELECT 7; COMMIT; CHECKPOINT")
    container = container_of(server)
    container.kill()
    container.wait()
    assert not server.alive()
    with pytest.raises(ConnectionLost):
        shell(server, "true")
    server.restart()
    with connect(server.address) as connection:
        assert connection.execute("TABLE survivor").fetchall() == [(7,)]


def test_a_server_that_will_not_start_says_why_and_leaves_nothing(module_home, host):
    recipe = POSTGRESQL.recipe
    broken = replace(recipe, image=replace(recipe.image, environment=lambda password: {}))
    before = module_home.passing()
    with pytest.raises(EngineUnavailable, match=r"(?s)ended \(1\).*POSTGRES_PASSWORD"):
        host.server(broken, "broken", keep=False)
    assert module_home.passing() == before


def test_a_relay_serves_where_containers_cannot_be_reached(home, monkeypatch):
    monkeypatch.setattr(networks, "bridged_to_this_machine", lambda network: False)
    with closing(DockerHost(POSTGRESQL, home.settings())) as host:
        address = host.server(POSTGRESQL.recipe, keep=False).address
        assert address.host == "127.0.0.1"
        with connect(address) as connection:
            assert connection.execute("SELECT repeat('x', %s)", [MIB]).fetchone() == ("x" * MIB,)
    assert home.passing() == set()
