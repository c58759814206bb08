"""Who owns what. All that a process starts belongs to a slot, and the slot has a lock file.

A second process on the same home takes the next slot. What is found in a slot whose lock was
free has no living owner, and may be reaped.
"""

import fcntl
import itertools
import secrets
from pathlib import Path
from typing import IO

from dialects.errors import EngineUnavailable


class Slot:
    def __init__(self, folder: Path, lock: IO[str]) -> None:
        self.folder = folder
        self.lock_file = folder / "lock"
        self._lock = lock
        name_file = folder / "name"
        if not name_file.exists() or not name_file.stat().st_size:
            name_file.write_text(f"sqlsandbox_{secrets.token_hex(4)}")
        self.name = name_file.read_text()
        """Stable, and unlike that of any other slot or home."""

    @classmethod
    def take(cls, folder: Path) -> "Slot | None":
        """The slot in `folder`, or None while another owner holds it."""
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (folder / "lock").open("a")
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.close()
            return None
        return cls(folder, lock)

    @classmethod
    def first_free(cls, home: Path, dialect: str, runtime: str) -> "Slot":
        parent = home / "engines" / dialect / runtime
        try:
            for folder in (parent.parent, parent):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            return next(filter(None, (cls.take(parent / str(n)) for n in itertools.count())))
        except OSError as error:
            raise EngineUnavailable(
                f"Cannot write to {parent} ({error.strerror}). Set SQLSANDBOX_HOME elsewhere."
            ) from None

    def release(self) -> None:
        self._lock.close()
