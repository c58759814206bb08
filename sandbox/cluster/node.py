"""The actor on each node: an ordinary grader, with that node's own engines and home."""

import asyncio
from collections.abc import Callable
from typing import Any

from sandbox.cluster.parcels import Parcel
from sandbox.grading.task import Request
from sandbox.settings import Settings
from sandbox.workers.grader import REFUSALS, Done, Grader


class Node:
    def __init__(self, shared_settings: dict[str, Any]) -> None:
        self._settings = Settings(**shared_settings)
        self._grader: Grader | None = None
        self._digests: dict[tuple[str, str], str] = {}
        self._unpacking = asyncio.Lock()

    async def run(
        self, function: Callable[..., Any], request: Request, parcels: list[Parcel], bulk: bool
    ) -> Done[Any] | Exception:
        """A refusal is returned, so that Ray neither wraps it nor logs it."""
        self._grader = grader = self._grader or await Grader(self._settings).__aenter__()
        for parcel in parcels:
            name = parcel.source.dialect, parcel.source.db_id
            if self._digests.get(name) != parcel.digest:
                async with self._unpacking:
                    grader.pool.pin(await asyncio.to_thread(parcel.unpack, self._settings.home))
                    self._digests[name] = parcel.digest
        try:
            return await grader.run(function, request, bulk, ())
        except REFUSALS as error:
            return error

    async def close(self) -> None:
        if self._grader:
            await self._grader.__aexit__()
