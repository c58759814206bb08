"""Programs run inside a server's container."""

import socket
import struct
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from docker import DockerClient

from dialects.errors import ConnectionLost, ToolError
from sandbox.runtimes.docker import daemon

_FRAME_HEADER = struct.Struct(">BxxxL")
_STDOUT = 1
_KILLED = 137
_KEPT_ERROR_BYTES = 4096


@dataclass(frozen=True, slots=True)
class ContainerTools:
    client: DockerClient
    container: str
    user: str
    data: PurePosixPath
    shared: PurePosixPath

    def run(self, command: Sequence[str], stdin: Iterable[bytes] = ()) -> Iterator[bytes]:
        api = self.client.api
        errors = bytearray()
        input_failures: list[BaseException] = []
        try:
            run = api.exec_create(self.container, list(command), stdin=True, user=self.user)["Id"]
            with closing(api.exec_start(run, socket=True)) as stream:
                yield from _converse(stream, stdin, errors, input_failures.append)
            status = self._status(run)
        except daemon.FAILURES as error:  # Such as that the container has ended.
            raise ConnectionLost(f"{command[0]}: {daemon.cause(error)}") from error
        if input_failures:
            raise input_failures[0]
        if status == _KILLED:
            raise ConnectionLost(f"{command[0]} was killed, as when its container ends")
        if status != 0:
            printed = errors.decode(errors="replace").strip()
            raise ToolError(printed or f"{command[0]} ended with status {status}")

    def _status(self, run: str) -> int | None:
        """The daemon may close the streams a moment before it records the end."""
        while (state := self.client.api.exec_inspect(run))["Running"]:
            time.sleep(0.01)
        status: int | None = state["ExitCode"]
        return status


def _converse(
    stream: Any, stdin: Iterable[bytes], errors: bytearray, fail: Callable[[BaseException], None]
) -> Iterator[bytes]:
    connection: socket.socket = stream._sock
    connection.settimeout(None)
    # Reading goes through the response's buffer, which may hold the first frames already.
    frames = stream._response.raw._fp.fp
    feeder = threading.Thread(target=_feed, args=(connection, stdin, fail), daemon=True)
    feeder.start()
    try:
        # The daemon resets the connection if the program ends with input unread.
        with suppress(ConnectionResetError):
            while len(header := frames.read(_FRAME_HEADER.size)) == _FRAME_HEADER.size:
                channel, size = _FRAME_HEADER.unpack(header)
                if channel == _STDOUT:
                    yield frames.read(size)
                else:
                    errors += frames.read(size)
                    del errors[:-_KEPT_ERROR_BYTES]
    finally:
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
        feeder.join()
        stream._response.close()


def _feed(
    connection: socket.socket, stdin: Iterable[bytes], fail: Callable[[BaseException], None]
) -> None:
    try:
        for chunk in stdin:
            try:
                connection.sendall(chunk)
            except OSError:
                return  # The program has ended, and its status says how.
    except BaseException as error:
        fail(error)
    with suppress(OSError):
        connection.shutdown(socket.SHUT_WR)
