"""Finds which of the gold's rows tie, asking the engine where the result does not show it."""

import unicodedata
from collections.abc import Sequence
from itertools import pairwise

from dialects.base import Mode
from dialects.results import Result
from dialects.values import Row
from sandbox.grading.attempt import Attempt, ScriptFailed
from sandbox.grading.compare.cells import Tolerance
from sandbox.grading.compare.columns import pick
from sandbox.grading.compare.strict import Ordering, same_rows
from sandbox.grading.outline import Outline
from sandbox.grading.stage import on_a_stage
from sandbox.grading.task import Task


class GoldQuery:
    """The statement that gives the gold's result, with those that come before it."""

    def __init__(self, task: Task, attempt: Attempt) -> None:
        self._task = task
        self._attempt = attempt = attempt.for_gold()
        statements = attempt.units(task.gold_sql, Mode.STATEMENT)
        reads = [n for n, sql in enumerate(statements) if attempt.dialect.looks_like_read(sql)]
        last = reads[-1] if reads else len(statements) - 1
        self._earlier = statements[:last]
        self.outline = Outline.of(statements[last], attempt.dialect.syntax)

    def run_instead(self, sql: str) -> Result | None:
        """None if it fails."""
        script, attempt = [*self._earlier, sql], self._attempt
        attempt.lender.renew_time()
        timeout_s = self._task.gold_timeout
        try:
            return on_a_stage(
                attempt, Mode.STATEMENT, script, lambda s: s.run_script(script, "gold", timeout_s)
            )
        except ScriptFailed:
            return None

    def ordering(self, outline: Outline, result: Result) -> Ordering | None:
        """For the `result` of a query with an ORDER BY. None if its ties cannot be found."""
        names = [column.name for column in result.columns or ()]
        keys = outline.sort_keys
        if [[piece.word for piece in key] for key in keys] == [["ALL"]]:
            return Ordering(result.rows, result.rows)
        found = [outline.position_of(key, names) for key in keys]
        hidden = [key for key, position in zip(keys, found, strict=True) if position is None]
        positions = [position for position in found if position is not None]
        positions += range(len(names), len(names) + len(hidden))
        sql, rows = outline.sql, result.rows
        if hidden:
            widened = outline.selecting(hidden)
            wider = self.run_instead(widened) if widened else None
            if not widened or wider is None or len(wider.columns or ()) != len(names) + len(hidden):
                return None
            sql, rows = widened, wider.rows
        visible = pick(rows, range(len(names))) if hidden else rows
        if hidden and not same_rows(result.rows, visible, Tolerance()):
            return None
        return Ordering(visible, self._collated(sql, len(names) + len(hidden), positions, rows))

    def _collated(self, sql: str, width: int, positions: list[int], rows: list[Row]) -> list[Row]:
        """The keys; or the engine's ranks for them, if its collation may take `a` for `A`."""
        keys = pick(rows, positions)
        if not any(a != b and _folded(a) == _folded(b) for a, b in pairwise(keys)):
            return keys
        columns = ", ".join(f"c{n}" for n in range(width))
        wanted = ", ".join(f"c{n}" for n in positions)
        ranked = self.run_instead(
            f"WITH ranked ({columns}) AS (\n{sql}\n)"
            f" SELECT DENSE_RANK() OVER (ORDER BY {wanted}), {wanted} FROM ranked"
        )
        ranks = {repr(row[1:]): row[:1] for row in ranked.rows} if ranked else {}
        return [ranks[repr(key)] for key in keys] if ranks.keys() >= {*map(repr, keys)} else keys


def gold_ordering(task: Task, attempt: Attempt, result: Result) -> Ordering | None:
    """None if order does not count."""
    query = GoldQuery(task, attempt)
    if not query.outline.sort_keys:
        return Ordering(result.rows) if task.options.order is True else None
    if ordering := query.ordering(query.outline, result):
        return ordering
    attempt.warn("ties_unknown")
    return Ordering(result.rows)


def _folded(key: Row) -> Sequence[object]:
    return [_plain(cell) if isinstance(cell, str) else cell for cell in key]


def _plain(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.rstrip().casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
