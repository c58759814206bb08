"""Compiles a test so that a failed `assert` can show the values that it compared."""

import ast
import reprlib
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType
from typing import Any

NOTE = "__note_value__"
"""The name by which the compiled test must find `Assertions.note`."""

_OPERATORS = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Is: "is",
    ast.IsNot: "is not",
    ast.In: "in",
    ast.NotIn: "not in",
    ast.And: "and",
    ast.Or: "or",
}
_SHORT = reprlib.Repr()
_SHORT.maxlist = _SHORT.maxtuple = _SHORT.maxset = _SHORT.maxdict = 12
_SHORT.maxstring = _SHORT.maxother = 200


class Assertions:
    """Those of one test. Their operands are still evaluated once each, and in the same order."""

    def __init__(self) -> None:
        self._asserts: list[ast.Assert] = []
        self._slots: dict[ast.expr, tuple[int, int]] = {}
        self._values: dict[int, dict[int, Any]] = {}

    def compile(self, source: str, file: str) -> CodeType:
        with suppress(RecursionError):  # A tree cannot be as deep as a text may.
            tree = ast.parse(source, file)
            for node in [each for each in ast.walk(tree) if isinstance(each, ast.Assert)]:
                if not isinstance(node.test, ast.Constant):
                    self._asserts.append(node)
                    node.test = self._noting(node.test, iter(range(len(source))))
            return compile(tree, file, "exec")
        self._asserts.clear()
        return compile(source, file, "exec")

    def note(self, number: int, slot: int, value: Any) -> Any:
        if slot == 0:  # In a loop, the last round's values are still there.
            self._values[number] = {}
        self._values[number][slot] = value
        return value

    def values_at(self, line: int) -> str | None:
        """The `assert` on that line as it last ran, such as `[(2,)] == [(1,)]`."""
        for number in reversed(self._values):
            node = self._asserts[number]
            if node.lineno <= line <= (node.end_lineno or node.lineno):
                with suppress(Exception):  # A value's own methods may raise anything.
                    return self._shown(node.test) + self._first_difference(node.test)
        return None

    def _noting(self, node: ast.expr, slots: Iterator[int]) -> ast.expr:
        match node:
            case ast.BoolOp():
                node.values = [self._noting(each, slots) for each in node.values]
            case ast.UnaryOp(op=ast.Not()):
                node.operand = self._noting(node.operand, slots)
            case ast.Compare():
                node.left = self._noted(node.left, next(slots))
                node.comparators = [self._noted(each, next(slots)) for each in node.comparators]
            case _:
                return self._noted(node, next(slots))
        return node

    def _noted(self, node: ast.expr, slot: int) -> ast.expr:
        place = len(self._asserts) - 1, slot
        parts: list[ast.expr] = [ast.Name(NOTE, ast.Load()), *map(ast.Constant, place)]
        name, *numbers = (ast.copy_location(part, node) for part in parts)
        call = ast.copy_location(ast.Call(name, [*numbers, node], []), node)
        self._slots[call] = place
        return call

    def _value(self, node: ast.expr) -> Any:
        number, slot = self._slots[node]
        return self._values[number].get(slot, ...)

    def _shown(self, node: ast.expr) -> str:
        def inner(part: ast.expr) -> str:
            return f"({self._shown(part)})" if isinstance(part, ast.BoolOp) else self._shown(part)

        match node:
            case ast.BoolOp():
                return f" {_OPERATORS[type(node.op)]} ".join(map(inner, node.values))
            case ast.UnaryOp():
                return f"not {inner(node.operand)}"
            case ast.Compare():
                pairs = zip(node.ops, map(inner, node.comparators), strict=True)
                return inner(node.left) + "".join(f" {_OPERATORS[type(o)]} {v}" for o, v in pairs)
        return "..." if self._value(node) is ... else _SHORT.repr(self._value(node))

    def _first_difference(self, node: ast.expr) -> str:
        """Of two lists that are too long to be shown whole."""
        if isinstance(node, ast.Compare) and list(map(type, node.ops)) == [ast.Eq]:
            sides = self._value(node.left), self._value(node.comparators[0])
            if all(isinstance(side, list | tuple) and len(side) > _SHORT.maxlist for side in sides):
                for index, (left, right) in enumerate(zip(*sides, strict=False)):
                    if left != right:
                        return f"; at index {index}, {_SHORT.repr(left)} != {_SHORT.repr(right)}"
                return f"; their lengths are {len(sides[0])} and {len(sides[1])}"
        return ""
