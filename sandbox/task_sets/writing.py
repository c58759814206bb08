"""Writes a part of a task set so that it can be read again."""

import json
from pathlib import Path
from typing import Self

from sandbox.benchmarks.base import Format
from sandbox.benchmarks.entry import Entry
from sandbox.files import documents
from sandbox.files.record import BadFile, Record


class TaskWriter:
    """A JSON list if the file is named `.json`, YAML if it is named so, else JSON lines."""

    def __init__(self, path: Path) -> None:
        self._as_list = path.suffix.lower() == ".json"
        self._as_yaml = path.suffix.lower() in documents.YAML
        if path.suffix.lower() in documents.SUFFIXES and not self._as_yaml:
            raise BadFile(f"{path}: tasks are written as .json, .jsonl or .yaml")
        self._file = path.open("w", encoding="utf-8")
        self._empty = True

    def add(self, entry: Entry, format: Format) -> None:
        """The record as it came, with what its file's name or its position had said."""
        record = dict(entry.record)
        if not entry.has_own_id:
            record["question_id" if format.keyed_by_position else "id"] = entry.id
        if Record("", record).get("dialect") is None:
            record["dialect"] = entry.dialect
        if self._as_list:
            self._file.write(("[\n" if self._empty else ",\n") + json.dumps(record))
        elif self._as_yaml:
            from sandbox.files.yaml_text import dump

            self._file.write(dump(record))
        else:
            self._file.write(json.dumps(record) + "\n")
        self._empty = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._file:
            if self._as_list:
                self._file.write("[]\n" if self._empty else "\n]\n")
