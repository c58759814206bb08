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
        self._taken = 0
        threading.Thread(target=self._watch, name="watchdog", daemon=True).start()

    def arm(self, seconds: float, measures: Sequence[Callable[[], None]]) -> None:
        """Take the first of `measures` after `seconds`, and each further one after a grace."""
        with self._lock:
            self._due, self._measures, self._taken = time.monotonic() + seconds, measures, 0
            if not self._awake.is_set():
                self._awake.set()

    def disarm(self) -> int:
        """How many measures were taken. None is under way once this returns."""
        with self._lock:
            self._due = None
            return self._taken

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
        if self._taken < len(self._measures):
            self._taken += 1
            with contextlib.suppress(Exception):  # the next, harder measure follows
                self._measures[self._taken - 1]()
        self._due = time.monotonic() + _GRACE_S
