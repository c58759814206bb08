"""For Inspect AI: `Task(scorer=sql_execution(), ...)`."""

from typing import Any

from inspect_ai.scorer import CORRECT, INCORRECT, Score, Scorer, Target, accuracy, scorer, stderr
from inspect_ai.solver import TaskState

from sqlsandbox_client.clients import AsyncClient
from sqlsandbox_client.rewards.scoring import checked, task_of

__all__ = ["sql_execution"]


@scorer(metrics=[accuracy(), stderr()])
def sql_execution(**defaults: Any) -> Scorer:
    """A sample's target is the gold SQL, and its metadata has the task's other fields."""

    async def score(state: TaskState, target: Target) -> Score:
        gold = [sql for sql in target if sql]
        task = task_of(state.output.completion, defaults, state.metadata, gold)
        async with AsyncClient() as client:
            [verdict] = checked(await client.batch([task]))
        details: dict[str, Any] = {
            "answer": task["pred_sql"],
            "explanation": verdict["message"],
            "metadata": {"status": verdict["status"], "reason": verdict["reason"]},
        }
        if verdict["score"] is None:
            return Score.unscored(**details)
        return Score(value=CORRECT if verdict["score"] else INCORRECT, **details)

    return score
