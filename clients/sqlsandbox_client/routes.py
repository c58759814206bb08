"""Each route, as a flow that is sent its responses. `fields` are the API's, by their own names."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast
from urllib.parse import quote

from sqlsandbox_client.calls import Call, Flow, encode
from sqlsandbox_client.errors import RequestRefused
from sqlsandbox_client.shapes import (
    Execution,
    Json,
    Plans,
    SandboxExecution,
    Sql,
    Validation,
    Verdict,
    Vote,
)

File = str | os.PathLike[str]

_BATCH_ITEMS = 500
_BATCH_BYTES = 8 * 2**20
_PAGE = 1000
_POLL_S = 0.25


def _path(*parts: object) -> str:
    return "/v1/" + "/".join(quote(str(part), safe="").replace(".", "%2E") for part in parts)


def _json(call: Call) -> Flow[Any]:
    response = yield call
    return None if response.status_code == 204 else response.json()


def _get(*parts: object, **query: Any) -> Flow[Any]:
    return _json(Call("GET", _path(*parts), query=query))


def _post(*parts: object, body: Any = None, changes_state: bool = False) -> Flow[Any]:
    return _json(Call("POST", _path(*parts), body, changes_state=changes_state))


def _pages(key: str, *parts: object, **query: Any) -> Flow[list[Json]]:
    found: list[Json] = []
    while True:
        page = yield from _get(*parts, **query, offset=len(found), limit=_PAGE)
        found += page[key]
        if not page[key] or len(found) >= page["total"]:
            return found


def execute(sql: Sql, **fields: Any) -> Flow[Execution]:
    """Run a script on a pristine copy."""
    return _post("execute", body={**fields, "sql": sql})


def plan(sql: Sql, **fields: Any) -> Flow[Plans]:
    return _post("plan", body={**fields, "sql": sql})


def compare(**fields: Any) -> Flow[Verdict]:
    """Grade `pred_sql` against `gold_sql` or the rows `gold_result`, and any `other_golds`."""
    return _post("compare", body=fields)


def test_cases(**fields: Any) -> Flow[Verdict]:
    """Grade `pred_sql` by `test_cases` or `checks`."""
    return _post("test-cases", body=fields)


def validate(**fields: Any) -> Flow[Validation]:
    return _post("validate", body=fields)


def vote(candidates: Sequence[Sql], **fields: Any) -> Flow[Vote]:
    """Group the candidates by what they return and what they leave. It needs no gold."""
    return _post("vote", body={**fields, "candidates": candidates})


def batch(items: Iterable[Mapping[str, Any]]) -> Flow[list[Verdict]]:
    """Any number of tasks. They are sent in parts that the service takes."""
    verdicts: list[Verdict] = []
    for part in _parts(items):
        verdicts += yield from _batch_part(part)
    return verdicts


def _parts(items: Iterable[Mapping[str, Any]]) -> Iterator[list[Mapping[str, Any]]]:
    part: list[Mapping[str, Any]] = []
    size = 0
    for item in items:
        size += (own := len(encode(item)))
        if part and (len(part) == _BATCH_ITEMS or size > _BATCH_BYTES):
            yield part
            part, size = [], own
        part.append(item)
    if part:
        yield part


def _batch_part(items: list[Mapping[str, Any]]) -> Flow[list[Verdict]]:
    try:
        return cast(list[Verdict], (yield from _post("batch", body={"items": items}))["verdicts"])
    except RequestRefused as refusal:
        if refusal.status != 413 or len(items) == 1:
            raise
    half = len(items) // 2
    return [*(yield from _batch_part(items[:half])), *(yield from _batch_part(items[half:]))]


def engines() -> Flow[Json]:
    return _get("engines")


def ready() -> Flow[Json]:
    """Raises `ServiceUnavailable` unless the service has room."""
    return _json(Call("GET", "/readyz"))


def metrics() -> Flow[str]:
    return str((yield Call("GET", "/metrics")).text)


def templates() -> Flow[list[Json]]:
    return list((yield from _get("templates"))["templates"])


def template(dialect: str, db_id: str) -> Flow[Json]:
    return _get("templates", dialect, db_id)


def schema(dialect: str, db_id: str, sample_rows: int = 3) -> Flow[Json]:
    return _get("templates", dialect, db_id, "schema", sample_rows=sample_rows)


def upload_template(dialect: str, db_id: str, file: File) -> Flow[Json]:
    path, query = _path("templates", dialect, db_id), {"filename": Path(file).name}
    return _json(Call("PUT", path, query=query, upload=Path(file)))


def delete_template(dialect: str, db_id: str) -> Flow[None]:
    return _json(Call("DELETE", _path("templates", dialect, db_id), changes_state=True))


def create_task_set(
    tasks: File | Sequence[Json],
    *,
    solutions: File | None = None,
    difficulty: File | None = None,
    platinum: File | None = None,
    **fields: Any,
) -> Flow[Json]:
    """From a benchmark's files, or from a list of records."""
    given = {"solutions": solutions, "difficulty": difficulty, "platinum": platinum}
    files = [(name, Path(file)) for name, file in given.items() if file]
    if isinstance(tasks, str | os.PathLike):
        return _json(
            Call("POST", _path("task-sets"), fields, files=[("tasks", Path(tasks)), *files])
        )
    if files:
        raise TypeError("with a list of tasks, put their solutions in the records")
    return _post("task-sets", body={**fields, "tasks": tasks})


def task_set(task_set_id: str) -> Flow[Json]:
    return _get("task-sets", task_set_id)


def tasks(task_set_id: str, **query: Any) -> Flow[list[Json]]:
    """All of them, without golds or tests."""
    return _pages("tasks", "task-sets", task_set_id, "tasks", **query)


def format_predictions(task_set_id: str, predictions: Sequence[Json]) -> Flow[dict[str, str]]:
    """The text of each file that the benchmark's evaluator reads, by name."""
    body = {"predictions": predictions}
    return dict((yield from _post("task-sets", task_set_id, "predictions", body=body))["files"])


def create_run(
    task_set_id: str, predictions: Path | Sequence[Json] | Json | str, **fields: Any
) -> Flow[Json]:
    """`predictions` is a file's `Path`, its parsed content, or "gold"."""
    body = {**fields, "task_set_id": task_set_id}
    if isinstance(predictions, Path):
        files = [("predictions", predictions)]
        return _json(Call("POST", _path("runs"), body, files=files, changes_state=True))
    return _post("runs", body={**body, "predictions": predictions}, changes_state=True)


def runs() -> Flow[list[Json]]:
    return _pages("runs", "runs")


def run(run_id: str, *, wait: bool = False) -> Flow[Json]:
    """With `wait`, once it is no longer being graded."""
    pause_s = _POLL_S
    while (found := (yield from _get("runs", run_id)))["status"] == "running" and wait:
        yield (pause_s := min(pause_s * 1.2, 5))
    return dict(found)


def verdicts(run_id: str, **query: Any) -> Flow[list[Json]]:
    return _pages("verdicts", "runs", run_id, "verdicts", **query)


def cancel_run(run_id: str) -> Flow[Json]:
    return _post("runs", run_id, "cancel")


def resume_run(run_id: str) -> Flow[Json]:
    return _post("runs", run_id, "resume", changes_state=True)


def diff_runs(before: str, after: str) -> Flow[Json]:
    return _get("runs", after, "diff", before=before)


def export_run(run_id: str, format: str = "jsonl") -> Flow[str]:
    return str((yield Call("GET", _path("runs", run_id, "export"), query={"format": format})).text)


def annotate(run_id: str, **fields: Any) -> Flow[Json]:
    return _post("runs", run_id, "annotations", body=fields)


def review(run_id: str, **fields: Any) -> Flow[Json]:
    return _post("runs", run_id, "reviews", body=fields)


def reopen_review(run_id: str, position: int) -> Flow[None]:
    return _json(Call("DELETE", _path("runs", run_id, "reviews", position)))


def export_reviews(task_set_id: str | None = None) -> Flow[Json]:
    """The content of the two platinum files, as `import_reviews` takes it."""
    found = {}
    for name in ("answers", "reviewed"):
        found[name] = yield from _get("reviews", f"platinum_{name}.json", task_set_id=task_set_id)
    return found


def import_reviews(**fields: Any) -> Flow[Json]:
    return _post("reviews", body=fields)


def open_sandbox(**fields: Any) -> Flow[Json]:
    return _post("sandboxes", body=fields)  # A lost one holds little, and expires.


def sandbox_execute(sandbox_id: str, /, sql: Sql, **fields: Any) -> Flow[SandboxExecution]:
    body = {**fields, "sql": sql}
    return _post("sandboxes", sandbox_id, "execute", body=body, changes_state=True)


def sandbox_plan(sandbox_id: str, /, sql: Sql, **fields: Any) -> Flow[Plans]:
    return _post("sandboxes", sandbox_id, "plan", body={**fields, "sql": sql}, changes_state=True)


def sandbox_checkpoint(sandbox_id: str, name: str) -> Flow[Json]:
    return _post("sandboxes", sandbox_id, "checkpoints", body={"name": name})


def sandbox_restore(sandbox_id: str, name: str) -> Flow[Json]:
    return _post("sandboxes", sandbox_id, "restore", body={"name": name})


def sandbox_grade(sandbox_id: str, /, **fields: Any) -> Flow[Verdict]:
    """Judge the present state or, given `pred_sql`, that answer on a pristine copy."""
    return _post("sandboxes", sandbox_id, "grade", body=fields)


def close_sandbox(sandbox_id: str) -> Flow[None]:
    try:
        yield from _json(Call("DELETE", _path("sandboxes", sandbox_id)))
    except RequestRefused as refusal:
        if refusal.status != 404:  # which means that it has expired
            raise
