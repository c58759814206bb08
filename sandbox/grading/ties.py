"""Which of the gold's rows tie, as the engine itself sorts them.

The gold runs twice more, with its own columns as further sort keys: upwards, and then downwards.
Tied rows change places, and no others do, so ties end wherever both runs have given the same rows.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

from dialects.analysis import Query
from dialects.results import Result
from dialects.values import Json
from sandbox.copies.database import Database
from sandbox.copies.outcome import Outcome
from sandbox.grading.compare.ordering import Ordering, Window, ordering_between
from sandbox.grading.compare.results import same_rows

_ROWS_PAST_A_CUT = 1000
_SUBQUERIES_TRIED = 4
_TIED_ROWS_TRIED = 32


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

    def with_other_subquery_ties(self) -> Iterator["GoldOrder"]:
        """The gold as it runs when a subquery's LIMIT keeps others of its tied rows."""
        subqueries = [each for each in self.query.subqueries_that_cut() if _sorts(each[0])]
        for subquery, before, after in subqueries[:_SUBQUERIES_TRIED]:
            for sql in self._tie_breaks(subquery):
                other = self.run_instead(f"{before}{sql}{after}")
                if other and other.result.rows != self.gold.result.rows:
                    yield GoldOrder(self._database, other, demanded=self._demanded)

    def run_instead(self, sql: str | None) -> Outcome | None:
        """In place of the statement that gives the result. None if it fails."""
        if sql is None:
            return None
        outcome = self._database.run(self.gold.script._replace(items=(*self._statements[:-1], sql)))
        return None if outcome.error or outcome.result.columns is None else outcome

    def window_of(self, query: Query, result: Result) -> Window | None:
        """The rows that `query` sorts, as far as the tie that its `result` ends in."""
        sorting = query.sorting
        if not sorting or sorting.offset is None:
            return None
        end, most = sorting.offset + len(result.rows), self._database.settings.max_result_rows
        counts = [end, min(end + _ROWS_PAST_A_CUT, most), most] if sorting.cuts else [None]
        for keys in self._further_keys(result):
            order = None
            for count in counts:
                if not (longer := self._both_ways(query, keys, count)):
                    break
                order = longer
                if order.is_whole_up_to(end):
                    break
            if order:
                return Window(order, sorting.offset, end)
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

    def _both_ways(self, query: Query, keys: Sequence[str], count: int | None) -> Ordering | None:
        downwards = [f"{key} {self._database.dialect.reversed_sort}" for key in keys]
        up = self.run_instead(query.sorted_further(keys, count))
        down = up and self.run_instead(query.sorted_further(downwards, count))
        return ordering_between(up.result.rows, down.result.rows) if up and down else None

    def _further_keys(self, result: Result) -> Iterator[list[str]]:
        """The best first. An engine may refuse some: it cannot sort JSON, or a key twice."""
        dialect, columns = self._database.dialect, result.columns or ()
        positions = range(1, len(columns) + 1)
        plain = list(map(str, positions))

        def holding(kind: type) -> list[int]:
            return [n for n in positions if any(type(row[n - 1]) is kind for row in result.rows)]

        if dialect.exact_sort_key and (texts := holding(str)):
            names = {n: dialect.quote(columns[n - 1].name) for n in texts}
            yield plain + [dialect.exact_sort_key.format(position=n, name=names[n]) for n in texts]
        yield plain
        sorted_by = self.query.sort_key_names
        refused = {
            *holding(Json),
            *(n for n in positions if columns[n - 1].name.lower() in sorted_by),
        }
        if rest := [str(n) for n in positions if n not in refused and str(n) not in sorted_by]:
            yield rest

    def _tie_breaks(self, subquery: Query) -> Iterator[str]:
        sorting = subquery.sorting
        if not sorting or sorting.kept is None or sorting.offset is None:
            return
        count, offsets = sorting.kept, range(0)
        keys = [str(n + 1) for n in range(subquery.width or 1)]
        if alone := self.run_instead(subquery.sql):  # It may need the query around it.
            window = self.window_of(subquery, alone.result)
            if window and not window.cuts_a_tie():
                return
            keys = next(self._further_keys(alone.result))
            keys = keys[: len(alone.result.columns or ())]
            offsets = window.tie_at_the_end() if window and count == 1 else offsets
        downwards = [f"{key} {self._database.dialect.reversed_sort}" for key in keys]
        ways = [(keys, sorting.offset), (downwards, sorting.offset)]
        ways += [(keys, offset) for offset in offsets[:_TIED_ROWS_TRIED]]
        yield from filter(None, (subquery.sorted_further(by, count, skip) for by, skip in ways))


def _sorts(query: Query) -> bool:
    return bool(query.sorting and query.sorting.keys)
