"""The limit on how deeply JSON may nest, well below what Python can copy or compare."""

from typing import Any

MAX_DEPTH = 128
TOO_DEEP = f"the JSON is nested more than {MAX_DEPTH} deep"


def is_too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, list | dict) else []
    for _ in range(MAX_DEPTH):
        level = [
            inner
            for outer in level
            for inner in (outer.values() if isinstance(outer, dict) else outer)
            if isinstance(inner, (list, dict))
        ]
        if not level:
            return False
    return True
