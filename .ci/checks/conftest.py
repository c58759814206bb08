"""Checks that need ../shared, or are too slow for `make test`."""

from pathlib import Path

import pytest

from tests.support.service import scratch_home


@pytest.fixture(scope="session")
def shared():
    return Path(__file__).resolve().parents[3] / "shared/data"


@pytest.fixture
def home():
    with scratch_home() as home:
        yield home
