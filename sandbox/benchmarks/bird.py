"""BIRD and mini_dev."""

import json
from collections.abc import Iterator
from typing import Any

from sandbox.benchmarks.base import Answered, Format, as_script
from sandbox.benchmarks.entry import Entry
from sandbox.files.record import Record, id_key

_MARK = "----- bird -----"


class Bird(Format):
    name = "bird"
    title = "BIRD"
    profile = "bird"
    keyed_by_position = True
    without_solutions = "its SQL fields are empty, as in BIRD's hidden test set"

    def recognises(self, record: Record) -> bool:
        is_gold_line = set(record.fields) == {"SQL", "db_id"}
        described = record.has("question_id", "evidence", "difficulty")
        return record.has("SQL") and (is_gold_line or described)

    def own_fields(self, record: Record, dialect: str) -> dict[str, Any]:
        return {}

    def identity(self, entry: Entry) -> str:
        return identity_of_question(entry.id) if entry.has_own_id else super().identity(entry)

    def prediction_files(self, answered: Answered) -> Iterator[tuple[str, str]]:
        predictions = {
            str(entry.position): f"{as_script(answer.sql)}\t{_MARK}\t{entry.db_id}"
            for entry, answer in answered
        }
        yield "predictions.json", json.dumps(predictions, indent=4) + "\n"


def identity_of_question(question_id: object) -> str:
    """A question keeps its id in every part of BIRD, and in the platinum files."""
    return f"bird:{id_key(question_id)}"


def split_prediction(text: str) -> tuple[str, str | None]:
    """The SQL, and the db_id that follows BIRD's mark. Editors turn the tabs into spaces."""
    sql, mark, db_id = text.rpartition(_MARK)
    if not mark or len(db_id.split()) > 1:
        return text, None
    return sql.rstrip("\t "), db_id.strip() or None
