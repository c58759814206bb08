"""From a dataset's row and a model's reply to a verdict."""

import json
import os
import warnings
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from sqlsandbox_client.clients import Client
from sqlsandbox_client.errors import ServiceUnavailable
from sqlsandbox_client.extraction import extract_sql
from sqlsandbox_client.shapes import Json, Verdict

GOLD_NAMES = ("gold_sql", "sol_sql", "SQL", "sql")

_LONGEST_ANSWER = 2**18
_TASK_FIELDS = frozenset(
    """dialect db_id selected_database db preprocess_sql clean_up_sql clean_up_sqls issue_sql
    error_sql timeout_s gold_timeout_s test_timeout_s profile options test_cases efficiency
    conditions category gold_dialect platinum_sql privileged""".split()
).union(GOLD_NAMES)


def task_of(reply: str, *sources: Any) -> Json:
    """Each source is a mapping, its JSON, or the gold SQL. A later one wins."""
    task: Json = {}
    for source in sources:
        if isinstance(source, str) and source.lstrip().startswith("{"):
            source = json.loads(source)
        if isinstance(source, Mapping):
            # A table's rows all have every column, so a field that a task lacks is null.
            task |= {
                k: _without_nulls(v)
                for k, v in source.items()
                if k in _TASK_FIELDS and v is not None
            }
        elif source is not None and len(source):
            task["gold_sql"] = source
    if "test_cases" in task and not len(task["test_cases"]) and "profile" not in task:
        del task["test_cases"]
    sql = extract_sql(reply)
    # Past the service's limit it would be the caller's fault, and so escape its zero.
    return {**task, "pred_sql": sql if len(sql) <= _LONGEST_ANSWER else ""}


def checked(verdicts: list[Verdict]) -> list[Verdict]:
    """The service's own fault must never pass for a wrong answer."""
    for verdict in verdicts:
        if verdict["status"] == "sandbox_error":
            raise ServiceUnavailable(verdict["message"])
    return verdicts


def grade_all(tasks: Iterable[Json]) -> list[Verdict]:
    client = _shared_client(os.getpid(), os.environ.get("SQLSANDBOX_URL"))
    items = list(tasks)
    verdicts = client.batch(items)
    again = [n for n, verdict in enumerate(verdicts) if verdict["status"] == "sandbox_error"]
    for position, verdict in zip(again, client.batch(items[n] for n in again), strict=True):
        verdicts[position] = verdict
    for verdict in verdicts:
        if verdict["status"] == "invalid_task":  # Python shows each distinct warning once.
            warnings.warn(f"A task was not graded: {verdict['message']}", stacklevel=2)
    return checked(verdicts)


def _without_nulls(value: Any) -> Any:
    return (
        {k: v for k, v in value.items() if v is not None} if isinstance(value, Mapping) else value
    )


@lru_cache(maxsize=4)
def _shared_client(process: int, url: str | None) -> Client:
    """One for each process, since trainers fork."""
    return Client(url)
