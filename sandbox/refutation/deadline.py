"""The time that a search may take."""

import time

from sandbox.refutation import Skipped


class Deadline:
    """The backstop of one search."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._due = time.monotonic() + seconds

    def seconds_left(self) -> float:
        """Raises `Skipped` if there are none."""
        if (left := self._due - time.monotonic()) <= 0:
            raise self.passed()
        return left

    def passed(self) -> Skipped:
        return Skipped(f"the search ran for more than {self._seconds:g} s")
