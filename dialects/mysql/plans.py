"""From EXPLAIN FORMAT=JSON to the common tree."""

import json
from collections.abc import Iterator
from typing import Any

from dialects.results import Plan, PlanNode

_NOT_STEPS = ("cost_info",)


def parse_plan(text: str) -> Plan:
    native = json.loads(text)
    root = _node("query_block", native["query_block"])
    return Plan(_total(root), root, native)


def stated_cost(block: dict[str, Any]) -> float | None:
    """A UNION states none, nor does a write to one table."""
    cost = block.get("cost_info", {}).get("query_cost")
    return None if cost is None else float(cost)


def _total(node: PlanNode) -> float | None:
    if node.op == "query block" and node.cost is not None:
        return node.cost
    parts = [cost for cost in map(_total, node.children) if cost is not None]
    return sum(parts) if parts else None


def _node(name: str, native: dict[str, Any]) -> PlanNode:
    children = list(_children(native))
    if name != "table":
        return PlanNode(name.replace("_", " "), cost=stated_cost(native), children=children)
    cost = native.get("cost_info", {}).get("prefix_cost")
    return PlanNode(
        op=f"table access ({native.get('access_type', 'none')})",
        relation=native.get("table_name"),
        index=native.get("key"),
        rows=native.get("rows_produced_per_join", native.get("rows_examined_per_scan")),
        cost=None if cost is None else float(cost),
        children=children,
    )


def _children(native: dict[str, Any]) -> Iterator[PlanNode]:
    for name, value in native.items():
        if isinstance(value, dict) and name not in _NOT_STEPS:
            yield _node(name, value)
        elif isinstance(value, list):
            steps = [step for item in value if isinstance(item, dict) for step in _children(item)]
            if steps:
                yield PlanNode(name.replace("_", " "), children=steps)
