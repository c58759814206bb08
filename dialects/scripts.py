"""A script as a loader reads it: by lines or by long stretches, in its declared encoding."""

import re
from collections.abc import Callable, Iterable, Iterator

from dialects.errors import LoadError
from dialects.scanning import lines_of

_DEEPEST_INCLUDE = 16
_RAW_BYTE = re.compile("[\udc80-\udcff]")
# In a line of mysqldump's, raw bytes beside these belong to a blob.
_BINARY = re.compile(r"_binary|(?<!\\)\\0(?![0-7]{2})|[\x01-\x08\x0e-\x19\x1c-\x1f]")
_WINDOWS_1252 = {
    0xDC00 + byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(128, 256)
}


def repaired(text: str) -> str:
    """Reads the bytes that were not UTF-8 as Windows-1252, which includes Latin-1's letters."""
    return text if text.isascii() or not _RAW_BYTE.search(text) else text.translate(_WINDOWS_1252)


class Script(Iterator[str]):
    """Gives lines with their ends.

    `blocks` hold whole lines, read as UTF-8 with every other byte escaped, unless `is_decoded`:
    then the file said what it was by its first bytes. `beside` opens another file of the source.
    """

    def __init__(
        self,
        file: str,
        blocks: Iterable[str],
        beside: Callable[[str], "Script | None"] = lambda name: None,
        *,
        is_decoded: bool = False,
    ) -> None:
        self.file = file
        self.is_decoded = is_decoded
        self.encoding: str | None = None
        """Python's name for the one that it declared. Until then, what is not UTF-8 is repaired."""
        self._blocks = iter(blocks)
        self._beside = beside
        self._depth = 0
        self._block = ""
        self._position = 0

    @classmethod
    def of(cls, file: str, lines: Iterable[str]) -> "Script":
        return lines if isinstance(lines, Script) else cls(file, lines, is_decoded=True)

    def __next__(self) -> str:
        if not self._has_more():
            raise StopIteration
        return self._up_to(self._block.find("\n", self._position) + 1 or len(self._block))

    def take(self, whole_lines: re.Pattern[str]) -> str:
        """The coming lines, if they match and are at hand; otherwise "". It is only a shortcut."""
        found = self._has_more() and whole_lines.match(self._block, self._position)
        return self._up_to(found.end()) if found else ""

    def take_before(self, start: str) -> str:
        """Some of the coming lines, but none from the first that begins with `start`."""
        if not self._has_more() or self._block.startswith(start, self._position):
            return ""
        return self._up_to(self._block.find("\n" + start, self._position) + 1 or len(self._block))

    def include(self, line: int, name: str) -> "Script":
        """The file that a client's command names."""
        if self._depth == _DEEPEST_INCLUDE:
            cause = f"scripts include each other over {_DEEPEST_INCLUDE} deep; is there a circle?"
            raise LoadError(self.file, line, cause)
        if (other := self._beside(name)) is None:
            cause = (
                f"{name:.200} is not a file of this database; keep both in one folder or archive,"
                " and give it by a relative path that ends in .sql, .dump or .csv"
            )
            raise LoadError(self.file, line, cause)
        other._depth = self._depth + 1
        return other

    def _has_more(self) -> bool:
        while self._position == len(self._block):
            if (block := next(self._blocks, None)) is None:
                return False
            self._block, self._position = block, 0
        return True

    def _up_to(self, end: int) -> str:
        text, self._position = self._block[self._position : end], end
        if text.isascii() or self.is_decoded or self.encoding == "utf-8":
            return text
        if self.encoding:
            return text.encode(errors="surrogateescape").decode(self.encoding, "surrogateescape")
        if not _RAW_BYTE.search(text):
            return text
        return "".join(line if _BINARY.search(line) else repaired(line) for line in lines_of(text))
