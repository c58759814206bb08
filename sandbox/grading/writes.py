"""Judges a write by the tables that it leaves behind."""

import time
from collections.abc import Sequence
from functools import cached_property

from dialects.base import Mode
from dialects.errors import SqlError
from dialects.results import Result
from dialects.values import Row
from sandbox.grading.attempt import ScriptFailed
from sandbox.grading.compare.cells import normalize
from sandbox.grading.compare.columns import pick
from sandbox.grading.compare.judgement import Judgement, rows_differ
from sandbox.grading.compare.matching import pair_rows
from sandbox.grading.compare.strict import same_rows, tolerance_of
from sandbox.grading.sides import Role, Side, Sides
from sandbox.grading.stage import Stage, on_a_stage
from sandbox.grading.state import State, changed_tables, columns_of, rows_may_differ

_NOTHING_TO_COMPARE = SqlError(
    "not_comparable",
    "it gives no result and changes no table's rows or columns, so only test cases can judge it",
)
_CLOCK_TICK_S = 1.0


class Writes:
    """Checksums say which tables may differ. Only those are read, by running each side again."""

    def __init__(self, sides: Sides) -> None:
        self._sides = sides
        self._attempt = sides.attempt
        self._tolerance = tolerance_of(sides.task.options)

    @cached_property
    def _before(self) -> State:
        self._attempt.lender.renew_time()
        with self._attempt.running("preprocess"):
            return State.after_set_up(self._attempt)

    def check_gold(self, gold: Side) -> None:
        if gold.wrote and self._attempt.gold_lender:
            cause = SqlError("not_comparable", "a gold on another engine may only read")
            raise ScriptFailed.of("gold", None, cause)
        if gold.result.columns is None:
            with self._attempt.running("gold"):
                if not (gold.state and changed_tables(self._before, gold.state, self._attempt)):
                    raise ScriptFailed.of("gold", None, _NOTHING_TO_COMPARE)
        if gold.state and gold.state.others != self._before.others:
            self._attempt.warn("partly_compared")

    def difference(self, gold: Side, pred: Side) -> Judgement | None:
        attempt = self._attempt
        wanted, left = gold.state or self._before, pred.state or self._before
        for name in sorted(self._before.tables.keys() - wanted.tables.keys()):
            if name in left.tables:
                return _state(name, f"The gold drops the table {name}, which is still there.")
        for name, table in wanted.tables.items():
            if name not in left.tables:
                return _state(name, f"The table {name} is missing afterwards.")
            columns = [columns_of(each, attempt) for each in (left.tables[name], table)]
            if columns[0] != columns[1]:
                found, golds = (", ".join(" ".join(each) for each in side) for side in columns)
                return _state(name, f"The table {name} has ({found:.200}), not ({golds:.200}).")
        attempt.lender.renew_time()
        with attempt.running("gold"):
            names = [name for name in wanted.tables if rows_may_differ(name, wanted, left, attempt)]
        return self._row_difference(names, wanted, left) if names else None

    def _row_difference(self, names: list[str], wanted: State, left: State) -> Judgement | None:
        given, _ = self._read("pred", names, left)
        golds, checksums = self._read("gold", names, wanted)
        for name in names:
            if given[name].truncated or golds[name].truncated:
                return _state(name, f"The table {name} has other rows, and too many to show.")
            gold_rows, rows = golds[name].rows, given[name].rows
            found = self._compare(name, gold_rows, rows)
            if found and checksums[name] != wanted.checksums.get(name, checksums[name]):
                stable = self._stable_columns(name, gold_rows, wanted)
                self._attempt.warn("unstable_columns")
                found = self._compare(name, pick(gold_rows, stable), pick(rows, stable))
            if found:
                return found
        return None

    def _compare(self, name: str, gold: Sequence[Row], pred: Sequence[Row]) -> Judgement | None:
        if gold and pred and len(gold[0]) != len(pred[0]):
            return _state(name, f"The table {name} has other columns when run again.")
        missing, extra = pair_rows(normalize(gold, pred), self._tolerance)
        if not (missing.rows or extra.rows):
            return None
        lacking, surplus = [gold[n] for n in missing.rows], [pred[n] for n in extra.rows]
        found = rows_differ(lacking, surplus, len(gold), len(pred))
        found.message = found.message.replace("The result", f"Afterwards the table {name}", 1)
        found.reason, found.table = "state", name
        return found

    def _stable_columns(self, name: str, rows: list[Row], wanted: State) -> list[int]:
        """The gold itself fills the others differently each time, as DEFAULT now() does."""
        again = self._read("gold", [name], wanted)[0][name].rows
        if same_rows(rows, again, self._tolerance):
            time.sleep(_CLOCK_TICK_S)
            again = self._read("gold", [name], wanted)[0][name].rows
        if len(again) != len(rows):
            return list(range(len(wanted.tables[name].columns)))
        width = len(rows[0]) if rows else 0
        return [
            n for n in range(width) if same_rows(pick(rows, [n]), pick(again, [n]), self._tolerance)
        ]

    def _read(
        self, role: Role, names: list[str], state: State
    ) -> tuple[dict[str, Result], dict[str, str]]:
        attempt, sides = self._attempt, self._sides
        replays = state is not self._before

        def read(stage: Stage) -> tuple[dict[str, Result], dict[str, str]]:
            if replays:
                sides.play(stage, role, with_state=False)
            connection, tables = stage.connection, [state.tables[name] for name in names]
            fetch = attempt.whole_result
            fetch = fetch._replace(max_bytes=fetch.max_bytes // len(names))
            with attempt.running(role):
                connection.end_transaction(sides.task.timeout_s, commit=False)
                rows = {table.name: connection.read_table(table, fetch) for table in tables}
                return rows, {table.name: connection.checksum(table) for table in tables}

        attempt.lender.renew_time()
        if replays:
            return sides.on_stage(role, read)
        return on_a_stage(attempt, Mode.STATEMENT, (), read)


def _state(table: str, message: str) -> Judgement:
    return Judgement(False, "state", message, table=table)
