"""The warnings and timings that one try at a request gathers."""

import time
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from dialects.errors import ConnectionLost, SqlError
from sandbox.copies.outcome import Phase, ScriptFailed


@dataclass
class Notes:
    last_try: bool = False
    """An earlier try lost its connection, and this one runs alone: a second loss is the SQL's."""
    warnings: list[str] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)
    timings_ms: dict[str, float] = field(default_factory=dict)

    def warn(self, code: str) -> None:
        if code not in self.warnings:
            self.warnings.append(code)

    @contextmanager
    def apart(self, *, keeping: Container[str] = ()) -> Iterator[list[str]]:
        """Takes the warnings of this block out, and gives them once it has ended."""
        earlier, own = self.warnings[:], list[str]()
        self.warnings.clear()
        try:
            yield own
        finally:
            own += self.warnings
            self.warnings[:] = dict.fromkeys([*earlier, *(c for c in own if c in keeping)])

    @contextmanager
    def running(self, phase: Phase, statement: int | None = None) -> Iterator[None]:
        """Time a call to the engine, and turn its failure into `ScriptFailed`."""
        started = time.perf_counter()
        try:
            yield
        except (SqlError, ConnectionLost) as error:
            raise ScriptFailed.of(phase, statement, self.blame(error)) from None
        finally:
            elapsed = (time.perf_counter() - started) * 1000
            self.timings_ms[phase] = self.timings_ms.get(phase, 0) + elapsed

    @contextmanager
    def inspecting(self) -> Iterator[None]:
        """As `running`, for our own look at a copy that only the set-up has touched."""
        try:
            yield
        except (SqlError, ConnectionLost) as error:
            raise ScriptFailed.of("preprocess", None, self.blame(error)) from None

    def blame(self, error: SqlError | ConnectionLost) -> SqlError:
        """The error to report. A lost connection is raised again on a first try."""
        if isinstance(error, SqlError):
            if error.kind == "permission":
                self.warn("needs_privilege")
            return error
        if not self.last_try:
            raise error
        self.losses.append(str(error))
        return SqlError("other", f"it lost its connection twice ({error})")
