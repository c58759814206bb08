"""A network with no route out, and the way into it from this machine."""

import inspect
import random
import socket
import threading
from dataclasses import dataclass
from ipaddress import IPv4Network

from docker import DockerClient
from docker.errors import APIError
from docker.models.containers import Container
from docker.models.networks import Network
from docker.types import IPAMConfig, IPAMPool

from sandbox.runtimes.docker import containers, daemon, images, relay
from sandbox.runtimes.docker.ownership import Owner, remove

_LOOPBACK = "127.0.0.1"
_RELAY_MEMORY_MB = 128
_NOBODY = "65534:65534"

# Docker's own pools hold about thirty networks, fewer than a large machine's throwaways.
# This range is reserved for tests of networks, and a sealed one adds no route to the machine.
_SEALED_SUBNETS = tuple(IPv4Network("198.18.0.0/15").subnets(new_prefix=24))


@dataclass(frozen=True, slots=True)
class Route:
    host: str
    port: int
    relay: Container | None = None


class Doorway:
    """The network on which a slot's relays publish their ports. No engine is ever on it."""

    def __init__(self, client: DockerClient, owner: Owner) -> None:
        self._client = client
        self._owner = owner
        self._network: Network | None = None
        self._lock = threading.Lock()

    def network(self) -> Network:
        with self._lock:
            if self._network is None:
                self._network = self._client.networks.create(
                    self._owner.name("relays"),
                    labels=self._owner.labels(),
                    options={"com.docker.network.bridge.enable_icc": "false"},
                )
            return self._network


class EngineNetwork:
    """Internal. A `sealed` one does not even have this machine on it, as its gateway."""

    def __init__(
        self, client: DockerClient, owner: Owner, doorway: Doorway, *, sealed: bool
    ) -> None:
        self._client = client
        self._owner = owner
        self._doorway = doorway
        self.name = owner.group
        self._network = self._create_sealed() if sealed else self._create()
        self._direct = not sealed and bridged_to_this_machine(self._network)

    def route_to(self, container: Container, name: str, port: int) -> Route:
        """Never through the container's own loopback, whose logins some images trust."""
        address = container.attrs["NetworkSettings"]["Networks"][self.name]["IPAddress"]
        return Route(address, port) if self._direct else self._start_relay(name, address, port)

    def _start_relay(self, name: str, address: str, port: int) -> Route:
        container = containers.create(
            self._client,
            self._owner,
            f"{name}-relay",
            images.for_relay(self._client),
            [address, str(port)],
            memory_mb=_RELAY_MEMORY_MB,
            cpus=1,
            entrypoint=["python3", "-I", "-S", "-c", inspect.getsource(relay)],
            user=_NOBODY,
            read_only=True,
            network=self._doorway.network().name,
            ports={f"{port}/tcp": (_LOOPBACK, None)},
            sysctls={"net.ipv4.ip_forward": "0"},
        )
        try:
            self._network.connect(container)
            container.start()
            container.reload()
        except BaseException:
            remove(container)
            raise
        published = container.ports.get(f"{port}/tcp")
        if not published:
            remove(container)
            raise OSError("its relay stopped at once")
        return Route(_LOOPBACK, int(published[0]["HostPort"]), container)

    def _create(
        self, options: dict[str, str] | None = None, ipam: IPAMConfig | None = None
    ) -> Network:
        return self._client.networks.create(
            self.name, internal=True, labels=self._owner.labels(), options=options, ipam=ipam
        )

    def _create_sealed(self) -> Network:
        for subnet in random.sample(_SEALED_SUBNETS, 32):
            try:
                return self._create(
                    {"com.docker.network.bridge.inhibit_ipv4": "true"},
                    IPAMConfig(pool_configs=[IPAMPool(subnet=str(subnet))]),
                )
            except APIError as error:
                if "overlap" not in daemon.cause(error):
                    raise
        raise OSError("no subnet is free")


def bridged_to_this_machine(network: Network) -> bool:
    """False under Docker Desktop and rootless Docker, whose bridges are out of our sight."""
    bridge = f"br-{network.id}"[:15]
    return any(name == bridge for _, name in socket.if_nameindex())
