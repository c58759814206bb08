"""Turns errors into RFC 9457 problems."""

from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from dialects.errors import EngineUnavailable, LoadError
from sandbox.api.replies import to_bytes
from sandbox.files.record import BadFile
from sandbox.grading.task import InvalidTask
from sandbox.pool.errors import Overloaded
from sandbox.runs.errors import Conflict, NotFound, StoreUnavailable
from sandbox.sandboxes.held_copy import WrongMoment
from sandbox.sandboxes.sandbox import NoSuchSandbox
from sandbox.sources import InvalidUpload, UnknownDatabase
from sandbox.workers.limits import TooLarge
from sandbox.workers.messages import SandboxFault

MEDIA_TYPE = "application/problem+json"

_STATUSES: dict[type[Exception], int] = {
    ClientDisconnect: 400,
    UnknownDatabase: 404,
    NotFound: 404,
    NoSuchSandbox: 404,
    WrongMoment: 409,
    Conflict: 409,
    TooLarge: 413,
    InvalidTask: 422,
    InvalidUpload: 422,
    LoadError: 422,
    BadFile: 422,
    Overloaded: 429,
    EngineUnavailable: 503,
    SandboxFault: 503,
    StoreUnavailable: 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


@dataclass
class Problem:
    type: str
    title: str
    status: int
    detail: str


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    body = Problem("about:blank", HTTPStatus(status).phrase, status, detail)
    return Response(to_bytes(body), status, headers or _HEADERS.get(status), MEDIA_TYPE)


def handle_errors(app: FastAPI) -> None:
    for kind in (*_STATUSES, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, _answer)


async def _answer(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return problem(error.status_code, error.detail, error.headers)
    if isinstance(error, RequestValidationError):
        return problem(422, "; ".join(map(_describe, error.errors()[:10])))
    for kind in type(error).__mro__:
        if kind in _STATUSES:
            return problem(_STATUSES[kind], str(error))
    return problem(500, "The service failed; its log has the cause.")


def _describe(fault: Mapping[str, Any]) -> str:
    place = ".".join(str(part)[:60] for part in fault["loc"][1:])
    return f"{place}: {fault['msg'].removeprefix('Value error, ')}"
