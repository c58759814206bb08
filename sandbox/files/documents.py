"""YAML and TOML files, which people write by hand."""

import json
from collections.abc import Iterator
from typing import Any

from sandbox.files.record import BadFile, Fields, fold

YAML = (".yaml", ".yml")
SUFFIXES = (*YAML, ".toml")


def document_values(text: str, name: str, fields: Fields) -> Iterator[tuple[str, Any]]:
    """A document is one entry, a list of them, or such a list beside fields that they all have."""
    count = 0
    for document in _documents(text, name):
        for entry in _entries(document, fields):
            count += 1
            yield f"{name}, entry {count}", entry


def _documents(text: str, name: str) -> list[Any]:
    """As JSON would hold them: a date is its text."""
    try:
        if name.lower().endswith(YAML):
            from sandbox.files.yaml_text import load_all

            found = load_all(text, name)
        else:
            import tomllib

            found = [tomllib.loads(text)]
        return [json.loads(json.dumps(each, default=str)) for each in found if each]
    except RecursionError:
        raise BadFile(f"{name}: it is nested too deeply") from None
    except (ValueError, TypeError) as error:
        raise BadFile(f"{name}: {error}") from None


def _entries(document: Any, fields: Fields) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    lists = [
        key
        for key, value in document.items()
        if isinstance(value, list) and fold(key) not in fields.known
        if all(isinstance(each, dict) for each in value)
    ]
    named = [key for key in lists if fold(key) in ("task", "tasks")]
    if key := next(iter(named or (lists if len(document) == 1 else ())), None):
        shared = {name: value for name, value in document.items() if name != key}
        return [shared | each for each in document[key]]
    return [document]
