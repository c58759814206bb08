"""Health, engines and metrics."""

import asyncio
from collections.abc import Iterator

from fastapi import APIRouter, HTTPException, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from pydantic import BaseModel

from sandbox.api.replies import reply
from sandbox.api.requests import grader_of, settings_of
from sandbox.confine.support import why_unconfined
from sandbox.pool.listing import EngineInfo, list_engines
from sandbox.workers.grader import Grader

router = APIRouter(tags=["Status"])


class Health(BaseModel):
    status: str = "ok"


class Confinement(BaseModel):
    confined: bool
    reason: str | None


class Engines(BaseModel):
    engines: list[EngineInfo]
    test_cases: Confinement


@router.get("/healthz")
async def health() -> Health:
    """The process answers. This needs no key."""
    return Health()


@router.get("/readyz")
async def readiness(request: Request) -> Health:
    """There is room in the queue. This needs no key."""
    if grader_of(request).admitted >= settings_of(request).max_queue:
        raise HTTPException(503, "The queue is full.")
    return Health()


@router.get("/v1/engines", response_model=Engines)
async def engines(request: Request) -> Response:
    """Each engine: whether it runs, on what, or how to get it."""
    running = dict(grader_of(request).pool.engine_pools)
    found = await asyncio.to_thread(list_engines, settings_of(request), running)
    reason = why_unconfined()
    return reply({"engines": found, "test_cases": Confinement(confined=not reason, reason=reason)})


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(request: Request) -> Response:
    """In Prometheus's text format."""
    return Response(generate_latest(_Readings(grader_of(request))), media_type=CONTENT_TYPE_LATEST)


class _Readings(Collector):
    """Read at each scrape, so that grading pays nothing for them."""

    def __init__(self, grader: Grader) -> None:
        self._grader = grader

    def collect(self) -> Iterator[Metric]:
        grader = self._grader
        verdicts = CounterMetricFamily("sqlsandbox_verdicts", "Given", labels=["dialect", "status"])
        for labels, count in grader.counts.items():
            verdicts.add_metric(labels, count)
        seconds = CounterMetricFamily("sqlsandbox_phase_seconds", "Of verdicts", labels=["phase"])
        for phase, milliseconds in grader.milliseconds.items():
            seconds.add_metric([phase], milliseconds / 1000)
        copies = GaugeMetricFamily("sqlsandbox_copies", "Lent or spare", labels=["dialect"])
        for dialect, engine_pool in grader.pool.engine_pools.items():
            copies.add_metric([dialect], engine_pool.budget.copies)
        yield from (verdicts, seconds, copies)
        yield CounterMetricFamily("sqlsandbox_retries", "Tasks run again, alone", grader.retries)
        yield CounterMetricFamily(
            "sqlsandbox_shared_golds", "Taken from another worker", grader.scheduler.golds.hits
        )
        yield GaugeMetricFamily("sqlsandbox_admitted_tasks", "Queued or running", grader.admitted)
        yield GaugeMetricFamily(
            "sqlsandbox_busy_workers", "Running a task", grader.scheduler.running
        )
