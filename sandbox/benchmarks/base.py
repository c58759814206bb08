"""What differs between benchmarks' files. The defaults are those of a plain file."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from typing import Any

import dialects
from sandbox.benchmarks.entry import Answer, Entry
from sandbox.files.record import Record, id_key

Answered = Iterable[tuple[Entry, Answer]]


class Format:
    name = "plain"
    title = "plain"
    precedence = 0
    """Of the formats that recognise a record, the highest is its own."""
    profile = "strict"
    dialect = dialects.DEFAULT
    """When neither the records nor the file's name give one."""
    keyed_by_position = False
    """Whether the keys of a predictions object are positions, which lets ids repeat."""
    blank_lines_end_sessions = False
    """Whether a blank line in a file of one SQL a line is never an empty answer."""
    answers_end_at_tab = False
    """Whether such a line is cut at its first tab."""
    without_solutions = "give each task a gold_sql or test_cases, or checks"
    """What to tell someone whose file has nothing to grade by."""

    def recognises(self, record: Record) -> bool:
        return True

    def own_fields(self, record: Record, dialect: str) -> dict[str, Any]:
        """A task's fields that the API's names and aliases do not find."""
        return {"profile": "critic"} if record.get("test_cases") else {}

    def identity(self, entry: Entry) -> str:
        """The same for a task in every file that has it. Ids alone repeat between files."""
        content = [id_key(entry.id), entry.db_id, entry.question or entry.gold_sql]
        return f"sha256:{hashlib.sha256(json.dumps(content).encode()).hexdigest()[:32]}"

    def prediction_files(self, answered: Answered) -> Iterator[tuple[str, str]]:
        """One answer a task as the benchmark's evaluator reads them: each file's name and text."""
        records = ({"id": entry.id, "pred_sql": answer.sql} for entry, answer in answered)
        yield "predictions.jsonl", json_lines(records)


def json_lines(records: Iterable[dict[str, Any]]) -> str:
    return "".join(json.dumps(record) + "\n" for record in records)


def as_script(sql: list[str] | None) -> str:
    """The semicolon has a line of its own, as an item may end in a comment."""
    *leading, last = sql or [""]
    return "".join(f"{item.rstrip().removesuffix(';')}\n;\n" for item in leading) + last
