"""The engine's type for a field."""

from typing import Any

import sqlalchemy as sa

from dialects.base import Storage
from sandbox.sources.tables.design import Design, Field, Kind

_SHORT_KEY = 250  # in MySQL's widest tables a key has 1,000 bytes


def type_of(field: Field, design: Design, storage: Storage, writer: sa.Dialect) -> str:
    keys = [key for key in design.keys if field.name in key]
    short = keys or storage.prefers_short_text
    if field.kind == "text" and short and max(field.length, 1) <= storage.longest_key:
        # The text columns of a key share its greatest length.
        sharing = max((sum(design[n].kind == "text" for n in key) for key in keys), default=1)
        length = max(field.length, min(_SHORT_KEY, (storage.longest_key - 16) // sharing))
        name = sa.Unicode(length).compile(writer)
    elif field.kind == "binary" and keys and storage.key_bytes and field.length <= _SHORT_KEY:
        name = f"{storage.key_bytes}({_SHORT_KEY})"
    else:
        name = storage.types.get(field.kind) or _usual(field).compile(writer)
    exact = field.kind == "text" and field.exact and storage.exact_collation
    return f"{name} COLLATE {storage.exact_collation}" if exact else name


def _usual(field: Field) -> sa.types.TypeEngine[Any]:
    types: dict[Kind, sa.types.TypeEngine[Any]] = {
        "integer": sa.BigInteger(),
        "float": sa.Double(),
        "decimal": sa.Numeric(*field.digits),
        "boolean": sa.Boolean(),
        "date": sa.Date(),
        "timestamp": sa.DateTime(),
        "text": sa.Text(),
        "binary": sa.LargeBinary(),
    }
    return types[field.kind]
