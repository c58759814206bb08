"""Stops a task that adds too much to its copy, before it fills the disk for all."""

import shutil
from enum import Enum, auto
from pathlib import Path


class Overgrowth(Enum):
    PAST_LIMIT = auto()
    DISK_NEARLY_FULL = auto()
    """Another task may be the cause."""


def overgrowth(added_bytes: int, limit_bytes: int, disk: Path | None) -> Overgrowth | None:
    """`disk` is any folder on the copy's disk, where this machine can see it."""
    if added_bytes > limit_bytes:
        return Overgrowth.PAST_LIMIT
    if disk and added_bytes > shutil.disk_usage(disk).free:
        return Overgrowth.DISK_NEARLY_FULL
    return None
