"""Which image to run."""

import logging
import time
from contextlib import closing
from dataclasses import dataclass

from docker import DockerClient
from docker.errors import ImageNotFound

from dialects.base import Dialect
from dialects.errors import EngineUnavailable
from sandbox.runtimes.docker import daemon
from sandbox.settings import EngineSettings

_BUILT_HERE = "sqlsandbox/"
_RELAY_IMAGES = ("python:3.12-slim-bookworm", f"{_BUILT_HERE}base:bookworm")
_REGISTRY_TIMEOUT_S = 5
_PULL_AGAIN_AFTER_S = 300

_failed_pulls: dict[str, tuple[float, str]] = {}
"""When each image could not be pulled, and why, so that not every request waits for it."""

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class LocalImage:
    name: str
    id: str
    """What is run, so that a tag that moves does not change an engine at its restart."""

    @property
    def short_id(self) -> str:
        return self.id.removeprefix("sha256:")[:12]

    def __str__(self) -> str:
        origin = ", from `make images`" if self.name.startswith(_BUILT_HERE) else ""
        return f"image {self.name}{origin}"


def for_engine(
    client: DockerClient, dialect: Dialect, own: EngineSettings, *, fetch: bool
) -> LocalImage:
    """The image that the user set; else the maker's for the version, or our own build of it."""
    if dialect.recipe is None or dialect.recipe.image is None:
        raise EngineUnavailable(f"{dialect.title} does not run in a container.")
    default = dialect.recipe.image.name.format(version=own.version or dialect.recipe.version)
    names = (own.image,) if own.image else (default, _BUILT_HERE + default)
    try:
        return _obtain(client, names, fetch=fetch)
    except EngineUnavailable as reason:
        raise EngineUnavailable(
            f"{reason} Pull it, build PostgreSQL's and MySQL's with `make images`,"
            f" or set SQLSANDBOX_{dialect.name.upper()}_IMAGE."
        ) from None


def for_relay(client: DockerClient) -> LocalImage:
    """Any image with `python3` will do."""
    try:
        return _obtain(client, _RELAY_IMAGES, fetch=True)
    except EngineUnavailable as reason:
        raise EngineUnavailable(
            f"{reason} It relays connections to the engine. Pull it, or run `make images`."
        ) from None


def _obtain(client: DockerClient, names: tuple[str, ...], *, fetch: bool) -> LocalImage:
    """Any of them that is here beats a download. Only the first is ever pulled."""
    for name in names:
        if image := _find(client, name):
            return image
    name = names[0]
    if (failure := _failed_pulls.get(name)) and time.monotonic() < failure[0] + _PULL_AGAIN_AFTER_S:
        raise EngineUnavailable(failure[1])
    if not fetch:
        raise EngineUnavailable(f"Docker has no image {name} yet; first use tries to pull it.")
    try:
        return _pull(client, name)
    except EngineUnavailable as reason:
        _failed_pulls[name] = time.monotonic(), str(reason)
        raise


def _pull(client: DockerClient, name: str) -> LocalImage:
    with daemon.attempt_to(f"pull {name}"):
        # Where packets are dropped a pull takes long to fail, so first ask with little patience.
        with closing(daemon.connect(_REGISTRY_TIMEOUT_S)) as impatient:
            impatient.api.inspect_distribution(name)  # type: ignore[no-untyped-call]
        log.info("Pulling %s", name)
        return LocalImage(name, str(client.images.pull(name).id))


def _find(client: DockerClient, name: str) -> LocalImage | None:
    with daemon.attempt_to(f"look up the image {name}"):
        try:
            return LocalImage(name, str(client.images.get(name).id))
        except ImageNotFound:
            return None
