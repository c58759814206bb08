"""From a dialect and a `db_id` to a source."""

import difflib
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sandbox.sources.formats import SQLITE, entries
from sandbox.sources.layouts import Survey
from sandbox.sources.source import DatabaseSource
from sandbox.sources.uploads import Uploads

_NAMES_SHOWN = 5
_LONGEST_NAME = 100


class UnknownDatabase(Exception):
    """The message says what there is instead."""


class SourceIndex:
    """The data folders, which are only ever read, and the uploads, which win over them."""

    def __init__(self, data: Sequence[Path], uploads: Path) -> None:
        self._data = [Path(os.path.abspath(folder)) for folder in data]  # noqa: PTH100 (keeps links' names)
        self._uploads = Uploads(uploads)
        self._survey = Survey([])
        self.pinned: dict[tuple[str, str], DatabaseSource] = {}

    def find(self, dialect: str, db_id: str) -> DatabaseSource:
        source = self.pinned.get((dialect, db_id)) or self._look_up(dialect, db_id)
        if source is None or not source.path.exists():
            self._survey = Survey(self._data)
            source = self._look_up(dialect, db_id)
        if source is None:
            raise UnknownDatabase(self._explain_miss(dialect, db_id[:_LONGEST_NAME]))
        return self._described(source)

    def all(self) -> list[DatabaseSource]:
        """Leaves out those that `find` would derive from a SQLite source."""
        self._survey = Survey(self._data)
        return [self._described(source) for source in self._known()]

    def test_suite(self, db_id: str) -> list[str]:
        """The other `.sqlite` files in a database's own folder, each named `db_id/file`."""
        return [f"{db_id}/{file.name}" for file in self._suite_files(db_id)]

    def stage(self, dialect: str, db_id: str, filename: str | None, file: Path) -> DatabaseSource:
        """Take a copy of an upload, to be tried and then published or discarded."""
        return self._uploads.stage(dialect, db_id, filename, file)

    def publish(self, source: DatabaseSource) -> DatabaseSource:
        """Returns the source in its new place, where it has the same digest."""
        return self._described(self._uploads.publish(source))

    def discard(self, source: DatabaseSource) -> None:
        self._uploads.discard(source)

    def remove(self, dialect: str, db_id: str) -> bool:
        """Whether there was such an upload."""
        return self._uploads.remove(dialect, db_id)

    def _look_up(self, dialect: str, db_id: str) -> DatabaseSource | None:
        if source := self._explicit(dialect, db_id):
            return source
        if not self._survey.sources:
            self._survey = Survey(self._data)
            if source := self._explicit(dialect, db_id):
                return source
        original = self._explicit(SQLITE, db_id)
        return original and replace(original, dialect=dialect, derived=True, script_dialect=SQLITE)

    def _explicit(self, dialect: str, db_id: str) -> DatabaseSource | None:
        owner, _, name = db_id.partition("/")
        if name and dialect == SQLITE:
            file = next((file for file in self._suite_files(owner) if file.name == name), None)
            return DatabaseSource(SQLITE, db_id, file) if file else None
        return self._uploads.get(dialect, db_id) or self._survey.sources.get((dialect, db_id))

    def _suite_files(self, db_id: str) -> list[Path]:
        source = self._explicit(SQLITE, db_id)
        if source is None or source.uploaded or source.path.parent.name != db_id:
            return []
        files = entries(source.path.parent)[1]
        return [file for file in files if file.suffix == ".sqlite" and file != source.path]

    def _known(self) -> list[DatabaseSource]:
        uploaded = {(source.dialect, source.db_id): source for source in self._uploads.all()}
        return [source for _, source in sorted((self._survey.sources | uploaded).items())]

    def _described(self, source: DatabaseSource) -> DatabaseSource:
        folder = self._survey.description_folders.get(source.db_id)
        return replace(source, description_folder=folder) if folder else source

    def _explain_miss(self, dialect: str, db_id: str) -> str:
        problem = f"There is no {dialect} database {db_id!r}"
        known = self._known()
        if others := [source.dialect for source in known if source.db_id == db_id]:
            return f"{problem}, but there is one for {', '.join(others)}."
        names = {s.db_id.lower(): s.db_id for s in known if s.dialect in (dialect, SQLITE)}
        if not names:
            return f"{problem}, nor any other. Pass --data a folder of databases, or upload one."
        nearest = difflib.get_close_matches(db_id.lower(), names, _NAMES_SHOWN)
        nearest = nearest or difflib.get_close_matches(db_id.lower(), names, _NAMES_SHOWN, 0)
        return f"{problem}. The nearest names are: {', '.join(names[name] for name in nearest)}."
