"""The docker runtime's hosts: a slot's own, and throwaways that borrow its lock."""

import secrets
import shutil
from contextlib import ExitStack, closing
from dataclasses import replace

from docker import DockerClient

from dialects.base import Dialect
from dialects.errors import EngineUnavailable
from dialects.host import Recipe, Server
from sandbox.runtimes.base import RuntimeHost
from sandbox.runtimes.docker import daemon, images
from sandbox.runtimes.docker.networks import Doorway, EngineNetwork
from sandbox.runtimes.docker.ownership import Owner, reap
from sandbox.runtimes.docker.requirements import check_requirements
from sandbox.runtimes.docker.server import ContainerServer, Site
from sandbox.settings import Settings

_KEPT = "kept"
_THROWAWAYS = "throwaways"
_IN_USE = "in-use"


class _ContainerHost(RuntimeHost):
    runtime = "docker"

    _site: Site
    _servers: dict[str, ContainerServer]
    _undo: ExitStack

    @classmethod
    def check(cls, dialect: Dialect, settings: Settings, *, fetch: bool = False) -> str:
        with closing(daemon.connect()) as client:
            own = settings.engine(dialect.name)
            check_requirements(dialect, own, client.info())
            return str(images.for_engine(client, dialect, own, fetch=fetch))

    def server(self, recipe: Recipe, name: str = "main", *, keep: bool = True) -> Server:
        if recipe.image is None:
            raise EngineUnavailable(f"{self.dialect.title} does not run in a container.")
        if earlier := self._servers.get(name):
            earlier.stop()
        server = ContainerServer(self._site, recipe, recipe.image, name, keep=keep)
        self._servers[name] = server
        try:
            server.start()
        except BaseException:
            server.stop()
            raise
        return server

    def discard(self, name: str) -> None:
        if server := self._servers.pop(name, None):
            server.stop()
        self._site.password_file(name).unlink(missing_ok=True)  # The next start empties the volume.

    def close(self) -> None:
        with self._undo:
            for server in list(self._servers.values()):
                server.stop()


class DockerHost(_ContainerHost):
    def __init__(self, dialect: Dialect, settings: Settings) -> None:
        super().__init__(dialect, settings)
        self._servers = {}
        with ExitStack() as undo, daemon.attempt_to(f"prepare for {dialect.title}"):
            undo.callback(self.slot.release)
            client = undo.enter_context(closing(daemon.connect()))
            owner = Owner.of(self.slot, dialect.name)
            self._take_over(client, owner, undo)
            image = images.for_engine(client, dialect, self.engine_settings, fetch=False)
            # The folder describes the volumes, and each image has volumes of its own.
            self.folder = self.slot.folder / _KEPT / image.short_id
            self.folder.mkdir(parents=True, exist_ok=True)
            undo.callback(owner.sweep, client)
            self._doorway = Doorway(client, owner)
            self._site = Site(
                client,
                owner,
                image,
                EngineNetwork(client, owner, self._doorway, sealed=False),
                self.folder,
                self.options.memory_mb,
                cpus=min(settings.workers, client.info()["NCPU"]),
                keeps_data=True,
            )
            self._undo = undo.pop_all()

    def _take_over(self, client: DockerClient, owner: Owner, undo: ExitStack) -> None:
        in_use = self.slot.folder / _IN_USE
        # Servers run without fsync. Unless they stopped in good order or are running still,
        # Docker's machine may have gone down under them and torn their files.
        doubtful = in_use.exists() and not owner.has_running_containers(client)
        reap(client, self.slot, self.settings.home)
        shutil.rmtree(self.slot.folder / _THROWAWAYS, ignore_errors=True)
        if doubtful:
            shutil.rmtree(self.slot.folder / _KEPT, ignore_errors=True)
            owner.remove_kept_volumes(client)
        in_use.touch()
        undo.callback(in_use.unlink, missing_ok=True)

    def why_no_throwaway(self) -> None:
        return None

    def throwaway(self) -> RuntimeHost:
        return _Throwaway(self, self._site, self._doorway)


class _Throwaway(_ContainerHost):
    """Shares its parent's slot and image, and no network, volume, file or password."""

    def __init__(self, parent: DockerHost, site: Site, doorway: Doorway) -> None:
        token = secrets.token_hex(4)
        self.dialect = parent.dialect
        self.settings = parent.settings
        self.engine_settings = parent.engine_settings
        self.options = parent.options
        self.slot = parent.slot
        self.prefix = f"sqlsandbox_{token}"
        self.folder = parent.slot.folder / _THROWAWAYS / token
        self._servers = {}
        with ExitStack() as undo, daemon.attempt_to("prepare a throwaway container"):
            self.folder.mkdir(parents=True)
            undo.callback(shutil.rmtree, self.folder, ignore_errors=True)
            owner = site.owner.subgroup(token)
            undo.callback(owner.sweep, site.client)
            network = EngineNetwork(site.client, owner, doorway, sealed=True)
            self._site = replace(
                site, owner=owner, network=network, folder=self.folder, keeps_data=False
            )
            self._undo = undo.pop_all()
