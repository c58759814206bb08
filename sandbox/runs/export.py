"""A run as a file: one line or row for each answer that has a verdict, in task order."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

from sandbox.benchmarks.base import as_script
from sandbox.benchmarks.critic import status_record
from sandbox.runs.store import Item, Run, Store

ExportFormat = Literal["jsonl", "csv", "critic"]

_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")
_CSV_COLUMNS = (
    *("id", "position", "attempt", "dialect", "db_id", "difficulty", "category"),
    *("status", "score", "reason", "strict_status", "match_source", "soft_f1", "r_ves"),
    *("message", "warnings", "question", "gold_sql", "pred_sql", "refutation"),
)

_Verdicts = Iterable[tuple[Item, dict[str, Any]]]


def export_run(store: Store, run: Run, format: ExportFormat) -> Iterator[str]:
    """Text to write as UTF-8, with its line ends untouched."""
    graded = ((item, item.verdict) for item in store.verdicts.each(run.id) if item.verdict)
    return _WRITERS[format](graded)


def _jsonl(graded: _Verdicts) -> Iterator[str]:
    for item, verdict in graded:
        entry = item.entry
        place = {"id": entry.id, "position": entry.position, "attempt": item.attempt}
        labels = {"db_id": entry.db_id, "difficulty": entry.difficulty, "question": entry.question}
        yield json.dumps({**verdict, **place, **labels}) + "\n"


def _critic(graded: _Verdicts) -> Iterator[str]:
    for item, verdict in graded:
        passed = verdict["status"] == "passed"
        record = status_record(item.entry.record, item.pred_sql, passed, verdict["message"])
        yield json.dumps(record) + "\n"


def _csv(graded: _Verdicts) -> Iterator[str]:
    yield "\ufeff" + ",".join(_CSV_COLUMNS) + "\r\n"  # Excel needs the mark to read UTF-8
    for item, verdict in graded:
        entry = item.entry
        cells = {
            **verdict,
            **verdict["metrics"],
            "id": entry.id,
            "position": entry.position,
            "attempt": item.attempt,
            "dialect": entry.dialect,
            "db_id": entry.db_id,
            "difficulty": entry.difficulty,
            "category": entry.category,
            "strict_status": (verdict["strict"] or {}).get("status"),
            "refutation": (verdict.get("refutation") or {}).get("status"),
            "warnings": " ".join(verdict["warnings"]),
            "question": entry.question,
            "gold_sql": as_script(entry.gold_sql),
            "pred_sql": as_script(item.pred_sql),
        }
        line = io.StringIO()
        writer = csv.writer(line, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(_as_text(cells.get(column)) for column in _CSV_COLUMNS)
        yield line.getvalue()


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run a cell that starts like a formula, as an SQL comment does."""
    if not isinstance(cell, str):
        return cell
    text = cell.encode(errors="replace").decode().replace("\0", "?")
    risky = text.startswith(("\t", "\r", "\n")) or text.lstrip().startswith(_FORMULA_STARTS)
    return f"'{text}" if risky else text


_WRITERS: dict[ExportFormat, Callable[[_Verdicts], Iterator[str]]] = {
    "jsonl": _jsonl,
    "csv": _csv,
    "critic": _critic,
}
