"""MotherDuck's platinum files: corrected golds, and the ids that have been reviewed."""

from collections.abc import Iterator
from dataclasses import dataclass

from sandbox.benchmarks import names
from sandbox.files.record import BadFile
from sandbox.files.records import InputFile, records, values


@dataclass(frozen=True)
class Correction:
    """`platinum_result` is often a cut-off sample, so grading runs the SQL instead."""

    question_id: str | int | float
    db_id: str
    platinum_sql: str
    platinum_result: str | None = None
    reason: str | None = None


def read_corrections(source: InputFile) -> Iterator[Correction]:
    """`platinum_answers.json`, or BIRD's records with their `SQL` corrected."""
    for record in records(source, names.FIELDS):
        identifier, db_id = record.get(*names.ID), record.text(*names.DB_ID)
        sql = record.get("platinum_sql" if record.has("platinum_sql") else "SQL")
        if not isinstance(identifier, str | int | float):
            raise record.lacks("question_id")
        if db_id is None:
            raise record.lacks("db_id")
        if sql is None:
            raise record.lacks("platinum_sql")
        if not isinstance(sql, str):
            raise record.fault("platinum_sql: must be a string")
        result, reason = record.text("platinum_result"), record.text("reason")
        yield Correction(identifier, db_id.strip(), sql, result, reason)


def read_reviewed(source: InputFile) -> Iterator[str | int | float]:
    """`platinum_reviewed.json`."""
    for place, value in values(source, names.FIELDS):
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            raise BadFile(f"{place}: expected a list of ids")
        yield value
