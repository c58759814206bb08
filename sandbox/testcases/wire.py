"""What passes between a test's process and its owner.

The owner's messages are pickled. A test's are JSON, because a test can send whatever it likes.
"""

import io
import json
import pickle
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

_TAG = "\0type"
_READERS: dict[str, Callable[[str], Any]] = {
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "timedelta": lambda text: timedelta(microseconds=int(text)),
    "decimal": Decimal,
    "bytes": bytes.fromhex,
}


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        return (_view, (bytes(value),)) if type(value) is memoryview else NotImplemented


def _view(content: bytes) -> memoryview:
    return memoryview(content)


def to_test(content: Any) -> bytes:
    written = io.BytesIO()
    _Pickler(written, pickle.HIGHEST_PROTOCOL).dump(content)
    return written.getvalue()


def to_owner(*content: Any) -> bytes:
    return json.dumps(content, default=_tagged).encode()


def from_test(message: bytes) -> Any:
    """Raises ValueError."""
    try:
        return json.loads(message, object_hook=_untagged)
    except (TypeError, KeyError, ArithmeticError, RecursionError) as error:
        raise ValueError(error) from None


def _tagged(value: Any) -> Any:
    match value:
        case datetime():
            return {_TAG: "datetime", "text": value.isoformat()}
        case date() | time():
            return {_TAG: "date" if isinstance(value, date) else "time", "text": value.isoformat()}
        case timedelta():
            return {_TAG: "timedelta", "text": str(value // timedelta(microseconds=1))}
        case Decimal():
            return {_TAG: "decimal", "text": str(value)}
        case bytes() | bytearray() | memoryview():
            return {_TAG: "bytes", "text": value.hex()}
    raise TypeError(f"a {type(value).__name__} cannot be sent to the database")


def _untagged(found: dict[str, Any]) -> Any:
    return _READERS[found[_TAG]](found["text"]) if _TAG in found else found
