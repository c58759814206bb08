"""`sqlsandbox serve`."""

import fcntl
import json
import logging
import socket
import threading
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sandbox.cli.common import BadInput, Data, Ray, RuntimeFlag, Workers, load_settings, option
from sandbox.cli.demo import DATABASES
from sandbox.settings import Settings

if TYPE_CHECKING:
    import uvicorn

_BACKLOG = 2048
_KEEP_ALIVE_S = 120


def serve(
    data: Data = None,
    host: Annotated[
        str | None, option("--host", "By default 127.0.0.1; others need a key.")
    ] = None,
    port: Annotated[int | None, option("--port", "By default 8000.")] = None,
    runtime: RuntimeFlag = None,
    workers: Workers = None,
    ray: Ray = None,
    unix_socket: Annotated[
        Path | None, typer.Option("--socket", help="Listen here, for this user alone.", hidden=True)
    ] = None,
    users: Annotated[
        Path | None, typer.Option(help="End when no process has this file locked.", hidden=True)
    ] = None,
) -> None:
    """Serve the HTTP API and the web pages. Without --data, offer the demo database."""
    import uvicorn

    from sandbox.api.app import create_app

    settings = load_settings(
        data=data, host=host, port=port, runtime=runtime, workers=workers, ray=ray
    )
    if unix_socket:
        settings = settings.model_copy(update={"host": "localhost"})
    if not (settings.on_loopback or settings.api_key):
        raise BadInput(
            f"The service runs code for its callers, so to listen on {settings.host}"
            " it needs SQLSANDBOX_API_KEY."
        )
    settings = settings.model_copy(update={"data": settings.data or (DATABASES,)})
    _set_up_logs(settings)
    listener = _listen_privately(unix_socket) if unix_socket else _listen(settings)
    config = uvicorn.Config(
        create_app(settings),
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=_KEEP_ALIVE_S,
        timeout_graceful_shutdown=int(settings.max_task_s),
    )
    name = f"[{settings.host}]" if ":" in settings.host else settings.host
    place = unix_socket or f"http://{name}:{listener.getsockname()[1]}"
    logging.getLogger("sandbox").info("Listening on %s", place)
    server = uvicorn.Server(config)
    if unix_socket and users:
        watch = partial(_end_with_last_user, server, unix_socket, users)
        threading.Thread(target=watch, daemon=True).start()
    server.run([listener])


def _end_with_last_user(server: "uvicorn.Server", unix_socket: Path, users: Path) -> None:
    """Each client process holds a shared lock, which its forks inherit and its death releases."""
    with users.open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        unix_socket.unlink(missing_ok=True)  # under the lock, so a newcomer starts another service
    server.should_exit = True


def _listen_privately(path: Path) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(path))
    path.chmod(0o600)
    listener.listen(_BACKLOG)
    return listener


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=_BACKLOG)
    except OSError as error:
        place = f"{settings.host}:{settings.port}"
        raise BadInput(f"Cannot listen on {place}: {error.strerror or error}") from None


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry)


def _set_up_logs(settings: Settings) -> None:
    handler = logging.StreamHandler()
    plain = logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S")
    handler.setFormatter(_JsonLines() if settings.log_format == "json" else plain)
    logging.basicConfig(handlers=[handler])
    logging.getLogger("sandbox").setLevel(logging.INFO)
