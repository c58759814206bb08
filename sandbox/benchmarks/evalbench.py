"""evalbench, whose tasks hold their SQL once for each dialect."""

from contextlib import suppress
from typing import Any

import dialects
from sandbox.benchmarks.base import Format
from sandbox.files.record import Record, examples


class EvalBench(Format):
    name = "evalbench"
    precedence = 20
    title = "evalbench"
    without_solutions = "give each task a golden_sql"

    def recognises(self, record: Record) -> bool:
        return record.has("nl_prompt") and record.has("golden_sql")

    def own_fields(self, record: Record, dialect: str) -> dict[str, Any]:
        offered = _offered(record) or {dialect: dialect}
        dialect = dialect if dialect in offered else next(iter(offered))

        def sql(field: str) -> Any:
            value = record.get(field)
            return value.get(offered[dialect]) if isinstance(value, dict) else value

        gold = sql("golden_sql")
        fields = {
            "dialect": dialect,
            "db_id": record.get("database"),
            "category": record.get("query_type"),
            "gold_sql": gold[:1] if isinstance(gold, list) else gold,  # evalbench runs the first
            "preprocess_sql": sql("setup_sql"),
            "clean_up_sql": sql("cleanup_sql"),
        }
        return {name: value for name, value in fields.items() if value is not None}


def _offered(record: Record) -> dict[str, str]:
    """Each of the task's dialects that runs here, and the record's name for it."""
    gold, listed = record.get("golden_sql"), record.get("dialects")
    named = [name for name in gold if gold[name]] if isinstance(gold, dict) else listed
    named = list(map(str, named)) if isinstance(named, list) else []
    offered = {}
    for name in named:
        with suppress(ValueError):
            offered[dialects.canonical_name(name)] = name
    if named and not offered:
        raise record.fault(f"it is only for {examples(named)}; use {', '.join(dialects.NAMES)}")
    return offered


FORMAT = EvalBench()
