"""What an image needs of its user and of Docker's machine, checked before anything is pulled."""

from collections.abc import Mapping
from typing import Any

from dialects.base import Dialect
from dialects.errors import EngineUnavailable
from sandbox.settings import MIB, EngineSettings


def check_requirements(dialect: Dialect, own: EngineSettings, machine: Mapping[str, Any]) -> None:
    """`machine` is what `docker info` gives."""
    image = dialect.recipe and dialect.recipe.image
    if not image:
        return
    variable = f"SQLSANDBOX_{dialect.name.upper()}"
    elsewhere = f"run it elsewhere and set {variable}_DSN."
    if image.machines and (processor := machine["Architecture"]) not in image.machines:
        raise EngineUnavailable(
            f"Its image runs only on {image.machines[0]}, and Docker's machine is {processor};"
            f" {elsewhere}"
        )
    if (memory_mb := machine["MemTotal"] // MIB) < image.min_memory_mb:
        raise EngineUnavailable(
            f"It needs {image.min_memory_mb:,} MB of memory, and Docker's machine has"
            f" {memory_mb:,} MB; give Docker more, or {elsewhere}"
        )
    limits = {"MemoryLimit": "memory", "PidsLimit": "processes"}
    if ignored := [what for key, what in limits.items() if machine.get(key) is False]:
        raise EngineUnavailable(
            f"This Docker daemon cannot limit a container's {' or '.join(ignored)}, so one task"
            " could starve the machine. Rootless Docker needs cgroup v2 and systemd for that."
        )
    if image.licence and not own.accept_eula:
        raise EngineUnavailable(
            f"Read its licence at {image.licence}, then set {variable}_ACCEPT_EULA=true."
        )
