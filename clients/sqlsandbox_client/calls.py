"""One request with its retries, written once for both clients.

A flow is a generator. It yields a `Call` and is sent the response, or yields seconds to sleep.
"""

import json
import random
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, time
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeVar

import httpx

from sqlsandbox_client.errors import RequestRefused, ServiceUnavailable

T = TypeVar("T")

_FIRST_PAUSE_S = 0.25
_LONGEST_PAUSE_S = 20
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_GATEWAY_OR_ENGINE = (502, 503, 504)
_ADVICE = {401: " Pass api_key=, or set SQLSANDBOX_API_KEY."}


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    body: Any = None
    query: Mapping[str, Any] = field(default_factory=dict)
    upload: Path | None = None
    files: Sequence[tuple[str, Path]] = ()
    """With these, `body` is sent as the form's other fields."""
    changes_state: bool = False
    """Then it is sent again only if it surely did nothing."""
    waits_for_room: bool = True
    """Without it, a 429 raises at once."""


Flow = Generator[Call | float, Any, T]


def with_retries(call: Call, retries: int, url: str) -> Flow[httpx.Response]:
    """The driver sends back a response, or the transport's error."""
    for tries in range(retries + 1):
        outcome: httpx.Response | httpx.TransportError = yield call
        pause_s = min(_FIRST_PAUSE_S * 2**tries, _LONGEST_PAUSE_S) * random.uniform(0.5, 1)
        if isinstance(outcome, httpx.TransportError):
            safe = isinstance(outcome, _NEVER_SENT) or not call.changes_state
            failure = ServiceUnavailable(
                f"No answer from {url} ({outcome or type(outcome).__name__})."
                " Start `sqlsandbox serve`, or set SQLSANDBOX_URL."
            )
        elif outcome.is_success:
            return outcome
        else:
            status, detail = outcome.status_code, _detail(outcome)
            if status < 500 and status != 429:
                raise RequestRefused(detail + _ADVICE.get(status, ""), status)
            safe = (status == 429 and call.waits_for_room) or (
                status in _GATEWAY_OR_ENGINE and not call.changes_state
            )
            failure = ServiceUnavailable(detail, status)
            if (asked := outcome.headers.get("retry-after", "")).isdecimal():
                pause_s += min(int(asked), _LONGEST_PAUSE_S)
        if not safe or tries == retries:
            break
        yield pause_s
    raise failure


def encode(body: Any) -> bytes:
    return json.dumps(body, default=_plain).encode()


def _plain(value: Any) -> Any:
    """A data frame's row holds arrays and its own scalars."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence):
        return list(value)
    raise TypeError(f"a {type(value).__name__} cannot be sent as JSON")


def _detail(response: httpx.Response) -> str:
    try:
        return str(response.json()["detail"])
    except (ValueError, KeyError, TypeError):
        return f"{response.url} answered {response.status_code}: {response.text:.200}"
