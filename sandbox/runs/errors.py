"""What the store may raise."""


class StoreUnavailable(Exception):
    """The message says why, and never holds the password."""


class NotFound(Exception):
    """There is no such run, task set or answer."""


class Conflict(Exception):
    """The run's state does not allow that."""
