"""A port that passes TCP connections on to an engine, which itself listens on no network."""

import asyncio
import socket
from contextlib import closing, suppress

from dialects.host import Address

_CHUNK = 2**16


class Relay:
    def __init__(self, host: str, most_connections: int) -> None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._listener = socket.create_server((host, 0), family=family)
        self.port: int = self._listener.getsockname()[1]
        self.gate = asyncio.Lock()
        """While it is held, new connections wait."""
        self._most_connections = most_connections
        self._server: asyncio.Server | None = None
        self._connections: set[asyncio.Task[None]] = set()

    async def lead_to(self, target: Address) -> None:
        self._target = target
        self._server = self._server or await asyncio.start_server(self._accept, sock=self._listener)

    async def close(self) -> None:
        (self._server or self._listener).close()
        self._most_connections = 0  # One may have been accepted and not yet handed over.
        for task in self._connections:
            task.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(self._connections) >= self._most_connections:
            return writer.close()
        task = asyncio.create_task(self._join(reader, writer))
        self._connections.add(task)
        task.add_done_callback(self._connections.remove)
        return task.add_done_callback(lambda _: writer.close())

    async def _join(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            async with self.gate:
                target = self._target
                answers, requests = await (
                    asyncio.open_unix_connection(target.socket)
                    if target.socket
                    else asyncio.open_connection(target.host, target.port)
                )
            with closing(requests):
                asking = asyncio.create_task(_pump(reader, requests))
                try:
                    await _pump(answers, writer)
                finally:
                    asking.cancel()


async def _pump(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with suppress(OSError, RuntimeError):  # uvloop's word for a transport that has closed
        try:
            while data := await source.read(_CHUNK):
                sink.write(data)
                await sink.drain()
        finally:
            sink.write_eof()
