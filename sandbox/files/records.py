"""A file as a stream of records, whatever it was saved as."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from sandbox.files import documents
from sandbox.files.json_stream import json_values
from sandbox.files.nesting import TOO_DEEP, is_too_deep
from sandbox.files.record import BadFile, Fields, Record
from sandbox.files.tables import csv_records, parquet_records
from sandbox.files.text import open_text

_PLAIN_TEXT = (".sql", ".txt")
_PARQUET = b"PAR1"
_UNREADABLE = {
    b"PK\x03\x04": "a zip archive or a workbook; unpack it, or save it as CSV",
    b"\x1f\x8b": "compressed; unpack it first",
    b"SQLi": "a SQLite database, which belongs under --data",
}


@dataclass(frozen=True)
class InputFile:
    """A file or folder, and its name as the user knows it."""

    path: Path
    name: str

    @classmethod
    def at(cls, path: Path) -> "InputFile":
        return cls(path, str(path))


def records(source: InputFile, fields: Fields) -> Iterator[Record]:
    for place, value in values(source, fields):
        if isinstance(value, Record):
            yield value
        elif isinstance(value, dict):
            yield Record(place, value)
        else:
            raise BadFile(f"{place}: expected a JSON object, found {json.dumps(value):.60}")


def values(source: InputFile, fields: Fields) -> Iterator[tuple[str, Any]]:
    """Each entry with its place: a record of a table, or any value of a JSON file."""
    for place, value in _values(source, fields):
        if is_too_deep(value.fields if isinstance(value, Record) else value):
            raise BadFile(f"{place}: {TOO_DEEP}")
        yield place, value


def documents_in(folder: InputFile) -> list[InputFile]:
    """Its YAML and TOML files, by name."""
    paths = sorted(path for path in folder.path.glob("[!.]*") if path.is_file())
    found = (InputFile(path, str(Path(folder.name, path.name))) for path in paths)
    return [each for each in found if _suffix(each) in documents.SUFFIXES]


def holds_lines(source: InputFile) -> bool:
    """Whether the file is SQL as plain text, and not JSON or a table."""
    if _suffix(source) not in _PLAIN_TEXT:
        return False
    with _opened(source) as text:
        return not _holds_json(text)


def whole_text(source: InputFile) -> str:
    with _opened(source) as text:
        return text.read()


def _values(source: InputFile, fields: Fields) -> Iterator[tuple[str, Any]]:
    with _opened(source) as text:
        if _head(source) == _PARQUET:
            yield from ((row.place, row) for row in parquet_records(source.path, source.name))
        elif _suffix(source) in documents.SUFFIXES:
            yield from documents.document_values(text.read(), source.name, fields)
        elif _holds_json(text):
            yield from json_values(text, source.name)
        elif _suffix(source) in _PLAIN_TEXT:
            yield from ((row.place, row) for row in _gold_lines(text, source.name))
        else:
            yield from ((row.place, row) for row in csv_records(text, source.name, fields))


@contextmanager
def _opened(source: InputFile) -> Iterator[TextIO]:
    try:
        _head(source)
        with open_text(source.path) as text:
            yield text
    except OSError as error:
        raise BadFile(f"{source.name}: {error.strerror or error}") from None
    except UnicodeError:
        raise _not_unicode(source) from None


def _suffix(source: InputFile) -> str:
    return Path(source.name).suffix.lower()


def _head(source: InputFile) -> bytes:
    if source.path.exists() and not source.path.is_file():
        raise BadFile(f"{source.name}: is a folder or a pipe, and a file is needed")
    with source.path.open("rb") as file:
        head = file.read(4)
    for signature, what in _UNREADABLE.items():
        if head.startswith(signature):
            raise BadFile(f"{source.name}: the file is {what}")
    return head


def _holds_json(text: TextIO) -> bool:
    while (character := text.read(1)).isspace():
        pass
    text.seek(0)
    return character in ("[", "{")


def _gold_lines(text: TextIO, name: str) -> Iterator[Record]:
    for number, line in enumerate(text, 1):
        if line.strip():
            sql, tab, db_id = line.strip().rpartition("\t")
            if not tab or " " in db_id.strip():
                raise BadFile(f"{name}, line {number}: expected SQL, a tab and a db_id")
            yield Record(f"{name}, line {number}", {"SQL": sql, "db_id": db_id.strip()})


def _not_unicode(source: InputFile) -> BadFile:
    with open_text(source.path, errors="replace") as text:
        number = next((n for n, line in enumerate(text, 1) if "\ufffd" in line), 1)
    return BadFile(f"{source.name}, line {number}: the text is not UTF-8; save the file as UTF-8")
