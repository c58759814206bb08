"""The HTTP application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from fastapi import FastAPI

from sandbox import __version__
from sandbox.api import grading, status, templates
from sandbox.api.access import Gate
from sandbox.api.openapi import describe_api
from sandbox.api.problems import handle_errors
from sandbox.grading.dispatch import Grader
from sandbox.settings import Settings

_ROUTES = (grading, templates, status)


def create_app(settings: Settings) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with Grader(settings) as app.state.grader:
            yield

    app = FastAPI(
        title="sqlsandbox",
        summary="Run and grade SQL on real engines, each task on a pristine copy.",
        version=__version__,
        lifespan=lifespan,
        docs_url=None,  # FastAPI's pages load their scripts from another host
        redoc_url=None,
    )
    app.state.settings = settings
    app.openapi = partial(describe_api, app)  # type: ignore[method-assign]
    app.add_middleware(Gate, settings=settings)
    handle_errors(app)
    for module in _ROUTES:
        app.include_router(module.router)
    return app
