"""The web pages. They change things only through the API."""

import hmac
from collections.abc import Iterable
from typing import Annotated, Any

from fastapi import APIRouter, Form, Path, Query, Request, Response
from fastapi.responses import RedirectResponse, StreamingResponse

import dialects
from sandbox.api.access import COOKIE, cookie_for
from sandbox.api.requests import settings_of
from sandbox.api.stored import LARGEST_NUMBER, Offset, Stored
from sandbox.grading.registry import profile_names
from sandbox.runs.diff import diff_runs
from sandbox.runs.pages.rendering import render
from sandbox.runs.pages.report import served_report
from sandbox.runs.store.reviews import TO_REVIEW

router = APIRouter(include_in_schema=False)

_RUNS_A_PAGE = 50
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:;"
        " connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def _sent(parts: Iterable[str], status: int = 200) -> Response:
    content = (part.encode(errors="backslashreplace") for part in parts)
    return StreamingResponse(content, status, _HEADERS, "text/html")


def _page(template: str, status: int = 200, **context: Any) -> Response:
    return _sent(render(template, **context), status)


@router.get("/")
def home(store: Stored, offset: Offset = 0) -> Response:
    runs, total = store.runs.newest(offset, _RUNS_A_PAGE), store.runs.count()
    older = offset + _RUNS_A_PAGE
    return _page("runs.html", runs=runs, older=older if older < total else None)


@router.get("/runs/{id}")
def report(id: str, store: Stored) -> Response:
    return _sent(served_report(store, store.runs.get(id)))


@router.get("/runs/{id}/tasks/{position}")
def task(
    id: str,
    position: Annotated[int, Path(ge=0, le=LARGEST_NUMBER)],
    store: Stored,
    attempt: Offset = 0,
) -> Response:
    run = store.runs.get(id)
    item = store.verdicts.get(run.id, position, attempt)
    said = store.annotations.of(run.id, [position])[position, attempt]
    reviews = store.reviews.of(run, item.entry)
    return _page("task.html", run=run, item=item, annotations=said, reviews=reviews)


@router.get("/runs/{id}/review")
def review(id: str, store: Stored, skip: Annotated[int, Query(ge=0, le=10_000)] = 0) -> Response:
    run = store.runs.get(id)
    item = next(iter(store.reviews.queue(run.id, skip + 1)[skip:]), None)
    place = (item.entry.position, item.attempt) if item else (0, 0)
    said = store.annotations.of(run.id, place[:1])[place]
    left = store.verdicts.count(run.id, TO_REVIEW)
    return _page("review.html", run=run, item=item, annotations=said, left=left, skip=skip)


@router.get("/compare")
def compare(before: str, after: str, store: Stored) -> Response:
    old, new = store.runs.get(before), store.runs.get(after)
    return _page("compare.html", before=old, after=new, diff=diff_runs(store, old, new))


@router.get("/playground")
def playground() -> Response:
    return _page(
        "playground.html", dialects=dialects.NAMES, profiles=profile_names(with_tests=False)
    )


@router.get("/docs")
def docs(request: Request) -> Response:
    spec = request.app.openapi()
    groups: dict[str, list[tuple[str, str, Any]]] = {}
    for path, methods in spec["paths"].items():
        for method, operation in methods.items():
            groups.setdefault(operation["tags"][0], []).append((method.upper(), path, operation))
    return _page("docs.html", groups=groups, schemas=spec["components"]["schemas"])


@router.get("/login")
def login_form(next: str = "/") -> Response:
    return _page("login.html", next=next)


@router.post("/login")
def log_in(
    request: Request, key: Annotated[str, Form()] = "", next: Annotated[str, Form()] = "/"
) -> Response:
    secret = settings_of(request).api_key
    expected = secret.get_secret_value() if secret else key
    if not hmac.compare_digest(key.encode(), expected.encode()):
        return _page("login.html", 401, next=next, refused=True)
    is_ours = next.startswith("/") and not next.startswith(("//", "/\\"))
    response = RedirectResponse(next if is_ours else "/", 303)
    secure = request.headers.get("origin", "").startswith("https:")
    response.set_cookie(
        COOKIE, cookie_for(expected), httponly=True, samesite="strict", secure=secure
    )
    return response
