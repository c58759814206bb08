"""Holds a build to its time limits, and stops it when nobody waits for it any more."""

import asyncio
import time
from collections.abc import Callable
from typing import TypeVar

from sandbox.pool.building import Build
from sandbox.pool.errors import BuildTooSlow
from sandbox.pool.running_engine import RunningEngine
from sandbox.sources.inline import InlineSource

T = TypeVar("T")

_LOOK_EVERY_S = 0.25
_CLEANING_UP_S = 10


async def supervise(
    running: RunningEngine,
    build: Build,
    work: Callable[[], T],
    undo: Callable[[T], object] | None = None,
) -> T:
    """Run `work`, which runs `build`. `undo` gets a result that nobody waits for any more."""
    source, limit_s = build.source, running.host.settings.max_build_s
    script_s = source.limit_s if isinstance(source, InlineSource) else limit_s
    deadline, working = time.monotonic() + limit_s, running.in_thread(work)
    try:
        while not (await asyncio.wait([working], timeout=_LOOK_EVERY_S))[0]:
            now = time.monotonic()
            if now > deadline:
                cause = f"it took more than {limit_s:g} s to load (SQLSANDBOX_MAX_BUILD_S)"
                raise BuildTooSlow(source.name, None, cause)
            if now > (build.loading_since or now) + script_s:
                raise BuildTooSlow(source.name, None, f"it ran for more than {script_s:g} s")
    except BaseException:
        if undo:
            working.add_done_callback(lambda done: done.exception() or undo(done.result()))
        await asyncio.to_thread(build.stop)
        await asyncio.wait([working], timeout=_CLEANING_UP_S)
        raise
    return working.result()
