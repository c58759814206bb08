"""The search for a small, valid database (an instance) on which a passing answer is wrong."""


class Skipped(Exception):
    """No search can be made. The message is the reason that the caller gets."""
