"""Solved questions, and finding those that are most like a new one."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise
from pathlib import Path

from sqlsandbox_client.errors import UsageError
from sqlsandbox_client.files import read_json
from sqlsandbox_client.generation.question import Question
from sqlsandbox_client.ranking import words_of
from sqlsandbox_client.rewards.tasks import GOLD_NAMES

_VALUE = re.compile(r"""'[^']*'|"[^"]*"|\b\d[\d.,/-]*""")
_SHAPING = frozenset(
    """SELECT DISTINCT FROM JOIN LEFT WHERE GROUP HAVING ORDER LIMIT UNION INTERSECT EXCEPT WITH
    CASE AND OR NOT IN EXISTS LIKE BETWEEN COUNT SUM AVG MIN MAX OVER DESC CAST = < > /""".split()
)
_SHORTLIST = 4


@dataclass(frozen=True)
class Example:
    question: str
    sql: str
    db_id: str | None


def read_examples(path: Path) -> list[Example]:
    records, examples = read_json(path), []
    for number, record in enumerate(records if isinstance(records, list) else [records], 1):
        fields = record if isinstance(record, dict) else {}
        sql = next((fields[name] for name in GOLD_NAMES if fields.get(name)), None)
        if not sql:
            raise UsageError(f"{path}: example {number} has none of {', '.join(GOLD_NAMES)}.")
        question = str(fields.get("question") or fields.get("query") or "")
        text = sql if isinstance(sql, str) else "\n".join(map(str, sql))
        examples.append(Example(question, text, fields.get("db_id")))
    return examples


def other_than(question: Question, examples: Iterable[Example]) -> list[Example]:
    """A file of examples may hold the task itself, and so its gold."""
    own = words_of(question.text)
    return [each for each in examples if words_of(each.question) != own]


def masked(question: str, schema_words: set[str]) -> set[str]:
    """Its words and pairs of words, with values and schema names hidden."""
    words = [
        "_" if word in schema_words else word for word in words_of(_VALUE.sub(" value ", question))
    ]
    return {*words, *map(" ".join, pairwise(words))}


def skeleton(sql: str) -> list[str]:
    return [word for word in re.findall(r"\w+|\S", _VALUE.sub("", sql).upper()) if word in _SHAPING]


def most_alike(
    question: Question, examples: Sequence[Example], schema_words: set[str], draft: str, count: int
) -> list[Example]:
    """Shortlisted by their masked questions, then ordered by how like `draft` their queries are."""
    own, shape = masked(question.text, schema_words), skeleton(draft)

    def wording(example: Example) -> float:
        names = {word for word in words_of(example.sql) if word.upper() not in _SHAPING}
        theirs = masked(example.question, names)
        return len(own & theirs) / (len(own | theirs) or 1)

    shortlist = sorted(examples, key=wording, reverse=True)[: _SHORTLIST * count]
    shortlist.sort(key=lambda each: -SequenceMatcher(None, shape, skeleton(each.sql)).ratio())
    return shortlist[:count]
