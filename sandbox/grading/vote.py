"""Groups candidate answers by what they return and what they leave. It needs no gold."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from dialects.values import json_rows
from sandbox.copies.cache import bytes_of
from sandbox.copies.database import Database
from sandbox.copies.outcome import Error, Outcome, Script, ScriptFailed
from sandbox.grading import writes
from sandbox.grading.compare import results
from sandbox.grading.compare.ordering import Ordering
from sandbox.grading.task import Options, Request, Sql, Task
from sandbox.grading.verdict import LONGEST_CELL_SHOWN

MAX_CANDIDATES = 256

_ROWS_SHOWN = 5


class VoteRequest(Request):
    candidates: list[Sql] = Field(min_length=1, max_length=MAX_CANDIDATES)
    options: Annotated[Options, BeforeValidator(lambda given: given or {})] = Field(
        Options(), description="As for a comparison, but order counts only if `order` is true."
    )


@dataclass
class Preview:
    """The first rows that a group's first candidate gives, and the tables whose rows it changes."""

    columns: list[str] | None
    rows: list[list[Any]]
    row_count: int
    changed_tables: list[str]


@dataclass
class Group:
    candidates: list[int]
    preview: Preview


@dataclass
class Vote:
    """Candidates are named by position. `error` is the set-up's, which fails them all."""

    id: str | int | float | None = None
    groups: list[Group] = field(default_factory=list)
    winner: int | None = None
    failed: list[int] = field(default_factory=list)
    error: Error | None = None
    warnings: list[str] = field(default_factory=list)


def vote(request: VoteRequest, database: Database) -> Vote:
    found = Vote(request.id, warnings=database.notes.warnings)
    try:
        found.groups = _Ballot(request, database).groups()
    except ScriptFailed as failure:
        found.error = failure.error
    grouped = {n for group in found.groups for n in group.candidates}
    found.failed = [n for n in range(len(request.candidates)) if n not in grouped]
    found.winner = found.groups[0].candidates[0] if found.groups else None
    return found


class _Ballot:
    def __init__(self, request: VoteRequest, database: Database) -> None:
        self._request = request
        self._database = database
        self._bytes_each = database.settings.max_result_bytes // len(request.candidates)

    def groups(self) -> list[Group]:
        """Largest first; of equal ones, the earliest."""
        groups: list[Group] = []
        group_of: dict[tuple[str, ...], Group | None] = {}
        for n, items in enumerate(self._request.candidates):
            if items not in group_of:
                group_of[items] = self._place(self._run(n), groups)
            if group := group_of[items]:
                group.candidates.append(n)
        return sorted(groups, key=lambda group: -len(group.candidates))

    def _run(self, position: int) -> Outcome:
        """As a gold, whose small tables are read at once. A large result is not kept."""
        script = Script(self._request.candidates[position], "gold", self._request.timeout_s)
        outcome = self._database.run(script)
        if bytes_of(outcome.result.rows) > self._bytes_each:
            self._database.forget(script)
        return outcome

    def _place(self, outcome: Outcome, groups: list[Group]) -> Group | None:
        if outcome.error:
            return None
        preview = self._preview(outcome)
        for group in groups:
            if self._may_agree(group.preview, preview) and self._agree(
                self._run(group.candidates[0]), outcome
            ):
                return group
        groups.append(Group([], preview))
        return groups[-1]

    def _preview(self, outcome: Outcome) -> Preview:
        columns, rows = outcome.result.columns, outcome.result.rows
        return Preview(
            None if columns is None else [column.name for column in columns],
            json_rows(rows[:_ROWS_SHOWN], self._database.dialect.float_names, LONGEST_CELL_SHOWN),
            len(rows),
            sorted(outcome.changes.tables) if outcome.changes else [],
        )

    def _may_agree(self, first: Preview, second: Preview) -> bool:
        """Spares running a candidate again whose large result was not kept."""
        if first.columns is None or second.columns is None or not self._request.options.duplicates:
            return True
        return first.row_count == second.row_count

    def _agree(self, first: Outcome, second: Outcome) -> bool:
        if first.error or not self._same_result(first, second):
            return False
        try:  # Both ways, since an answer may leave more than a gold does.
            return not (self._leaves_less(first, second) or self._leaves_less(second, first))
        except ScriptFailed:
            return False

    def _same_result(self, first: Outcome, second: Outcome) -> bool:
        """Between two writes, it does not count that only one also returns rows."""
        one, other = (
            results.with_widths(each.result, self._database.dialect) for each in (first, second)
        )
        if one.columns is None or other.columns is None:
            made = first.changes
            return one.columns == other.columns or bool(
                made and (made.tables or made.before != made.after)
            )
        options = self._request.options
        order = Ordering(one.rows, None) if options.order is True else None
        return results.compare(one, other, options, lambda: order).passed

    def _leaves_less(self, wanted: Outcome, given: Outcome) -> bool:
        if not (wanted.changes or given.changes):
            return False
        fields = {name: value for name, value in self._request if name != "candidates"}
        task = Task.model_construct(
            **fields, gold_sql=wanted.script.items, pred_sql=given.script.items
        )
        return writes.difference(task, self._database, wanted, given) is not None
