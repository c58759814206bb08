"""For verl: `custom_reward_function.path=pkg://sqlsandbox_client.rewards.verl`."""

from collections.abc import Iterable
from itertools import repeat
from typing import Any

from sqlsandbox_client.rewards.scoring import grade_all, task_of

__all__ = ["compute_score", "compute_score_batch"]


def compute_score(
    data_source: Any, solution_str: str, ground_truth: Any, extra_info: Any = None, **defaults: Any
) -> dict[str, float]:
    """`ground_truth` is a task, or its gold SQL with the other fields in `extra_info`.

    verl forbids None, so a fault of the task is `graded: 0`. A fault of the service raises.
    """
    return compute_score_batch(
        [data_source], [solution_str], [ground_truth], [extra_info], **defaults
    )[0]


def compute_score_batch(
    data_sources: Iterable[Any],
    solution_strs: Iterable[str],
    ground_truths: Iterable[Any],
    extra_infos: Iterable[Any] | None = None,
    **defaults: Any,
) -> list[dict[str, float]]:
    extras = repeat(None) if extra_infos is None else extra_infos
    rows = zip(solution_strs, ground_truths, extras, strict=False)
    verdicts = grade_all(task_of(reply, defaults, extra, truth) for reply, truth, extra in rows)
    return [{"score": v["score"] or 0.0, "graded": float(v["score"] is not None)} for v in verdicts]
