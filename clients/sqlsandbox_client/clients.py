"""The two clients. Their methods are the functions of `routes`."""

from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from sqlsandbox_client import routes
from sqlsandbox_client.calls import Flow
from sqlsandbox_client.shapes import Json
from sqlsandbox_client.transport import Awaiting, Blocking

P = ParamSpec("P")
T = TypeVar("T")


def _method(route: Callable[..., Flow[Any]], *, of_a_sandbox: bool) -> Any:
    @wraps(route, assigned=("__name__", "__doc__"))
    def method(self: Any, *arguments: Any, **keywords: Any) -> Any:
        own = (self.id,) if of_a_sandbox else ()
        return self._transport.drive(route(*own, *arguments, **keywords))

    del method.__wrapped__  # whose signature has no `self`
    return method


def _blocking(route: Callable[P, Flow[T]]) -> Callable[Concatenate[Any, P], T]:
    return _method(route, of_a_sandbox=False)  # type: ignore[no-any-return]


def _awaited(route: Callable[P, Flow[T]]) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]:
    return _method(route, of_a_sandbox=False)  # type: ignore[no-any-return]


def _blocking_own(
    route: Callable[Concatenate[str, P], Flow[T]],
) -> Callable[Concatenate[Any, P], T]:
    return _method(route, of_a_sandbox=True)  # type: ignore[no-any-return]


def _awaited_own(
    route: Callable[Concatenate[str, P], Flow[T]],
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]:
    return _method(route, of_a_sandbox=True)  # type: ignore[no-any-return]


class _Connectable:
    """With `connect=True`, where the copy is. A restore changes that."""

    _place: Json

    @property
    def dsn(self) -> str:
        """For the engine's usual driver. On SQLite and DuckDB, the path of a file."""
        return self._part("dsn")

    @property
    def sqlalchemy_url(self) -> str:
        return self._part("sqlalchemy_url")

    def _part(self, name: str) -> str:
        if name not in self._place:
            raise AttributeError(f"Only a sandbox that was opened with connect=True has a {name}.")
        return str(self._place[name])


class Sandbox(_Connectable):
    """A private copy with one connection. `Sandbox(client, id)` takes up one that is open."""

    def __init__(self, client: "Client", id: str, place: Json | None = None) -> None:
        self.id = id
        self._place = place or {}
        self._transport = client._transport

    execute = _blocking_own(routes.sandbox_execute)
    plan = _blocking_own(routes.sandbox_plan)
    checkpoint = _blocking_own(routes.sandbox_checkpoint)
    grade = _blocking_own(routes.sandbox_grade)
    close = _blocking_own(routes.close_sandbox)

    def restore(self, name: str) -> Json:
        self._place = self._transport.drive(routes.sandbox_restore(self.id, name))
        return self._place


class AsyncSandbox(_Connectable):
    def __init__(self, client: "AsyncClient", id: str, place: Json | None = None) -> None:
        self.id = id
        self._place = place or {}
        self._transport = client._transport

    execute = _awaited_own(routes.sandbox_execute)
    plan = _awaited_own(routes.sandbox_plan)
    checkpoint = _awaited_own(routes.sandbox_checkpoint)
    grade = _awaited_own(routes.sandbox_grade)
    close = _awaited_own(routes.close_sandbox)

    async def restore(self, name: str) -> Json:
        self._place = await self._transport.drive(routes.sandbox_restore(self.id, name))
        return self._place


class Client:
    """`url` and `api_key` default to SQLSANDBOX_URL and SQLSANDBOX_API_KEY.

    The URL `local` starts a private service. Threads and forked processes may share a client.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout_s: float | None = None,
        retries: int = 5,
    ) -> None:
        self._transport = Blocking(url, api_key, timeout_s, retries)
        self.url = self._transport.url

    execute = _blocking(routes.execute)
    plan = _blocking(routes.plan)
    compare = _blocking(routes.compare)
    test_cases = _blocking(routes.test_cases)
    validate = _blocking(routes.validate)
    vote = _blocking(routes.vote)
    batch = _blocking(routes.batch)
    engines = _blocking(routes.engines)
    ready = _blocking(routes.ready)
    metrics = _blocking(routes.metrics)
    templates = _blocking(routes.templates)
    template = _blocking(routes.template)
    schema = _blocking(routes.schema)
    upload_template = _blocking(routes.upload_template)
    delete_template = _blocking(routes.delete_template)
    create_task_set = _blocking(routes.create_task_set)
    task_set = _blocking(routes.task_set)
    tasks = _blocking(routes.tasks)
    format_predictions = _blocking(routes.format_predictions)
    create_run = _blocking(routes.create_run)
    runs = _blocking(routes.runs)
    run = _blocking(routes.run)
    verdicts = _blocking(routes.verdicts)
    cancel_run = _blocking(routes.cancel_run)
    resume_run = _blocking(routes.resume_run)
    diff_runs = _blocking(routes.diff_runs)
    export_run = _blocking(routes.export_run)
    annotate = _blocking(routes.annotate)
    review = _blocking(routes.review)
    reopen_review = _blocking(routes.reopen_review)
    export_reviews = _blocking(routes.export_reviews)
    import_reviews = _blocking(routes.import_reviews)

    def open_sandbox(self, **fields: Any) -> Sandbox:
        opened = self._transport.drive(routes.open_sandbox(**fields))
        return Sandbox(self, opened["id"], opened)

    @contextmanager
    def sandbox(self, **fields: Any) -> Iterator[Sandbox]:
        """One that is deleted when the block ends."""
        sandbox = self.open_sandbox(**fields)
        try:
            yield sandbox
        finally:
            sandbox.close()

    def close(self) -> None:
        self._transport.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient:
    """As `Client`, with every method awaited."""

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout_s: float | None = None,
        retries: int = 5,
    ) -> None:
        self._transport = Awaiting(url, api_key, timeout_s, retries)
        self.url = self._transport.url

    execute = _awaited(routes.execute)
    plan = _awaited(routes.plan)
    compare = _awaited(routes.compare)
    test_cases = _awaited(routes.test_cases)
    validate = _awaited(routes.validate)
    vote = _awaited(routes.vote)
    batch = _awaited(routes.batch)
    engines = _awaited(routes.engines)
    ready = _awaited(routes.ready)
    metrics = _awaited(routes.metrics)
    templates = _awaited(routes.templates)
    template = _awaited(routes.template)
    schema = _awaited(routes.schema)
    upload_template = _awaited(routes.upload_template)
    delete_template = _awaited(routes.delete_template)
    create_task_set = _awaited(routes.create_task_set)
    task_set = _awaited(routes.task_set)
    tasks = _awaited(routes.tasks)
    format_predictions = _awaited(routes.format_predictions)
    create_run = _awaited(routes.create_run)
    runs = _awaited(routes.runs)
    run = _awaited(routes.run)
    verdicts = _awaited(routes.verdicts)
    cancel_run = _awaited(routes.cancel_run)
    resume_run = _awaited(routes.resume_run)
    diff_runs = _awaited(routes.diff_runs)
    export_run = _awaited(routes.export_run)
    annotate = _awaited(routes.annotate)
    review = _awaited(routes.review)
    reopen_review = _awaited(routes.reopen_review)
    export_reviews = _awaited(routes.export_reviews)
    import_reviews = _awaited(routes.import_reviews)

    async def open_sandbox(self, **fields: Any) -> AsyncSandbox:
        opened = await self._transport.drive(routes.open_sandbox(**fields))
        return AsyncSandbox(self, opened["id"], opened)

    @asynccontextmanager
    async def sandbox(self, **fields: Any) -> AsyncIterator[AsyncSandbox]:
        sandbox = await self.open_sandbox(**fields)
        try:
            yield sandbox
        finally:
            await sandbox.close()

    async def close(self) -> None:
        await self._transport.http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
