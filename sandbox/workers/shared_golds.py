"""The results of slow golds, which the front process keeps for all of its workers."""

from cachetools import LRUCache

_ENTRY_BYTES = 256


class SharedGolds:
    def __init__(self, budget: int) -> None:
        self.hits = 0
        self._results: LRUCache[bytes, bytes] = LRUCache(budget, lambda it: len(it) + _ENTRY_BYTES)

    def get(self, key: bytes) -> bytes | None:
        self.hits += key in self._results
        return self._results.get(key)

    def put(self, key: bytes, result: bytes) -> None:
        if 4 * (len(result) + _ENTRY_BYTES) <= self._results.maxsize:
            self._results[key] = result
