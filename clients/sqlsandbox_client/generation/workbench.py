"""What methods are built from: one question, a model, and the service."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from sqlsandbox_client import text
from sqlsandbox_client.clients import Client
from sqlsandbox_client.extraction import extract_sql
from sqlsandbox_client.generation.examples import Example, other_than
from sqlsandbox_client.generation.model import Model, Reply
from sqlsandbox_client.generation.question import Question
from sqlsandbox_client.ranking import Bm25, best_first
from sqlsandbox_client.retrieval.retrieve import bare_name
from sqlsandbox_client.shapes import Execution, Json

ANSWER_FORM = "Give the complete SQL in one ```sql block, at the end of your reply."

_PAST_QUERIES = 10
_LONGEST_SET_UP = 4000


@dataclass(frozen=True)
class Options:
    context: Literal["schema", "descriptions", "queries"] = "schema"
    sample_rows: int = 3
    reasoning: bool = False
    temperature: float | None = None
    examples: Sequence[Example] = ()
    shots: int = 3
    selection: Literal["similar", "fixed"] = "similar"
    candidates: int = 5
    max_turns: int = 12
    bundle: Path | None = None
    retrieved: dict[str, list[str]] = field(default_factory=dict)
    """The tables to show, by task id."""


class Workbench:
    def __init__(self, question: Question, options: Options, model: Model, client: Client) -> None:
        self.question = question
        self.options = options
        self.client = client
        self.was_cut_off = False
        self._model = model

    @cached_property
    def tables(self) -> list[Json]:
        question = self.question
        tables = self.client.schema(question.dialect, question.db_id, self.options.sample_rows)[
            "tables"
        ]
        wanted = question.hints.get("tables") or self.options.retrieved.get(str(question.id), ())
        names = set(map(bare_name, wanted))
        return [table for table in tables if table["name"].lower() in names] or tables

    def briefing(self, tables: Sequence[Json] | None = None) -> str:
        """The database, and then the task."""
        described = self.options.context != "schema"
        shown = (text.table_schema_text(t, descriptions=described) for t in tables or self.tables)
        parts = [f"# A {self.question.dialect} database", *shown]
        if self.options.context == "queries":
            parts += ["# Queries that were run on it before", *self._past_queries()]
        return "\n\n".join([*parts, self.task()])

    def task(self) -> str:
        question, parts = self.question, []
        if question.preprocess_sql:
            set_up = text.clipped("\n".join(question.preprocess_sql), _LONGEST_SET_UP)
            parts += ["# This has already been run on the database", set_up]
        parts += [f"# What is wanted, in {question.dialect} SQL", question.text]
        if question.evidence:
            parts += ["# Worth knowing", question.evidence]
        for name, hint in question.hints.items():
            parts += [f"# Hint: {name.replace('_', ' ')}", json.dumps(hint, ensure_ascii=False)]
        if question.issue_sql:
            parts += ["# The SQL that does not do it yet; repair it", *question.issue_sql]
        return "\n\n".join(parts)

    def converse(self, step: str, messages: Sequence[Json], **options: Any) -> Reply:
        options = {"temperature": self.options.temperature, **options}
        reply = self._model.ask(str(self.question.position), step, messages, **options)
        self.was_cut_off = reply.cut_off
        return reply

    def ask(self, step: str, *parts: str) -> str:
        return self.converse(step, [{"role": "user", "content": "\n\n".join(parts)}]).text

    def write_sql(self, step: str, *parts: str) -> str:
        manner = "Reason step by step first." if self.options.reasoning else ""
        return extract_sql(self.ask(step, *parts, f"{manner} {ANSWER_FORM}".strip()))

    def run(self, sql: str, max_rows: int = 5) -> Execution:
        return self.client.execute(sql, **self.question.place, max_rows=max_rows)

    def revise(self, step: str, briefing: str, sql: str, outcome: Execution) -> str:
        """Keeps `sql` if the reply has none."""
        seen = (
            f"# A first try\n\n{sql}\n\n# What the database said\n\n{text.execution_text(outcome)}"
        )
        return (
            self.write_sql(step, briefing, seen, "Find what is wrong with it, and mend it.") or sql
        )

    def _past_queries(self) -> list[str]:
        usable = other_than(self.question, self.options.examples)
        own = [each for each in usable if each.db_id in (None, self.question.db_id)]
        scores = Bm25([f"{each.question} {each.sql}" for each in own]).scores(self.question.text)
        return [own[n].sql for n in best_first(scores)[:_PAST_QUERIES]]
