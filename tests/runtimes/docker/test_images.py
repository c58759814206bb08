"""Which image runs, and what happens when there is none. The registry here is a fake."""

import http.server
import threading

import pytest

import dialects
from dialects.errors import EngineUnavailable
from sandbox.runtimes.choose import choose
from sandbox.runtimes.docker import DockerHost
from sandbox.settings import EngineSettings, Settings

POSTGRESQL = dialects.get("postgresql")


@pytest.fixture
def empty_registry():
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.requests += 1
            self.send_error(404)

        do_HEAD = do_GET

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as registry:
        registry.requests = 0
        registry.image = f"127.0.0.1:{registry.server_port}/postgres:14.12"
        threading.Thread(target=registry.serve_forever, daemon=True).start()
        yield registry
        registry.shutdown()


def automatic(**fields):
    return Settings(runtime="auto", engines={"postgresql": EngineSettings(**fields)})


def test_auto_takes_docker_when_the_image_is_here(docker_client):
    host, found = choose(POSTGRESQL, automatic())
    assert host is DockerHost
    assert "postgres:14.12" in found


def test_the_version_picks_the_image(docker_client):
    with pytest.raises(EngineUnavailable, match=r"no image postgres:13\.0 yet"):
        DockerHost.check(POSTGRESQL, automatic(version="13.0"))


def test_a_pull_is_tried_only_when_allowed_and_only_once(docker_client, empty_registry):
    settings = automatic(image=empty_registry.image)
    counts = []
    for fetch in (False, True, True):
        with pytest.raises(EngineUnavailable, match=r"make images.*SQLSANDBOX_POSTGRESQL_IMAGE"):
            DockerHost.check(POSTGRESQL, settings, fetch=fetch)
        counts.append(empty_registry.requests)
    assert 0 == counts[0] < counts[1] == counts[2]


@pytest.mark.dialects("postgresql")
def test_auto_falls_back_to_local_without_an_image(
    dialect, docker_client, empty_registry, settings
):
    wanted = automatic(image=empty_registry.image, bin=settings.engine(dialect).bin)
    assert choose(POSTGRESQL, wanted, fetch=True)[0].runtime == "local"


@pytest.mark.dialects("postgresql")
def test_auto_falls_back_to_local_without_a_daemon(dialect, monkeypatch, tmp_path, settings):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent")
    wanted = automatic(bin=settings.engine(dialect).bin)
    with pytest.raises(EngineUnavailable, match="No Docker daemon answers"):
        DockerHost.check(POSTGRESQL, wanted)
    assert choose(POSTGRESQL, wanted, fetch=True)[0].runtime == "local"
