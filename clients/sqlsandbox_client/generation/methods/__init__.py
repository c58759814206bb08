"""A method is one function, from a workbench to the SQL that answers its question."""

from collections.abc import Callable

from sqlsandbox_client.generation.methods import agent, decompose, direct, few_shot, vote
from sqlsandbox_client.generation.workbench import Workbench

METHODS: dict[str, Callable[[Workbench], str]] = {
    "direct": direct.answer,
    "few-shot": few_shot.answer,
    "decompose": decompose.answer,
    "vote": vote.answer,
    "agent": agent.answer,
}
