"""What the tests of the docker runtime share."""

import os
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from docker.models.containers import Container

import dialects
from dialects.errors import EngineUnavailable
from sandbox.runtimes.docker import DockerHost
from sandbox.runtimes.docker.ownership import GROUP, KEEP, LOCK
from sandbox.settings import Settings
from tests.support.service import DATA, wait_until


def require_image(dialect):
    """Never pulls."""
    try:
        DockerHost.check(dialects.get(dialect), Settings())
    except EngineUnavailable as reason:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(reason))


def labels_of(resource):
    return resource.attrs["Labels"]


class Home:
    """A home of a test's own, and what Docker holds for it."""

    def __init__(self, client, path):
        self.client = client
        self.path = path

    def settings(self, **fields):
        return Settings(home=self.path, data=(DATA,), runtime="docker", **fields)

    def resources(self):
        wanted = {"label": LOCK}
        everything = [
            *self.client.containers.list(all=True, sparse=True, filters=wanted),
            *self.client.networks.list(filters=wanted),
            *self.client.volumes.list(filters=wanted),
        ]
        return [r for r in everything if Path(labels_of(r)[LOCK]).is_relative_to(self.path)]

    def passing(self):
        """The ids of all that should go with its owner."""
        return {r.id for r in self.resources() if labels_of(r)[KEEP] == "false"}

    def containers(self, dialect):
        return [
            self.client.containers.get(r.id)
            for r in self.resources()
            if isinstance(r, Container) and f"-{dialect}-" in labels_of(r)[GROUP]
        ]

    def clear(self):
        for resource in self.resources():
            if isinstance(resource, Container):
                resource.remove(force=True, v=True)
            else:
                resource.remove()


@contextmanager
def new_home(client):
    with tempfile.TemporaryDirectory(prefix="sqlsandbox-test-") as folder:
        home = Home(client, Path(folder))
        home.path.chmod(0o755)
        try:
            yield home
        finally:
            home.clear()


class Service:
    """`sqlsandbox serve` as a process of its own, so that a test can kill it."""

    def __init__(self, home):
        self.home = home
        self.start()

    def start(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        command = Path(sys.executable).with_name("sqlsandbox")
        self.process = subprocess.Popen(
            [command, "serve", "--data", DATA, "--port", str(port), "--runtime", "docker"],
            env={**os.environ, "SQLSANDBOX_HOME": str(self.home.path), "SQLSANDBOX_WORKERS": "2"},
        )
        self.url = f"http://127.0.0.1:{port}"
        wait_until(self._listens, "the service listens")

    def stop(self):
        self.process.terminate()
        self.process.wait(120)

    def post(self, route, dialect, **fields):
        body = {"dialect": dialect, "db_id": "shop", **fields}
        answer = httpx.post(f"{self.url}/v1/{route}", json=body, timeout=280, trust_env=False)
        assert answer.status_code == 200, answer.text
        return answer.json()

    def rows(self, dialect, sql, **fields):
        execution = self.post("execute", dialect, sql=sql, **fields)
        assert execution["status"] == "ok", execution["error"]
        return execution["rows"]

    def _listens(self):
        assert self.process.poll() is None, "the service ended"
        try:
            return httpx.get(f"{self.url}/healthz", trust_env=False).is_success
        except httpx.TransportError:
            return False
