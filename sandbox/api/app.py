"""The HTTP application."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from functools import partial

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from sandbox import __version__
from sandbox.api import grading, pages, reviews, runs, sandboxes, status, task_sets, templates
from sandbox.api.access import Gate
from sandbox.api.openapi import describe_api
from sandbox.api.problems import handle_errors
from sandbox.cluster import grader_for
from sandbox.runs.pages.rendering import STATIC
from sandbox.runs.service import RunService
from sandbox.sandboxes.registry import Sandboxes
from sandbox.settings import Settings

_ROUTES = (grading, sandboxes, templates, task_sets, runs, reviews, status, pages)


def create_app(settings: Settings) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with (
            grader_for(settings) as app.state.grader,
            aclosing(Sandboxes(app.state.grader)) as app.state.sandboxes,
            aclosing(RunService(app.state.grader)) as app.state.runs,
        ):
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
    app.mount("/static", StaticFiles(directory=STATIC))
    return app
