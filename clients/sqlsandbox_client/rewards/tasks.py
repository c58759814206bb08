"""From a dataset's row to a task that the service takes."""

import json
import re
from collections.abc import Mapping
from typing import Any

from sqlsandbox_client.shapes import Json

GOLD_NAMES = ("gold_sql", "sol_sql", "SQL", "sql")
PLACE_FIELDS = frozenset(
    """dialect db_id selected_database db db_sql sql_context preprocess_sql now timeout_s
    privileged""".split()
)
"""Those that say where SQL runs. None of them holds a gold or a test."""
TASK_FIELDS = PLACE_FIELDS.union(
    GOLD_NAMES,
    """gold_result other_golds platinum_sql gold_dialect gold_timeout_s issue_sql error_sql
    clean_up_sql clean_up_sqls profile options test_cases checks test_timeout_s efficiency
    conditions category query_category question right_answers wrong_answers r_ves external_data
    refute refute_instances seed""".split(),
)

_ALTERNATIVES = (
    frozenset(GOLD_NAMES),
    frozenset(("db_id", "selected_database", "db", "db_sql", "sql_context")),
)
_MAY_BE_JSON = ("gold_result", "other_golds", "checks", "options", "conditions")
_LONGEST_ANSWER = 2**18
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


def row_of(*sources: Any) -> Json:
    """Each source is a mapping, its JSON, or the gold SQL. A later one wins, by any name."""
    row: Json = {}
    for source in sources:
        if isinstance(source, str) and source.lstrip().startswith("{"):
            source = json.loads(source)
        if isinstance(source, Mapping):
            # A table's rows all have every column, so a field that a task lacks is null or NaN.
            given = {name: value for name, value in source.items() if not _is_missing(value)}
            outdated = {n for names in _ALTERNATIVES if not names.isdisjoint(given) for n in names}
            row = {name: value for name, value in row.items() if name not in outdated} | given
        elif source is not None and len(source):
            row["gold_sql"] = source
    return row


def task_of(sql: str, row: Mapping[str, Any]) -> Json:
    """Of other columns only the names are sent, so that the service sees a misspelt field."""
    task: Json = {
        str(name): _field(name, value) if name in TASK_FIELDS else None
        for name, value in row.items()
    }
    for name in ("checks",) if "profile" in task else ("checks", "test_cases"):
        if name in task and not len(task[name]):
            del task[name]
    # The service would refuse these as the caller's fault, and the reply would escape its zero.
    sendable = len(sql) <= _LONGEST_ANSWER and not _NOT_TEXT.search(sql)
    return {**task, "pred_sql": sql if sendable else ""}


def check_keywords(keywords: Mapping[str, Any]) -> None:
    """For keywords that are all the user's own, and so can only be fields."""
    if unknown := sorted(keywords.keys() - TASK_FIELDS - {"evidence"}):
        raise TypeError(f"{unknown[0]} is neither an option nor a field of a task")


def _is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and value != value)


def _field(name: str, value: Any) -> Any:
    """A table cannot hold cells of mixed types, so rows and checks may come as JSON text."""
    if isinstance(value, str):
        is_json = name in _MAY_BE_JSON and value.lstrip().startswith(("[", "{"))
        return json.loads(value) if is_json else value
    if name == "checks":
        return list(map(_without_nulls, [value] if isinstance(value, Mapping) else value))
    return _without_nulls(value)


def _without_nulls(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: cell for name, cell in value.items() if cell is not None}
    return value
