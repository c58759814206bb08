"""JSON out."""

import dataclasses
import json
from datetime import datetime
from typing import Any

import orjson
from pydantic import BaseModel
from starlette.responses import Response


def to_bytes(content: Any) -> bytes:
    try:
        return orjson.dumps(content, default=_plain, option=orjson.OPT_NON_STR_KEYS)
    except TypeError:  # Text that is not UTF-8 has lone surrogates, which only escapes can carry.
        return json.dumps(content, default=_plain).encode()


def reply(content: Any, status: int = 200) -> Response:
    return Response(to_bytes(content), status, media_type="application/json")


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return dict(value)
    if isinstance(value, datetime):
        return value.isoformat()
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
