import os
from functools import cache

import hypothesis
import pytest

import dialects
from dialects.errors import EngineUnavailable
from sandbox.runtimes.choose import choose
from sandbox.settings import Settings
from tests.support import service as support

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")

REAL_ENGINES = ("sqlite", "postgresql", "mysql", "duckdb")


def pytest_generate_tests(metafunc):
    if "dialect" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("dialects")
        metafunc.parametrize("dialect", marker.args if marker else REAL_ENGINES, indirect=True)


@cache
def _why_missing(name):
    try:
        choose(dialects.get(name), Settings(runtime="local"))
    except EngineUnavailable as reason:
        return str(reason)
    return None


@pytest.fixture(scope="session")
def missing():
    """In CI a missing engine is a failure."""
    return pytest.fail if os.environ.get("CI") else pytest.skip


@pytest.fixture
def dialect(request, missing):
    if reason := _why_missing(request.param):
        missing(reason)
    return request.param


@pytest.fixture(scope="session")
def settings():
    with support.scratch_home() as home:
        yield Settings(home=home, runtime="local")


@pytest.fixture
def home():
    with support.scratch_home() as home:
        yield home


@pytest.fixture(scope="session")
def service():
    with support.scratch_home() as home, support.Service(home) as service:
        yield service


@pytest.fixture
def shop(service, dialect):
    return support.Shop(service, dialect)


@pytest.fixture
def lite(service):
    return support.Shop(service, "sqlite")
