"""From EXPLAIN's JSON to the common tree."""

import json
from typing import Any

from dialects.errors import SqlError
from dialects.results import Plan, PlanNode


def parse_plan(text: str) -> Plan:
    native = json.loads(text)
    # A rule can turn a statement into several, or into none.
    roots = [_node(part["Plan"]) for part in native if isinstance(part, dict) and "Plan" in part]
    if not roots:
        raise SqlError("other", "the statement has no plan")
    cost = sum(root.cost or 0 for root in roots)
    root = roots[0] if len(roots) == 1 else PlanNode("Statements", cost=cost, children=roots)
    return Plan(cost, root, native)


def _node(native: dict[str, Any]) -> PlanNode:
    return PlanNode(
        op=native["Node Type"],
        relation=native.get("Relation Name"),
        index=native.get("Index Name"),
        rows=native.get("Actual Rows", native.get("Plan Rows")),
        cost=native.get("Total Cost"),
        children=[_node(child) for child in native.get("Plans", ())],
    )
