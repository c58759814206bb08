"""What is remembered between tasks. Nothing here can change a verdict, only skip work."""

from collections.abc import Hashable
from typing import Generic, TypeVar

V = TypeVar("V")


class Memory(Generic[V]):
    """Forgets what was used longest ago, once the sizes add up to more than the budget."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, tuple[V, int]] = {}
        self._size = 0
        self.hits = 0

    def get(self, key: Hashable) -> V | None:
        entry = self._entries.pop(key, None)
        if entry is None:
            return None
        self._entries[key] = entry
        self.hits += 1
        return entry[0]

    def put(self, key: Hashable, value: V, budget: int, size: int = 1) -> V:
        if replaced := self._entries.pop(key, None):
            self._size -= replaced[1]
        if size * 4 <= budget:
            self._entries[key] = value, size
            self._size += size
            while self._size > budget:
                self._size -= self._entries.pop(next(iter(self._entries)))[1]
        return value
