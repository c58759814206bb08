"""A session for engines that cannot say cheaply whether a statement wrote."""

from collections.abc import Callable, Hashable
from typing import Generic, Protocol, TypeVar

from dialects.base import Copy, Session
from dialects.host import Address


class _Link(Protocol):
    def cancel(self) -> None: ...

    def close(self) -> None: ...


L = TypeVar("L", bound=_Link)


class CountingSession(Session, Generic[L]):
    """A subclass adds to `_changes` for each statement that is not plainly a read."""

    def __init__(self, copy: Copy, connect: Callable[[Address], L]) -> None:
        assert copy.address is not None
        self._address = copy.address
        self._connect = connect
        self._link = connect(copy.address)
        self._other: L | None = None
        self._changes = 0

    def change_token(self) -> Hashable:
        return self._changes

    def changed_tables(self) -> frozenset[str] | None:
        return None if self._changes else frozenset()

    def usage(self) -> str | None:
        return None if self._changes else "only read"

    def cancel(self) -> None:
        for link in filter(None, (self._link, self._other)):
            link.cancel()

    def close(self) -> None:
        for link in filter(None, (self._link, self._other)):
            link.close()

    def _inspecting(self) -> L:
        """A second connection, which has none of the task's settings."""
        self._other = self._other or self._connect(self._address)
        return self._other
