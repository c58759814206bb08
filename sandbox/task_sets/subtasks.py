"""BEAVER's subtask scores: an answer's tables, join keys and columns against the annotations."""

from collections.abc import Iterator, Sequence, Set
from typing import Any


def subtask_scores(sql: Sequence[str], dialect: str, hints: dict[str, Any]) -> dict[str, float]:
    """Precision, recall and F1 of each part that is annotated. SQL that does not parse gets 0."""
    tables = {_name(text, 1) for text in _strings(hints.get("tables"))}
    columns = {_name(text, 2) for text in _strings(hints.get("column_mapping"))}
    pairs = hints.get("join_keys")
    join_keys = {
        frozenset(_name(text, 2) for text in _strings(pair))
        for pair in (pairs if isinstance(pairs, list) else ())
    }
    if not (tables or columns or join_keys):
        return {}
    from sandbox.task_sets.references import find_references  # sqlglot is slow to import

    found = find_references(sql, dialect, known_columns=columns.union(*join_keys))
    return {
        **_scores("table", found.tables, tables),
        **_scores("join_key", found.join_keys, join_keys),
        **_scores("column", found.columns, columns),
    }


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _name(text: str, parts: int) -> str:
    """`dw#sep#BUILDINGS` is `buildings`, and `dw.BUILDINGS.CITY` is `buildings.city`."""
    names = text.replace("#sep#", ".").lower().split(".")[-parts:]
    return ".".join(name.strip(' `"') for name in names)


def _scores(part: str, found: Set[Any], wanted: Set[Any]) -> dict[str, float]:
    if not wanted:
        return {}
    hits = len(found & wanted)
    return {
        f"{part}_precision": hits / len(found) if found else 0.0,
        f"{part}_recall": hits / len(wanted),
        f"{part}_f1": 2 * hits / (len(found) + len(wanted)),
    }
