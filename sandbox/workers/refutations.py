"""What the front process keeps of searches for counterexamples, for all workers."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Hashable, Sequence

from cachetools import LRUCache

from sandbox.grading.task import Task
from sandbox.grading.verdict import Refutation
from sandbox.refutation.refute import Found

_OUTCOME_BYTES = 2**25
_GOLDS = 20_000
_NUMBERS_A_GOLD = 16
_WITHOUT_EFFECT = {"id", "issue_sql", "category", "external_data", "r_ves"}


class Refutations:
    """Each outcome, and the numbers of the instances that have refuted an answer to each gold."""

    def __init__(self) -> None:
        self._outcomes: LRUCache[Hashable, Refutation] = LRUCache(_OUTCOME_BYTES, _size_of)
        self._numbers: LRUCache[Hashable, list[int]] = LRUCache(_GOLDS)
        self._running: dict[Hashable, asyncio.Event] = {}

    async def of(
        self, task: Task, template: str, search: Callable[[Sequence[int]], Awaitable[Found]]
    ) -> Refutation:
        """`search` is not called for an answer that has been searched, or is being searched."""
        key, gold = (_digest(task, template, *more) for more in ((), ("pred_sql",)))
        while running := self._running.get(key):
            await running.wait()
        if known := self._outcomes.get(key):
            return known
        self._running[key] = asyncio.Event()
        # A job that is still in the queue sees what is added to this meanwhile.
        numbers = self._numbers.setdefault(gold, [])
        try:
            refutation, number, _ = await search(numbers)
        finally:
            self._running.pop(key).set()
        if refutation.status != "skipped" and _size_of(refutation) < _OUTCOME_BYTES:
            self._outcomes[key] = refutation
        if number is not None:
            numbers[:] = list(dict.fromkeys([number, *numbers]))[:_NUMBERS_A_GOLD]
        return refutation


def _digest(task: Task, template: str, *left_out: str) -> bytes:
    fields = [each for each in task if each[0] not in (*_WITHOUT_EFFECT, *left_out)]
    return hashlib.sha256(ascii((template, fields)).encode()).digest()


def _size_of(refutation: Refutation) -> int:
    return 512 + 8 * len(repr(refutation))
