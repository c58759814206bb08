"""Telling a run that is being graded from one whose process was killed."""

import fcntl
import secrets
from datetime import datetime, timedelta
from pathlib import Path

from sandbox.runs.store.values import now

_SILENCE = timedelta(seconds=60)


class Owner:
    """Holds a lock file, which the kernel lets go of however the process ends."""

    def __init__(self, folder: Path) -> None:
        self.token = secrets.token_hex(8)
        self._path = _lock_path(folder, self.token)
        self._lock = self._path.open("w")
        fcntl.flock(self._lock, fcntl.LOCK_EX)

    def close(self) -> None:
        self._path.unlink(missing_ok=True)
        self._lock.close()


def is_alive(folder: Path, token: str | None, heartbeat_at: datetime | None) -> bool:
    """An owner on another machine has no lock file here, so its heartbeat speaks for it."""
    if token is None or heartbeat_at is None:
        return False
    try:
        with _lock_path(folder, token).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        return now() - heartbeat_at < _SILENCE
    return False


def forget(folder: Path, token: str) -> None:
    _lock_path(folder, token).unlink(missing_ok=True)


def _lock_path(folder: Path, token: str) -> Path:
    return folder / f"owner-{token}.lock"
