"""For a login that may not copy a database: a template is then the record of its own loading."""

import os
import pickle
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

from dialects.base import Loader, Template
from dialects.errors import EngineUnavailable, LoadError, SqlError
from dialects.results import Result
from dialects.scanning import Statement
from dialects.values import Row

_ROWS_A_STEP = 500


class Rows(NamedTuple):
    table: str
    columns: Sequence[str]
    rows: Sequence[Row]


class RecordingLoader(Loader):
    journal: IO[bytes] | None = None

    @abstractmethod
    def statements(self, file: str, lines: Iterable[str]) -> Iterator[Statement]:
        """Those that a template needs."""

    @abstractmethod
    def send(self, sql: str) -> Result: ...

    @abstractmethod
    def send_rows(self, rows: Rows) -> None: ...

    def run_script(self, file: str, lines: Iterable[str]) -> None:
        for line, sql in self.statements(file, lines):
            try:
                self.execute(sql)
            except SqlError as error:
                raise LoadError(file, line, error.message) from None

    def execute(self, sql: str) -> Result:
        result = self.send(sql)
        self._record(sql)
        return result

    def insert(self, table: str, columns: Sequence[str], rows: Iterable[Row]) -> None:
        remaining = iter(rows)
        while batch := list(islice(remaining, _ROWS_A_STEP)):
            self.send_rows(Rows(table, columns, batch))
            self._record((table, list(columns), batch))

    def _record(self, step: object) -> None:
        if self.journal:
            pickle.dump(step, self.journal)


class Journals:
    """They are in a folder that only the service can write to."""

    def __init__(self, engine_folder: Path) -> None:
        self._folder = engine_folder / "journals"
        self._folder.mkdir(mode=0o700, exist_ok=True)
        for draft in self._folder.glob("*.new"):
            draft.unlink()

    def has(self, template: Template) -> bool:
        return (self._folder / template.key).exists()

    @contextmanager
    def recording(self, template: Template) -> Iterator[IO[bytes]]:
        draft = self._folder / f"{template.key}.new"
        try:
            with draft.open("wb") as journal:
                yield journal
                journal.flush()
                os.fsync(journal)
            draft.replace(self._folder / template.key)
        finally:
            draft.unlink(missing_ok=True)

    def replay(self, template: Template, loader: RecordingLoader) -> None:
        with (self._folder / template.key).open("rb") as journal:
            while journal.peek(1):
                step = pickle.load(journal)
                try:
                    loader.send(step) if isinstance(step, str) else loader.send_rows(Rows(*step))
                except SqlError as error:
                    raise EngineUnavailable(f"Cannot copy {template.db_id}: {error}") from None

    def remove(self, template: Template) -> None:
        (self._folder / template.key).unlink(missing_ok=True)
