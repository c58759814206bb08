"""Drives flows over httpx, blocking or not."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import httpx

from sqlsandbox_client.calls import Call, Flow, encode, with_retries
from sqlsandbox_client.errors import SandboxError
from sqlsandbox_client.local import LocalService

T = TypeVar("T")

_DEFAULT_URL = "http://127.0.0.1:8000"
_CONNECT_S = 10
_CHUNK = 2**20


class _Transport:
    def __init__(
        self, url: str | None, api_key: str | None, timeout_s: float | None, retries: int
    ) -> None:
        self.url = (url or os.environ.get("SQLSANDBOX_URL") or _DEFAULT_URL).rstrip("/")
        key = api_key or os.environ.get("SQLSANDBOX_API_KEY")
        self._local = LocalService() if self.url == "local" else None
        self._process = os.getpid()
        try:
            address = httpx.URL("http://localhost" if self._local else self.url)
        except httpx.InvalidURL:
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host:
            raise SandboxError(
                f"The service's URL must be `local` or like {_DEFAULT_URL}, not {self.url!r}."
            )
        self._retries = retries
        self._options: dict[str, Any] = {
            "base_url": address,
            "headers": {"Authorization": f"Bearer {key}"} if key else {},
            "timeout": httpx.Timeout(timeout_s, connect=_CONNECT_S),
            "trust_env": address.host
            not in ("127.0.0.1", "localhost", "::1"),  # no proxy for these
            "verify": address.scheme == "https",  # Loading the authorities is slow, and needless.
        }

    def _retrying(self, flow: Flow[T]) -> Flow[T]:
        """The flow, with each call replaced by its tries."""
        advance: Any = flow.send
        outcome: Any = None
        while True:
            try:
                step = advance(outcome)
            except StopIteration as end:
                found: T = end.value
                return found
            try:
                tries = (
                    with_retries(step, self._retries, self.url) if isinstance(step, Call) else None
                )
                advance, outcome = flow.send, (yield from tries) if tries else (yield step)
            except SandboxError as error:
                advance, outcome = flow.throw, error


@contextmanager
def _arguments(call: Call) -> Iterator[dict[str, Any]]:
    query = {name: value for name, value in call.query.items() if value is not None}
    arguments: dict[str, Any] = {"method": call.method, "url": call.path, "params": query}
    with ExitStack() as files:
        if call.files:
            arguments["data"] = {
                name: value for name, value in call.body.items() if value is not None
            }
            arguments["files"] = [
                (name, (path.name, files.enter_context(path.open("rb"))))
                for name, path in call.files
            ]
        elif call.body is not None:
            arguments |= {
                "content": encode(call.body),
                "headers": {"Content-Type": "application/json"},
            }
        yield arguments


def _chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK):
            yield chunk


async def _async_chunks(path: Path) -> AsyncIterator[bytes]:
    for chunk in _chunks(path):
        yield chunk


class Blocking(_Transport):
    def __init__(
        self, url: str | None, api_key: str | None, timeout_s: float | None, retries: int
    ) -> None:
        super().__init__(url, api_key, timeout_s, retries)
        self._http = self._connect()

    @property
    def http(self) -> httpx.Client:
        if self._process != os.getpid():  # On its parent's connections, answers would mix.
            self._http, self._process = self._connect(), os.getpid()
        return self._http

    def _connect(self) -> httpx.Client:
        local = self._local
        own = httpx.HTTPTransport(uds=str(local.socket), verify=False) if local else None
        return httpx.Client(**self._options, transport=own)

    def drive(self, flow: Flow[T]) -> T:
        steps, outcome = self._retrying(flow), None
        while True:
            try:
                step = steps.send(outcome)
            except StopIteration as end:
                found: T = end.value
                return found
            outcome = self._take(step)
            if self._local and isinstance(outcome, httpx.ConnectError):
                self._local.start()
                outcome = self._take(step)

    def _take(self, step: Call | float) -> Any:
        if not isinstance(step, Call):
            return time.sleep(step)
        with _arguments(step) as arguments:
            if step.upload:
                arguments["content"] = _chunks(step.upload)
            try:
                return self.http.request(**arguments)
            except httpx.TransportError as error:
                return error


class Awaiting(_Transport):
    def __init__(
        self, url: str | None, api_key: str | None, timeout_s: float | None, retries: int
    ) -> None:
        super().__init__(url, api_key, timeout_s, retries)
        self._http = self._connect()

    @property
    def http(self) -> httpx.AsyncClient:
        if self._process != os.getpid():
            self._http, self._process = self._connect(), os.getpid()
        return self._http

    def _connect(self) -> httpx.AsyncClient:
        local = self._local
        own = httpx.AsyncHTTPTransport(uds=str(local.socket), verify=False) if local else None
        return httpx.AsyncClient(**self._options, transport=own)

    async def drive(self, flow: Flow[T]) -> T:
        steps, outcome = self._retrying(flow), None
        while True:
            try:
                step = steps.send(outcome)
            except StopIteration as end:
                found: T = end.value
                return found
            outcome = await self._take(step)
            if self._local and isinstance(outcome, httpx.ConnectError):
                await asyncio.to_thread(self._local.start)
                outcome = await self._take(step)

    async def _take(self, step: Call | float) -> Any:
        if not isinstance(step, Call):
            return await asyncio.sleep(step)
        with _arguments(step) as arguments:
            if step.upload:
                arguments["content"] = _async_chunks(step.upload)
            try:
                return await self.http.request(**arguments)
            except httpx.TransportError as error:
                return error
