"""From PLAN_TABLE's rows to the common tree."""

from collections.abc import Sequence

from dialects.errors import SqlError
from dialects.results import Plan, PlanNode
from dialects.values import Row

COLUMNS = ("id", "parent_id", "operation", "options", "object_name", "cardinality", "cost")


def parse_plan(steps: Sequence[Row]) -> Plan:
    """`steps` are in order of id. The first has the whole statement's cost, whatever it is."""
    nodes: dict[int, PlanNode] = {}
    for step, parent, operation, options, name, rows, cost in steps:
        is_index = operation.startswith(("INDEX", "BITMAP INDEX"))
        nodes[step] = PlanNode(
            op=f"{operation} {options}" if options else operation,
            relation=None if is_index else name,
            index=name if is_index else None,
            rows=None if rows is None else float(rows),
            cost=None if cost is None else float(cost),
        )
        if parent is not None:
            nodes[parent].children.append(nodes[step])
    if 0 not in nodes:
        raise SqlError("other", "the statement has no plan")
    return Plan(nodes[0].cost, nodes[0], [dict(zip(COLUMNS, step, strict=True)) for step in steps])
