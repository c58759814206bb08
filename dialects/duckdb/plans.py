"""From EXPLAIN's JSON to the common tree. DuckDB gives no costs."""

import json
from typing import Any

from dialects.results import Plan, PlanNode


def parse_plan(text: str) -> Plan:
    native = json.loads(text)
    return Plan(None, _node(native[0] if isinstance(native, list) else native), native)


def _node(native: dict[str, Any]) -> PlanNode:
    facts = native.get("extra_info") or {}
    table, rows = facts.get("Table"), str(facts.get("Estimated Cardinality", ""))
    return PlanNode(
        op=str(native.get("name") or "QUERY").strip(),
        relation=table and str(table).rpartition(".")[2].strip('"'),
        rows=float(rows) if rows.isdecimal() else None,
        children=[_node(child) for child in native.get("children", ())],
    )
