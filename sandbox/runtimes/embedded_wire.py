"""What passes between a session's owner and its confined process.

A reply is untrusted. It can call only the constructors listed here, and never sees their classes.
"""

import dataclasses
import io
import pickle
from collections.abc import Callable
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from functools import partial
from typing import Any
from uuid import UUID

from dialects.errors import ConnectionLost, LoadError, NeedsPrivateCopy, SqlError
from dialects.objects import CatalogObject
from dialects.results import Catalog, Column, ForeignKey, Plan, PlanNode, Result, Table, TableColumn
from dialects.values import Interval, Json, Spelled

# A request is a method's name, its arguments and its keywords; or this, which ends a cancel.
RESUME = b""
# The method that closes the session, if there is one, and opens another on a copy.
OPEN = "open"
# A reply is one of these, its content, and `Session.reusable`. ROWS may come before a RESULT.
VALUE, ERROR, ROWS, RESULT = range(4)

FAILURES = (SqlError, NeedsPrivateCopy, ConnectionLost, LoadError)

_CATALOG = (Catalog, CatalogObject, ForeignKey, Table, TableColumn)
_RECORDS = (*_CATALOG, Result, Plan, PlanNode, Interval, Json, Spelled)
_SCALARS = (Column, date, datetime, time, timedelta, timezone, Decimal, UUID)
_ALLOWED = {(kind.__module__, kind.__name__): kind for kind in (*FAILURES, *_RECORDS, *_SCALARS)}


def _as_call(record: Any) -> tuple[type, tuple[Any, ...]]:
    return type(record), tuple(getattr(record, field.name) for field in dataclasses.fields(record))


class _Pickler(pickle.Pickler):
    dispatch_table = {  # noqa: RUF012 (pickle's own class variable)
        **dict.fromkeys(_RECORDS, _as_call),
        Column: lambda column: (Column, tuple(column)),
        UUID: lambda value: (UUID, (value.hex,)),
    }


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Callable[..., Any]:
        return partial(_ALLOWED[module, name])


def encode_reply(kind: int, content: Any, reusable: bool = False) -> bytes:
    written = io.BytesIO()
    _Pickler(written, pickle.HIGHEST_PROTOCOL).dump((kind, content, reusable))
    return written.getvalue()


def decode_reply(message: bytes) -> tuple[int, Any, bool]:
    try:
        kind, content, reusable = _Unpickler(io.BytesIO(message)).load()
    except Exception as error:
        raise ConnectionLost(
            f"the engine's process sent a bad reply ({type(error).__name__}: {error!s:.100})"
        ) from None
    return kind, content, reusable is True
