"""Answers that can share one set-up are a family, and wait for the worker that has it."""

from collections.abc import Hashable

import dialects
from sandbox.grading.task import Request, Task

_SLOW_ANSWER_S = 0.25
_LONGEST_WAIT_S = 2


def family_of(request: Request) -> Hashable | None:
    """None if there is no set-up to share. A wrong guess costs only time."""
    if not request.preprocess_sql or request.privileged or not isinstance(request, Task):
        return None
    harmless = dialects.get(request.dialect).looks_harmless
    if all(map(harmless, request.preprocess_sql)):
        return None
    if not all(map(harmless, (*request.gold_sql, *request.pred_sql))):
        return None
    shared = request.dialect, request.db_id, request.db_sql, request.preprocess_sql
    return hash((*shared, request.now, request.timeout_s, request.profile))


def is_worth_waiting(*, waited_s: float, answering_s: float, shared_setup_s: float) -> bool:
    """Whether to wait on for a worker, sooner than repeat its groundwork on another.

    `answering_s` is how long its present job has taken, apart from the family's groundwork.
    """
    is_stuck = answering_s > max(_SLOW_ANSWER_S, shared_setup_s)
    return not is_stuck and waited_s < _LONGEST_WAIT_S + 2 * shared_setup_s
