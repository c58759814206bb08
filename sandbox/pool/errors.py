"""What the pool adds to `dialects.errors`."""


class Overloaded(Exception):
    """There is no room for the request now. It is safe to send again."""
