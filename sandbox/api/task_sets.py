"""Benchmarks' files, read once and kept."""

import asyncio
from dataclasses import dataclass, replace
from itertools import islice
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from sandbox.api.openapi import takes
from sandbox.api.replies import reply
from sandbox.api.requests import read_model
from sandbox.api.stored import LARGEST_NUMBER, Limit, Offset, Stored, read_with_files
from sandbox.benchmarks.entry import Entry
from sandbox.grading.task import DialectName, InvalidTask, ProfileName
from sandbox.runs.store.task_sets import TaskSetInfo
from sandbox.task_sets.predictions import answer_from_json
from sandbox.task_sets.tasks import TaskFiles, read_tasks

router = APIRouter(prefix="/v1/task-sets", tags=["Task sets"])

_FILES = {
    "tasks": "The task file, as it is published.",
    "solutions": "Gold SQL and tests, joined by id.",
    "difficulty": "For a BIRD gold file.",
    "platinum": "Corrected golds.",
}
_EXAMPLE = {
    "name": "cities",
    "tasks": [
        {
            "id": 1,
            "db_id": "demo",
            "question": "In which cities are the customers?",
            "gold_sql": "SELECT DISTINCT city FROM customer",
        }
    ],
}


class NewTaskSet(BaseModel):
    name: str | None = Field(None, max_length=200, description="It may name the dialect.")
    dialect: DialectName | None = None
    db_id: str | None = Field(None, description="For tasks that name no database.")
    ignore_unknown: bool = False
    profile: ProfileName | None = Field(None, description="`spider`, for its gold file.")
    tasks: list[Any] | None = None
    solutions: list[Any] | None = None
    difficulty: list[Any] | None = None
    platinum: list[Any] | None = None


@dataclass
class Question:
    """A task without its gold or its tests."""

    position: int
    id: str | int | float
    dialect: str
    db_id: str
    question: str | None
    evidence: str | None
    difficulty: str | None
    category: str | None
    issue_sql: list[str]
    preprocess_sql: list[str]
    now: str | None
    hints: dict[str, Any] | None


class Questions(BaseModel):
    tasks: list[Question]
    total: int


class Answers(BaseModel):
    predictions: list[Any] | dict[str, Any] = Field(
        description="Records with `pred_sql` and an `id` or `position`; or a benchmark's own form."
    )


class PredictionFiles(BaseModel):
    files: dict[str, str] = Field(description="Each file's text, by name.")


@router.post(
    "",
    status_code=201,
    response_model=TaskSetInfo,
    openapi_extra=takes(NewTaskSet, _EXAMPLE, **_FILES),
)
async def create_task_set(request: Request, store: Stored) -> Response:
    """Store a benchmark's tasks. The same files give the same id."""
    async with read_with_files(request, NewTaskSet, *_FILES) as (body, files):
        if (tasks := files.one("tasks")) is None:
            raise InvalidTask("tasks: Field required")
        named = TaskFiles(
            replace(tasks, name=body.name) if body.name and body.tasks else tasks,
            files.one("solutions"),
            files.one("difficulty"),
            files.one("platinum"),
            body.dialect,
            body.db_id,
            body.ignore_unknown,
            body.profile,
        )

        def save() -> TaskSetInfo:
            with read_tasks(named) as task_set:
                task_set.name = body.name or task_set.name
                return store.task_sets.save(task_set)

        return reply(await asyncio.to_thread(save), 201)


@router.get("/{id}", response_model=TaskSetInfo)
def get_task_set(id: str, store: Stored) -> Response:
    """Its format, size and dialects."""
    return reply(store.task_sets.get(id))


@router.get("/{id}/tasks", response_model=Questions)
def list_tasks(
    id: str,
    store: Stored,
    offset: Offset = 0,
    limit: Limit = 1000,
    hints: Annotated[bool, Query(description="Include BEAVER's annotations.")] = False,
    sample: Annotated[
        int | None, Query(ge=1, le=LARGEST_NUMBER, description="As for a run.")
    ] = None,
    seed: int = 0,
) -> Response:
    """The tasks, without their golds or tests."""
    if sample:
        with store.task_sets.load(id) as task_set:
            task_set.keep_sample(sample, seed)
            total, entries = len(task_set), list(islice(task_set, offset, offset + limit))
    else:
        total, entries = store.task_sets.get(id).size, list(store.task_sets.page(id, offset, limit))
    return reply({"tasks": [question_of(entry, hints) for entry in entries], "total": total})


@router.post(
    "/{id}/predictions",
    response_model=PredictionFiles,
    openapi_extra=takes(Answers, {"predictions": [{"id": 1, "pred_sql": "SELECT 1"}]}),
)
async def format_predictions(request: Request, id: str, store: Stored) -> Response:
    """Turn answers into the files that the benchmark's own evaluator reads."""
    body = await read_model(request, Answers)

    def write() -> dict[str, str]:
        with store.task_sets.load(id) as task_set:
            answer_from_json(task_set, body.predictions, "predictions", ignore_unknown=False)
            if task_set.attempts() > 1:
                raise InvalidTask("predictions: these files hold one answer for each task")
            answered = ((task_set[answer.position], answer) for answer in task_set.answers())
            return dict(task_set.format.prediction_files(answered))

    return reply({"files": await asyncio.to_thread(write)})


def question_of(entry: Entry, hints: bool) -> Question:
    return Question(
        entry.position,
        entry.id,
        entry.dialect,
        entry.db_id,
        entry.question,
        entry.evidence,
        entry.difficulty,
        entry.category,
        list(entry.fields.get("issue_sql", ())),
        list(entry.fields.get("preprocess_sql", ())),
        entry.fields.get("now"),
        entry.hints if hints else None,
    )
