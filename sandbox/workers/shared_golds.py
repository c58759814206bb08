"""The results of slow golds, which the front process keeps for its workers and its successors."""

import marshal
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from cachetools import LRUCache

import dialects
from sandbox import __version__
from sandbox.pool.leases import BuiltTemplate
from sandbox.runtimes.base import RuntimeHost
from sandbox.sources import DatabaseSource

_ENTRY_BYTES = 256
_PREFIX_LENGTH = 4


class SharedGolds:
    """A result's key already covers the database's content, the set-up and the SQL."""

    def __init__(self, budget: int) -> None:
        self.hits = 0
        self._results: LRUCache[tuple[Path | None, bytes], bytes] = LRUCache(
            budget, lambda result: len(result) + _ENTRY_BYTES
        )
        self._files: dict[RuntimeHost, Path] = {}
        self._makers: dict[Path, str] = {}
        self._unsaved: set[Path] = set()
        self._templates = set[bytes]()
        """The `_prefix` of each template that has had a result here."""

    def may_have(self, built: BuiltTemplate) -> bool:
        """Where it has none, a worker need not ask."""
        self._file_of(built)
        return _prefix(built) in self._templates

    def get(self, built: BuiltTemplate, key: bytes) -> bytes | None:
        result = self._results.get((self._file_of(built), _prefix(built) + key))
        self.hits += result is not None
        return result

    def put(self, built: BuiltTemplate, key: bytes, result: bytes) -> None:
        self._keep(file := self._file_of(built), _prefix(built) + key, result)
        if file:
            self._unsaved.add(file)

    def save(self) -> None:
        for file in self._unsaved:
            own = {key: result for (place, key), result in self._results.items() if place == file}
            draft = file.with_suffix(".new")
            with suppress(OSError):  # Without it, the next run only takes longer.
                draft.touch(0o600)
                with draft.open("wb") as output:
                    marshal.dump((self._makers[file], own), output)
                    output.flush()
                    os.fsync(output)
                draft.replace(file)

    def _keep(self, file: Path | None, key: bytes, result: bytes) -> None:
        if 4 * (len(result) + _ENTRY_BYTES) <= self._results.maxsize:
            self._results[file, key] = result
            self._templates.add(key[:_PREFIX_LENGTH])

    def _file_of(self, built: BuiltTemplate) -> Path | None:
        """None for data that can be deleted through us, and for a server that others configure."""
        source, host = built.source, built.engine_pool.host
        lasts = isinstance(source, DatabaseSource) and not (source.uploaded or built.is_snapshot)
        if not lasts or host.runtime == "external":
            return None
        if (file := self._files.get(host)) is None:
            file = self._files[host] = host.folder / "golds"
            engine = built.engine_pool.engine.version, built.engine_pool.place, host.options
            self._makers[file] = repr((engine, _code_version()))
            self._load(file)
        return file

    def _load(self, file: Path) -> None:
        with suppress(OSError, EOFError, ValueError, TypeError):
            maker, results = marshal.loads(file.read_bytes())
            for key, result in results.items() if maker == self._makers[file] else ():
                self._keep(file, key, result)


def _prefix(built: BuiltTemplate) -> bytes:
    return built.template.digest[:_PREFIX_LENGTH].encode()


@cache
def _code_version() -> tuple[str, str, float]:
    """A checkout changes between releases too."""
    folders = Path(dialects.__file__).parent, Path(__file__).parents[1]
    walk = (place for each in folders for place in os.walk(each))
    sources = (
        f"{folder}/{name}" for folder, _, names in walk for name in names if name.endswith(".py")
    )
    changed = max(map(os.path.getmtime, sources))
    return __version__, sys.version, changed
