"""Results of reads that are sure to repeat. A slow gold's is shared with the other workers."""

import hashlib
import pickle
from contextlib import suppress
from typing import NamedTuple

from dialects.base import Mode, Template
from dialects.results import Fetch, Result, size_of
from sandbox.grading.attempt import Attempt
from sandbox.grading.memory import Memory

_PYTHON_OVERHEAD = 4
_WORTH_SHARING_S = 0.002


class Read(NamedTuple):
    """All that its result depends on."""

    template: Template
    preprocess_sql: tuple[str, ...]
    mode: Mode
    sql: str
    fetch: Fetch

    def digest(self) -> bytes:
        return hashlib.sha256(ascii(self).encode()).digest()


class Remembered(NamedTuple):
    result: Result
    seconds: float
    is_gold: bool


_own: Memory[Remembered] = Memory()


def recall(read: Read, attempt: Attempt, *, is_gold: bool) -> Remembered | None:
    known = _own.get(read)
    if is_gold and known and not known.is_gold:  # It first ran as a prediction.
        remember(read, known._replace(is_gold=True), attempt)
    elif is_gold and not known and (shared := attempt.colleagues.recall(read.digest())):
        known = pickle.loads(shared)
        _own.put(read, known, attempt.settings.cache_bytes, _size_of(read, known.result))
    return known


def remember(read: Read, known: Remembered, attempt: Attempt) -> None:
    budget, size = attempt.settings.cache_bytes, _size_of(read, known.result)
    _own.put(read, known, budget, size)
    if known.is_gold and known.seconds > _WORTH_SHARING_S and size <= budget:
        with suppress(RecursionError):
            attempt.colleagues.share(read.digest(), pickle.dumps(known))


def _size_of(read: Read, result: Result) -> int:
    """From a sample of the rows."""
    sample = result.rows[:: len(result.rows) // 64 + 1]
    row_size = 64 + _PYTHON_OVERHEAD * max(map(size_of, sample), default=0)
    return 512 + len(read.sql) + sum(map(len, read.preprocess_sql)) + len(result.rows) * row_size
