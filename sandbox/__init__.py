"""A task arrives, borrows a pristine copy of a database, runs there, and leaves as a verdict."""

__version__ = "0.1.0"
