"""Runs the same probes after the gold and after the answer, and compares what they give."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from dialects.errors import SqlError
from dialects.results import Result
from dialects.values import Row
from sandbox.grading.compare.cells import Tolerance
from sandbox.grading.compare.changes import row_difference
from sandbox.grading.compare.judgement import show
from sandbox.grading.compare.varying import GoldRuns
from sandbox.grading.schema.findings import brief

OTHER_ORDER = "the gold's gives its rows in another order"

_DRAWS = 20

Role = Literal["gold", "pred"]
Seen = list[Result] | SqlError
"""The result sets of one script, or the error that stopped it."""


class Runner(Protocol):
    def __call__(self, role: Role, scripts: Sequence[Sequence[str]], /) -> list[Seen]:
        """Runs the scripts in turn, in a new session on the state that one side's SQL leaves.

        A transaction that a script leaves open is rolled back. If time runs out, the list is short.
        """


class Probe(NamedTuple):
    label: str
    """What it tries, for a message: `for score = 0`. Empty for one that only prepares others."""
    gold: Sequence[str]
    pred: Sequence[str] | None = None
    """If the answer's side needs other SQL."""
    sources: Sequence[str] = ()
    """What its last result sets show, if that is not the object itself."""
    choose: Callable[[list[Result], list[Result]], list[Result]] | None = None
    """Where the gold allows several results: the one most like the answer's, from both sides'."""


class Unprobeable(Exception):
    """No probe exercised the gold's object."""


class OtherOrder(Exception):
    """From `Probe.choose`: the answer has the gold's rows, in an order that it does not allow."""


@dataclass(frozen=True)
class Prober:
    run: Runner
    tolerance: Tolerance

    def on_gold(self, probes: Sequence[Probe]) -> list[Seen]:
        return self.run("gold", [probe.gold for probe in probes])

    def disagreement(
        self, probes: Sequence[Probe], exercised: Callable[[list[Seen]], bool]
    ) -> str | None:
        """How the two sides differ. If they do not, raises `Unprobeable` unless `exercised`."""
        started = time.monotonic()
        golds = self.on_gold(probes)
        probes = probes[: len(golds)]
        preds = self.run("pred", [probe.pred or probe.gold for probe in probes])
        preds += [SqlError("timeout", "it takes too long")] * (len(golds) - len(preds))
        again: list[Seen] | None = None
        for n, (probe, gold, pred) in enumerate(zip(probes, golds, preds, strict=True)):
            if not is_known(gold) or not self.difference(probe, gold, pred):
                continue
            # The answer ran between two runs of the gold, which show what the clock or chance gave.
            is_first, again = again is None, self.on_gold(probes) if again is None else again
            if n < len(again) and not probe.choose:
                gold = _closest(gold, again[n], pred, time.monotonic() - started)
            found = self.difference(probe, gold, pred)
            if is_first and not found and self._never_varies(probe, probes[:n]):
                found = "the gold's varies and the answer's does not"
            if found:
                return f"{probe.label or 'on new rows'}, {found}"
        if not exercised(golds):
            raise Unprobeable
        return None

    def _never_varies(self, probe: Probe, earlier: Sequence[Probe]) -> bool:
        """Whether the gold's gives something new nearly every time, and the answer's never."""
        start = [each.gold for each in earlier if not each.label]

        def outcomes(role: Role, script: Sequence[str]) -> int:
            seen = self.run(role, [*start, *[script] * _DRAWS])[len(start) :]
            return len({str([r.rows for r in each]) for each in seen if isinstance(each, list)})

        varies = outcomes("gold", probe.gold) > _DRAWS / 2
        return varies and outcomes("pred", probe.pred or probe.gold) == 1

    def difference(self, probe: Probe, gold: Seen, pred: Seen) -> str | None:
        if isinstance(gold, SqlError):
            return (
                None if isinstance(pred, SqlError) else "the gold's fails and the answer's does not"
            )
        if isinstance(pred, SqlError):
            cause = brief(pred.message.strip().partition("\n")[0].rstrip("."))
            return f"the answer's fails ({cause}) and the gold's does not"
        try:
            gold = probe.choose(gold, pred) if probe.choose else gold
        except OtherOrder:
            return OTHER_ORDER
        if len(gold) != len(pred):
            return "only one of them gives a result"
        sources = ["", ""] * len(gold) + list(probe.sources)
        for source, wanted, given in zip(sources[-len(gold) :], gold, pred, strict=False):
            if wanted.rows == given.rows:
                continue
            if found := row_difference("", wanted.rows, given.rows, self.tolerance):
                golds, preds = (
                    show(r[0]) if r else "no such row" for r in (found.missing, found.extra)
                )
                verb = f"leaves `{source}` with" if source else "gives"
                return f"the gold's {verb} {golds} and the answer's {preds}"
        return None


def is_known(seen: Seen) -> bool:
    if isinstance(seen, SqlError):
        return seen.kind not in ("timeout", "limit")
    return not any(result.truncated for result in seen)


def rows_seen(seen: Sequence[Seen]) -> list[Row]:
    """Those of each script's first result."""
    return [row for each in seen if isinstance(each, list) and each for row in each[0].rows]


def _closest(first: Seen, second: Seen, pred: Seen, seconds: float) -> Seen:
    if isinstance(first, SqlError) or isinstance(second, SqlError) or isinstance(pred, SqlError):
        return first
    if not len(first) == len(second) == len(pred):
        return first
    found = []
    for one, other, given in zip(first, second, pred, strict=True):
        rows = None
        if len(one.columns or ()) == len(given.columns or ()):
            rows = GoldRuns([one.rows, other.rows], [], True, True, seconds).closest_to(given.rows)
        found.append(Result(one.columns, one.rows if rows is None else rows))
    return found
