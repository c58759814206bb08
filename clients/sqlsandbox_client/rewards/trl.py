"""For TRL: `GRPOTrainer(reward_funcs=execution_reward, ...)`."""

from collections.abc import Sequence
from typing import Any

from sqlsandbox_client.rewards.scoring import grade_all, task_of

__all__ = ["execution_reward"]


def execution_reward(
    prompts: Sequence[Any], completions: Sequence[Any], completion_ids: Any = None, **columns: Any
) -> list[float | None]:
    """The dataset's columns are a task's fields. A fault of the task gives None."""
    lists = {name: cells for name, cells in columns.items() if isinstance(cells, list)}
    tasks = (
        task_of(
            _text(completion), {name: cells[n] for name, cells in lists.items() if len(cells) > n}
        )
        for n, completion in enumerate(completions)
    )
    return [verdict["score"] for verdict in grade_all(tasks)]


def _text(completion: Any) -> str:
    if isinstance(completion, str):
        return completion
    own = (each.get("content") for each in reversed(completion) if each.get("role") == "assistant")
    content = next(own, None) or ""
    return (
        content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
    )
