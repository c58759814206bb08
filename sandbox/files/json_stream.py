"""JSON lines and JSON arrays, one value at a time, so that a long file costs no memory."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, TextIO

from sandbox.files.record import BadFile, examples

_CHUNK = 1 << 16
_NOT_SPACE = re.compile(r"[^\s\ufeff]")  # files joined by `cat` keep their byte-order marks
_LONGEST_TOKEN = 16


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        repeated = [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]
        raise ValueError(f"repeated keys: {examples(repeated)}")
    return members


# Data frames write a missing value as NaN.
_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats, parse_constant=lambda _: None)


def json_values(text: TextIO, name: str) -> Iterator[tuple[str, Any]]:
    """The members of each top-level array, and every other top-level value, with their places."""
    reader = _Reader(text, name)
    while reader.peek():
        if not reader.take("["):
            yield reader.place, reader.value()
            continue
        while not reader.take("]"):
            yield reader.place, reader.value()
            if not reader.take(",") and reader.peek() != "]":
                cause = "expected ',' or ']'" if reader.peek() else "the file ends before its ']'"
                raise BadFile(f"{reader.place}: not valid JSON: {cause}")


class _Reader:
    def __init__(self, text: TextIO, name: str) -> None:
        self._text = text
        self._name = name
        self._buffer = ""
        self._at = 0
        self._line = 1

    @property
    def place(self) -> str:
        return f"{self._name}, line {self._line}"

    def peek(self) -> str:
        """Move to the next character that is not a space. Empty at the end of the file."""
        while not (found := _NOT_SPACE.search(self._buffer, self._at)):
            self._advance(len(self._buffer))
            if not self._read_more():
                return ""
        self._advance(found.start())
        return found.group()

    def take(self, character: str) -> bool:
        found = self.peek() == character
        self._at += found
        return found

    def value(self) -> Any:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                cut_short = error.msg.startswith("Unterminated") or self._near_end(error.pos)
                if cut_short and self._read_more():
                    continue
                self._advance(error.pos)
                cause = error.msg.removesuffix(" at").removesuffix(" starting")
                raise BadFile(f"{self.place}: not valid JSON: {cause}") from None
            except RecursionError:
                raise BadFile(f"{self.place}: the JSON is nested too deeply") from None
            except ValueError as error:
                raise BadFile(f"{self.place}: {error}") from None
            # A number at the end of the buffer may go on in the next chunk.
            if not (self._near_end(end) and self._read_more()):
                self._advance(end)
                return value

    def _near_end(self, index: int) -> bool:
        return index > len(self._buffer) - _LONGEST_TOKEN

    def _advance(self, index: int) -> None:
        self._line += self._buffer.count("\n", self._at, index)
        self._at = index

    def _read_more(self) -> bool:
        more = self._text.read(max(_CHUNK, len(self._buffer) - self._at))
        if more:
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(more)
