"""Private copies that keep their state."""

from dataclasses import asdict
from datetime import datetime

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from sandbox.api.openapi import takes
from sandbox.api.replies import reply
from sandbox.api.requests import read_model, read_object, well_spelt
from sandbox.grading.task import (
    Checks,
    ExecuteRequest,
    Flag,
    Golds,
    PlanRequest,
    Seconds,
    Sources,
    Sql,
)
from sandbox.grading.verdict import Verdict
from sandbox.sandboxes.calls import SandboxExecution
from sandbox.sandboxes.drivers import Endpoint
from sandbox.sandboxes.registry import Sandboxes
from sandbox.sandboxes.sandbox import Sandbox, SandboxRequest
from sandbox.settings import is_loopback
from sandbox.workers.execution import Plans

router = APIRouter(prefix="/v1/sandboxes", tags=["Sandboxes"])


class Connectable(BaseModel):
    dsn: str | None = Field(None, description="With `connect`: for the engine's usual driver.")
    sqlalchemy_url: str | None = Field(None, description="With `connect`: for SQLAlchemy.")


class Opened(Connectable):
    id: str
    expires_at: datetime


class CheckpointName(BaseModel):
    name: str = Field(min_length=1, max_length=100)


class Restored(CheckpointName, Connectable):
    """A restored copy has a new login."""


class Checkpointed(BaseModel):
    name: str
    checkpoints: list[str]
    lost: list[str] = Field(description="What the connection no longer has.")


class SandboxSql(BaseModel):
    sql: Sql
    timeout_s: Seconds = Field(30, description="Defaults to the sandbox's.")
    max_rows: int = Field(1000, ge=0, description="For `execute`.")
    analyze: Flag = Field(False, description="For `plan`.")


class SandboxTask(BaseModel):
    """Any other field of a task may be given too. The database is the sandbox's."""

    pred_sql: Sql = Field((), description="Leave it out to have the present state judged.")
    gold_sql: Sql = ()
    other_golds: Golds = ()
    test_cases: Sources = ()
    checks: Checks = ()


def _sandboxes(request: Request) -> Sandboxes:
    sandboxes: Sandboxes = request.app.state.sandboxes
    return sandboxes


@router.post(
    "",
    status_code=201,
    response_model=Opened,
    openapi_extra=takes(SandboxRequest, {"dialect": "sqlite", "db_id": "demo", "ttl_s": 600}),
)
async def open_sandbox(request: Request) -> Response:
    """Open a private copy with one connection. It takes no resources until it first writes."""
    asked = SandboxRequest.parse(await read_object(request))
    sandbox = await _sandboxes(request).open(asked, _endpoint(request) if asked.connect else None)
    return reply({"id": sandbox.id, "expires_at": sandbox.expires_at, **_dsn_of(sandbox)}, 201)


@router.post(
    "/{id}/execute",
    response_model=SandboxExecution,
    openapi_extra=takes(SandboxSql, {"sql": "DELETE FROM sale WHERE quantity < 5"}),
)
async def execute_in_sandbox(request: Request, id: str) -> Response:
    """Run a script. Settings, temporary tables and an open transaction stay for the next call."""
    return await _run(request, id, ExecuteRequest)


@router.post(
    "/{id}/plan",
    response_model=Plans,
    openapi_extra=takes(SandboxSql, {"sql": "SELECT * FROM sale"}),
)
async def plan_in_sandbox(request: Request, id: str) -> Response:
    """Get plans against the sandbox's present state."""
    return await _run(request, id, PlanRequest)


@router.post("/{id}/checkpoints", openapi_extra=takes(CheckpointName, {"name": "before"}))
async def checkpoint(request: Request, id: str) -> Checkpointed:
    """Save the committed data under a name. Inside a transaction this is a 409."""
    name, sandboxes = (await read_model(request, CheckpointName)).name, _sandboxes(request)
    sandbox = sandboxes.get(id)
    lost = await sandboxes.use(id, lambda sandbox: sandbox.checkpoint(name))
    return Checkpointed(name=name, checkpoints=sandbox.checkpoints, lost=lost)


@router.post(
    "/{id}/restore",
    response_model=Restored,
    openapi_extra=takes(CheckpointName, {"name": "before"}),
)
async def restore(request: Request, id: str) -> Response:
    """Go back to a checkpoint, on a new connection. All checkpoints stay."""
    body = await read_model(request, CheckpointName)
    sandbox = _sandboxes(request).get(id)
    await _sandboxes(request).use(id, lambda sandbox: sandbox.restore(body.name))
    return reply({"name": body.name, **_dsn_of(sandbox)})


@router.post(
    "/{id}/grade",
    response_model=Verdict,
    openapi_extra=takes(SandboxTask, {"gold_sql": "DELETE FROM sale WHERE id IN (2, 4)"}),
)
async def grade_sandbox(request: Request, id: str) -> Response:
    """Judge the present state or, given `pred_sql`, that answer on a pristine copy."""
    body = well_spelt(SandboxTask, await read_object(request))
    return reply(await _sandboxes(request).use(id, lambda sandbox: sandbox.grade(body)))


@router.delete("/{id}", status_code=204)
async def delete_sandbox(request: Request, id: str) -> Response:
    """Delete the sandbox and its checkpoints."""
    await _sandboxes(request).delete(id)
    return Response(status_code=204)


def _endpoint(request: Request) -> Endpoint | None:
    """None on a Unix socket. The server's address is that of this connection, never 0.0.0.0."""
    interface, port = request.scope.get("server") or ("", None)
    if port is None:
        return None
    name = interface if is_loopback(interface) else request.url.hostname
    return Endpoint(interface, name or interface)


def _dsn_of(sandbox: Sandbox) -> dict[str, str]:
    return asdict(sandbox.dsn) if sandbox.dsn else {}


async def _run(request: Request, id: str, kind: type[ExecuteRequest | PlanRequest]) -> Response:
    body, sandboxes = well_spelt(kind, await read_object(request)), _sandboxes(request)
    asked = kind.parse(sandboxes.get(id).with_own_fields(body))
    return reply(await sandboxes.use(id, lambda sandbox: sandbox.run(asked)))
