"""What a job can learn from, and tell to, those that other workers run."""

from contextlib import AbstractContextManager
from typing import Protocol


class Colleagues(Protocol):
    def recall(self, key: bytes) -> bytes | None:
        """A gold's result that any worker has shared."""

    def share(self, key: bytes, result: bytes) -> None: ...

    def groundwork(self) -> AbstractContextManager[None]:
        """Marks work that the task's other answers need too, and so may wait for."""

    def offer(self, copy_name: str) -> None:
        """Message that this copy is set up for the task's other answers."""
