"""Whole messages over a socket whose other end may stall, lie or die."""

import select
import socket
import struct
import sys
import time

AWAITS_RECEIPT = sys.platform == "darwin"
"""macOS can lose a socket whose sender closes it before it has been received."""

_LENGTH = struct.Struct("!Q")
_FIRST_READ = 1 << 14
_LATER_READS = 1 << 20
_LONGEST_POLL_S = 3600.0


class MessageTooLarge(Exception):
    """The other end announced more bytes than the receiver accepts."""


class Channel:
    """Raises EOFError once the other end has gone, and TimeoutError past a deadline.

    A deadline is a reading of `time.monotonic()`. After a failed `send` the channel is useless.
    """

    def __init__(self, endpoint: socket.socket) -> None:
        self._socket = endpoint
        self._received = bytearray()

    def send(self, message: bytes, deadline: float | None = None) -> None:
        unsent = memoryview(_LENGTH.pack(len(message)) + message)
        flags = 0 if deadline is None else socket.MSG_DONTWAIT
        while unsent:
            try:
                unsent = unsent[self._socket.send(unsent, flags) :]
            except BlockingIOError:
                self._await(select.POLLOUT, deadline)
            except OSError as error:
                raise EOFError("the other process has gone") from error

    def receive(self, deadline: float | None = None, max_bytes: int | None = None) -> bytes:
        self._fill(_LENGTH.size, deadline, _FIRST_READ)
        (length,) = _LENGTH.unpack_from(self._received)
        if max_bytes is not None and length > max_bytes:
            raise MessageTooLarge(f"a message of {length:,} bytes; the limit is {max_bytes:,}")
        end = _LENGTH.size + length
        self._fill(end, deadline, _LATER_READS)
        with memoryview(self._received) as view:
            message = bytes(view[_LENGTH.size : end])
        del self._received[:end]
        return message

    def close(self) -> None:
        self._socket.close()

    def _fill(self, size: int, deadline: float | None, step: int) -> None:
        while len(self._received) < size:
            if deadline is not None:
                self._await(select.POLLIN, deadline)
            try:
                chunk = self._socket.recv(step)
            except OSError as error:
                raise EOFError("the other process has gone") from error
            if not chunk:
                raise EOFError("the other process has gone")
            self._received += chunk

    def _await(self, event: int, deadline: float | None) -> None:
        poller = select.poll()
        poller.register(self._socket, event)
        while True:
            left = _LONGEST_POLL_S if deadline is None else deadline - time.monotonic()
            if poller.poll(min(max(left, 0), _LONGEST_POLL_S) * 1000):
                return
            if left < _LONGEST_POLL_S:
                raise TimeoutError("the other process did not answer in time")
