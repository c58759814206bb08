"""JSON in, and what a handler needs from the application."""

import asyncio
import json
from collections.abc import Awaitable
from typing import Any, NoReturn, TypeVar

import orjson
from fastapi import HTTPException, Request
from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect

from sandbox.files.nesting import TOO_DEEP, is_too_deep
from sandbox.grading.misspelling import misspelling
from sandbox.grading.task import InvalidTask, describe
from sandbox.settings import Settings
from sandbox.workers.grader import Grader

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

_QUICK_S = 0.1
"""A request that ends sooner is not worth watching for a disconnect."""


def grader_of(request: Request) -> Grader:
    grader: Grader = request.app.state.grader
    return grader


def settings_of(request: Request) -> Settings:
    settings: Settings = request.app.state.settings
    return settings


async def read_object(request: Request) -> dict[str, Any]:
    limit = settings_of(request).max_body_bytes
    declared = request.headers.get("content-length", "")
    chunks, size = [], int(declared) if declared.isdecimal() else 0
    if size <= limit:
        size = 0
        async for chunk in request.stream():
            chunks.append(chunk)
            if (size := size + len(chunk)) > limit:
                break
    if size > limit:
        raise HTTPException(413, f"The body is over {limit:,} bytes.")
    body = _parse(b"".join(chunks))
    if is_too_deep(body):
        raise InvalidTask(f"In the body, {TOO_DEEP}.")
    if not isinstance(body, dict):
        raise InvalidTask("The body must be a JSON object.")
    return body


async def read_model(request: Request, model: type[M]) -> M:
    return parse_model(model, await read_object(request))


def well_spelt(model: type[BaseModel], fields: dict[str, Any]) -> dict[str, Any]:
    """The fields, unless one is a misspelling of the model's. Defaults would hide that."""
    if slip := misspelling(model, fields):
        raise InvalidTask(slip)
    return fields


def parse_model(model: type[M], fields: dict[str, Any]) -> M:
    try:
        return model.model_validate(well_spelt(model, fields))
    except ValidationError as error:
        raise InvalidTask(describe(error)) from None


async def while_connected(request: Request, work: Awaitable[T], tasks: int = 1) -> T:
    """Hold places in the queue for `work`, and cancel it if the client goes away."""
    handler = asyncio.current_task()
    assert handler is not None
    watchers: list[asyncio.Task[None]] = []

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        handler.cancel()

    loop = asyncio.get_running_loop()
    timer = loop.call_later(_QUICK_S, lambda: watchers.append(loop.create_task(watch())))
    try:
        with grader_of(request).admitting(tasks):
            return await work
    except asyncio.CancelledError:
        if watchers and watchers[0].done() and not handler.uncancel():
            raise ClientDisconnect from None
        raise
    finally:
        timer.cancel()
        for watcher in watchers:
            watcher.cancel()
        if asyncio.iscoroutine(work):
            work.close()  # if it was never admitted


def _parse(body: bytes) -> Any:
    try:
        return orjson.loads(body)
    except orjson.JSONDecodeError as error:
        try:  # This reads a BOM and lone surrogates, so that one of those spoils only its item.
            return json.loads(body, parse_constant=_refuse)
        except RecursionError:
            raise InvalidTask(f"In the body, {TOO_DEEP}.") from None
        except ValueError:
            raise InvalidTask(f"The body is not JSON: {error}") from None


def _refuse(constant: str) -> NoReturn:
    raise ValueError(constant)
