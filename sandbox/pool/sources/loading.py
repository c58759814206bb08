"""Feeds a source's files to a loader."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from dialects.base import Loader
from sandbox.pool.sources.formats import by_signature, head_of

if TYPE_CHECKING:
    from sandbox.pool.sources.source import Source


def load_files(
    source: "Source", loader: Loader, progress: Callable[[int, int], None], scratch: Path
) -> None:
    for done, file in enumerate(source.files, 1):
        if by_signature(head_of(file)):
            loader.restore(file.name, file)
        else:
            with file.open(encoding="utf-8-sig", errors="surrogateescape", newline="\n") as lines:
                loader.run_script(file.name, lines)
        progress(done, len(source.files))
