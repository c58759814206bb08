"""For verl: `reward.custom_reward_function.path=pkg://sqlsandbox_client.rewards.verl`."""

from collections.abc import Iterable, Mapping
from itertools import repeat
from typing import Any

from sqlsandbox_client.extraction import extract_sql
from sqlsandbox_client.rewards.scoring import grade_all
from sqlsandbox_client.rewards.tasks import row_of, task_of
from sqlsandbox_client.rewards.weights import PARTS, GivenWeights, Weights, refuse_misnamed_weights

__all__ = ["compute_score", "compute_score_batch"]


def compute_score(
    data_source: Any, solution_str: str, ground_truth: Any, extra_info: Any = None, **keywords: Any
) -> dict[str, float]:
    """`ground_truth` is a task, or its gold SQL with the other fields in `extra_info`.

    verl forbids None, so a fault of the task is `graded: 0`. A fault of the service raises.
    """
    return compute_score_batch(
        [data_source], [solution_str], [ground_truth], [extra_info], **keywords
    )[0]


def compute_score_batch(
    data_sources: Iterable[Any],
    solution_strs: Iterable[str],
    ground_truths: Iterable[Any],
    extra_infos: Iterable[Any] | None = None,
    *,
    weights: GivenWeights = None,
    **defaults: Any,
) -> list[dict[str, float]]:
    """`defaults` are fields for every task, such as `dialect` or `refute`."""
    Weights.of(weights)  # Wrong ones are refused before any work.
    refuse_misnamed_weights(defaults)
    extras = repeat(None) if extra_infos is None else extra_infos
    rows = zip(solution_strs, ground_truths, extras, strict=False)
    tasks = [
        task_of(extract_sql(reply), row_of(defaults, extra, truth)) for reply, truth, extra in rows
    ]
    return [scores_of(parts, weights) for parts in grade_all(tasks)]


def scores_of(parts: Mapping[str, float] | None, weights: GivenWeights) -> dict[str, float]:
    """Every row has the same keys, since verl takes them from a batch's first."""
    scores = {"score": Weights.of(weights).reward(parts) or 0.0, "graded": float(parts is not None)}
    return scores if weights is None else {**scores, **(parts or dict.fromkeys(PARTS, 0.0))}
