"""For Inspect AI: `Task(scorer=sql_execution(), ...)`."""

from typing import Any

from inspect_ai.scorer import CORRECT, INCORRECT, Score, Scorer, Target, accuracy, scorer, stderr
from inspect_ai.solver import TaskState

from sqlsandbox_client.clients import AsyncClient
from sqlsandbox_client.extraction import extract_sql
from sqlsandbox_client.rewards.scoring import grading
from sqlsandbox_client.rewards.tasks import check_keywords, row_of, task_of
from sqlsandbox_client.rewards.weights import GivenWeights, Weights, parts_of

__all__ = ["sql_execution"]


@scorer(metrics=[accuracy(), stderr()])
def sql_execution(weights: GivenWeights = None, **defaults: Any) -> Scorer:
    """A sample's target is the gold SQL, and its metadata has the task's other fields.

    With `weights`, a score is a number.
    """
    check_keywords(defaults)
    scale = Weights.of(weights)

    async def score(state: TaskState, target: Target) -> Score:
        row = row_of(defaults, state.metadata, [sql for sql in target if sql])
        task = task_of(extract_sql(state.output.completion), row)
        async with AsyncClient() as client:
            [verdict] = await client._transport.drive(grading([task]))
        parts = parts_of(task["pred_sql"], verdict)
        details: dict[str, Any] = {
            "answer": task["pred_sql"],
            "explanation": verdict["message"],
            "metadata": {"status": verdict["status"], "reason": verdict["reason"], **(parts or {})},
        }
        if (reward := scale.reward(parts)) is None:
            return Score.unscored(**details)
        grade = CORRECT if reward else INCORRECT
        return Score(value=grade if weights is None else reward, **details)

    return score
