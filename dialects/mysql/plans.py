"""From EXPLAIN FORMAT=JSON to the common tree."""

import json
from collections.abc import Iterator
from typing import Any

from dialects.results import Plan, PlanNode

_NOT_STEPS = ("cost_info",)
_ROW_COUNTS = ("rows_examined_per_scan", "rows_produced_per_join")


def parse_plan(text: str) -> Plan:
    native = json.loads(text)
    block = native["query_block"]
    return Plan(_total(block), _node("query_block", block), native)


def stated_cost(block: dict[str, Any]) -> float | None:
    """A UNION states none, nor does a write to one table."""
    cost = block.get("cost_info", {}).get("query_cost")
    return None if cost is None else float(cost)


def _total(block: dict[str, Any]) -> float | None:
    """A block's stated cost leaves out its subqueries and derived tables."""
    parts = list(_parts(block))
    rows = max([1, *(float(part.get(key, 1)) for part in parts for key in _ROW_COUNTS)])
    costs = [stated_cost(block)]
    for part in parts:
        if "query_block" in part and (cost := _total(part["query_block"])) is not None:
            costs.append(cost * rows if part.get("dependent") else cost)
    known = [cost for cost in costs if cost is not None]
    return sum(known) if known else None


def _parts(native: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """All that is inside a query block, down to the next ones."""
    for name, value in native.items():
        for part in value if isinstance(value, list) else [value]:
            if isinstance(part, dict) and name != "query_block":
                yield part
                yield from _parts(part)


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
