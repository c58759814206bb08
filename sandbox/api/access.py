"""Who may call. The service runs code for its callers, so a web page must not be able to."""

import hashlib
import hmac
from urllib.parse import quote, urlsplit

from fastapi import HTTPException
from starlette.requests import cookie_parser
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sandbox.api.problems import problem
from sandbox.settings import Settings, is_loopback

COOKIE = "sqlsandbox"

_PROBES = ("/healthz", "/readyz")
_OPEN_PREFIXES = ("/login", "/static/")


def cookie_for(key: str) -> str:
    """Cookies go to every port of a host, so the key itself is never one."""
    return hmac.new(key.encode(), b"browser", hashlib.sha256).hexdigest()


class Gate:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._settings = settings
        self._key = settings.api_key and settings.api_key.get_secret_value()
        # A key protects a service on a network; on loopback, only the name stops DNS rebinding.
        self._checks_host = bool(settings.allowed_hosts) or settings.on_loopback
        self._known_host = b"\0"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in _PROBES:
            return await self._app(scope, receive, send)
        headers = dict(scope["headers"])
        if refusal := self._refusal(scope, headers):
            return await refusal(scope, receive, send)
        unsized = b"transfer-encoding" in headers
        return await self._app(scope, self._counted(receive) if unsized else receive, send)

    def _refusal(self, scope: Scope, headers: dict[bytes, bytes]) -> Response | None:
        host = headers.get(b"host", b"")
        if self._checks_host and host != self._known_host:
            if not self._allows(host.decode("latin-1")):
                detail = (
                    "The Host header is not this machine's; add it to SQLSANDBOX_ALLOWED_HOSTS."
                )
                return problem(403, detail)
            self._known_host = host
        origin = headers.get(b"origin")
        if origin is not None and origin.partition(b"://")[2].lower() != host.lower():
            return problem(403, "Pages from another origin may not call this service.")
        if self._key and not (self._knows_key(headers) or scope["path"].startswith(_OPEN_PREFIXES)):
            if scope["method"] == "GET" and b"text/html" in headers.get(b"accept", b""):
                return RedirectResponse(f"/login?next={quote(scope['path'])}", 303)
            return problem(401, "Send SQLSANDBOX_API_KEY as `Authorization: Bearer KEY`.")
        length = headers.get(b"content-length", b"0")
        if length.isdigit() and int(length) > self._settings.max_upload_bytes:
            return problem(413, self._too_large())
        return None

    def _allows(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            return False
        return is_loopback(name) or name in map(str.lower, self._settings.allowed_hosts)

    def _knows_key(self, headers: dict[bytes, bytes]) -> bool:
        key = self._key or ""
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() == b"bearer":
            return hmac.compare_digest(token.strip(), key.encode())
        cookie = cookie_parser(headers.get(b"cookie", b"").decode("latin-1")).get(COOKIE, "")
        return hmac.compare_digest(cookie.encode(), cookie_for(key).encode())

    def _counted(self, receive: Receive) -> Receive:
        size = 0

        async def counting() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > self._settings.max_upload_bytes:
                raise HTTPException(413, self._too_large())
            return message

        return counting

    def _too_large(self) -> str:
        return f"The body is over {self._settings.max_upload_bytes:,} bytes."
