"""A counterexample, for a terminal."""

import json
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sandbox.grading.verdict import Refutation


def describe(found: "Refutation") -> str:
    """Its rows, a table a line, and what each side makes of them."""
    lines = ["On a database of just these rows:"]
    for name, table in (found.tables or {}).items():
        lines.append(f"  {name} ({', '.join(table.columns)}): {_rows(table.rows)}")
    verb = f"leaves {found.table} with" if found.table else "gives"
    answer = "fails" if found.pred_result is None else f"{verb} {_rows(found.pred_result)}"
    lines.append(f"the gold {verb} {_rows(found.gold_result or [])}, and the answer {answer}.")
    return "\n".join(lines)


def _rows(rows: list[list[Any]]) -> str:
    return ", ".join(f"({json.dumps(row, ensure_ascii=False)[1:-1]})" for row in rows) or "no rows"
