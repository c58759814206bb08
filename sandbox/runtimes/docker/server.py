"""One server in one container."""

import os
import secrets
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from signal import SIGKILL

from docker import DockerClient
from docker.models.containers import Container
from docker.models.volumes import Volume
from docker.types import Mount, Ulimit

from dialects.errors import ConnectionLost, EngineUnavailable, ToolError
from dialects.host import Address, Image, Recipe
from sandbox.runtimes.docker import containers, daemon
from sandbox.runtimes.docker.images import LocalImage
from sandbox.runtimes.docker.networks import EngineNetwork
from sandbox.runtimes.docker.ownership import Owner, remove
from sandbox.runtimes.docker.tools import ContainerTools
from sandbox.settings import MIB

_SHARED = PurePosixPath("/sqlsandbox")
_STOP_TIMEOUT_S = 20
_POLL_S = 0.1


@dataclass(frozen=True, slots=True)
class Site:
    """What the servers of one host have in common."""

    client: DockerClient
    owner: Owner
    image: LocalImage
    network: EngineNetwork
    folder: Path
    memory_mb: int
    cpus: int
    keeps_data: bool

    def password_file(self, server: str) -> Path:
        return self.folder / f"{server}.password"

    def volume(self, name: str, *, keep: bool) -> Volume:
        """Found or made. Another image may not be able to read it, and so gets its own."""
        return self.client.volumes.create(
            self.owner.name(self.image.short_id, name),
            labels=self.owner.labels(keep=keep and self.keeps_data),
        )


class ContainerServer:
    def __init__(self, site: Site, recipe: Recipe, image: Image, name: str, *, keep: bool) -> None:
        self._site = site
        self._probe = recipe.probe
        self._stops_by_kill = bool(recipe.program and recipe.program.stop_signal is SIGKILL)
        self._limit_each_process = bool(recipe.program and recipe.program.limit_each_process)
        self._image = image
        self._name = name
        self._keep = keep and site.keeps_data
        self._lock = threading.Lock()
        self._containers: list[Container] = []
        """The server's, and then its relay if it has one."""
        self._stopped = False
        self._password_file = site.password_file(name)
        self.address = Address(recipe.admin_user, _new_password(), own=True)
        self.tools = ContainerTools(
            site.client,
            site.owner.name(name),
            image.tool_user or "",
            PurePosixPath(image.data_path),
            _SHARED,
        )

    def start(self) -> None:
        # The file is written after the first login, so data without it may be half made.
        initialized = self._keep and self._password_file.exists()
        with self._lock, daemon.attempt_to(f"start {self._site.image.name}"):
            if initialized:
                self.address = replace(self.address, password=self._password_file.read_text())
            else:
                self._data_volume().remove()
            self._launch()
        if self._keep and not initialized:
            _write_secret(self._password_file, self.address.password)

    def alive(self) -> bool:
        try:
            return bool(self._containers) and all(map(containers.running, self._containers))
        except daemon.FAILURES:
            return False

    def restart(self) -> None:
        with self._lock, daemon.attempt_to(f"restart {self._site.image.name}"):
            if self._stopped:
                raise EngineUnavailable("The server has been stopped.")
            self._halt(gently=True)
            self._launch()

    def stop(self) -> None:
        with self._lock:
            if self._stopped:
                return
            self._stopped = True
            self._halt(gently=self._keep and not self._stops_by_kill)
            if not self._keep:
                with suppress(*daemon.FAILURES):
                    remove(self._data_volume())

    def _data_volume(self) -> Volume:
        return self._site.volume(f"data-{self._name}", keep=self._keep)

    def _launch(self) -> None:
        container = self._create()
        self._containers = [container]
        try:
            container.start()
            self._check_running(container)
            route = self._site.network.route_to(container, self._name, self._image.port)
            if route.relay:
                self._containers.append(route.relay)
            address = replace(self.address, host=route.host, port=route.port)
            self._open_shared_folder(container)
            self._await_login(container, address)
        except BaseException:
            self._halt(gently=False)
            raise
        self.address = address

    def _create(self) -> Container:
        site, image = self._site, self._image
        memory_mb = max(site.memory_mb, image.min_memory_mb)
        limits = []
        if self._limit_each_process:
            # A greedy backend then fails by itself, before the kernel kills one and so ends all.
            limits.append(Ulimit(name="data", soft=memory_mb * MIB, hard=memory_mb * MIB))
            memory_mb *= site.cpus + 1
        return containers.create(
            site.client,
            site.owner,
            self._name,
            site.image,
            image.arguments,
            memory_mb=memory_mb,
            cpus=site.cpus,
            environment=dict(image.environment(self.address.password)),
            cap_add=list(image.capabilities),
            network=site.network.name,
            ulimits=limits,
            shm_size=f"{memory_mb}m",
            mounts=[
                Mount(image.data_path, self._data_volume().name),
                Mount(str(_SHARED), site.volume("shared", keep=True).name),
            ],
        )

    def _open_shared_folder(self, container: Container) -> None:
        """A new volume is root's, and no image promises who its server runs as."""
        try:
            list(replace(self.tools, user="0").run(["chmod", "0777", str(_SHARED)]))
        except (ToolError, ConnectionLost) as error:
            # A container that ends kills its tools before the daemon reports it as ended.
            with suppress(*daemon.FAILURES):
                container.wait(timeout=_STOP_TIMEOUT_S)
            self._check_running(container)
            raise EngineUnavailable(f"Cannot prepare {self._site.image.name}: {error}") from None

    def _await_login(self, container: Container, address: Address) -> None:
        deadline = time.monotonic() + self._image.start_timeout_s
        while True:
            try:
                return self._probe(address)
            except Exception as error:  # Each driver has its own errors.
                self._check_running(container)
                if time.monotonic() > deadline:
                    waited = f"took no login in {self._image.start_timeout_s:g} s ({error})"
                    raise self._failure(container, waited) from None
            time.sleep(_POLL_S)

    def _check_running(self, container: Container) -> None:
        if containers.running(container):
            return
        state = container.attrs["State"]
        how = "ran out of memory" if state["OOMKilled"] else f"ended ({state['ExitCode']})"
        raise self._failure(container, f"{how} while starting")

    def _failure(self, container: Container, what: str) -> EngineUnavailable:
        printed = container.logs(tail=12).decode(errors="replace").strip()
        message = f"The container of {self._site.image.name} {what}. Its last lines:\n{printed}"
        return EngineUnavailable(message.replace(self.address.password, "***"))

    def _halt(self, *, gently: bool) -> None:
        ending, self._containers = self._containers, []
        if gently and ending:
            with suppress(*daemon.FAILURES):
                ending[0].stop(timeout=_STOP_TIMEOUT_S)
        for container in ending:
            remove(container)


def _new_password() -> str:
    """Meets every engine's rules: a letter first, three kinds of character, at most thirty."""
    return f"Sq1{secrets.token_hex(13)}"


def _write_secret(path: Path, text: str) -> None:
    draft = path.with_suffix(".new")
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        file.write(text)
    draft.replace(path)
