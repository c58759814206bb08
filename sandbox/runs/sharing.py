"""What a file made for sharing shows of an answer. Whatever is not named here stays out."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sandbox.benchmarks.entry import Entry
from sandbox.runs.store import Item, Run, Store
from sandbox.runs.store.annotations import Annotation
from sandbox.runs.store.runs import NOT_GRADED

_LEFT_OUT = "-- Left out; --with-solutions shows it."

_OF_TASK = ("id", "dialect", "db_id", "category", "issue_sql", "preprocess_sql", "now")
_OUTCOME = ("status", "reason", "strict", "metrics", "warnings", "provenance", "timings_ms")
_EVIDENCE = ("message", "error", "diff", "tests", "plans", "refutation")
"""The parts of a verdict that may quote a gold, its rows or a test."""


class Sharing:
    def __init__(self, store: Store, run: Run) -> None:
        here = Path(__file__).parents[2]
        folders = (store.home, *store.runs.data(run.id), Path.home(), Path(sys.prefix), here)
        paths = {str(path) for folder in folders for path in (folder.absolute(), folder.resolve())}
        longest_first = sorted(paths - {"/"}, key=len, reverse=True)
        self._local = re.compile(rf"(?<![\w/.])(?:{'|'.join(map(re.escape, longest_first))})\b")

    def item(self, item: Item) -> Item:
        entry, public = item.entry, item.entry.public_solution
        fields = {name: entry.fields[name] for name in _OF_TASK if name in entry.fields}
        hidden = not public and _quotes_gold(item.pred_sql or (), entry.gold_sql)
        shown = Entry(
            position=entry.position,
            fields={**fields, "gold_sql": entry.gold_sql if public else [_LEFT_OUT]},
            question=entry.question,
            evidence=entry.evidence,
            difficulty=entry.difficulty,
        )
        verdict = item.verdict and self._without_paths(_verdict(item.verdict, public))
        return Item(shown, item.attempt, [_LEFT_OUT] if hidden else item.pred_sql, verdict)

    def annotations(self, item: Item, said: list[Annotation]) -> list[Annotation]:
        """Their authors saw the gold, and may quote it."""
        if item.entry.public_solution:
            return said
        return [each.model_copy(update={"reasoning": None}) for each in said]

    def _without_paths(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self._without_paths(inner) for name, inner in value.items()}
        if isinstance(value, list):
            return list(map(self._without_paths, value))
        return self._local.sub("...", value) if isinstance(value, str) else value


def _verdict(verdict: dict[str, Any], public: bool) -> dict[str, Any]:
    shown = {name: verdict.get(name) for name in _OUTCOME}
    # Why a task was not graded is about this machine: its folders, engines and addresses.
    if public and verdict["status"] not in NOT_GRADED:
        return shown | {name: verdict.get(name) for name in _EVIDENCE}
    kind = (verdict["error"] or {}).get("kind")
    words = ": ".join(filter(None, (verdict["status"], verdict["reason"] or kind)))
    tests = [
        {"name": f"Test {number}", "status": test["status"]}
        for number, test in enumerate(verdict["tests"], 1)
    ]
    if refutation := verdict.get("refutation"):
        shown["refutation"] = {name: refutation[name] for name in ("status", "instances")}
    return shown | {"message": f"{words.replace('_', ' ').capitalize()}.", "tests": tests}


def _quotes_gold(pred_sql: Sequence[str], gold_sql: Sequence[str]) -> bool:
    """As with `--pred gold`. Case, spacing and punctuation do not count."""
    answer, *golds = (
        "".join(re.findall(r"\w+", sql.lower())) for sql in (" ".join(pred_sql), *gold_sql)
    )
    return any(gold and gold in answer for gold in golds)
