"""A person's decisions on failing answers, and the platinum files that carry them."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Path, Request, Response
from pydantic import BaseModel, Field

from sandbox.api.openapi import takes
from sandbox.api.replies import reply
from sandbox.api.requests import read_model
from sandbox.api.runs import Place
from sandbox.api.stored import LARGEST_NUMBER, Stored, read_with_files
from sandbox.benchmarks.motherduck import read_corrections, read_reviewed
from sandbox.runs.store.reviews import Review

router = APIRouter(prefix="/v1", tags=["Reviews"])


class Decision(Place):
    accepted: bool = Field(description="Whether the answer is an alternative gold.")
    reason: str | None = Field(None, max_length=10_000)
    reviewer: str | None = Field(None, max_length=200)


class PlatinumFiles(BaseModel):
    task_set_id: str | None = Field(None, description="Whose ids they are; by default, BIRD's.")
    answers: list[Any] | None = None
    reviewed: list[Any] | None = None


class Imported(BaseModel):
    imported: int


@router.post(
    "/runs/{id}/reviews",
    status_code=201,
    response_model=Review,
    openapi_extra=takes(Decision, {"position": 0, "accepted": False}),
)
async def review(request: Request, id: str, store: Stored) -> Response:
    """Accept or reject an answer. Its task then leaves every run's review queue."""
    body = await read_model(request, Decision)

    def decide() -> Review:
        run = store.runs.get(id)
        item = store.verdicts.get(run.id, body.position_in(store, run.id), body.attempt)
        return store.reviews.decide(
            run, item, accepted=body.accepted, reason=body.reason, reviewer=body.reviewer
        )

    return reply(await asyncio.to_thread(decide), 201)


@router.delete("/runs/{id}/reviews/{position}", status_code=204)
def reopen(id: str, position: Annotated[int, Path(ge=0, le=LARGEST_NUMBER)], store: Stored) -> None:
    """Forget the decisions on a task."""
    run = store.runs.get(id)
    store.reviews.reopen(run, store.verdicts.get(run.id, position).entry)


@router.get("/reviews/platinum_answers.json", response_model=list[dict[str, Any]])
def platinum_answers(store: Stored, task_set_id: str | None = None) -> Response:
    """The accepted answers, for `eval --platinum`."""
    return reply(store.reviews.export_platinum(task_set_id)[0])


@router.get("/reviews/platinum_reviewed.json", response_model=list[str | int | float])
def platinum_reviewed(store: Stored, task_set_id: str | None = None) -> Response:
    """The ids of the tasks that have been reviewed."""
    return reply(store.reviews.export_platinum(task_set_id)[1])


@router.post(
    "/reviews",
    openapi_extra=takes(
        PlatinumFiles,
        {"reviewed": []},
        answers="platinum_answers.json",
        reviewed="platinum_reviewed.json",
    ),
)
async def import_reviews(request: Request, store: Stored) -> Imported:
    """Take in platinum files: all of them or nothing. Decisions that are already here stand."""
    async with read_with_files(request, PlatinumFiles, "answers", "reviewed") as (body, files):
        corrections = (each for source in files.all("answers") for each in read_corrections(source))
        reviewed = (each for source in files.all("reviewed") for each in read_reviewed(source))
        count = await asyncio.to_thread(
            store.reviews.import_platinum, corrections, reviewed, body.task_set_id
        )
    return Imported(imported=count)
