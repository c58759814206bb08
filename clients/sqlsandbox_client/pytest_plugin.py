"""The fixture `sqlsandbox`: a fresh database for each test, with its `dsn`."""

import os
from collections.abc import Iterator

import pytest

from sqlsandbox_client.clients import Client, Sandbox

_LIFE_S = 24 * 3600
"""Long enough for a debugger. The fixture closes it."""


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("sqlsandbox_db_id", "The database that each test gets a copy of.")
    parser.addini("sqlsandbox_dialect", "Its engine; by default, sqlite.")
    parser.addini("sqlsandbox_data", "Folders of databases, for the local service.", type="paths")


def pytest_configure(config: pytest.Config) -> None:
    marker = "sqlsandbox(**fields): fields of the test's sandbox, such as db_id and dialect"
    config.addinivalue_line("markers", marker)


@pytest.fixture(scope="session")
def sqlsandbox_service(pytestconfig: pytest.Config) -> Iterator[Client]:
    """A client of the service at SQLSANDBOX_URL, or else of a private one that it starts."""
    with pytest.MonkeyPatch.context() as patch:
        if folders := pytestconfig.getini("sqlsandbox_data"):
            patch.setenv("SQLSANDBOX_DATA", os.pathsep.join(map(str, folders)))
        client = Client(os.environ.get("SQLSANDBOX_URL") or "local")
    with client:
        yield client


@pytest.fixture
def sqlsandbox(request: pytest.FixtureRequest, sqlsandbox_service: Client) -> Iterator[Sandbox]:
    """A sandbox that is deleted after the test. Connect to its `dsn` or `sqlalchemy_url`."""
    configured = {
        name: request.config.getini(f"sqlsandbox_{name}") for name in ("db_id", "dialect")
    }
    layers = [
        {name: value for name, value in configured.items() if value},
        *(marker.kwargs for marker in reversed(list(request.node.iter_markers("sqlsandbox")))),
        getattr(request, "param", {}),
    ]
    fields = {"connect": True, "ttl_s": _LIFE_S}
    for layer in layers:
        if layer.keys() & {"db_id", "db_sql"}:
            fields = {name: v for name, v in fields.items() if name not in ("db_id", "db_sql")}
        fields |= layer
    if not fields.keys() & {"db_id", "db_sql"}:
        advice = "Set sqlsandbox_db_id, or mark the test: @pytest.mark.sqlsandbox(db_id=...)."
        pytest.fail(f"The fixture sqlsandbox has no database. {advice}", pytrace=False)
    with sqlsandbox_service.sandbox(**fields) as sandbox:
        yield sandbox
