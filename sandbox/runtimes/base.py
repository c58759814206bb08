"""What all runtimes share."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar

from dialects.base import Copy, Dialect, Session
from dialects.errors import EngineUnavailable
from dialects.host import EngineOptions, Recipe, Server
from sandbox.runtimes.slots import Slot
from sandbox.settings import Settings


class RuntimeHost(ABC):
    """A `dialects.host.Host`. Making one takes a slot and reaps what its last owner left."""

    runtime: ClassVar[str]
    starts_servers: bool = True
    exclusive: bool = True

    def __init__(self, dialect: Dialect, settings: Settings) -> None:
        self.dialect = dialect
        self.settings = settings
        self.engine_settings = own = settings.engine(dialect.name)
        self.options = EngineOptions(
            own.memory_mb,
            own.extensions,
            settings.workers + settings.max_held_sandboxes,
            keeps_copies=self.starts_servers
            and settings.shortcuts
            and not settings.max_copies_bytes,
        )
        self.slot = Slot.first_free(settings.home, dialect.name, self.runtime)
        self.folder: Path = self.slot.folder
        self.prefix = self.slot.name

    @classmethod
    @abstractmethod
    def check(cls, dialect: Dialect, settings: Settings, *, fetch: bool = False) -> str:
        """Say what would be used, starting nothing; only `fetch` allows a download.

        Raises `EngineUnavailable`, with how to get what is missing.
        """

    @abstractmethod
    def server(self, recipe: Recipe, name: str = "main", *, keep: bool = True) -> Server: ...

    def discard(self, name: str) -> None:
        raise EngineUnavailable(f"The {self.runtime} runtime has no server of its own.")

    def connect(self, copy: Copy) -> Session:
        return self.dialect.connect(copy)

    def why_no_throwaway(self) -> str | None:
        return (
            "privileged: such a task is the superuser of its server, which only a throwaway"
            f" container can hold; {self.dialect.title} is on the {self.runtime} runtime."
        )

    def throwaway(self) -> "RuntimeHost":
        """A host for one superuser's task: cut off from all else, and gone after `close`."""
        raise EngineUnavailable(self.why_no_throwaway())

    def close(self) -> None:
        self.slot.release()
