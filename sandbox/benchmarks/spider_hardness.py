"""Spider's four levels of hardness, counted as its evaluator's own small parser counts them."""

from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

import dialects
from dialects.analysis import Query

if TYPE_CHECKING:  # sqlglot is slow to import, so nodes are told apart by their keys.
    from sqlglot.expressions import Expr

_SET_OPERATIONS = ("union", "intersect", "except")
_QUERIES = ("select", *_SET_OPERATIONS)
_AGGREGATES = ("max", "min", "count", "sum", "avg")
_ARITHMETIC = ("add", "sub", "mul", "div")

_Conditions = list[tuple[str, "Expr"]]
"""Each with the `and` or `or` before it."""


@lru_cache(maxsize=256)
def hardness(sql: str) -> str | None:
    """None if the SQL cannot be parsed as a query."""
    select, is_combined = Query(sql, dialects.get("sqlite")).tree, False
    while select and select.key in ("subquery", *_SET_OPERATIONS):
        is_combined |= select.key in _SET_OPERATIONS
        select = select.this
    if select is None or select.key != "select":
        return None
    clauses, nested, others = _counts(select)
    nested += is_combined
    if nested == 0 and clauses <= 1 and others == 0:
        return "easy"
    if nested == 0 and ((clauses <= 1 and others <= 2) or (clauses <= 2 and others <= 1)):
        return "medium"
    if nested == 0 and ((clauses <= 2 and others >= 3) or (clauses == 3 and others <= 2)):
        return "hard"
    return "hard" if nested == 1 and clauses <= 1 and others == 0 else "extra"


def _counts(select: "Expr") -> tuple[int, int, int]:
    """Of clauses, of subqueries, and of the other things that make a query hard."""
    joins, group, order = (select.args.get(name) for name in ("joins", "group", "order"))
    where, having = (
        _conditions(clause and clause.this) for clause in map(select.args.get, ("where", "having"))
    )
    on = [each for join in joins or () for each in _conditions(join.args.get("on"))]
    conditions = [*on, *where, *having]
    clauses = sum(bool(select.args.get(name)) for name in ("where", "group", "order", "limit"))
    clauses += len(joins or ())
    clauses += sum((word == "or") + (_positive(each).key == "like") for word, each in conditions)
    nested = sum(_subqueries_on_the_right(_positive(each)) for _, each in conditions)
    aggregates = sum(_leftmost(item).key in _AGGREGATES for item in select.expressions)
    aggregates += (
        sum(node.key in _AGGREGATES for node in _outside_subqueries(order)) if order else 0
    )
    aggregates += sum(_is_negated(each) for _, each in (*where, *having)) + len(having[1:])
    sizes = len(select.expressions), len(where), len(group.expressions) if group else 0, aggregates
    return clauses, nested, sum(size > 1 for size in sizes)


def _conditions(predicate: "Expr | None") -> _Conditions:
    """After a comparison with a column, the evaluator's parser skips to the next AND."""
    seen: _Conditions = []
    waiting = [("and", predicate)] if predicate else []
    while waiting:
        word, node = waiting.pop()
        if node.key == "paren":
            waiting.append((word, node.this))
        elif node.key in ("and", "or"):
            waiting += [(node.key, node.expression), (word, node.this)]
        elif not (word == "or" and _ends_in_column(_positive(seen[-1][1]))):
            seen.append((word, node))
    return seen


def _positive(condition: "Expr") -> "Expr":
    while condition.key in ("not", "escape", "paren"):
        condition = condition.this
    return condition


def _is_negated(condition: "Expr") -> bool:
    return condition.key == "not" or bool(_positive(condition).args.get("negate"))


def _ends_in_column(condition: "Expr") -> bool:
    """To that parser, a name in double quotes is a string."""
    right = condition.args.get("high") or condition.args.get("expression")
    if right is None:
        return False
    right = _leftmost(right)
    return right.key in _AGGREGATES or (right.key == "column" and not right.this.args.get("quoted"))


def _leftmost(node: "Expr") -> "Expr":
    while node.key in ("alias", *_ARITHMETIC):
        node = node.this
    return node


def _subqueries_on_the_right(condition: "Expr") -> int:
    left = None if condition.key == "exists" else condition.args.get("this")
    sides = (side for side in condition.iter_expressions() if side is not left)
    return sum(node.key in _QUERIES for side in sides for node in _outside_subqueries(side))


def _outside_subqueries(node: "Expr") -> Iterator["Expr"]:
    return node.walk(prune=lambda inner: inner.key in _QUERIES)
