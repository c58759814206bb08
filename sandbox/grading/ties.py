"""Which of the gold's rows tie, as the engine itself sorts them.

The gold runs twice more, with its own columns as further sort keys: upwards, and then downwards.
Tied rows change places, and no others do, so ties end wherever both runs have given the same rows.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

from dialects.analysis import Query, Sorting
from dialects.results import Result
from dialects.values import Json
from sandbox.copies.database import Database
from sandbox.copies.outcome import Outcome
from sandbox.grading.compare.ordering import Ordering, Window, ordering_between
from sandbox.grading.compare.results import same_rows

_ROWS_PAST_A_CUT = 1000


class GoldOrder:
    """The order of the statement that gave the gold's result."""

    def __init__(self, database: Database, gold: Outcome, *, demanded: bool = False) -> None:
        """With `demanded`, order counts even if the gold has none."""
        self.gold = gold
        self._database = database
        self._demanded = demanded

    @cached_property
    def _statements(self) -> list[str]:
        return self._database.statements(self.gold.script.items)[: self.gold.statement + 1]

    @cached_property
    def query(self) -> Query:
        return Query.of(self._statements[-1], self._database.dialect)

    def exact(self) -> Ordering | None:
        """The gold's rows with no ties. None if order does not count."""
        sorting = self.query.sorting
        is_free = sorting and not sorting.keys and not self._demanded
        return None if is_free else Ordering(self.gold.result.rows)

    def of_result(self) -> Ordering | None:
        """The gold's rows with their ties. None if order does not count."""
        sorting = self.query.sorting
        if sorting and not sorting.keys:
            return self.exact()
        return self._own_choice or self.exact()

    def around_the_cut(self) -> Window | None:
        """None unless a LIMIT cuts through rows that tie."""
        sorting = self.query.sorting if self.query.may_cut else None
        if not (sorting and sorting.keys and sorting.cuts and self._own_choice and self._window):
            return None
        return self._window if self._window.cuts_a_tie() else None

    def run_instead(self, sql: str | None) -> Outcome | None:
        """In place of the statement that gives the result. None if it fails."""
        if sql is None:
            return None
        outcome = self._database.run(self.gold.script._replace(items=(*self._statements[:-1], sql)))
        return None if outcome.error or outcome.result.columns is None else outcome

    def window_of(self, query: Query, result: Result) -> Window | None:
        """The rows that `query` sorts, as far as the tie that its `result` ends in."""
        sorting = query.sorting
        if not sorting or (start := self._offset_of(query, sorting)) is None:
            return None
        end, most = start + len(result.rows), self._database.settings.max_result_rows
        counts = [end, min(end + _ROWS_PAST_A_CUT, most), most] if sorting.cuts else [None]
        for keys in self._further_keys(query, result):
            order = None
            for count in counts:
                if not (longer := self._both_ways(query, keys, count)):
                    break
                order = longer
                if order.is_whole_up_to(end):
                    break
            if order:
                return Window(order, start, end, keys)
        return None

    @cached_property
    def _window(self) -> Window | None:
        return self.window_of(self.query, self.gold.result)

    @cached_property
    def _own_choice(self) -> Ordering | None:
        """The gold's own rows, which must be among those that its ties allow."""
        rows, window = self.gold.result.rows, self._window
        chosen = window.closest_to(rows, in_order=True) if window else None
        is_found = bool(chosen and same_rows(rows, chosen.rows))
        if not (is_found and window and window.order.is_whole_up_to(window.end)):
            self._database.notes.warn("ties_unknown")
        return chosen if is_found else None

    def _offset_of(self, query: Query, sorting: Sorting) -> int | None:
        if sorting.offset is None and (asked := self.run_instead(query.offset_query)):
            return next((n for (n,) in asked.result.rows if type(n) is int and n >= 0), None)
        return sorting.offset

    def _both_ways(self, query: Query, keys: Sequence[str], count: int | None) -> Ordering | None:
        downwards = [f"{key} {self._database.dialect.reversed_sort}" for key in keys]
        up = self.run_instead(query.sorted_further(keys, count))
        down = up and self.run_instead(query.sorted_further(downwards, count))
        return ordering_between(up.result.rows, down.result.rows) if up and down else None

    def _further_keys(self, query: Query, result: Result) -> Iterator[list[str]]:
        """The best first. An engine may refuse some: it cannot sort JSON, or a key twice."""
        dialect, columns = self._database.dialect, result.columns or ()
        positions = range(1, len(columns) + 1)
        plain = list(map(str, positions))

        def holding(kind: type) -> list[int]:
            return [n for n in positions if any(type(row[n - 1]) is kind for row in result.rows)]

        names = {n: dialect.quote(columns[n - 1].name) for n in positions}

        def as_text(chosen: Sequence[int]) -> list[str]:
            return [f"CONCAT({query.selected(n - 1) or names[n]}, '')" for n in chosen]

        exact = dialect.exact_sort_key
        texts = [exact.format(position=n, name=names[n]) for n in holding(str)] if exact else []
        if documents := holding(Json):
            yield [str(n) for n in positions if n not in documents] + texts + as_text(documents)
        if texts:
            yield plain + texts
        yield plain
        sorted_by = query.sort_key_names
        refused = {
            *documents,
            *(n for n in positions if columns[n - 1].name.lower() in sorted_by),
        }
        if rest := [str(n) for n in positions if n not in refused and str(n) not in sorted_by]:
            yield rest
        yield as_text(positions)
