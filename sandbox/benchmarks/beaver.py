"""BEAVER: the 2025 and the current question files, and its folders of `.sql` files."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, unquote

from sandbox.benchmarks.base import Answered, Format, as_script
from sandbox.files.record import BadFile, Record, id_key
from sandbox.files.records import InputFile, whole_text


class Beaver(Format):
    name = "beaver"
    title = "BEAVER"
    profile = "beaver"
    dialect = "mysql"

    def recognises(self, record: Record) -> bool:
        return record.has("sql") and record.has("gold_tables", "join_keys", "column_mapping")

    def own_fields(self, record: Record, dialect: str) -> dict[str, Any]:
        translation = record.get(f"{dialect}_sql")
        return {"gold_sql": translation} if translation else {}

    def prediction_files(self, answered: Answered) -> Iterator[tuple[str, str]]:
        for entry, answer in answered:
            name = quote(id_key(entry.id), safe=" ")
            yield f"generated/{name}.sql", as_script(answer.sql)


def folder_records(source: InputFile, subfolder: str, field: str) -> Iterator[Record]:
    """Each `.sql` file of the folder, or of its `subfolder`, with the file's name as the id."""
    folder = source.path / subfolder if (source.path / subfolder).is_dir() else source.path
    paths = [path for path in folder.glob("*.[sS][qQ][lL]") if not path.name.startswith(".")]
    if not paths:
        raise BadFile(f"{source.name}: the folder has no .sql files, nor has {subfolder}/ in it")
    for path in sorted(paths, key=lambda path: _natural_order(path.stem)):
        yield Record(str(path), {"id": unquote(path.stem), field: whole_text(InputFile.at(path))})


def _natural_order(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits.group().zfill(20), name)
