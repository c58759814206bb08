"""A template's source on its way to a node, which keeps it by its digest."""

import shutil
import tempfile
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import ray

from sandbox.sources import DatabaseSource

_CHUNK = 32 * 2**20


@dataclass(frozen=True)
class Parcel:
    source: DatabaseSource
    digest: str
    files: dict[str, list[Any]]
    """References to each file's chunks in Ray's object store, which a node fetches if it must."""

    @classmethod
    def pack(cls, source: DatabaseSource, digest: str) -> "Parcel":
        files = {}
        for path in source.files:
            inside = source.path in path.parents
            name = path.relative_to(source.path.parent).as_posix() if inside else path.name
            with path.open("rb") as file:
                files[name] = [ray.put(chunk) for chunk in iter(partial(file.read, _CHUNK), b"")]
        return cls(source, digest, files)

    def unpack(self, home: Path) -> DatabaseSource:
        folder = home / "parcels" / f"{self.digest}-{self.source.path.name}"
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            draft = Path(tempfile.mkdtemp(dir=folder.parent))
            try:
                self._write(draft)
                draft.rename(folder)
            except OSError:
                if not folder.exists():  # or else another task on this node was quicker
                    raise
            finally:
                shutil.rmtree(draft, ignore_errors=True)
        return replace(self.source, path=folder / self.source.path.name, description_folder=None)

    def _write(self, folder: Path) -> None:
        for name, chunks in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (folder / name).open("wb") as file:
                for chunk in chunks:
                    file.write(ray.get(chunk))
