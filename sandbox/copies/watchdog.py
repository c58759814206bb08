"""Stops a call that outlives its deadline, from outside the connection."""

import contextlib
import threading
import time
from collections.abc import Callable, Sequence

_TICK_S = 0.02
_IDLE_TICKS = 50
_GRACE_S = 0.5


class Watchdog:
    """Watches one call at a time. Its thread polls, so that arming costs no wake-up."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._awake = threading.Event()
        self._due: float | None = None
        self._measures: Sequence[Callable[[], None]] = ()
        self._taken: list[threading.Thread] = []
        threading.Thread(target=self._watch, name="watchdog", daemon=True).start()

    def arm(self, seconds: float, measures: Sequence[Callable[[], None]]) -> None:
        """Take the first of `measures` after `seconds`, and each further one after a grace."""
        with self._lock:
            self._due, self._measures, self._taken = time.monotonic() + seconds, measures, []
            if not self._awake.is_set():
                self._awake.set()

    def disarm(self) -> int:
        """How many measures were taken. None is under way once this returns."""
        with self._lock:
            self._due = None
        for measure in self._taken:
            measure.join()
        return len(self._taken)

    def _watch(self) -> None:
        idle_ticks = 0
        while self._awake.wait():
            time.sleep(_TICK_S)
            with self._lock:
                idle_ticks = idle_ticks + 1 if self._due is None else 0
                if idle_ticks > _IDLE_TICKS:
                    idle_ticks = 0
                    self._awake.clear()
                elif self._due is not None and time.monotonic() >= self._due:
                    self._take_next_measure()

    def _take_next_measure(self) -> None:
        if len(self._taken) < len(self._measures):
            # A cancel can wait for ever on a busy server, and must not hold up the kill.
            measure = self._measures[len(self._taken)]
            self._taken.append(threading.Thread(target=_take, args=(measure,), daemon=True))
            self._taken[-1].start()
        self._due = time.monotonic() + _GRACE_S


def _take(measure: Callable[[], None]) -> None:
    with contextlib.suppress(Exception):  # the next, harder measure follows
        measure()
