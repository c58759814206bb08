"""For TRL: a reward function for `reward_funcs`, and a class for `environment_factory`."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlsandbox_client.episodes import Episode
from sqlsandbox_client.errors import SandboxError
from sqlsandbox_client.extraction import extract_sql
from sqlsandbox_client.rewards.scoring import grade_all, shared_client
from sqlsandbox_client.rewards.tasks import row_of, task_of
from sqlsandbox_client.rewards.weights import GivenWeights, Weights, refuse_misnamed_weights

__all__ = ["SqlEnvironment", "execution_reward"]

_RULES = "Try SQL with run_sql, and then give your answer with submit_sql."


def execution_reward(
    prompts: Sequence[Any],
    completions: Sequence[Any],
    completion_ids: Any = None,
    *,
    weights: GivenWeights = None,
    defaults: Mapping[str, Any] | None = None,
    **fields: Any,
) -> list[float | None]:
    """A field is a dataset's column, or one value for all rows. A fault of the task gives None.

    A list with an item for each completion is a column. Give any other list in `defaults`.
    """
    rows = len(completions)
    scale = Weights.of(None if _is_column(weights, rows) else weights)
    columns = {name: fields.pop(name) for name in list(fields) if _is_column(fields[name], rows)}
    refuse_misnamed_weights(fields)
    shared = row_of(None if _is_column(defaults, rows) else defaults, fields)
    tasks = [
        task_of(
            extract_sql(_text(completion)),
            row_of(shared, {name: cells[n] for name, cells in columns.items()}),
        )
        for n, completion in enumerate(completions)
    ]
    return list(map(scale.reward, grade_all(tasks)))


class SqlEnvironment:
    """An episode as TRL plays one: public methods are tools. `options` are those of `Episode`."""

    def __init__(self, **options: Any) -> None:
        self._episode = Episode(options.pop("client", None) or shared_client(), **options)
        self._answer = ""
        self._fault: SandboxError | None = None

    def reset(self, **row: Any) -> str:
        self._answer, self._fault = "", None
        return "\n\n" + self._episode.reset(row, rules=_RULES)

    def run_sql(self, sql: str) -> str:
        """Run SQL on a private copy of the database, and see its result.

        Args:
            sql: One or more statements.
        """
        try:
            return self._episode.run(str(sql)).observation
        except SandboxError as fault:  # TRL would show it to the model, and train on.
            self._fault = fault
            raise

    def submit_sql(self, sql: str) -> str:
        """Give the final answer. It will run on a fresh copy of the database.

        Args:
            sql: The complete SQL.
        """
        self._answer = str(sql)
        return "Submitted."

    def get_reward(self) -> float | None:
        if self._fault:
            raise self._fault
        return self._episode.submit(self._answer).reward


def _is_column(value: Any, rows: int) -> bool:
    is_list = isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0
    return is_list and len(value) == rows


def _text(completion: Any) -> str:
    if isinstance(completion, str):
        return completion
    own = (each.get("content") for each in reversed(completion) if each.get("role") == "assistant")
    content = next(own, None) or ""
    return (
        content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
    )
