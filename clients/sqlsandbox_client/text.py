"""The service's answers, as text for a model to read."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sqlsandbox_client.shapes import Execution, Json, Plans

_LONGEST_CELL = 200


def clipped(text: str, longest: int, advice: str = "") -> str:
    if len(text) <= longest:
        return text
    return f"{text[:longest]}\n[Cut: {longest:,} of {len(text):,} characters are shown.{advice}]"


def lines_of(value: Any) -> str:
    """A field that is one text or a list of them."""
    several = isinstance(value, Iterable) and not isinstance(value, str)
    return "\n".join(map(str, value)) if several else str(value)


def cell_text(cell: Any) -> str:
    text = "NULL" if cell is None else cell if isinstance(cell, str) else json.dumps(cell)
    text = text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}[cut]"
    return text.replace("|", "\\|").replace("\r", "\\r").replace("\n", "\\n")


def table_text(names: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    lines = [names, ["---"] * len(names), *rows]
    return "\n".join(f"| {' | '.join(map(cell_text, line))} |" for line in lines)


def execution_text(answer: Execution) -> str:
    if answer["error"]:
        return f"Error: {answer['error']['message']}"
    if not answer["columns"]:
        count = answer["statements"][-1]["row_count"]
        return "Done." if count is None else f"Done; {_rows(count)} affected."
    count = len(answer["rows"])
    cut = f"[Cut: only the first {count} rows are shown.]"
    heading = cut if answer["truncated"] else _rows(count)
    return (
        f"{heading}\n{table_text([column['name'] for column in answer['columns']], answer['rows'])}"
    )


def plans_text(answer: Plans) -> str:
    if answer["error"]:
        return f"Error: {answer['error']['message']}"
    return (
        "\n".join(line for plan in answer["plans"] for line in _lines(plan["root"], 0))
        or "No plan."
    )


def table_schema_text(table: Json, *, descriptions: bool, samples: bool = True) -> str:
    parts = [f"{table['ddl']};"]
    if descriptions:
        parts += [
            f"-- {c['name']}: {c['description']}" for c in table["columns"] if c["description"]
        ]
    if samples and table["sample_rows"]:
        parts.append(
            table_text([column["name"] for column in table["columns"]], table["sample_rows"])
        )
    return "\n".join(parts)


def _rows(count: int) -> str:
    return f"{count} row{'s' * (count != 1)}"


def _lines(node: Json, depth: int) -> Iterator[str]:
    facts = (f"{k}={node[k]}" for k in ("relation", "index", "rows", "cost") if node[k] is not None)
    yield "  " * depth + " ".join([node["op"], *facts])
    for child in node["children"]:
        yield from _lines(child, depth + 1)
