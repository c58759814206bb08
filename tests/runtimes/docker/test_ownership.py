"""What the next start removes, and what it must not."""

import secrets
import shutil
from contextlib import ExitStack, closing

import pytest

import dialects
from sandbox.runtimes.docker import DockerHost, images
from sandbox.runtimes.docker.ownership import Owner
from sandbox.runtimes.slots import Slot
from sandbox.settings import EngineSettings
from tests.support.containers import new_home

POSTGRESQL = dialects.get("postgresql")


def take_slot(home):
    return Slot.first_free(home.path, "postgresql", "docker")


def litter(client, slot):
    """What an owner would leave if it were killed now. Gives the ids."""
    owner = Owner.of(slot, "postgresql")
    labels = owner.labels()
    made = [
        client.containers.create(any_image(client), labels=labels, network_mode="none"),
        client.networks.create(owner.name("litter"), internal=True, labels=labels),
        client.volumes.create(owner.name("litter"), labels=labels),
    ]
    return {resource.id for resource in made}


def any_image(client):
    return images.for_engine(client, POSTGRESQL, EngineSettings(), fetch=False).id


def start_and_close(home):
    DockerHost(POSTGRESQL, home.settings()).close()


def test_a_dead_owners_things_go_and_a_living_ones_stay(docker_client, home):
    first, living, third = take_slot(home), take_slot(home), take_slot(home)
    for dead in (first, third):
        litter(docker_client, dead)
        dead.release()
    in_use = litter(docker_client, living)
    start_and_close(home)
    assert home.passing() == in_use
    living.release()


def test_another_homes_things_go_only_once_it_is_deleted(docker_client, home):
    with new_home(docker_client) as other:
        slot = take_slot(other)
        others = litter(docker_client, slot)
        slot.release()
        start_and_close(home)
        assert other.passing() == others
        shutil.rmtree(other.path / "engines")
        start_and_close(home)
        assert other.resources() == []


def test_a_name_like_ours_is_not_enough_to_be_removed(docker_client, home):
    slot = take_slot(home)
    name = Owner.of(slot, "postgresql").name(secrets.token_hex(4))
    slot.release()
    with ExitStack() as undo:
        container = docker_client.containers.create(any_image(docker_client), name=name)
        undo.callback(container.remove, v=True)
        network = docker_client.networks.create(name, internal=True)
        undo.callback(network.remove)
        volume = docker_client.volumes.create(name)
        undo.callback(volume.remove)
        start_and_close(home)
        for resource in (container, network, volume):
            assert resource.collection.get(resource.id) == resource


@pytest.mark.parametrize("crashed", [False, True])
def test_kept_data_is_trusted_unless_dockers_machine_may_have_crashed(docker_client, home, crashed):
    with closing(DockerHost(POSTGRESQL, home.settings())) as host:
        (host.folder / "template").touch()
        owner = Owner.of(host.slot, "postgresql")
        volume = docker_client.volumes.create(owner.name("data"), labels=owner.labels(keep=True))
        as_it_was = shutil.copytree(host.slot.folder, home.path / "as-it-was")
    if crashed:
        shutil.copytree(as_it_was, host.slot.folder, dirs_exist_ok=True)
    start_and_close(home)
    assert (host.folder / "template").exists() != crashed
    assert home.resources() == ([] if crashed else [volume])
