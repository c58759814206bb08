"""Passes TCP connections on to one address: `python3 relay.py HOST PORT`, listening on PORT.

Its text is the command of a container, so it may import only the standard library.
"""

import socket
import sys
import threading
from contextlib import suppress

_CHUNK = 2**16
_CONNECT_TIMEOUT_S = 5


def serve(host: str, port: int) -> None:
    with socket.create_server(("", port), backlog=socket.SOMAXCONN) as listener:
        while True:
            client, _ = listener.accept()
            threading.Thread(target=_join, args=(client, host, port), daemon=True).start()


def _join(client: socket.socket, host: str, port: int) -> None:
    with (
        suppress(OSError),
        client,
        socket.create_connection((host, port), _CONNECT_TIMEOUT_S) as server,
    ):
        server.settimeout(None)
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        requests = threading.Thread(target=_pump, args=(client, server), daemon=True)
        requests.start()
        _pump(server, client)
        # The server is done, so a client that stays silent must not hold the thread.
        with suppress(OSError):
            client.shutdown(socket.SHUT_RD)
        requests.join()


def _pump(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(_CHUNK):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]))
