"""Reaching the Docker daemon, and putting its failures in the contract's terms."""

from collections.abc import Iterator
from contextlib import contextmanager

import docker
from docker.errors import APIError, DockerException

from dialects.errors import EngineUnavailable

# The SDK lets the errors of `requests` through, and those are `OSError`s.
FAILURES = (DockerException, OSError)

_LOCAL_SOCKET = "http+docker://localhost"
_GREETING_TIMEOUT_S = 10


def connect(timeout_s: int = 120) -> docker.DockerClient:
    try:
        client = docker.from_env(timeout=_GREETING_TIMEOUT_S, max_pool_size=32)
    except FAILURES as error:
        if "PermissionError" in str(error):
            raise EngineUnavailable(
                "This user may not use Docker's socket; join the docker group."
            ) from None
        raise EngineUnavailable("No Docker daemon answers; install or start Docker.") from None
    if client.api.base_url != _LOCAL_SOCKET:
        client.close()
        raise EngineUnavailable(
            "The docker runtime needs a daemon on this machine's Unix socket;"
            " DOCKER_HOST or the current context names another."
        )
    client.api.timeout = timeout_s
    return client


def cause(error: Exception) -> str:
    text = error.explanation if isinstance(error, APIError) else None
    return str(text or error).strip().rstrip(".")


@contextmanager
def attempt_to(action: str) -> Iterator[None]:
    try:
        yield
    except FAILURES as error:
        raise EngineUnavailable(f"Docker could not {action}: {cause(error)}.") from error
