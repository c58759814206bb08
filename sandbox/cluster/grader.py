"""Sends each task to a node. Ray restarts a lost node's actor elsewhere, and repeats its calls."""

import asyncio
import hashlib
import logging
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from dialects.errors import EngineUnavailable
from sandbox.cluster.node import Node
from sandbox.cluster.parcels import Parcel
from sandbox.copies.database import Database
from sandbox.pool.leases import BuiltTemplate
from sandbox.settings import Settings
from sandbox.workers.grader import Done, Grader, R, T
from sandbox.workers.limits import check_limits
from sandbox.workers.messages import SandboxFault

_QUEUED_A_WORKER = 4
"""Past this, a database's own node is too busy, and its next choice gets the task."""
_CLOSING_S = 60
_NODES_OWN = ("runtime", "max_copies", "max_copies_bytes")
"""Unless they are set here, since their defaults depend on the machine."""

_log = logging.getLogger(__name__)


@dataclass
class _Member:
    name: str
    actor: Any
    workers: int
    tasks: int = 0


class ClusterGrader(Grader):
    """Sandboxes and uploads stay with the engines of this process."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._members: list[_Member] = []
        self._parcels: dict[tuple[str, str], tuple[Hashable, Parcel]] = {}
        self._packing = asyncio.Lock()

    async def __aenter__(self) -> Self:
        try:
            ray.init(self.settings.ray, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, ValueError, RayError) as error:
            raise EngineUnavailable(f"Cannot join Ray at {self.settings.ray}: {error}") from None
        for node in ray.nodes():  # type: ignore[no-untyped-call]
            if node["Alive"] and (cores := int(node["Resources"].get("CPU", 0))):
                self._members.append(self._enlist(node["NodeID"], cores))
        if not self._members:
            raise EngineUnavailable(
                f"The Ray cluster at {self.settings.ray} has no node with a CPU."
            )
        self.capacity = sum(member.workers for member in self._members)
        _log.info("Grading on %d Ray nodes, with %d workers.", len(self._members), self.capacity)
        return await super().__aenter__()

    async def __aexit__(self, *_: object) -> None:
        closing = [member.actor.close.remote() for member in self._members]
        await asyncio.to_thread(ray.wait, closing, num_returns=len(closing), timeout=_CLOSING_S)
        ray.shutdown()
        await super().__aexit__()

    async def run(
        self,
        function: Callable[[R, Database], T],
        request: R,
        bulk: bool,
        on: Sequence[BuiltTemplate],
    ) -> Done[T]:
        if on:
            return await super().run(function, request, bulk, on)
        check_limits(request, self.settings)
        named = () if request.db_sql else request.dialects
        parcels = [await self._parcel(dialect, request.db_id) for dialect in named]
        member = self._member_for(f"{request.dialect}/{request.db_id or hash(request.db_sql)}")
        call = member.actor.run.remote(function, request, parcels, bulk)
        member.tasks += 1
        try:
            done: Done[T] | Exception = await call
        except asyncio.CancelledError:
            ray.cancel(call)
            raise
        except RayError as error:
            raise SandboxFault(f"Ray could not run the task: {error!s:.300}") from None
        finally:
            member.tasks -= 1
        if isinstance(done, Exception):
            raise done
        return done

    def _enlist(self, node_id: str, cores: int) -> _Member:
        settings = self.settings
        given = settings.model_fields_set
        names = [name for name in Settings.model_fields if name.startswith(("max_", "cache_"))]
        shared = {
            name: getattr(settings, name)
            for name in (*names, "runtime", "shortcuts")
            if name in given or name not in _NODES_OWN
        }
        workers = settings.workers if "workers" in given else cores
        actor = ray.remote(Node).options(
            num_cpus=0,  # It shares its node with whatever the cluster is there for.
            memory=1,  # Ray ignores the soft affinity of an actor that asks for nothing at all.
            max_restarts=-1,
            max_task_retries=-1,  # Ray counts each try while it waits to call a node dead.
            max_concurrency=settings.max_queue,
            scheduling_strategy=NodeAffinitySchedulingStrategy(node_id, soft=True),
        )
        return _Member(node_id, actor.remote({**shared, "workers": workers, "data": ()}), workers)

    def _member_for(self, database: str) -> _Member:
        """Each database ranks the nodes in an order of its own, and so stays where it is warm."""
        ranked = sorted(
            self._members, key=lambda m: hashlib.sha256(f"{m.name}{database}".encode()).digest()
        )
        with_room = (each for each in ranked if each.tasks < each.workers * _QUEUED_A_WORKER)
        return next(with_room, None) or min(ranked, key=lambda each: each.tasks / each.workers)

    async def _parcel(self, dialect: str, db_id: str) -> Parcel:
        def pack() -> Parcel:
            source = self.pool.sources.find(dialect, db_id)
            stamp, known = source.stamp(), self._parcels.get((dialect, db_id))
            if known is None or known[0] != stamp:
                digest = source.digest(self.settings.home / "digests")
                known = self._parcels[dialect, db_id] = stamp, Parcel.pack(source, digest)
            return known[1]

        async with self._packing:
            return await asyncio.to_thread(pack)
