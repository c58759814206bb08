from contextlib import closing

import pytest

from sandbox.runtimes.docker import daemon
from tests.support.containers import new_home, require_image


@pytest.fixture(scope="session")
def docker_client():
    require_image("postgresql")
    with closing(daemon.connect()) as client:
        yield client


@pytest.fixture
def home(docker_client):
    with new_home(docker_client) as home:
        yield home


@pytest.fixture(scope="module")
def module_home(docker_client):
    with new_home(docker_client) as home:
        yield home
