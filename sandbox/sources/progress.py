"""How far a load has come."""

from collections.abc import Callable

Report = Callable[[int, int], None]


class Progress:
    def __init__(self, report: Report, total: int) -> None:
        self._report = report
        self._total = max(total, 1)
        self._done = 0
        self.advance(0)

    def advance(self, amount: int) -> None:
        self._done = min(self._done + amount, self._total)
        self._report(self._done, self._total)

    def finish(self) -> None:
        self.advance(self._total)
