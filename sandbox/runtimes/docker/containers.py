"""What every container of ours has in common."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from docker import DockerClient
from docker.errors import NotFound
from docker.models.containers import Container
from docker.types import LogConfig

from sandbox.runtimes.docker.images import LocalImage
from sandbox.runtimes.docker.ownership import Owner

_MAX_PROCESSES = 2048


def create(
    client: DockerClient,
    owner: Owner,
    name: str,
    image: LocalImage,
    command: Sequence[str],
    *,
    memory_mb: int,
    cpus: int,
    **options: Any,
) -> Container:
    return client.containers.create(
        image.id,
        list(command) or None,
        name=owner.name(name),
        labels=owner.labels(),
        mem_limit=f"{memory_mb}m",
        memswap_limit=f"{memory_mb}m",
        nano_cpus=cpus * 10**9 if _limits_cpu(client) else None,
        pids_limit=_MAX_PROCESSES,
        cap_drop=["ALL"],
        security_opt=["no-new-privileges"],
        # Older daemons pass an internal network's DNS queries on to the machine's resolver.
        dns=["127.0.0.1"],
        log_config=LogConfig(type="json-file", config={"max-size": "1m"}),
        # The user's proxy settings may hold a password.
        use_config_proxy=False,
        **options,
    )


@lru_cache(maxsize=8)
def _limits_cpu(client: DockerClient) -> bool:
    """A rootless daemon usually cannot, and then refuses a container that asks for it."""
    return bool(client.info().get("CpuCfsQuota"))


def running(container: Container) -> bool:
    try:
        container.reload()
    except NotFound:
        return False
    return container.status == "running"
