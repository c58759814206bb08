"""Turns EXPLAIN QUERY PLAN's rows into the common tree. SQLite gives no costs or row counts."""

import re
from collections.abc import Sequence

from dialects.results import Plan, PlanNode
from dialects.values import Row

_TABLE_ACCESS = re.compile(
    r"(?P<op>SCAN|SEARCH) (?!(?:\d+ )?CONSTANT ROW)(?:TABLE )?(?P<relation>.+?)"
    r"(?: USING (?:COVERING )?INDEX (?P<index>.+?)(?: \(.*\))?| USING .*| VIRTUAL TABLE .*)?"
    r"(?: LEFT-JOIN)?",
    re.S,
)


def parse_plan(steps: Sequence[Row]) -> Plan:
    root = PlanNode("QUERY PLAN")
    nodes: dict[int, PlanNode] = {}
    for step, parent, _, detail in steps:
        access = _TABLE_ACCESS.fullmatch(detail)
        node = (
            PlanNode(access["op"], access["relation"], access["index"])
            if access
            else PlanNode(detail)
        )
        nodes.get(parent, root).children.append(node)
        nodes[step] = node
    native = [{"id": step, "parent": parent, "detail": detail} for step, parent, _, detail in steps]
    return Plan(None, root, native)
