"""Shaped rewards: what each part of an answer is worth."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from sqlsandbox_client.shapes import Verdict


@dataclass(frozen=True)
class Weights:
    """A reward is the weighted sum of four parts, each from 0 to 1.

    A right answer has all four and no other has `right`, so partial credit is always less.
    """

    well_formed: float = 0.0
    """The reply holds SQL."""
    runs: float = 0.0
    """It runs without an error, in time."""
    overlap: float = 0.0
    """The F1 of its rows and the gold's."""
    right: float = 1.0

    def __post_init__(self) -> None:
        for name, weight in vars(self).items():
            if not (isinstance(weight, int | float) and math.isfinite(weight) and weight >= 0):
                raise ValueError(f"weights: {name} must be a number, 0 or more")
        if not self.right:
            raise ValueError("weights: right must be above 0, or a wrong answer could earn as much")

    @classmethod
    def of(cls, given: Self | Mapping[str, float] | None) -> Self:
        if isinstance(given, cls):
            return given
        if not isinstance(given, Mapping | None) or set(given or ()) - set(PARTS):
            raise ValueError(f"weights: give a mapping from any of {', '.join(PARTS)} to numbers")
        return cls(**(given or {}))

    def reward(self, parts: Mapping[str, float] | None) -> float | None:
        return None if parts is None else math.fsum(getattr(self, n) * parts[n] for n in PARTS)


PARTS = tuple(field.name for field in fields(Weights))
GivenWeights = Weights | Mapping[str, float] | None


def refuse_misnamed_weights(keywords: Mapping[str, Any]) -> None:
    """Trainers add keywords of their own, so an unknown one is known only by its value."""
    for name, value in keywords.items():
        is_parts = isinstance(value, Mapping) and value and set(value) <= set(PARTS)
        if is_parts or isinstance(value, Weights):
            raise TypeError(f"{name}: unknown keyword; did you mean weights?")


def parts_of(sql: str, verdict: Verdict) -> dict[str, float] | None:
    """None for a fault of the task."""
    if verdict["score"] is None:
        return None
    if not sql:  # Under some profiles, no SQL at all matches an empty gold.
        return dict.fromkeys(PARTS, 0.0)
    refutation, error = verdict.get("refutation"), verdict["error"]
    # Otherwise a model would learn to write what cannot be searched.
    blocked = refutation and refutation.get("blocked_by_answer")
    refuted = bool(blocked or (refutation and refutation["status"] == "refuted"))
    right = bool(verdict["score"]) and not refuted
    runs = verdict["status"] in ("passed", "failed") and not (error and error["phase"] == "pred")
    # A lucky answer has the gold's rows, and must not be paid for them.
    overlap = verdict["metrics"].get("row_f1", 0.0) if runs and not refuted else 0.0
    return {
        "well_formed": 1.0,
        "runs": float(runs or right),
        "overlap": 1.0 if right else overlap,
        "right": float(right),
    }
