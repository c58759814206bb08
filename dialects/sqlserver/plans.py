"""From showplan XML to the common tree."""

import re
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element, ParseError, fromstring

from dialects.errors import SqlError
from dialects.results import Plan, PlanNode

_DECLARATION = re.compile(r"\A\ufeff?\s*<\?xml[^>]*>")


def parse_plan(documents: Sequence[str]) -> Plan:
    try:
        # The declaration may name an encoding that the text no longer has.
        trees = [fromstring(_DECLARATION.sub("", each).lstrip("\ufeff")) for each in documents]
    except ParseError as error:
        raise SqlError("other", f"the plan is not XML: {error}") from None
    roots = [node for tree in trees for node in _nodes(tree)]
    costs = [cost for tree in trees for cost in statement_costs(tree)]
    total = sum(costs) if costs else None
    root = roots[0] if len(roots) == 1 else PlanNode("Batch", cost=total, children=roots)
    return Plan(total, root, list(documents))


def statement_costs(tree: Element) -> list[float]:
    """An operator's cost includes its children's, so only statements add up."""
    stated = (each.get("StatementSubTreeCost") for each in tree.iter())
    return [float(cost) for cost in stated if cost]


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _nodes(parent: Element) -> Iterator[PlanNode]:
    for element in parent:
        if _tag(element) == "RelOp":
            yield _operator(element)
        elif _tag(element).startswith("Stmt"):
            cost = element.get("StatementSubTreeCost")
            name = element.get("StatementType") or _tag(element)
            yield PlanNode(name, cost=float(cost) if cost else None, children=list(_nodes(element)))
        else:
            yield from _nodes(element)


def _operator(element: Element) -> PlanNode:
    target = next((each for step in element for each in step if _tag(each) == "Object"), None)
    names = (target.get(name) if target is not None else None for name in ("Table", "Index"))
    table, index = (name and name[1:-1].replace("]]", "]") for name in names)
    rows, cost = (element.get(name) for name in ("EstimateRows", "EstimatedTotalSubtreeCost"))
    return PlanNode(
        op=element.get("PhysicalOp") or "Operator",
        relation=table,
        index=index,
        rows=float(rows) if rows else None,
        cost=float(cost) if cost else None,
        children=list(_nodes(element)),
    )
