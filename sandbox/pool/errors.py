"""What the pool adds to `dialects.errors`."""

from dialects.errors import EngineUnavailable, LoadError


class Overloaded(Exception):
    """There is no room for the request now. It is safe to send again."""


class Stuck(EngineUnavailable):
    """An engine has not answered by the deadline."""


class BuildTooSlow(LoadError):
    """A source was still loading at its time limit."""
