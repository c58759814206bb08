"""Keeps the home private to its owner, and to the engines that run as another user."""

import os
import stat
from contextlib import suppress
from pathlib import Path

_FOLDERS = ("digests", "engines", "parcels", "runs", "scratch", "uploads")
_TO_SLOTS = 3
_OTHERS = stat.S_IRWXG | stat.S_IRWXO
_OTHERS_PASS = stat.S_IXGRP | stat.S_IXOTH


def make_private(home: Path) -> None:
    """Also a home that an earlier release made. A home that cannot be written fails elsewhere."""
    with suppress(OSError):
        is_new = not home.exists()
        home.mkdir(parents=True, exist_ok=True)
        if is_new:
            home.chmod(0o711 if os.geteuid() == 0 else 0o700)
        for name in _FOLDERS:
            (home / name).mkdir(mode=0o700, exist_ok=True)
            _close((home / name).resolve(), _TO_SLOTS if name == "engines" else None)


def close_engines(home: Path) -> None:
    """After the way to a local server has been opened, close all that lies beside it."""
    _close((home / "engines").resolve(), _TO_SLOTS)


def _close(path: Path, above_slot: int | None) -> None:
    """Root's local servers run as another user, who must pass through to `<slot>/servers`.

    `above_slot` counts down to 0 at a slot's folder. It is None off that way.
    """
    with suppress(OSError):  # Another process may have removed it.
        status = path.lstat()
        if status.st_uid != os.geteuid() or stat.S_ISLNK(status.st_mode):
            return
        is_passed = above_slot is not None and stat.S_ISDIR(status.st_mode) and os.geteuid() == 0
        taken = _OTHERS & ~_OTHERS_PASS if is_passed else _OTHERS
        if status.st_mode & taken:
            path.chmod(stat.S_IMODE(status.st_mode) & ~taken)
        if is_passed and above_slot is not None and status.st_mode & _OTHERS_PASS:
            for child in path.iterdir():
                _close(child, above_slot - 1 if above_slot or child.name == "servers" else None)
