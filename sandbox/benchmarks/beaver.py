"""BEAVER: the 2025 and the current question files, and its folders of `.sql` files."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime, time, timedelta
from typing import Any
from urllib.parse import unquote

from dialects.values import Row
from sandbox.benchmarks.base import Answered, Format, as_script, sql_file_name
from sandbox.files.record import BadFile, Record
from sandbox.files.records import InputFile, whole_text
from sandbox.grading.by_comparison import ComparingProfile
from sandbox.grading.compare.judgement import Judgement
from sandbox.grading.compare.sets import compare_sets


class Beaver(Format):
    name = "beaver"
    precedence = 30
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
            yield f"generated/{sql_file_name(entry)}", as_script(answer.sql)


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


class BeaverProfile(ComparingProfile):
    """Sets of rows, each value as a pandas frame would print it."""

    name = "beaver"
    headline = "EX"
    reports_non_empty_golds = True

    def compare(self, gold: Sequence[Row], pred: Sequence[Row]) -> Judgement:
        return compare_sets(_as_text(gold), _as_text(pred))


def _as_text(rows: Sequence[Row]) -> list[Row]:
    return list(zip(*map(_column_text, zip(*rows, strict=True)), strict=True))


def _column_text(cells: Sequence[Any]) -> list[str]:
    """A frame gives each column one type, which decides how all of its cells print."""
    kinds = set(map(type, cells))
    values = kinds - {type(None)}
    if values and values <= {int, float} and kinds != {int}:
        return ["nan" if cell is None else str(float(cell)) for cell in cells]
    if values == {datetime}:
        all_midnight = all(cell is None or cell.time() == time() for cell in cells)
        return ["NaT" if c is None else str(c.date() if all_midnight else c) for c in cells]
    if values == {timedelta}:
        return ["NaT" if c is None else f"{c.days} days {_clock(c)}" for c in cells]
    return [str(bytes(c) if isinstance(c, memoryview) else c).strip() for c in cells]


def _clock(span: timedelta) -> str:
    return (datetime.min + (span - timedelta(span.days))).time().isoformat()


FORMAT, PROFILE = Beaver(), BeaverProfile()
