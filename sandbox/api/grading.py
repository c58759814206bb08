"""Running and grading SQL."""

from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from sandbox.api.openapi import takes
from sandbox.api.replies import reply
from sandbox.api.requests import grader_of, read_model, read_object, settings_of, while_connected
from sandbox.authoring import validate as validation
from sandbox.grading import vote as voting
from sandbox.grading.task import ExecuteRequest, InvalidTask, PlanRequest, Task
from sandbox.grading.verdict import Verdict
from sandbox.task_sets import intake
from sandbox.workers import execution
from sandbox.workers.grader import refusal_verdict
from sandbox.workers.limits import TooLarge

router = APIRouter(prefix="/v1", tags=["Grading"])

_DEMO = {"dialect": "sqlite", "db_id": "demo"}
_COMPARISON = {
    **_DEMO,
    "gold_sql": "SELECT DISTINCT city FROM customer",
    "pred_sql": "SELECT city FROM customer",
}
_WITH_TESTS = {
    **_DEMO,
    "pred_sql": "UPDATE product SET stock = 0 WHERE stock IS NULL",
    "test_cases": [
        "def test_case(pred_sqls, sol_sqls, db_name, conn):\n"
        "    query = 'SELECT id FROM product WHERE stock IS NULL'\n"
        "    assert not execute_queries([query], db_name, conn)[0]"
    ],
}
_TO_VOTE = {**_DEMO, "candidates": ["SELECT 3", "SELECT COUNT(*) FROM sale", "SELECT 2 + 2"]}
_TO_VALIDATE = {**_DEMO, "gold_sql": "SELECT name FROM customer ORDER BY city LIMIT 1"}


class Batch(BaseModel):
    items: list[Any]


class Verdicts(BaseModel):
    verdicts: list[Verdict]


@router.post("/compare", response_model=Verdict, openapi_extra=takes(Task, _COMPARISON))
async def compare(request: Request) -> Response:
    """Grade a prediction by its result, and by the tables that it leaves, against the gold's."""
    task = intake.comparison(await read_object(request))
    return reply(await while_connected(request, grader_of(request).grade(task)))


@router.post("/test-cases", response_model=Verdict, openapi_extra=takes(Task, _WITH_TESTS))
async def test_cases(request: Request) -> Response:
    """Grade a prediction by `checks` in SQL, or Python `test_cases` (by default under `critic`)."""
    task = intake.with_tests(await read_object(request))
    return reply(await while_connected(request, grader_of(request).grade(task)))


@router.post(
    "/execute",
    response_model=execution.Execution,
    openapi_extra=takes(ExecuteRequest, {**_DEMO, "sql": "SELECT * FROM product"}),
)
async def execute(request: Request) -> Response:
    """Run a script on a pristine copy, and get its last result set."""
    body = ExecuteRequest.parse(await read_object(request))
    return reply(await while_connected(request, grader_of(request).submit(execution.execute, body)))


@router.post(
    "/batch",
    response_model=Verdicts,
    openapi_extra=takes(Batch, {"items": [_COMPARISON, _WITH_TESTS]}),
)
async def batch(request: Request) -> Response:
    """Grade many tasks. Verdicts come back in order, and a bad item spoils only itself."""
    items = (await read_model(request, Batch)).items
    if len(items) > (limit := settings_of(request).max_batch_items):
        raise TooLarge(f"items: {len(items):,} of them; the limit is {limit:,}")
    parsed = list(map(_task_or_refusal, items))
    tasks = [each for each in parsed if isinstance(each, Task)]
    graded = iter(await while_connected(request, grader_of(request).grade_all(tasks), len(tasks)))
    return reply({"verdicts": [next(graded) if isinstance(p, Task) else p for p in parsed]})


@router.post(
    "/plan",
    response_model=execution.Plans,
    openapi_extra=takes(PlanRequest, {**_DEMO, "sql": "SELECT * FROM sale WHERE quantity > 2"}),
)
async def plan(request: Request) -> Response:
    """Get each statement's plan, in one tree shape for all engines."""
    body = PlanRequest.parse(await read_object(request))
    return reply(await while_connected(request, grader_of(request).submit(execution.plan, body)))


@router.post(
    "/validate",
    response_model=validation.Validation,
    openapi_extra=takes(intake.UnansweredTask, _TO_VALIDATE),
)
async def validate(request: Request) -> Response:
    """Find what is wrong with a task itself."""
    record = await read_object(request)
    task = intake.unanswered(record, need_gold=not intake.has_tests(record))
    return reply(
        await while_connected(request, grader_of(request).submit(validation.validate, task))
    )


@router.post("/vote", response_model=voting.Vote, openapi_extra=takes(voting.VoteRequest, _TO_VOTE))
async def vote(request: Request) -> Response:
    """Run each candidate on a pristine copy, and group those that agree. It needs no gold."""
    body = voting.VoteRequest.parse(await read_object(request))
    return reply(await while_connected(request, grader_of(request).submit(voting.vote, body)))


def _task_or_refusal(item: Any) -> Task | Verdict:
    try:
        return intake.either(item)
    except InvalidTask as error:
        return refusal_verdict(error, intake.id_of(item))
