"""Labels say whose each container, network and volume is. Only they decide what is removed."""

import hashlib
import logging
import os
import platform
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from docker import DockerClient
from docker.errors import NotFound
from docker.models.containers import Container
from docker.models.networks import Network
from docker.models.volumes import Volume

from sandbox.runtimes.docker import daemon
from sandbox.runtimes.slots import Slot

LOCK = "sqlsandbox.lock"
SLOT = "sqlsandbox.slot"
MACHINE = "sqlsandbox.machine"
GROUP = "sqlsandbox.group"
KEEP = "sqlsandbox.keep"

Resource = Container | Network | Volume

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Owner:
    """A group of resources that go together: a slot's own, or those of one throwaway."""

    slot: Slot
    group: str

    @classmethod
    def of(cls, slot: Slot, dialect: str) -> "Owner":
        # A copied home has the slot's name too, but not its path.
        return cls(slot, f"sqlsandbox-{dialect}-{_digest(slot.name, str(slot.lock_file))}")

    def subgroup(self, suffix: str) -> "Owner":
        return replace(self, group=self.name(suffix))

    def name(self, *parts: str) -> str:
        return "-".join([self.group, *parts])

    def labels(self, *, keep: bool = False) -> dict[str, str]:
        return {
            LOCK: str(self.slot.lock_file),
            SLOT: self.slot.name,
            MACHINE: _machine(),
            GROUP: self.group,
            KEEP: str(keep).lower(),
        }

    def has_running_containers(self, client: DockerClient) -> bool:
        return bool(client.containers.list(sparse=True, filters={"label": f"{GROUP}={self.group}"}))

    def remove_kept_volumes(self, client: DockerClient) -> None:
        for volume in client.volumes.list(filters={"label": f"{GROUP}={self.group}"}):
            volume.remove()

    def sweep(self, client: DockerClient) -> None:
        """Remove all of the group and its subgroups but the kept volumes. Never raises."""
        try:
            for resource, labels in _labelled(client, f"{SLOT}={self.slot.name}", f"{KEEP}=false"):
                if labels[GROUP].startswith(self.group):
                    remove(resource)
        except daemon.FAILURES as error:
            log.warning("Docker could not clear up %s: %s", self.group, daemon.cause(error))


def reap(client: DockerClient, own: Slot, home: Path) -> None:
    """Remove what dead owners left: in this slot, the home's free ones, and deleted homes."""
    _sweep(client, f"{LOCK}={own.lock_file}", f"{SLOT}={own.name}")
    littered = set()
    for resource, labels in _labelled(client, f"{MACHINE}={_machine()}"):
        lock_file = Path(labels[LOCK])
        if _slot_is_gone(lock_file.parent, labels[SLOT]):
            remove(resource)
        elif labels[KEEP] == "false" and lock_file.is_relative_to(home):
            littered.add(lock_file)
    for lock_file in littered:
        # Held throughout, so that a new owner cannot start among what is being removed.
        if slot := Slot.take(lock_file.parent):
            try:
                _sweep(client, f"{LOCK}={lock_file}", f"{SLOT}={slot.name}")
            finally:
                slot.release()


def remove(resource: Resource) -> None:
    """Never raises: what stays is found again at the next start."""
    try:
        if isinstance(resource, Container):
            resource.remove(force=True, v=True)
        else:
            resource.remove()
    except NotFound:
        pass
    except daemon.FAILURES as error:
        log.warning("Docker could not remove %s: %s", resource.id, daemon.cause(error))


def _slot_is_gone(folder: Path, name: str) -> bool:
    try:
        return (folder / "name").read_text() != name
    except FileNotFoundError:
        return True
    except OSError:
        return False


def _sweep(client: DockerClient, *labels: str) -> None:
    for resource, _ in _labelled(client, *labels, f"{KEEP}=false"):
        remove(resource)


def _labelled(client: DockerClient, *labels: str) -> Iterator[tuple[Resource, Mapping[str, str]]]:
    """Containers come first, since they hold on to the networks and volumes."""
    wanted = [*labels, LOCK, SLOT, GROUP, KEEP]
    resources: list[Resource] = [
        *client.containers.list(all=True, sparse=True, filters={"label": wanted}),
        *client.networks.list(filters={"label": wanted}),
        *client.volumes.list(filters={"label": wanted}),
    ]
    return ((resource, resource.attrs["Labels"]) for resource in resources)


@cache
def _machine() -> str:
    """Tells apart those who share a daemon but may not see each other's lock files."""
    machine_id = Path("/etc/machine-id")
    installation = machine_id.read_text() if machine_id.is_file() else ""
    return _digest(platform.node(), installation, str(os.geteuid()))


def _digest(*parts: str) -> str:
    return hashlib.sha256(os.fsencode("\0".join(parts))).hexdigest()[:10]
