"""From tasks to verdicts, such that the service's fault never passes for a wrong answer."""

import os
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

from sqlsandbox_client import routes
from sqlsandbox_client.calls import Flow, encode
from sqlsandbox_client.clients import Client
from sqlsandbox_client.errors import ServiceUnavailable
from sqlsandbox_client.rewards.weights import parts_of
from sqlsandbox_client.shapes import Json, Verdict

_PART = 250
_PARTS_AT_ONCE = 4


def grading(tasks: Sequence[Json]) -> Flow[list[Verdict]]:
    """A fault of the service is tried once more, and then raises."""
    verdicts = yield from routes.batch(tasks)
    again = [n for n, verdict in enumerate(verdicts) if verdict["status"] == "sandbox_error"]
    for n, verdict in zip(again, (yield from routes.batch(tasks[n] for n in again)), strict=True):
        verdicts[n] = verdict
    for verdict in verdicts:
        if verdict["status"] == "sandbox_error":
            raise ServiceUnavailable(verdict["message"])
        if verdict["status"] == "invalid_task":  # Python shows each distinct warning once.
            warnings.warn(f"A task was not graded: {verdict['message']}", stacklevel=1)
    return verdicts


def grade_all(tasks: Sequence[Json]) -> list[dict[str, float] | None]:
    """The parts of each task's reward. Rollouts often agree, and equal tasks are sent once."""
    keys = list(map(encode, tasks))
    distinct = dict(zip(keys, tasks, strict=True))
    verdicts = _in_parts(shared_client(), list(distinct.values()))
    found = {
        key: parts_of(task["pred_sql"], verdict)
        for (key, task), verdict in zip(distinct.items(), verdicts, strict=True)
    }
    return [found[key] for key in keys]


def shared_client() -> Client:
    return _client_for(tuple((k, os.environ[k]) for k in os.environ if k.startswith("SQLSANDBOX_")))


@lru_cache(maxsize=4)
def _client_for(settings: tuple[tuple[str, str], ...]) -> Client:
    return Client()


def _in_parts(client: Client, tasks: list[Json]) -> list[Verdict]:
    """Several are under way at once, so that one slow answer leaves no worker idle."""
    flows = [grading(tasks[start : start + _PART]) for start in range(0, len(tasks), _PART)]
    if len(flows) == 1:
        return client._transport.drive(flows[0])
    with ThreadPoolExecutor(_PARTS_AT_ONCE) as pool:
        return [verdict for part in pool.map(client._transport.drive, flows) for verdict in part]
