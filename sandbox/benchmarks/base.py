"""What differs between benchmarks' files. The defaults are those of a plain file."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar
from urllib.parse import quote

import dialects
from sandbox.benchmarks import names
from sandbox.benchmarks.entry import Answer, Entry
from sandbox.files.record import Record, id_key
from sandbox.files.records import InputFile, records

Answered = Iterable[tuple[Entry, Answer]]


class Format:
    name = "plain"
    title = "plain"
    precedence = 0
    """Of the formats that recognise a record, the highest is its own."""
    profile = "strict"
    dialect = dialects.DEFAULT
    """When neither the records nor the file's name give one."""
    dialect_names: tuple[str, ...] = ("dialect",)
    """What its records call the dialect."""
    foreign_fields: tuple[str, ...] = ()
    """Fields of its own that only look like misspellings of the API's."""
    out_of_reach: ClassVar[Mapping[str, str]] = {}
    """The categories of its tasks that no engine here can run, each with a message."""
    keyed_by_position = False
    """Whether the keys of a predictions object are positions, which lets ids repeat."""
    size_of_numbered_set: ClassVar[int | None] = None
    """How many tasks its one set has in which each id is the task's position."""
    blank_lines_end_sessions = False
    """Whether a blank line in a file of one SQL a line is never an empty answer."""
    answers_end_at_tab = False
    """Whether such a line is cut at its first tab."""
    without_solutions = "give each task a gold_sql or test_cases, or checks"
    """What to tell someone whose file has nothing to grade by."""

    def recognises(self, record: Record) -> bool:
        return True

    def shares_shape(self, record: Record) -> bool:
        """Whether a record that looks like another format's is its own, given its profile."""
        return False

    def own_fields(self, record: Record, dialect: str) -> dict[str, Any]:
        """A task's fields that the API's names and aliases do not find."""
        return {"profile": "critic"} if record.get("test_cases") else {}

    def difficulty(self, record: Record, gold_sql: tuple[str, ...]) -> str | None:
        return record.text("difficulty")

    def solutions(self, source: InputFile) -> Iterator[Record]:
        """What `--solutions` names, as records with an id and a gold or tests."""
        return records(source, names.FIELDS)

    def gold_answer(self, gold_sql: list[str]) -> list[str]:
        """The answer that `--pred gold` gives."""
        return gold_sql

    def identity(self, entry: Entry) -> str:
        """The same for a task in every file that has it. Ids alone repeat between files."""
        content = [id_key(entry.id), entry.db_id, entry.question or entry.gold_sql]
        return f"sha256:{hashlib.sha256(json.dumps(content).encode()).hexdigest()[:32]}"

    def prediction_files(self, answered: Answered) -> Iterator[tuple[str, str]]:
        """One answer a task as the benchmark's evaluator reads them: each file's name and text."""
        lines = ({"id": entry.id, "pred_sql": answer.sql} for entry, answer in answered)
        yield "predictions.jsonl", json_lines(lines)


def is_gold_line(record: Record) -> bool:
    """Whether it is from a file of `SQL<TAB>db_id` lines."""
    return set(record.fields) == {"SQL", "db_id"}


def sql_file_name(entry: Entry) -> str:
    return quote(id_key(entry.id), safe=" ", errors="backslashreplace") + ".sql"


def json_lines(lines: Iterable[dict[str, Any]]) -> str:
    return "".join(json.dumps(line) + "\n" for line in lines)


def as_script(sql: list[str] | None) -> str:
    """The semicolon has a line of its own, as an item may end in a comment."""
    *leading, last = sql or [""]
    return "".join(f"{item.rstrip().removesuffix(';')}\n;\n" for item in leading) + last
