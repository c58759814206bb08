"""What the front process and a worker say to each other. Both ends are ours, so it is pickled."""

import math
from collections.abc import Callable, Hashable
from enum import IntEnum, auto
from typing import Any, NamedTuple

from dialects.base import Template
from sandbox.grading.task import Request


class Job(NamedTuple):
    function: Callable[..., Any]
    """At module level. It is called with the request and a `Database`."""
    request: Request
    templates: tuple[tuple[Template, bool], ...]
    """Each with whether it has readers. A second one is the gold's."""
    last: bool = False
    give_up_after_s: float = math.inf
    """Past this, the worker gives up and answers TOO_SLOW."""
    family: Hashable | None = None
    """The same for jobs that may be able to share a prepared copy."""


class Message(IntEnum):
    """Starts each of a worker's messages."""

    READY = auto()
    BORROW = auto()
    GIVE_BACK = auto()
    KILL = auto()
    WHY_LOST = auto()
    RECALL = auto()
    SHARE = auto()
    SHARED_SETUP = auto()
    OFFER = auto()
    DONE = auto()
    REPEATS = auto()
    """As DONE, and the same job would end in the same way."""
    BLAMED = auto()
    """As DONE, but the SQL was blamed for a lost connection."""
    RAN_SHORT = auto()
    """An engine lacked disk or memory that all tasks share, so the outcome cannot be trusted."""
    FAILED = auto()
    TOO_SLOW = auto()


class SandboxFault(Exception):
    """Our fault, not the task's or the caller's. It is safe to send the request again."""
