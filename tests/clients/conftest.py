import pytest

from sqlsandbox_client import Client


@pytest.fixture
def client(service, monkeypatch):
    monkeypatch.setenv("SQLSANDBOX_URL", service.url)
    with Client() as client:
        yield client
