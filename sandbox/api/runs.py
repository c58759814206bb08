"""Graded runs."""

import asyncio
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from sandbox.api.openapi import takes
from sandbox.api.replies import reply
from sandbox.api.requests import read_model, settings_of
from sandbox.api.stored import LARGEST_NUMBER, Limit, Offset, Stored, read_with_files, service_of
from sandbox.api.task_sets import Question, question_of
from sandbox.grading.task import InvalidTask, TaskId
from sandbox.grading.verdict import Verdict
from sandbox.runs.diff import RunDiff, diff_runs
from sandbox.runs.export import export_run
from sandbox.runs.options import RunOptions
from sandbox.runs.pages.report import standalone_report
from sandbox.runs.store import Filter, Run, Store
from sandbox.runs.store.annotations import Annotation, Judgement
from sandbox.runs.store.verdicts import GRADED
from sandbox.runs.summary import Summary, summarise
from sandbox.task_sets import predictions
from sandbox.task_sets.tasks import require_solutions

router = APIRouter(prefix="/v1/runs", tags=["Runs"])

_EXPORTS = {
    "jsonl": ("application/x-ndjson", ".jsonl"),
    "critic": ("application/x-ndjson", "_output_with_status.jsonl"),
    "csv": ("text/csv", ".csv"),
    "html": ("text/html", ".html"),
}


class NewRun(RunOptions):
    task_set_id: str = Field(max_length=100)
    name: str | None = Field(None, max_length=200)
    predictions: list[Any] | dict[str, Any] | Literal["gold"] | None = Field(
        None, description="As in a predictions file. Leave it out if the tasks hold their own."
    )
    ignore_unknown: bool = False
    answered_only: bool = Field(False, description="Leave out the tasks that have no answer.")


class Runs(BaseModel):
    runs: list[Run]
    total: int


@dataclass(frozen=True)
class RunWithSummary(Run):
    summary: Summary


@dataclass(kw_only=True)
class RunVerdict(Verdict):
    position: int
    attempt: int
    task: Question
    gold_sql: list[str]
    pred_sql: list[str] | None
    annotations: list[Annotation]


class RunVerdicts(BaseModel):
    verdicts: list[RunVerdict]
    total: int


class VerdictQuery(Filter):
    offset: int = Field(0, ge=0, le=LARGEST_NUMBER)
    limit: int = Field(100, ge=1, le=1000)


class Place(BaseModel):
    """One answer of a run: by its task's `position`, or else its `id`."""

    id: TaskId = None
    position: int | None = Field(None, ge=0, le=LARGEST_NUMBER)
    attempt: int = Field(0, ge=0, le=LARGEST_NUMBER)

    def position_in(self, store: Store, run_id: str) -> int:
        if self.position is None and self.id is None:
            raise InvalidTask("position: give it, or the task's id")
        return (
            store.verdicts.position_of(run_id, self.id) if self.position is None else self.position
        )


class NewAnnotation(Place, Judgement):
    pass


@router.post(
    "",
    status_code=201,
    response_model=Run,
    openapi_extra=takes(
        NewRun,
        {"task_set_id": "", "predictions": [{"id": 1, "pred_sql": "SELECT city FROM customer"}]},
        predictions="A predictions file. It may repeat, for several answers a task.",
    ),
)
async def create_run(request: Request, store: Stored) -> Response:
    """Start grading answers to a task set. Each verdict is stored as it arrives."""
    async with read_with_files(request, NewRun, "predictions") as (body, files):
        options = RunOptions(**{name: getattr(body, name) for name in RunOptions.model_fields})

        def create() -> Run:
            with store.task_sets.load(body.task_set_id) as task_set:
                require_solutions(task_set)
                if sources := files.all("predictions"):
                    predictions.answer_from_files(task_set, sources, body.ignore_unknown)
                elif body.predictions == "gold":
                    predictions.answer_with_gold(task_set)
                else:
                    predictions.answer_from_tasks(task_set)
                if body.answered_only:
                    task_set.keep_answered()
                    task_set.notes.clear()
                if body.sample:
                    task_set.keep_sample(body.sample, body.seed)
                name = body.name or (sources[0].name if sources else "gold")
                data = settings_of(request).data
                return store.runs.create(name, body.task_set_id, task_set, options, data)

        run = await asyncio.to_thread(create)
    return reply(await service_of(request).start(run.id), 201)


@router.get("", response_model=Runs)
def list_runs(store: Stored, offset: Offset = 0, limit: Limit = 50) -> Response:
    """The newest first."""
    return reply({"runs": store.runs.newest(offset, limit), "total": store.runs.count()})


@router.get("/{id}", response_model=RunWithSummary)
def get_run(id: str, store: Stored) -> Response:
    """Its progress, and its scores so far."""
    run = store.runs.get(id)
    return reply({**vars(run), "summary": summarise(store, run)})


@router.get("/{id}/verdicts", response_model=RunVerdicts)
def list_verdicts(id: str, store: Stored, query: Annotated[VerdictQuery, Query()]) -> Response:
    """In task order, each with its task, both SQL texts and any annotations."""
    run = store.runs.get(id)
    where = query.model_copy(update={"status": [s for s in query.status if s != "pending"]})
    where = where if where.status else where.model_copy(update={"status": GRADED})
    items = store.verdicts.page(run.id, where, query.offset, query.limit)
    said = store.annotations.of(run.id, {item.entry.position for item in items})
    verdicts = [
        {
            **(item.verdict or {}),
            "position": item.entry.position,
            "attempt": item.attempt,
            "task": question_of(item.entry, hints=True),
            "gold_sql": item.entry.gold_sql,
            "pred_sql": item.pred_sql,
            "annotations": said[item.entry.position, item.attempt],
        }
        for item in items
    ]
    return reply({"verdicts": verdicts, "total": store.verdicts.count(run.id, where)})


@router.post(
    "/{id}/annotations",
    status_code=201,
    response_model=Annotation,
    openapi_extra=takes(
        NewAnnotation, {"position": 0, "source": "person", "author": "me", "approved": True}
    ),
)
async def annotate(request: Request, id: str, store: Stored) -> Response:
    """Keep a reviewer's or a model's opinion beside a verdict. No score changes."""
    body = await read_model(request, NewAnnotation)

    def add() -> Annotation:
        run = store.runs.get(id)
        item = store.verdicts.get(run.id, body.position_in(store, run.id), body.attempt)
        return store.annotations.add(run.id, item.entry.position, item.attempt, body)

    return reply(await asyncio.to_thread(add), 201)


@router.post("/{id}/cancel", response_model=Run)
def cancel_run(id: str, store: Stored) -> Response:
    """Stop grading. The verdicts so far stay."""
    return reply(store.runs.cancel(id))


@router.post("/{id}/resume", response_model=Run)
async def resume_run(request: Request, id: str) -> Response:
    """Grade what a stopped run left, and what could not be graded then."""
    return reply(await service_of(request).start(id))


@router.get("/{id}/diff", response_model=RunDiff)
def diff(id: str, before: str, store: Stored) -> Response:
    """What flipped since the run `before`."""
    return reply(diff_runs(store, store.runs.get(before), store.runs.get(id)))


@router.get(
    "/{id}/export",
    response_class=Response,
    responses={200: {"content": {media_type: {} for media_type, _ in _EXPORTS.values()}}},
)
def export(
    id: str,
    store: Stored,
    format: Literal["jsonl", "csv", "critic", "html"] = "jsonl",
    with_solutions: bool = False,
) -> Response:
    """The run as a file. `critic` is BIRD-CRITIC's status file.

    `html` leaves out private solutions and local paths, unless `with_solutions`.
    """
    run = store.runs.get(id)
    parts = (
        standalone_report(store, run, with_solutions)
        if format == "html"
        else export_run(store, run, format)
    )
    media_type, ending = _EXPORTS[format]
    headers = {"Content-Disposition": f'attachment; filename="{run.id}{ending}"'}
    content = (part.encode(errors="backslashreplace") for part in parts)
    return StreamingResponse(content, headers=headers, media_type=media_type)
