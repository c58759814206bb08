"""Where task sets, runs and reviews are kept. Every call blocks, and any thread may make it."""

from typing import Self

from sandbox.home import make_private
from sandbox.runs.store.annotations import Annotations
from sandbox.runs.store.opening import open_database
from sandbox.runs.store.reviews import Reviews
from sandbox.runs.store.runs import Run, Runs
from sandbox.runs.store.task_sets import TaskSets
from sandbox.runs.store.verdicts import Filter, Item, Verdicts
from sandbox.settings import Settings

__all__ = ["Filter", "Item", "Run", "Store"]


class Store:
    def __init__(self, settings: Settings) -> None:
        """Raises StoreUnavailable."""
        self.home = settings.home
        make_private(settings.home)
        folder = settings.home / "runs"
        url = settings.store_url.get_secret_value() if settings.store_url else None
        self.database = open_database(url, folder)
        self.task_sets = TaskSets(self.database)
        self.runs = Runs(self.database, folder)
        self.verdicts = Verdicts(self.database)
        self.annotations = Annotations(self.database)
        self.reviews = Reviews(self.database, self.verdicts)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()
